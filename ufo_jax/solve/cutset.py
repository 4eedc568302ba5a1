"""Exact bucket elimination, with as much conditioning as the memory limit demands.

Variables are moved into a cutset until the rest can be eliminated exactly. That one plan then runs once for each
assignment of the cutset: time is traded for memory. A summed variable joins only after all maximised ones have,
as its sum must lie inside their maximum.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.model.observations import allowed_literals
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import NONE, Bools, Ints, Ragged
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.schedule import bound_once
from ufo_jax.solve.scoring import Scorer
from ufo_jax.structure.ordering import OrderSearch, choose_tree
from ufo_jax.structure.pseudo_tree import PseudoTree

_FIRST_ORDERING_WORK, _ORDERING_WORK = 10**8, 10**6
_SOURCE = "bucket elimination"

Planned = TypeVar("Planned")


def eliminate(bracket: Bracket, order: Iterable[int] | None) -> None:
    if not (outer := bracket.simplify()):
        return
    summed, budget = bracket.problem.summed[outer.free], bracket.budget
    model, memory = outer.model, bracket.problem.memory_shares(budget.memory).arena

    def planned(inner: Restriction) -> tuple[PseudoTree, Plan | None]:
        sums = summed[inner.free]
        if order is None:
            orders = OrderSearch(inner.model, sums, seed=budget.seed, hurried=budget.hurry(), memory=memory)
            orders.improve(_FIRST_ORDERING_WORK if len(sums) == len(summed) else _ORDERING_WORK, budget.stopped)
            tree = orders.tree
        else:
            original = outer.free[inner.free], bracket.problem.model.n_variables
            tree = choose_tree(inner.model, sums, order, *original, seed=0)
            tree.require_constrained(sums)
        return tree, Fitter(inner.model.scopes, tree, sums, memory, budget.stopped).exact()

    if not (found := find_cutset(model, summed, planned, memory / 8, budget.stopped)):
        budget.stop("memory limit")
        return
    inner, plan, cutset = found
    if len(cutset):
        bound_once(bracket, decoding=True)
    scorer = Scorer(bracket, bracket.problem.memory_shares(budget.memory).sums)
    runner, states, best = Runner(plan, budget.stopped), inner.states.items.copy(), -math.inf

    def assignments(variables: Ints) -> Iterable[None]:
        for choice in itertools.product(*map(range, outer.model.sizes[variables])):
            states[inner.states.start[variables]] = choice
            yield None

    for _ in assignments(cutset[~summed[cutset]]):
        value = -math.inf
        for _ in assignments(cutset[summed[cutset]]):
            if bracket.closed or not runner.start(
                inner.entries(outer.model.log_tables, Ragged(inner.states.start, states))
            ):
                return
            value = float(np.logaddexp(value, runner.bound))
        if value > best:
            best, index = value, inner.states.start[:-1].copy()
            index[inner.free] += decode(heuristic(plan.buckets, plan.address, runner.cells))
            scorer.offer_worth(outer.expand(states[index]), value, _SOURCE)
    bracket.cap(best, _SOURCE)


def find_cutset(
    model: Model,
    summed: Bools,
    planned: Callable[[Restriction], tuple[PseudoTree, Planned | None]],
    cells: float,
    stopped: Callable[[], bool],
) -> tuple[Restriction, Planned, Ints] | None:
    """Fixes variables until the rest has a plan, which takes about that many cells. The first fixed come first."""
    fixed, cutset = np.full(model.n_variables, NONE), np.empty(0, np.int64)
    while not stopped():
        tree, plan = planned(inner := Restriction(model, allowed_literals(model, fixed)))
        if plan or not len(inner.free):
            return (inner, plan, cutset) if plan else None
        excess = tree.log2_message_cells - math.log2(max(cells, 1))
        cutset = np.append(cutset, inner.free[_most_shared(tree, summed[inner.free])[: max(1, int(excess / 8))]])
        fixed[cutset] = 0
    return None


def _most_shared(tree: PseudoTree, summed: Bools) -> Ints:
    """The variables that may be conditioned on, those in the largest contexts first."""
    members, cells = tree.contexts.members, np.exp2(tree.context_bits - tree.context_bits.max())
    weight = np.bincount(members.items, cells[members.owners], len(summed))
    allowed = np.flatnonzero(summed == summed.all())
    return allowed[np.argsort(-weight[allowed], kind="stable")]
