"""The schedule for the partition function and marginals: exact as soon as that is affordable, and bounded until then.

Rounds grow in effort. Each makes tighter mini-buckets and samples from them, and then works on true lower bounds: by
conditioning, by underflow, and by AND/OR search if the model has many zeros.
"""

import copy
import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.restriction import Restriction
from ufo_jax.oracles.sat import satisfy
from ufo_jax.ragged import Ints, Ragged, from_rows
from ufo_jax.search.driver import DepthFirst
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.race import Engine, Race, Step, finish, outcome, within
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.searching import BURST, Searcher
from ufo_jax.solve.summing.beliefs import Beliefs
from ufo_jax.solve.summing.conditioning import Conditioning
from ufo_jax.solve.summing.exact import ExactSum
from ufo_jax.solve.summing.importance import Importance
from ufo_jax.solve.summing.posterior import Posterior, independent_tables
from ufo_jax.solve.summing.sums import conditioned_sum, proposal_of
from ufo_jax.solve.tightening import GROWTH, Ladder, Rung
from ufo_jax.structure.ordering import induced_tree
from ufo_jax.structure.pseudo_tree import PseudoTree

_EXACT = 2**9  # times the effort: the entries at which a round gives way to exact elimination
_SECONDS_PER_ENTRY = 5e-9  # of an exact sum; marginals take three times as long
_LEAF, _MOST_CUTSET_BITS = 16, 24  # times the effort; and how much wider than a leaf the model may be
_SHARE = 60  # times the effort: the work of each engine in a round
_LADDER_MEMORY, _LEAF_MEMORY = 0.5, 0.35  # shares of the free memory
_MANY_ZEROS = 0.1  # of the entries
_ENOUGH_SAMPLES, _WORTH_OF_BELIEFS = 8, 50  # in effective samples: to trust them for Z, and to weigh marginals
_NEARLY_ALL = 0.01  # in natural log
_SAT_WORK = 50  # for each propagation


