"""A smaller model with the same optimum, and the maps between its assignments and the user's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ufo_jax.bounds.elimination import plan_elimination
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.barren import Barren
from ufo_jax.model.merging import merge_equivalents
from ufo_jax.model.model import Model, cells_of
from ufo_jax.model.observations import allowed_literals
from ufo_jax.model.restriction import Restriction
from ufo_jax.model.substitution import Substitution
from ufo_jax.ragged import NONE, Bools, Floats, Ints, Ragged, starts
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.problem import Problem
from ufo_jax.structure.mini_buckets import Limit, MiniBuckets, partition
from ufo_jax.structure.pseudo_tree import PseudoTree

_CHEAP_CELLS = 32  # a message of this size, or of the mean factor's, is cheap
_PLANNING_BYTES = 150  # for each variable of each scope
_WORK_PER_SECOND = 3e8  # that is left, so that an elimination leaves most of the time


@dataclass(frozen=True, eq=False)
class Reduction:
    model: Model
    summed: Bools  # [variable]
    expand: Callable[[Ints], Ints]
    project: Callable[[Ints], Ints]  # NONE for a variable whose state the reduction has dropped

    @classmethod
    def of(cls, substitution: Substitution, summed: Bools) -> "Reduction":
        return cls(substitution.model, summed[substitution.free], substitution.expand, substitution.project)

    def then(self, inner: "Reduction") -> "Reduction":
        """Goes on to a reduction of this one's model."""
        expand, project, inward, outward = self.expand, self.project, inner.project, inner.expand
        return Reduction(inner.model, inner.summed, lambda s: expand(outward(s)), lambda s: inward(project(s)))

    def substituted(self, substitution: Substitution) -> "Reduction":
        return self.then(Reduction.of(substitution, self.summed))

    def with_model(self, model: Model) -> "Reduction":
        """`model` must score every assignment as this one's does."""
        return replace(self, model=model)

    def simplified(self, stopped: Callable[[], bool]) -> "Reduction | None":
        """Propagates, drops dominated states and joins equivalent variables. None if every assignment is zero."""
        problem = Problem(self.model, np.full(len(self.summed), NONE), np.flatnonzero(~self.summed))
        restriction = problem.simplified(stopped, dominance=True)
        return self.substituted(restriction).merged(stopped) if restriction else None

    def merged(self, stopped: Callable[[], bool]) -> "Reduction | None":
        substitution = merge_equivalents(self.model, self.summed)
        return self.substituted(substitution).simplified(stopped) if substitution and not stopped() else self

    def without_barren(self) -> "Reduction":
        if not self.summed.any() or not len((barren := Barren(self.model, self.summed)).variables):
            return self
        return self._without(np.isin(np.arange(len(self.summed)), barren.variables), barren.rest(), barren.completed)

    def without_cheap_variables(self, tree: PseudoTree, memory: float, budget: Budget) -> "Reduction":
        """Eliminates, exactly, every subtree whose messages are all cheap."""
        if _PLANNING_BYTES * len(self.model.scopes.items) > budget.planning_bytes:
            return self
        cheap = max(_CHEAP_CELLS, len(self.model.log_tables) / max(self.model.n_factors, 1))
        buckets = partition(self.model.scopes, tree, Limit(cells=cheap))
        return self._eliminated(buckets, buckets.settled[:-1], memory, budget) or self

    def without_sums(self, tree: PseudoTree, cells: float, memory: float, budget: Budget) -> "Reduction | None":
        """Eliminates every summed variable exactly, if their messages hold no more cells than that."""
        if not self.summed.any():
            return self
        if np.logaddexp2.reduce(tree.context_bits[:-1][self.summed]) > math.log2(cells):
            return None
        return self._eliminated(
            partition(self.model.scopes, tree, Limit(i_bound=0), self.summed), self.summed, memory, budget
        )

    def relaxed(self, runner: Runner[Plan], cells: float) -> "Reduction | None":
        """Over the same variables, with the summed ones' messages in place of their factors. None if that is larger."""
        plan = runner.plan
        if cells_of(self.model.sizes, plan.buckets.scopes.take(_left(plan, self.summed))).sum() > cells:
            return None
        return self.with_model(_remainder(plan, runner.cells, self.summed).covering())

    def _eliminated(self, buckets: MiniBuckets, gone: Bools, memory: float, budget: Budget) -> "Reduction | None":
        plan = plan_elimination(buckets, self.summed, matching=False) if gone.any() else None
        if not plan or plan.memory > memory or plan.start.work > _WORK_PER_SECOND * max(budget.seconds_left, 0.1):
            return None
        if (cells := Runner(plan, budget.stopped).run(self.model.log_tables)) is None:
            return None
        arena = np.array(cells[: plan.cells])
        lookups = heuristic(buckets, plan.address, arena)
        return self._without(gone, _remainder(plan, arena, gone), lambda s: decode(lookups, np.where(gone, NONE, s)))

    def _without(self, gone: Bools, rest: Model, complete: Callable[[Ints], Ints]) -> "Reduction":
        """`rest` has the same variables, and no factor over those that are gone."""
        wider = Reduction(rest, self.summed, complete, lambda states: states * ~gone)
        return self.then(wider).substituted(Restriction(rest, allowed_literals(rest, np.where(gone, 0, NONE))))


def _left(plan: Plan, gone: Bools) -> Ints:
    """The tables that wait in the other buckets, once these variables are eliminated."""
    buckets, eliminated = plan.buckets, np.append(gone, False)[plan.buckets.variable]
    return np.flatnonzero(np.append(np.ones(buckets.n_factors, bool), eliminated[:-1]) & ~eliminated[buckets.home])


def _remainder(plan: Plan, arena: Floats, gone: Bools) -> Model:
    kept, sizes = _left(plan, gone), plan.buckets.tree.sizes[:-1]
    scopes = plan.buckets.scopes.take(kept)
    start = starts(cells_of(sizes, scopes))
    entries = arena[np.arange(start[-1]) + np.repeat(plan.address[kept] - start[:-1], np.diff(start))]
    return Model(sizes, scopes, Ragged(start, entries))


def simplified(bracket: Bracket) -> Reduction | None:
    """The bracket's problem, or None if there is nothing more to do."""
    if not (restriction := bracket.simplify(dominance=True)):
        return None
    if not (reduction := Reduction.of(restriction, bracket.problem.summed).without_barren().merged(bracket.done)):
        bracket.cap(-np.inf, "propagation")
    return None if bracket.done() else reduction
