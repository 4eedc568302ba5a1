"""CNF and WCNF formulas, with a `p` line or in the style of 2022, where `h` marks a hard clause.

Variable k of the file is variable k − 1, and state 1 is true. A log value is minus the weight of the broken clauses.
"""

import re
from dataclasses import replace

import numpy as np

from ufo_jax.formats.files import FileName, format_suffix
from ufo_jax.formats.scanner import Numbers, Scanner
from ufo_jax.model.clauses import from_clauses
from ufo_jax.model.faults import cost_fault
from ufo_jax.model.model import MAX_STATES, Model
from ufo_jax.ragged import Bools, Ints, Ragged, starts

_LINE_START = rb"(?<![^\r\n])[ \t]*"
_IGNORED = re.compile(_LINE_START + rb"(?:c[^\r\n]*|%[\s0]*\Z)")  # comments, and the end mark of SATLIB's files
_HARD = re.compile(_LINE_START + rb"h(?=\s)")


def read_dimacs(path: FileName) -> Model:
    scanner = Scanner(path, lambda data: bytearray(_HARD.sub(b"inf", _IGNORED.sub(b"", data))))
    weighted, n, count, top = _header(scanner)
    numbers = Numbers(scanner)
    if numbers.following:
        raise scanner.unexpected("a literal")
    values = numbers.values
    ends = _clause_ends(values == 0, weighted)
    firsts = np.append(0, ends + 1)
    if firsts[-1] < len(values):
        raise numbers.error_at(len(values) - 1, "the last clause does not end with 0")
    if count not in (None, len(ends)):
        raise numbers.error_at(len(values), f"the header announces {count} clauses, and there are {len(ends)}")
    weights = values[firsts[:-1]] if weighted else np.ones(len(ends))
    is_literal = values != 0
    is_literal[firsts[:-1] if weighted else []] = False
    most = MAX_STATES // 2 if n is None else n
    for at in np.flatnonzero(is_literal & (np.abs(values) > most))[:1]:
        raise numbers.error_at(at, f"the literal {values[at]:.0f} is past the last variable, {most}")
    for clause in np.flatnonzero(weights < 0)[:1]:
        raise numbers.error_at(firsts[clause], "a weight is negative")
    clauses = Ragged(starts(ends - firsts[:-1] - weighted), values[is_literal].astype(np.int64))
    n = int(np.abs(clauses.items).max(initial=0)) if n is None else n
    model = from_clauses(n, clauses, np.where(weights < top, weights, np.inf))
    if cause := cost_fault(model):
        raise numbers.error_at(0, cause)
    return replace(model.as_costs(), counts_solutions=not weighted)


def _header(scanner: Scanner) -> tuple[bool, int | None, int | None, float]:
    """Whether clauses have weights; the numbers of variables and of clauses; and the weight of a hard clause."""
    if scanner.word() != "p":
        scanner.position = 0
        if format_suffix(scanner.path) != ".wcnf" or scanner.finished():
            raise scanner.unexpected("the line 'p cnf', or a weighted clause in a .wcnf file")
        return True, None, None, np.inf
    before, kind = scanner.position, scanner.word().lower()
    if kind not in ("cnf", "wcnf"):
        scanner.position = before
        raise scanner.unexpected("cnf or wcnf")
    n, count = scanner.integer("the number of variables"), scanner.integer("the number of clauses")
    if n > MAX_STATES // 2:
        raise scanner.error_after(before, 0, f"there are more than the limit of {MAX_STATES // 2:,} variables")
    has_top = kind == "wcnf" and not scanner.at_line_end()
    return (
        kind == "wcnf",
        n,
        count,
        Numbers(scanner, 1).take(1, "the weight of a hard clause")[0] if has_top else np.inf,
    )


def _clause_ends(zeros: Bools, weighted: bool) -> Ints:
    """A zero that begins a weighted clause is its weight."""
    at = np.flatnonzero(zeros)
    if not weighted:
        return at
    padded = np.append(-1, at)
    first_of_run = np.maximum.accumulate(np.where(np.diff(padded, prepend=-3) > 1, padded, -1))
    return at[(padded - first_of_run)[1:] % 2 == 0]
