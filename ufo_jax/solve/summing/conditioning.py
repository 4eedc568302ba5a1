"""Best-first search over a cutset, for the partition function. With an empty cutset, it is exact elimination.

A node fixes the first few variables of the cutset, and mini-buckets bound its mass. A leaf is summed exactly. The
leaves add up to a lower bound, and with the frontier to an upper one. Each dive starts from the heaviest node.
"""

import heapq
import math
from functools import partial

import numpy as np

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.model.observations import masked_entries
from ufo_jax.model.restriction import Restriction
from ufo_jax.model.substitution import Substitution
from ufo_jax.ragged import NONE, Ints, Ragged, from_rows
from ufo_jax.search.sampling import draw
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.cutset import find_cutset
from ufo_jax.solve.engines.race import Engine, Step
from ufo_jax.solve.summing.exact import ExactSum
from ufo_jax.solve.summing.posterior import Posterior, selected_cells
from ufo_jax.solve.summing.sums import proposal_of
from ufo_jax.structure.ordering import induced_tree
from ufo_jax.structure.pseudo_tree import PseudoTree

_BOUNDING_SHARE = 1 / 32  # of a leaf's entries, for the bound of a node


class Conditioning:
    def __init__(self, bracket: Bracket, model: Model, tree: PseudoTree, posterior: Posterior | None) -> None:
        """A posterior gets the marginals of every leaf."""
        self._bracket, self._model, self._tree, self.posterior = bracket, model, tree, posterior
        self._summed = np.ones(model.n_variables, bool)

    def run(self, memory: int, entries: float) -> Engine:
        """A leaf takes at most that memory, and visits at most that many entries."""
        bracket, model, budget = self._bracket, self._model, self._bracket.budget
        planned = partial(self._planned, memory, entries)
        if not (found := find_cutset(model, self._summed, planned, min(entries, memory / 8), budget.stopped)):
            return
        inner, leaves, cutset = found
        effort = max(2**12, _BOUNDING_SHARE * leaves.buckets.entries)
        fitter = Fitter(model.scopes, self._tree, self._summed, memory / 8, budget.stopped)
        bounding = fitter.largest_messages(effort) if len(cutset) else None
        bounder = Runner(bounding, budget.stopped) if bounding else None
        source = "best-first search" if len(cutset) else "bucket elimination"
        frontier, solved = [(-bracket.upper, tuple[int, ...]())], -math.inf
        while frontier and not bracket.done():
            (minus_upper, prefix), work = heapq.heappop(frontier), leaves.work
            while minus_upper < math.inf and len(prefix) < len(cutset):
                children = [(*prefix, state) for state in range(model.sizes[cutset[len(prefix)]])]
                bounded = sorted((max(minus_upper, -self._bound(bounder, cutset, child)), child) for child in children)
                if bracket.done():
                    return
                minus_upper, prefix = bounded[0]
                for node in bounded[1:]:
                    heapq.heappush(frontier, node)
                work += len(children) * (bounding.start.work + 10**6 if bounding else 100)
            if minus_upper < math.inf:
                if (mass := self._leaf(leaves, inner, cutset, prefix)) is None:
                    return
                solved = float(np.logaddexp(solved, mass))
            bracket.lift(solved, source)
            bracket.cap(np.logaddexp.reduce([solved, *(-minus for minus, _ in frontier)]), source)
            yield Step(work)

    def _planned(self, memory: int, entries: float, inner: Restriction) -> tuple[PseudoTree, ExactSum | None]:
        whole, posterior = len(inner.free) == len(self._summed), self.posterior
        tree = self._tree if whole else induced_tree(inner.model, inner.free, self._tree.order[:-1])
        if tree.log2_entries > math.log2(entries) or tree.log2_message_cells > math.log2(max(1, memory / 8)):
            return tree, None
        wanted = inner.scopes_of(posterior.wanted) if posterior else from_rows([])
        total = ExactSum(inner.model, tree, wanted, drawing=bool(posterior and len(posterior.samples)))
        return tree, total if total.memory <= 0.85 * memory else None

    def _bound(self, bounder: Runner[Plan] | None, cutset: Ints, prefix: tuple[int, ...]) -> float:
        if not bounder or self._bracket.budget.stopped():
            return math.inf
        fixed = np.full(len(self._summed), NONE)
        fixed[cutset[: len(prefix)]] = prefix
        entries = masked_entries(self._model, self._model.log_tables, fixed)
        return bounder.bound if bounder.start(entries) else math.inf

    def _leaf(self, total: ExactSum, inner: Restriction, cutset: Ints, choice: tuple[int, ...]) -> float | None:
        """None if it was stopped."""
        states, posterior = Ragged(inner.states.start, inner.states.items.copy()), self.posterior
        states.items[states.start[cutset]] = choice
        if not (done := total.run(inner.entries(self._model.log_tables, states), self._bracket.budget.stopped)):
            return None
        if posterior and done.log_value > -math.inf:

            def samples(count: int) -> Ints:
                drawn = draw(proposal_of(done.runner), count, posterior.random)[0]
                return Substitution(self._model, inner.follows, states).expand(drawn)

            cells = selected_cells(posterior.sizes, posterior.wanted, states)
            posterior.add(done.log_value, cells, done.marginals, samples)
        return done.log_value
