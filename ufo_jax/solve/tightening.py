"""Bounds that keep growing: the schedule of `bound` when no method is named.

Cost shifting between the factors comes first, because it is cheap and helps every later scheme. Rounds of
rising effort follow, where *effort* is the number of bucket entries that one iteration may visit.
- With a sum in the task, a round iterates WMB-JG while that pays.
- For MPE, it iterates JGLP, and runs one far larger pass of moment matching on the shifted cliques.
Each round ends with such a pass on the factors, which have more ways to be grouped than cliques do.
"""

import copy
import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.methods import FGLP, JGLP, WMB, WMBJG, Method, MiniBucketMethod
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.ragged import Ints
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.race import Step
from ufo_jax.solve.reduction import Reduction, simplified
from ufo_jax.solve.scoring import Scorer
from ufo_jax.structure.graph import primal_graph
from ufo_jax.structure.ordering import OrderSearch
from ufo_jax.structure.pseudo_tree import pseudo_tree

_FIRST_EFFORT = 2**18
GROWTH = 8
_SINGLE_PASS = 16  # a single pass gets this many times the effort of a scheme that iterates
_LEAST_CLIQUES = 16  # JGLP gains little over FGLP until its cliques are this many times the factors
_ORDERING_WORK = 8  # for each unit of effort
_MOST_ORDERING_WORK = 2**29
_FGLP_ITERATIONS, _ITERATIONS, _LAST_ITERATIONS = 60, 12, 200
_PLANNING_WORK = 800  # for each table
_OF_GAIN, _OF_GAP = 0.01, 0.004  # two iterations must gain this much of the gain so far, and of MPE's gap


class Witness:
    """Turns finished messages into a lower bound."""

    def __init__(self, bracket: Bracket, reduction: Reduction, *, sums: bool) -> None:
        self._bracket, self._reduction = bracket, reduction
        self._scorer = Scorer(bracket, bracket.problem.memory_shares(bracket.budget.memory).sums if sums else 0)

    def offer(self, runner: Runner[Plan], source: str, *, lower: bool = False) -> None:
        plan, bracket = runner.plan, self._bracket
        states = self._reduction.expand(decode(heuristic(plan.buckets, plan.address, runner.cells)))
        final = float(runner.cells[plan.address[-1]])
        if plan.buckets.exact or not lower:
            bracket.cap(final, source)
        if plan.buckets.exact and not len(bracket.problem.query):
            bracket.offer(states, final, source)
        elif not bracket.closed:
            self._scorer.offer(states, "decoding")


def tighten(bracket: Bracket, *, sums: bool) -> None:
    """`sums` says whether to score assignments by exact summation."""
    if reduction := simplified(bracket):
        ladder = Ladder(bracket, reduction)
        witness = Witness(bracket, ladder.reduction, sums=sums)
        for rung in ladder.climb():
            if isinstance(rung, Rung):
                witness.offer(rung.runner, rung.source)
            del rung
        bracket.budget.stop("time limit" if ladder.short_of_time else "memory limit")


class Rung(NamedTuple):
    """A finished upper bound, whose messages can serve as a heuristic."""

    runner: Runner[Plan]
    source: str
    seconds: float  # that it took to make, with the cost shifting before it