class Summation:
    def __init__(
        self,
        bracket: Bracket,
        reduction: Reduction,
        confidence: float,
        posterior: Callable[[], Posterior] | None = None,
    ) -> None:
        """With `posterior`, which makes an empty one, the bracket closes only when the marginals are exact."""
        self._bracket, self._budget, self._new_posterior = bracket, bracket.budget, posterior
        self._ladder, self._model = Ladder(bracket, reduction, _LADDER_MEMORY, eliminating=False), reduction.model
        self.importance = Importance(confidence, self._budget.seed, posterior() if posterior else None)
        self._leaves: list[Posterior] = []  # one for each conditioning
        self._bethe, self._beliefs = -math.inf, Ragged(self._model.first_literal, np.zeros(self._model.sizes.sum()))

    @property
    def log_estimate(self) -> float:
        """Few effective samples nearly always fall short, so Bethe's estimate then stands in if it is higher."""
        sampled = self.importance.log_estimate
        return sampled if self.importance.effective_samples >= _ENOUGH_SAMPLES else max(sampled, self._bethe)

    def posterior(self) -> Posterior | None:
        """That of the leaves if they hold nearly all the mass, and otherwise a blend of samples and beliefs."""
        leaves = max(self._leaves, key=lambda posterior: posterior.log_mass, default=None)
        if self._bracket.closed or (leaves and leaves.log_mass > self._bracket.upper - _NEARLY_ALL):
            return leaves
        sampled, effective = self.importance.posterior, self.importance.effective_samples
        if sampled and self._bethe > -math.inf:
            share = effective / (effective + _WORTH_OF_BELIEFS)
            sampled = copy.copy(sampled)
            sampled.tables = share * sampled.tables + (1 - share) * independent_tables(self._beliefs, sampled.wanted)
        return sampled if effective or min(self._bethe, self._bracket.lower) > -math.inf else None

    def run(self) -> None:
        bracket, ladder, effort = self._bracket, self._ladder, self._ladder.first_effort
        while not bracket.done():
            ladder.improve_order(effort)
            if self._is_affordable(effort):
                finish(self._condition(bracket.free_memory, math.inf))
            if effort == ladder.first_effort and not bracket.done():
                self._propagate_beliefs()
            if not bracket.done() and self._round(effort):
                self._budget.stop("memory limit")
            effort *= GROWTH

    def _is_affordable(self, effort: int) -> bool:
        entries = 2 ** min(self._ladder.orders.tree.log2_entries, 99) * (3 if self._new_posterior else 1)
        return entries <= _EXACT * effort and entries * _SECONDS_PER_ENTRY < max(self._budget.seconds_left, 0.1)

    def _round(self, effort: int) -> bool:
        """True if it was the last, whose engines run on to the end."""
        began, work, best = self._budget.seconds, _SHARE * effort, None
        for rung in self._ladder.round(effort):
            if isinstance(rung, Rung) and (not best or rung.runner.bound < best.runner.bound):
                best = rung
                finish(within(work / 4, self._sample(best.runner, work / 4)))
            del rung
        last = self._ladder.memory_bound or 2 * GROWTH * (self._budget.seconds - began) > self._budget.seconds_left
        race, memory = Race(self._bracket), int(_LEAF_MEMORY * self._bracket.free_memory)
        engines = [self._lower_bounds(best.runner.plan if best else None, effort, memory)]
        engines += [self._sample(best.runner, work), self._search(best)] if best else []
        for engine in engines:
            race.enter(engine if last else within(work, engine), 1.0)
        finish(race.run())
        return last and not self._bracket.done()

    def _propagate_beliefs(self) -> None:
        if Beliefs.fit(self._model, self._budget, self._bracket.free_memory):
            beliefs = Beliefs(self._model, self._budget)
            _, self._bethe = outcome(beliefs.settle(self._model.log_tables))
            if self._bethe > -math.inf:
                self._beliefs = found = beliefs.log_beliefs
                likeliest = np.lexsort((-found.items, found.owners))[found.start[:-1]] - found.start[:-1]
                self._lift(float(self._model.entries(likeliest).sum()), "one term")

    def _sample(self, runner: Runner[Plan], work: float) -> Engine:
        if runner.bound > -math.inf:
            yield from self.importance.sample(proposal_of(runner), runner.bound, work)

    def _search(self, rung: Rung) -> Engine:
        """Zeros can make the AND/OR graph far smaller than the tables."""
        if not self._new_posterior and np.isinf(self._model.log_tables).mean() >= _MANY_ZEROS:
            searcher = Searcher(self._bracket, self._ladder.reduction, self._ladder.memory._replace(sums=0))
            search = DepthFirst(searcher.setting_for(rung.runner.plan, rung.runner.cells, rung.source))
            while not search.finished:
                searcher.continue_search(search, BURST // 4, decoding=False)
                yield Step(BURST)

    def _lower_bounds(self, plan: Plan | None, effort: int, memory: int) -> Engine:
        bracket, model, states = self._bracket, self._model, self.importance.best
        if states is None:
            answer = satisfy(model, _SHARE * effort // _SAT_WORK, memory, self._budget.stopped)
            bracket.cap(-math.inf if isinstance(answer, str) and answer == "unsatisfiable" else math.inf, "SAT oracle")
            states = answer if isinstance(answer, np.ndarray) else None
        if states is not None:
            self._lift(float(model.entries(states).sum()), "one term")
            if plan and plan.memory <= memory:
                self._lift(conditioned_sum(Runner(plan, self._budget.stopped), model, states), "conditioning")
            self._lift(self._underflowed_sum(states, _LEAF * effort, memory), "underflow")
        if self._ladder.orders.tree.log2_entries - math.log2(_LEAF * effort) <= _MOST_CUTSET_BITS:
            yield from self._condition(memory, _LEAF * effort)

    def _underflowed_sum(self, states: Ints, entries: float, memory: int) -> float:
        """UFO's lower bound: it deletes the states of least belief, but none of `states`, until the rest is narrow."""
        model, beliefs, order = self._model, self._beliefs.items.copy(), self._ladder.orders.tree.order[:-1]
        thresholds = np.append(np.sort(beliefs)[:: 1 + len(beliefs) // 63], np.inf)
        beliefs[model.first_literal[:-1] + states] = np.inf

        def planned(threshold: float) -> tuple[Restriction, PseudoTree]:
            kept = Restriction(model, beliefs >= threshold)
            return kept, induced_tree(kept.model, kept.free, order)

        def narrow(threshold: float) -> bool:
            return self._budget.stopped() or planned(threshold)[1].log2_entries <= math.log2(entries)

        kept, tree = planned(thresholds[bisect_left(thresholds.tolist(), True, key=narrow, hi=len(thresholds) - 1)])
        total = ExactSum(kept.model, tree, from_rows([])) if tree.log2_entries <= math.log2(entries) else None
        done = total.run(kept.model.log_tables, self._budget.stopped) if total and total.memory <= memory else None
        return done.log_value if done else -math.inf

    def _lift(self, lower: float, source: str) -> None:
        """A part of the sum that brings no marginals must not close the bracket on them."""
        self._bracket.lift(lower - (2 * self._bracket.gap if self._new_posterior else 0), source)

    def _condition(self, memory: int, entries: float) -> Engine:
        posterior = self._new_posterior() if self._new_posterior else None
        self._leaves = [*sorted(self._leaves, key=lambda old: old.log_mass)[-1:], posterior] if posterior else []
        return Conditioning(self._bracket, self._model, self._ladder.orders.tree, posterior).run(memory, entries)
