"""Weighted CSPs in toulbar2's format, with cost functions given as tables. A log value is minus a cost.

The header is a name, the numbers of variables, of states and of functions, and the limit: the least cost that is
forbidden, for an entry and for a total. A function is its arity, its scope, its default cost, and its listed tuples.
A negative arity marks a table as shared, and a negative count of tuples reuses the shared table of that number.
"""

import numpy as np

from ufo_jax.formats.files import FileName
from ufo_jax.formats.scanner import Numbers, Scanner
from ufo_jax.model.faults import cost_fault, size_fault
from ufo_jax.model.model import MAX_IMPLIED_ENTRIES, Model
from ufo_jax.ragged import Floats, Ints, from_rows


def read_wcsp(path: FileName) -> Model:
    scanner = Scanner(path)
    scanner.word()
    numbers = Numbers(scanner)
    n, _, count, limit = numbers.take(4, "the numbers of variables, states and functions, and the cost limit").tolist()
    sizes = (
        numbers.take(int(n), "the size of each variable (intervals are not supported)").clip(max=2**40).astype(np.int64)
    )
    if fault := size_fault(sizes):
        raise numbers.error(fault[1], back=len(sizes) - fault[0])
    scopes, tables, shared, entries = list[Ints](), list[Floats](), list[Floats](), 0
    for f in range(int(count)):
        arity = int(numbers.take(1, f"the arity of function {f}", signed=True)[0])
        scope = numbers.take(abs(arity), f"the scope of function {f}")
        if (scope >= n).any() or len(set(scope.tolist())) < len(scope):
            raise numbers.error(f"function {f} must name different variables, each below {int(n)}")
        scopes.append(scope.astype(np.int64))
        shape = sizes[scopes[-1]]
        if len(shape) > 60 or (entries := entries + np.prod(shape, dtype=object)) > MAX_IMPLIED_ENTRIES:
            raise numbers.error(
                f"the tables up to function {f} pass the limit of {MAX_IMPLIED_ENTRIES:,} entries, or 60 variables"
            )
        tables.append(_table(numbers, f, shape, shared))
        shared += tables[-1:] * (arity < 0)
    numbers.warn_of_leftovers("the last function")
    costs = from_rows(tables, np.float64)
    model = Model(
        sizes, from_rows(scopes), costs._replace(items=np.where(costs.items < limit, 0 - costs.items, -np.inf))
    )
    if cause := cost_fault(model):
        raise numbers.error(cause)
    return model.as_costs(limit)


def _table(numbers: Numbers, f: int, shape: Ints, shared: list[Floats]) -> Floats:
    default = numbers.take(1, f"the default cost of function {f}", signed=True)[0]
    if default < 0:
        word = numbers.next_word()
        cause = f"is the global constraint {word!r}, and only tables are supported" if word else "has a negative cost"
        raise numbers.error(f"function {f} {cause}")
    count = int(numbers.take(1, f"the number of tuples of function {f}", signed=True)[0])
    if count < 0:
        if -count > len(shared) or shared[-count - 1].shape != tuple(shape):
            raise numbers.error(f"function {f} reuses shared table {-count}, but there is none of its shape")
        return shared[-count - 1]
    rows = numbers.take(count * (len(shape) + 1), f"the {count} tuples of function {f}").reshape(count, len(shape) + 1)
    for row in np.flatnonzero((rows[:, :-1] >= shape).any(1))[:1]:
        raise numbers.error(f"a tuple of function {f} has a state out of range", back=rows[row:].size)
    table = np.full(shape, default)
    listed = np.ravel_multi_index(tuple(rows[:, :-1].T.astype(np.int64)), shape) if len(shape) else [0] * count
    table.ravel()[listed] = rows[:, -1]
    return table
