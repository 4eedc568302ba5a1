"""Runs searches of one reduced model, and reports what they find to the bracket."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ufo_jax.bounds.plan import Plan
from ufo_jax.ragged import Floats, Ints
from ufo_jax.search.driver import Setting
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.search.propagation import Domains, domains
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.parallel.splitting import Search
from ufo_jax.solve.problem import MemoryShares
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.scoring import Scorer

BURST = 3 * 10**7  # a search's work between looks at the clock
WORK_PER_ENTRY = 10  # the search that a heuristic earns for each bucket entry, which itself costs about 4


class Searcher:
    def __init__(self, bracket: Bracket, reduction: Reduction, memory: MemoryShares | None = None) -> None:
        self.bracket, self.budget, self.expand = bracket, bracket.budget, reduction.expand
        self.reduction, self.model, self.summed = reduction, reduction.model, reduction.summed
        self.memory = memory or bracket.problem.memory_shares(self.budget.memory)
        self.scorer, self._work = Scorer(bracket, self.memory.sums), 0

    @cached_property
    def _domains(self) -> Domains:
        return domains(self.model)

    def done(self) -> bool:
        return self.bracket.done()

    def incumbent(self) -> Ints:
        """In this model's variables, as far as it still has those states."""
        states = self.bracket.leader
        return np.zeros_like(self.model.sizes) if states is None else self.reduction.project(states).clip(0)

    def setting_for(self, plan: Plan, arena: Floats, source: str, *, merging: bool = True) -> Setting:
        """Takes finished messages as a bound and as a heuristic."""
        bound, lookups = float(arena[plan.address[-1]]), heuristic(plan.buckets, plan.address, arena)
        self.bracket.cap(bound, source)
        rounding = 8 * math.ulp(bound) if bound > -math.inf else 0.0  # a smaller slack would make the cache useless
        slack = max(self.bracket.gap / 4 / (len(self.summed) + 1), rounding)
        limits = self.memory.cache, merging, self.budget.stopped
        return Setting(plan.buckets, lookups, self._domains, self.summed, slack, *limits)

    def continue_search(self, search: Search, work: float, *, decoding: bool = True) -> None:
        """With `decoding`, each unfinished path is completed from the heuristic, and tried as a solution."""
        bracket, end = self.bracket, search.work + work
        while search.work < end and not self.done():
            nodes, before = search.nodes, search.work
            if not search.advance(math.ceil(min(BURST, end - search.work)), bracket.value + bracket.gap / 4):
                self.budget.stop("memory limit")
            bracket.count(search.nodes - nodes)
            bracket.stored = search.stored
            self._work += search.work - before
            partial = search.partial()
            if search.finished and search.value > bracket.value:
                states = self.expand(decode(search.setting.lookups, partial))
                self.scorer.offer_worth(states, search.value - search.setting.shortfall, "search")
            elif decoding or search.setting.is_complete(partial):
                self.offer(decode(search.setting.lookups, partial), "search", may_sum=4 * self.scorer.work < self._work)
            bracket.cap(search.upper, "search")
            if search.finished and not bracket.closed:  # it leaves at most half of the gap, rounding apart
                self.budget.stop("rounding")

    def offer(self, states: Ints, source: str, *, may_sum: bool = True) -> None:
        self.scorer.offer(self.expand(states), source, may_sum=may_sum)


Starter = Callable[[Searcher, Setting, int], None]  # looks for an incumbent, within that much work
