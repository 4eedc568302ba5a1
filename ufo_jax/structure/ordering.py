"""Elimination orders by randomised min-fill with restarts and early cut-off (Kask et al., 2011).

An order is scored by the total size of its bucket tables. A restart is abandoned as soon as its running
total passes the best so far.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ufo_jax.errors import InputError
from ufo_jax.model.model import Model
from ufo_jax.model.options import whole
from ufo_jax.ragged import Bools, Ints
from ufo_jax.structure.graph import primal_graph
from ufo_jax.structure.min_fill import Attempt, min_fill
from ufo_jax.structure.pseudo_tree import PseudoTree, pseudo_tree

_SPREADS = (0.0, 0.1, 0.3, 1.0)  # how far a restart may overrate a variable's fill
_RESTART_WORK = 50_000  # what a restart costs before its first step
_SHORT_SEARCH = 2 * 10**6
_MOST_ROOM = 2**24


class OrderSearch:
    """Keeps the best order so far. Summed variables are eliminated before all others."""

    def __init__(
        self,
        model: Model,
        summed: Bools,
        *,
        seed: int = 0,
        memory: int = 2**40,
        hurried: Callable[[], bool] = lambda: False,
    ) -> None:
        """Once `hurried`, the first order is finished crudely."""
        self._graph, self._last = primal_graph(model.sizes, model.scopes), ~summed
        self._random = np.random.default_rng(seed)
        self._room = min(memory // 8, _MOST_ROOM, 4 * model.n_variables**2)
        self._bit_weights = np.rint(4 * np.log2(model.sizes)).astype(np.int64).clip(1)
        self._best = self._attempt(weighted=True, spread=0.0, cutoff=np.inf, hurried=hurried)
        self._work, self.restarts = self._best.work, 0
        self._tree: tuple[Attempt, PseudoTree] | None = None

    @property
    def tree(self) -> PseudoTree:
        """The pseudo tree of the best order. Another thread may be improving that."""
        best, known = self._best, self._tree
        if not known or known[0] is not best:
            known = self._tree = best, pseudo_tree(self._graph, best.order)
        return known[1]

    def improve(self, work: float, stopped: Callable[[], bool] = lambda: False) -> None:
        """Restarts until `work` has been spent in all, or more would cost more than the tables themselves."""
        while self._best.log2_cells < np.inf and not stopped():
            if self._work + self._best.work > min(work, 2 ** min(self._best.log2_cells, 64)):
                return
            weighted, spread = bool(self._random.integers(2)), self._random.choice(_SPREADS)
            attempt = self._attempt(weighted, spread, self._best.log2_cells, stopped)
            self._work, self.restarts = self._work + attempt.work + _RESTART_WORK, self.restarts + 1
            if attempt.log2_cells < self._best.log2_cells:
                self._best = attempt

    def _attempt(self, weighted: bool, spread: float, cutoff: float, hurried: Callable[[], bool]) -> Attempt:
        weights = self._bit_weights if weighted else np.ones_like(self._bit_weights)
        noise, ties = self._random.random((2, len(weights)))
        return min_fill(
            self._graph, self._last, weights, 1 + spread * noise, ties, cutoff=cutoff, room=self._room, hurried=hurried
        )


def choose_tree(
    model: Model,
    summed: Bools,
    order: Iterable[int] | None,
    kept: Ints,
    n_original: int,
    *,
    seed: int,
    hurried: Callable[[], bool] = lambda: False,
) -> PseudoTree:
    """By a short search, or from a user's order over all original variables, of which `model` has those `kept`."""
    if order is None:
        orders = OrderSearch(model, summed, seed=seed, hurried=hurried)
        orders.improve(_SHORT_SEARCH)
        return orders.tree
    listed = np.array([whole(v, "a variable in the order") for v in order], np.int64)
    if not np.array_equal(np.sort(listed), np.arange(n_original)):
        raise InputError(f"the order must list each of the {n_original} variables once")
    return induced_tree(model, kept, listed)


def induced_tree(model: Model, kept: Ints, order: Ints) -> PseudoTree:
    """From an order over more variables, of which the model has those `kept`."""
    return pseudo_tree(primal_graph(model.sizes, model.scopes), np.argsort(np.argsort(order)[kept]))
