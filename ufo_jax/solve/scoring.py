"""Values of assignments, always taken on the original model."""

import math
import threading

import numpy as np

from ufo_jax.ragged import NONE, Ints
from ufo_jax.solve.bracket import Bracket, Favourite
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.summing.sums import Sum

QUICK_BITS = 26  # a sum over more entries than two to this power is estimated first
_DOUBT = 1.0  # a sum is done if it fits, unless its estimate trails by more than this
_SECONDS_PER_ENTRY = 3e-8  # several times what an exact sum takes, so that one cannot use up the time


class Scorer:
    """Scores candidates and offers them to a bracket. With no memory, it does no sums."""

    def __init__(self, bracket: Bracket, memory: int) -> None:
        self._bracket, self._memory = bracket, memory
        self._problem = bracket.problem
        self._sums = bool(self._problem.summed.any())
        self.work = 0.0  # spent on sums

    def offer(self, states: Ints, source: str, *, may_sum: bool = True) -> None:
        """`states` assigns every variable. With a sum to do, its own value is one term, and so a lower bound."""
        bracket, states = self._bracket, np.where(self._problem.observed == NONE, states, self._problem.observed)
        bracket.offer(states, float(self._problem.model.entries(states).sum()), source, exact=not self._sums)
        wanted = self._sums and self._memory and (may_sum or bracket.incumbent is states)
        if wanted and bracket.is_new(states) and (total := self._sum(states)):
            self._weigh(total, source)
            self.work += total.work
            bracket.scoring_work[threading.get_ident()] += int(total.work)

    def offer_worth(self, states: Ints, at_least: float, source: str) -> None:
        """For an assignment whose sum a search has done already, which counts even where elimination cannot redo it."""
        self.offer(states, source)
        if self._sums and self._bracket.value < at_least - self._bracket.gap / 4:
            value = self.value(states)
            self._bracket.offer(states, at_least if value is None else value, source, exact=value is not None)

    def value(self, states: Ints) -> float | None:
        """None if an exact sum does not fit, or the budget ends first."""
        if not self._sums:
            return float(self._problem.model.entries(states).sum())
        if not (total := self._sum(states)):
            return -math.inf
        return done[0] if (done := total.exact()) else None

    def _sum(self, states: Ints) -> Sum | None:
        """None if it is zero."""
        problem, budget = self._problem.with_query_fixed(states), self._bracket.budget
        if not (restriction := problem.simplified(budget.stopped)):
            return None
        return Sum(Reduction.of(restriction, problem.summed).without_barren(), budget, self._memory)

    def _weigh(self, total: Sum, source: str) -> None:
        """An estimate decides whether a slow sum is worth doing. It ranks assignments only while none has a value."""
        bracket, earlier, favourite = self._bracket, self._bracket.favourite, None
        done = total.exact() if total.log2_entries <= QUICK_BITS else None
        if not done:
            estimate, unvalued = total.estimate(), bracket.incumbent is None or not bracket.exact
            if -math.inf < estimate < bracket.expected - _DOUBT:
                return
            if unvalued and estimate > bracket.expected and (found := total.bounds()):
                lower, upper, states = found
                bracket.favour(favourite := Favourite(states, lower, max(lower, min(estimate, upper))), source)
            if total.log2_entries < math.log2(max(1.0, bracket.budget.seconds_left / _SECONDS_PER_ENTRY)):
                done = total.exact()
        if done:
            bracket.withdraw(favourite, earlier)
            bracket.offer(done[1], done[0], source)
