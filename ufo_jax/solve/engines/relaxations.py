"""The engines that solve smaller problems, made from a model whose costs have been shifted.

An entry's *cost* is how far it lies below the largest of its table. After shifting, the sum of the largest entries
is a tight bound, and the optimum pays costs in only a few places.
"""

import math
from collections.abc import Generator

import numpy as np

from ufo_jax.bounds.cost_shifting import plan_cost_shifting
from ufo_jax.bounds.methods import FGLP
from ufo_jax.model.components import parts
from ufo_jax.model.model import Model
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import Bools
from ufo_jax.search.deletion import affordable_literals
from ufo_jax.solve.engines.finders import Solver
from ufo_jax.solve.engines.race import Engine, Step, unbounded, within
from ufo_jax.solve.searching import Searcher
from ufo_jax.solve.tightening import Ladder
from ufo_jax.structure.graph import short_cycles
from ufo_jax.structure.regions import cycle_regions

_CYCLE_CELLS = 8  # for each entry of the model
_CYCLE_ITERATIONS = 60
_MOST_OF_THE_VARIABLES = 0.85
_NO_COST = 1e-11
_THRESHOLDS = 4.0 ** np.arange(-4, 0)  # of the gap


def with_scopes_merged(model: Model) -> Model:
    """With its factors over the same variables added together."""
    return Restriction(model, np.ones(model.first_literal[-1], bool)).model


def margin_over(value: float, model: Model) -> float:
    """The most that an assignment can cost and still be worth `value`, with room for rounding."""
    top = float(model.maxima().sum())
    return top - value + 1e-10 + 1e-12 * abs(top)


def rising_thresholds(searcher: Searcher, memory: int, solve: Solver) -> Engine:
    """Safe UFO below the gap: underflows all that costs more than a threshold, and solves what is left.

    An assignment that was lost costs more than the threshold, so the larger of the two bounds holds.
    """
    bracket, model, source = searcher.bracket, searcher.model, "safe UFO"
    top, entries = float(model.maxima().sum()), len(model.log_tables)
    for share in _THRESHOLDS if bracket.value > -math.inf else ():
        yield Step(20 * entries)
        threshold = share * margin_over(bracket.value, model)
        if (alive := affordable_literals(model, threshold)) is None:
            bracket.cap(top - threshold, source)
            yield Step(0, top - threshold)
            continue
        kept = Restriction(_underflowed(model, threshold), alive)
        inner = bracket.inner(kept.model, memory)
        inner.on_incumbent = lambda states, kept=kept: searcher.offer(kept.expand(states), source)  # type: ignore[misc]
        yield Step(0, top)
        yield from within(3 * 10**7 + 300 * entries, solve(inner))
        bracket.cap(max(inner.upper, top - threshold), source)
        if not inner.closed:
            return


def _underflowed(model: Model, threshold: float) -> Model:
    kept = model.log_tables >= np.repeat(model.maxima() - threshold, model.tables.lengths)
    return model.with_entries(np.where(kept, model.log_tables, -np.inf))


def frustrated_regions(ladder: Ladder, memory: int, solve: Solver) -> Engine:
    """Solves only where costs are paid, and counts every other factor at its largest entry (Savchynskyy's CombiLP).

    That is an upper bound. If the solution also suits the factors at the border it is optimal; if not, they join in.
    """
    bracket, searcher, source = ladder.bracket, Searcher(ladder.bracket, ladder.reduction), "frustrated regions"
    model = with_scopes_merged((yield from _shifted_over_cycles(ladder, memory)))
    top, n = float(model.maxima().sum()), model.n_variables
    if bracket.done():
        return
    model = model.with_entries(0 - model.shortfalls())
    states = yield from ladder.decoded(model, memory)
    yield Step(0, top)
    inside, doubt = np.zeros(n, bool), 0.0
    while states is not None:
        joining = np.zeros(n, bool)
        joining[model.scopes.items[(model.entries(states) < -_NO_COST)[model.scopes.owners]]] = True
        searcher.offer(states, source)
        joining &= ~inside
        inside |= joining
        if not joining.any() or inside.mean() > _MOST_OF_THE_VARIABLES:
            return
        covered = model.scopes.sums(~inside[model.scopes.items]) == 0
        part = parts(model.scopes.take(np.flatnonzero(covered)), n)
        changed = np.isin(part, part[joining])
        inner = bracket.inner(submodel(model, changed), memory, bracket.gap / 100)
        yield from unbounded(solve(inner))
        if inner.upper == -math.inf:
            bracket.cap(-math.inf, source)
        if not inner.closed or inner.incumbent is None:
            return
        states[changed], doubt = inner.incumbent, doubt + inner.upper - inner.value
        upper = top + model.entries(states)[covered].sum() + doubt
        bracket.cap(upper, source)
        yield Step(300 * model.n_factors, upper)


def _shifted_over_cycles(ladder: Ladder, memory: int) -> Generator[Step, None, Model]:
    model, tree = ladder.shifted, ladder.orders.tree
    yield Step(1000 * len(model.scopes.items))
    cycles = short_cycles(tree.graph, min(_CYCLE_CELLS * len(ladder.model.log_tables), memory // 100))
    if not cycles or not 0 < len(cycles.items) + len(model.scopes.items) <= ladder.most_scope_items(FGLP(), memory):
        return model
    plan = plan_cost_shifting(model.scopes, cycle_regions(model.scopes, cycles, model.n_variables), tree, ladder.summed)
    return (yield from unbounded(ladder.shift(model, plan, _CYCLE_ITERATIONS, "cycle tightening", memory)))


def submodel(model: Model, variables: Bools) -> Model:
    """The factors that lie wholly among these variables, constants apart."""
    within_them = (model.scopes.sums(~variables[model.scopes.items]) == 0) & (model.scopes.lengths > 0)
    factors = np.flatnonzero(within_them)
    scopes = model.scopes.take(factors).mapped(np.cumsum(variables) - 1)
    return Model(model.sizes[variables], scopes, model.tables.take(factors))
