"""UAI models: a header, the variables' sizes, the scopes, then one table for each scope.

BAYES is read exactly like MARKOV, and nothing is normalised. A file named .LG holds natural logs.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName, format_suffix, write_lines
from ufo_jax.formats.scanner import Scanner
from ufo_jax.model.faults import scope_fault
from ufo_jax.model.model import MAX_LOG, Model
from ufo_jax.ragged import Ragged

_AT_ONCE = 2**16  # numbers
_LARGEST_LOG = 700.0  # of a number that other programs can read back into a float64


def read_uai(path: FileName) -> Model:
    scanner = Scanner(path)
    if scanner.word().upper() not in ("MARKOV", "BAYES"):
        scanner.position = 0
        raise scanner.unexpected("MARKOV or BAYES")
    sizes = scanner.sizes()
    count = scanner.integer("the number of factors")
    first = scanner.position
    scopes = scanner.lists(count, "the scope of factor")
    if fault := scope_fault(sizes, scopes):
        item, cause = fault
        raise scanner.error_after(first, item + int(np.searchsorted(scopes.start, item, "right")), cause)
    tables = scanner.tables(sizes, scopes, logs=_holds_logs(path))
    scanner.warn_of_leftovers("the last table")
    return Model(sizes, scopes, tables)


def write_markov(model: Model, path: FileName) -> None:
    logs = model.tables.items
    model.require_no_limit(f"{path}: a .uai or .LG file")
    if np.abs(logs).max(initial=0, where=np.isfinite(logs)) > MAX_LOG:
        raise InputError(f"{path}: neither .uai nor .LG can hold a cost above {MAX_LOG:g}")
    extreme = logs[np.isfinite(logs) & (np.abs(logs) > _LARGEST_LOG)]
    if len(extreme) and not _holds_logs(path):
        raise InputError(f"{path}: exp({extreme[0]:g}) does not fit a .uai file; write a .LG file instead")
    write_lines(path, _lines(model, _holds_logs(path)))


def _holds_logs(path: FileName) -> bool:
    return format_suffix(path) == ".lg"


def _lines(model: Model, logs: bool) -> Iterator[str]:
    yield from ("MARKOV", str(model.n_variables), " ".join(map(str, model.sizes)), str(model.n_factors))
    yield from _counted_rows(model.scopes, "{} {}", lambda variables: map(str, variables.tolist()))
    # Through exp and back, the last digits are noise; without them 0.3 is written as 0.3.
    word = repr if logs else "{:.15g}".format
    yield from _counted_rows(model.tables, "\n{}\n{}", lambda x: map(word, (x if logs else np.exp(x)).tolist()))


def _counted_rows(rows: Ragged, layout: str, words: Callable[[NDArray[Any]], Iterator[str]]) -> Iterator[str]:
    pieces = (words(rows.items[first : first + _AT_ONCE]) for first in range(0, len(rows.items), _AT_ONCE))
    stream = itertools.chain.from_iterable(pieces)
    for length in rows.lengths.tolist():
        yield layout.format(length, " ".join(itertools.islice(stream, length))).rstrip()