class Ladder:
    """Between rungs, it yields the work that it is about to do."""

    def __init__(
        self, bracket: Bracket, reduction: Reduction, memory_share: float = 1.0, *, eliminating: bool = True
    ) -> None:
        """With `eliminating`, it first eliminates the cheap variables."""
        self.bracket, self.budget = bracket, bracket.budget
        self.memory = bracket.problem.memory_shares(self.budget.memory, memory_share)
        self.memory_bound = False  # whether memory, and no longer effort, decides the size of a pass
        self.in_rounds = False  # as the first rungs come before much else, no search may stay on them
        first = self._order_search(reduction)
        first.improve(_ORDERING_WORK * _FIRST_EFFORT, self.budget.stopped)
        eliminating &= not self.done()
        smaller = (
            reduction.without_cheap_variables(first.tree, self.memory.cache, self.budget) if eliminating else reduction
        )
        self.reduction = reduction if self.done() else smaller
        self.model, self.summed = self.reduction.model, self.reduction.summed
        self.shifted, self._seconds = self.model, 0.0
        self.orders = first if self.reduction is reduction else self._order_search(self.reduction)

    def _order_search(self, reduction: Reduction) -> OrderSearch:
        return OrderSearch(
            reduction.model,
            reduction.summed,
            seed=self.budget.seed,
            hurried=self.budget.hurry(),
            memory=self.memory.cache,
        )

    def unconstrained(self, memory_share: float) -> "Ladder":
        """A twin whose order mixes maxima and sums, so that even its exact passes are only upper bounds."""
        twin = copy.copy(self)
        twin.memory = self.bracket.problem.memory_shares(self.budget.memory, memory_share)
        twin.orders = twin._order_search(replace(self.reduction, summed=np.ones_like(self.summed)))
        return twin

    @property
    def short_of_time(self) -> bool:
        """Whether too little time is left to plan an iterating scheme."""
        return WMBJG.planning_bytes * len(self.model.scopes.items) > self.budget.planning_bytes

    def done(self) -> bool:
        return self.bracket.done()

    def climb(self) -> Iterator[Rung | Step]:
        """It ends when the bracket is done, or memory allows nothing stronger."""
        yield from self.first_rung()
        yield from self.shift_factors()
        yield from self.rounds()

    def first_rung(self) -> Iterator[Rung | Step]:
        yield from self._pass(self.shifted, WMB(), self.first_effort)

    def shift_factors(self) -> Iterator[Step]:
        self.shifted = yield from self.shift_factors_of(self.model)

    def shift_factors_of(self, model: Model) -> Generator[Step, None, Model]:
        """`model` is the ladder's own, or a relaxation of it."""
        if self.summed.all() or self.done() or len(model.scopes.items) > self.most_scope_items(FGLP()):
            return model
        factors = FGLP().plan(model.scopes, self.orders.tree, np.zeros_like(self.summed))
        return (yield from self.shift(model, factors, _FGLP_ITERATIONS, "cost shifting"))

    def rounds(self) -> Iterator[Rung | Step]:
        effort = self.first_effort
        while not self.done():
            yield Step(3 * min(_ORDERING_WORK * effort, _MOST_ORDERING_WORK))
            self.improve_order(effort)
            if self.orders.tree.log2_entries <= math.log2(GROWTH * _SINGLE_PASS * effort):
                yield from self._finished(
                    self._fitter(self.shifted, WMB()).exact(), self.shifted, "bucket elimination", 0
                )
            yield from self.round(effort)
            if effort > self.memory.arena:
                return
            effort *= GROWTH

    def improve_order(self, effort: int) -> None:
        self.orders.improve(min(_ORDERING_WORK * effort, _MOST_ORDERING_WORK), self.budget.stopped)

    def round(self, effort: int) -> Iterator[Rung | Step]:
        model, iterations = self.shifted, _LAST_ITERATIONS if effort > self.memory.arena else _ITERATIONS
        self.in_rounds, self.memory_bound = True, _SINGLE_PASS * effort > self.memory.arena
        if self.summed.any():
            yield from self._pass(model, WMBJG(), effort, iterations)
        elif effort >= _LEAST_CLIQUES * len(self.model.log_tables) and (
            cliques := self._fitter(model, JGLP()).largest_messages(effort)
        ):
            shifted = yield from self.shift(model, cliques, iterations, "JGLP")
            yield from self._pass(shifted, WMB(), _SINGLE_PASS * effort)
            del shifted
        yield from self._pass(model, WMB(), _SINGLE_PASS * effort)

    def shift(
        self, model: Model, plan: Plan, iterations: int, source: str, memory: float | None = None
    ) -> Generator[Step, None, Model]:
        """Cost shifting for the maximum. Under a sum its own bound is no bound, but its model is the same."""
        if plan.memory > (memory or self.memory.arena) / 2:
            return model
        runner = yield from self._iterate(plan, model, None if self.summed.any() else source, iterations)
        return runner.reparameterised() if runner else model

    def decoded(self, model: Model, memory: int) -> Generator[Step, None, Ints | None]:
        """An assignment from a cheap pass over another model with the same variables."""
        tree = pseudo_tree(primal_graph(model.sizes, model.scopes), self.orders.tree.order[:-1])
        plan = Fitter(model.scopes, tree, self.summed, memory, self.done).largest_messages(self.first_effort)
        runner = (yield from self._iterate(plan, model, None, 0)) if plan else None
        return decode(heuristic(runner.plan.buckets, runner.plan.address, runner.cells)) if runner else None

    def most_scope_items(self, method: Method, memory: float | None = None) -> float:
        return min(memory or self.memory.arena, self.budget.planning_bytes) / method.planning_bytes

    @property
    def first_effort(self) -> int:
        return max(_FIRST_EFFORT, 2 * len(self.model.log_tables))

    def _fitter(self, model: Model, method: MiniBucketMethod) -> Fitter:
        """A shifted model is copied out of its arena, and stays beside the next, so each gets only a part."""
        parts = 4 if isinstance(method, JGLP) else 1 if model is self.model else 2
        memory, most = self.memory.arena // parts, self.most_scope_items(method)
        return Fitter(model.scopes, self.orders.tree, self.summed, memory, self.done, method.plan_buckets, most)

    def _pass(self, model: Model, method: MiniBucketMethod, effort: int, iterations: int = 0) -> Iterator[Rung | Step]:
        plan = self._fitter(model, method).largest_messages(effort)
        yield from self._finished(plan, model, type(method).__name__, iterations)

    def _finished(self, plan: Plan | None, model: Model, name: str, iterations: int) -> Iterator[Rung | Step]:
        if plan and not self.done():
            source = f"{name} (i = {plan.buckets.i_bound})"
            if runner := (yield from self._iterate(plan, model, source, iterations)):
                seconds, self._seconds = self._seconds, 0.0
                yield Step(0, runner.bound)
                yield Rung(runner, source, seconds)

    def _iterate(
        self, plan: Plan, model: Model, source: str | None, iterations: int
    ) -> Generator[Step, None, Runner[Plan] | None]:
        runner, bounds = Runner(plan, self.budget.stopped), list[float]()
        while not bounds or (len(bounds) <= (iterations if plan.step else 0) and not self._stalled(bounds)):
            own = min(bounds) if bounds and source else math.inf
            yield Step(
                plan.step.work if bounds and plan.step else plan.start.work + _PLANNING_WORK * len(plan.layout.address),
                own,
            )
            began = self.budget.seconds
            if not (runner.step() if bounds else runner.start(model.tables.items)):
                return None
            self._seconds += self.budget.seconds - began
            bounds.append(runner.bound)
            if source:
                self.bracket.cap(runner.bound, source)
        return runner

    def _stalled(self, bounds: list[float]) -> bool:
        """The first iteration is left out of the gain, as it mostly undoes a poor start."""
        if len(bounds) < 5 or self.bracket.closed:
            return self.bracket.closed or -math.inf in bounds
        gap = 0 if self.summed.any() or self.bracket.incumbent is None else bounds[-1] - self.bracket.value
        return min(bounds[:-2]) - min(bounds[-2:]) <= max(_OF_GAIN * (bounds[1] - min(bounds)), _OF_GAP * gap)
