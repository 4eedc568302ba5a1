"""Why sizes, scopes or costs cannot make a model. Readers and builders add where the fault lies."""

import numpy as np

from ufo_jax.model.model import MAX_COST, MAX_ENTRIES, MAX_STATES, Model, cells_of
from ufo_jax.ragged import Ints, Ragged


def size_fault(sizes: Ints) -> tuple[int, str] | None:
    """The first variable with an impossible size, and the cause."""
    if len(bad := np.flatnonzero(sizes < 1)):
        return int(bad[0]), f"variable {bad[0]} has {sizes[bad[0]]} states, and needs at least one"
    if len(bad := np.flatnonzero(np.cumsum(sizes, dtype=float) > MAX_STATES)):
        return int(bad[0]), f"the variables up to {bad[0]} have more than the limit of {MAX_STATES:,} states"
    return None


def scope_fault(sizes: Ints, scopes: Ragged) -> tuple[int, str] | None:
    """The first scope item that cannot stand, and the cause."""
    n, factor, variable = len(sizes), scopes.owners, scopes.items
    if len(bad := np.flatnonzero((variable < 0) | (variable >= n))):
        i = int(bad[0])
        return i, f"factor {factor[i]} names variable {variable[i]}, but {numbered(n, 'variable')}"
    keys = factor * n + variable
    order = np.argsort(keys, kind="stable")
    if len(bad := order[1:][np.diff(keys[order]) == 0]):
        i = int(bad.min())
        return i, f"factor {factor[i]} names variable {variable[i]} twice"
    if len(bad := np.flatnonzero(np.cumsum(cells_of(sizes, scopes), dtype=float) > MAX_ENTRIES)):
        cause = f"the tables up to factor {bad[0]} have more than the limit of {MAX_ENTRIES:,} entries"
        return int(scopes.start[bad[0]]), cause
    return None


def cost_fault(model: Model) -> str | None:
    """Why the log values cannot stand as minus costs."""
    if not (model.log_tables < np.inf).all():
        return "a cost is NaN or -inf, but costs are finite, or inf for what is forbidden"
    return f"the costs can add up to more than the limit of {MAX_COST:g}" if model.dearest > MAX_COST else None


def numbered(count: int, thing: str) -> str:
    """Says which indices exist."""
    if count < 2:
        return f"the only {thing} is 0" if count else f"there are no {thing}s"
    return f"the {thing}s are 0 to {count - 1}"
