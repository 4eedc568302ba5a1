"""The anytime schedule that a named search runs under: rounds of ordering, mini-buckets and search.

A round's *effort* is the number of bucket entries that its heuristic may visit. Ordering and search get work
in proportion, so no part can take much longer than the others, and a seeded run repeats exactly unless the
clock ends it. When memory or time allows no stronger heuristic, the search in hand simply goes on.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.methods import WMB
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import Floats
from ufo_jax.search.driver import Setting
from ufo_jax.search.heuristic import decode
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.heuristics import Heuristic
from ufo_jax.solve.parallel.splitting import Search
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.searching import WORK_PER_ENTRY, Searcher, Starter
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.ordering import OrderSearch, choose_tree
from ufo_jax.structure.pseudo_tree import SPACES, PseudoTree, SpaceName, chain

_FIRST_EFFORT = 2**18
_GROWTH = 4
_FIRST_ORDERING_WORK, _MOST_ORDERING_WORK = 2**22, 2**29  # the first is for a fixed i-bound


class Guide(NamedTuple):
    """Where the heuristic comes from. With nothing given, it grows."""

    i_bound: int | None = None
    order: Iterable[int] | None = None
    heuristic: Heuristic | None = None
    space: SpaceName = "and-or-graph"


def begin(bracket: Bracket, guide: Guide) -> "Schedule | None":
    """None if there is nothing to do."""
    if guide.heuristic:
        guide.heuristic.check_serves(bracket.problem)
    restriction = guide.heuristic.restriction if guide.heuristic else bracket.simplify()
    return Schedule(bracket, restriction, guide) if restriction else None


def bound_once(bracket: Bracket, *, decoding: bool) -> None:
    """Caps the bracket by one cheap elimination."""
    schedule = begin(bracket, Guide())
    setting = schedule and schedule.next_setting(_GROWTH**2 * _FIRST_EFFORT)
    if schedule and setting and decoding:
        schedule.offer(decode(setting.lookups), "decoding")


class Schedule(Searcher):
    def __init__(self, bracket: Bracket, restriction: Restriction, guide: Guide) -> None:
        super().__init__(bracket, Reduction.of(restriction, (guide.heuristic or bracket.problem).summed))
        self.restriction, self.guide = restriction, guide
        self.orders = OrderSearch(
            self.model, self.summed, seed=self.budget.seed, hurried=self.budget.hurry(), memory=self.memory.cache
        )
        self.first_effort = max(_FIRST_EFFORT, 2 * len(self.model.log_tables))
        self.plan: Plan | None = None
        self.setting: Setting | None = None
        self._search: Search | None = None
        self._seconds_per_tile = 0.0  # as the last heuristic measured

    def run(self, new_search: Callable[[Setting], Search], start: Starter | None) -> None:
        """Narrows the bracket until it closes or its budget stops. With no `start`, nothing is ever decoded."""
        effort = self.first_effort
        while not self.done():
            if self.next_setting(effort):
                self._start_search(new_search, start, WORK_PER_ENTRY * effort)
            if self._search:
                self.continue_search(self._search, WORK_PER_ENTRY * effort, decoding=start is not None)
            elif not self.done():
                self.budget.stop("memory limit")
            effort *= _GROWTH
        self._end_search()

    def next_setting(self, effort: int) -> Setting | None:
        """Builds a heuristic worth starting again for, if there is one."""
        if self.guide.heuristic:
            runner = self.guide.heuristic.runner
            return None if self.plan else self._adopt(runner.plan, runner.cells)
        plan = self._stronger_plan(effort) if self.guide.i_bound is None else self._fixed_plan(self.guide.i_bound)
        return self.build(plan, self.model) if plan else None

    def build(self, plan: Plan, model: Model) -> Setting | None:
        """`model` may be a reparameterisation of the schedule's own."""
        self._end_search()
        self.setting = None  # frees the last arena before the next is made
        began = self.budget.seconds
        arena = Runner(plan, self.budget.stopped).run(model.log_tables)
        self._seconds_per_tile = (self.budget.seconds - began) / plan.start.size.work
        return None if arena is None else self._adopt(plan, arena)

    def tree(self, effort: float) -> PseudoTree:
        if self.guide.order is None:
            self.orders.improve(min(effort, _MOST_ORDERING_WORK), self.budget.stopped)
            tree = self.orders.tree
        else:
            original = self.restriction.free, self.bracket.problem.model.n_variables
            tree = choose_tree(self.model, self.summed, self.guide.order, *original, seed=0)
            tree.require_constrained(self.summed)
        return tree if SPACES[self.guide.space].branching else chain(tree, self.summed)

    def _start_search(self, new_search: Callable[[Setting], Search], start: Starter | None, work: int) -> None:
        assert self.setting
        if start and not self.bracket.closed:
            start(self, self.setting, work)
        if not self.done():
            self._search = new_search(self.setting)

    def _end_search(self) -> None:
        if self._search:
            self._search.close()
        self._search = None

    def _adopt(self, plan: Plan, arena: Floats) -> Setting:
        source, merging = f"mini-buckets (i = {plan.buckets.i_bound})", SPACES[self.guide.space].merging
        self.plan, self.setting = plan, self.setting_for(plan, arena, source, merging=merging)
        return self.setting

    def _stronger_plan(self, effort: int) -> Plan | None:
        tree = self.tree(effort)
        fitter = Fitter(self.model.scopes, tree, self.summed, self.memory.arena, self.budget.stopped)
        cheap = tree.log2_entries <= math.log2(_GROWTH * effort)
        plan = (fitter.exact() if cheap else None) or fitter.largest_messages(effort)
        if not plan or not self.plan:
            return plan
        new, old = plan.buckets, self.plan.buckets
        better_tree = new.tree.log2_entries < old.tree.log2_entries - 1
        stronger = new.exact > old.exact or new.entries > 1.5 * old.entries or better_tree
        return (
            plan if stronger and plan.start.size.work * self._seconds_per_tile < self.budget.seconds_left / 2 else None
        )

    def _fixed_plan(self, i_bound: int) -> Plan | None:
        if self.plan:
            return None
        effort = partition(self.model.scopes, self.tree(0), Limit(i_bound)).entries
        tree = self.tree(max(_FIRST_ORDERING_WORK, effort if effort < self.memory.arena else 0))
        return WMB(i_bound).plan_within(self.model.scopes, tree, self.summed, self.memory.arena)
