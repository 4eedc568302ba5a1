"""Repeated queries on a small model, where planning would take far longer than summing.

The model gets one bucket tree, which lasts as long as it does, and evidence becomes zeros in the tables.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np

from ufo_jax.model.model import Model
from ufo_jax.model.observations import masked_entries
from ufo_jax.ragged import Floats, from_matrix
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.summing.exact import ExactSum
from ufo_jax.structure.ordering import OrderSearch

_MOST_ENTRIES, _MOST_SCOPE_ITEMS = 2**18, 5000


_compiled = WeakKeyDictionary[Model, ExactSum]()


def solve_if_small(bracket: Bracket) -> Floats | None:
    """Closes the bracket, and returns the marginals by literal. None if it is infeasible, or was not solved."""
    model = bracket.problem.model
    total = _compiled.pop(model, None) or _compile(model)  # taken out, so that no other thread runs it
    try:
        return _solve(bracket, total) if total and total.memory <= bracket.free_memory else None
    finally:
        if total:
            _compiled[model] = total


def _solve(bracket: Bracket, total: ExactSum) -> Floats | None:
    model = bracket.problem.model
    entries = np.append(model.log_tables, total.shape.log_tables[len(model.log_tables) :])
    if not (done := total.run(masked_entries(total.shape, entries, bracket.problem.observed), bracket.budget.stopped)):
        return None
    bracket.lift(done.log_value, "bucket elimination")
    bracket.cap(done.log_value, "bucket elimination")
    return done.marginals if done.log_value > -math.inf else None


def _compile(model: Model) -> ExactSum | None:
    if (
        max(len(model.log_tables), model.first_literal[-1]) > _MOST_ENTRIES
        or len(model.scopes.items) > _MOST_SCOPE_ITEMS
    ):
        return None
    shape, summed = model.covering(), np.ones(model.n_variables, bool)
    orders = OrderSearch(shape, summed)
    if orders.tree.log2_entries > math.log2(_MOST_ENTRIES):
        return None
    return ExactSum(shape, orders.tree, from_matrix(np.arange(model.n_variables)))
