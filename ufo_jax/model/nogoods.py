"""Table entries as sets of literals. Those of the zeros are nogoods, which cannot all hold.

Each entry is widened to a block, by dropping every variable that it can do without: a block holds only zeros and
entries equal to the first. Short nogoods propagate earlier, and there are far fewer of them.
"""

from typing import NamedTuple

import numpy as np

from ufo_jax.compiled import hot, kernel
from ufo_jax.model.model import Model
from ufo_jax.ragged import Bools, Floats, Ints, Ragged, span


class _Blocks(NamedTuple):
    start: Ints
    literals: Ints
    seeds: Ints
    block: Ints  # the entries of the one in hand


def nogoods(model: Model) -> Ragged:
    """An assignment has value zero exactly when it contains one of these rows of literals."""
    return blocks(model, model.tables.items == -np.inf)[0]


def blocks(model: Model, marked: Bools) -> tuple[Ragged, Ints]:
    """Rows of literals that cover the marked entries, and the entry that each grew from."""
    variables = model.scopes.items
    axes = (model.sizes[variables], model.strides, model.first_literal[variables])
    counts = model.tables.sums(marked)
    room = counts.sum() + 1, counts @ model.scopes.lengths, counts.sum(), model.tables.lengths.max(initial=0)
    start, literals, seeds, _ = out = _Blocks(*(np.zeros(length, np.int64) for length in room))  # most is never touched
    count = _cover(model.scopes, *axes, model.tables, marked.copy(), out) if counts.any() else 0
    return Ragged(start[: count + 1].copy(), literals[: start[count]].copy()), seeds[:count].copy()


@kernel
def _cover(
    scopes: Ragged, sizes: Ints, strides: Ints, first_literal: Ints, tables: Ragged, pending: Bools, out: _Blocks
) -> int:
    """`sizes`, `strides` and `first_literal` go by scope item; `pending` marks the entries not yet covered."""
    (start, literals, seeds, block), count = out, 0
    for f in range(len(scopes.start) - 1):
        for entry in span(tables, f):
            if not pending[entry]:
                continue
            end = start[count]
            block[0], length = entry, 1
            for j in span(scopes, f):
                state = (entry - tables.start[f]) // strides[j] % sizes[j]
                if _alike_along(tables.items, tables.items[entry], block, length, state, sizes[j], strides[j]):
                    for i in range(length * sizes[j] - 1, -1, -1):
                        block[i] = block[i % length] + (i // length - state) * strides[j]
                    length *= sizes[j]
                else:
                    literals[end] = first_literal[j] + state
                    end += 1
            for i in range(length):
                pending[block[i]] = False
            seeds[count], start[count + 1] = entry, end
            count += 1
    return count


@hot
def _alike_along(entries: Floats, value: float, block: Ints, length: int, state: int, size: int, stride: int) -> bool:
    """Whether the block holds only that value and zeros under every other state of one variable too."""
    for other in range(size):
        for i in range(length):
            entry = entries[block[i] + (other - state) * stride]
            if entry > -np.inf and entry != value:
                return False
    return True
