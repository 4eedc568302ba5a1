"""The engines that look for better assignments of a query."""

import itertools
from dataclasses import replace
from typing import Literal

import numpy as np

from ufo_jax.model.components import parts
from ufo_jax.model.model import Model
from ufo_jax.model.observations import allowed_literals
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import NONE
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.finders import Solver, connected_sample
from ufo_jax.solve.engines.polishing import Leads
from ufo_jax.solve.engines.provers import mini_bucket_search
from ufo_jax.solve.engines.race import Engine, Step, unbounded
from ufo_jax.solve.reduction import simplified
from ufo_jax.solve.scoring import Scorer
from ufo_jax.solve.searching import Searcher
from ufo_jax.solve.tightening import Ladder
from ufo_jax.structure.graph import primal_graph
from ufo_jax.structure.ordering import OrderSearch
from ufo_jax.structure.pseudo_tree import PseudoTree

_ORDERING_WORK = 3 * 10**7
_NARROW_BITS = 19  # of the entries of a sum that can be redone for each block
_NEARLY_BEST = 3.0  # such a solution of an MPE is a lead, as its sum may well be the larger
_FIRST_BLOCK = 24
_BLOCK_GAP = 6.0  # blocks grow while they are solved to within this


def fixed_query_tree(searcher: Searcher) -> PseudoTree:
    """For the sum that is left once the query is fixed."""
    model, budget = searcher.model, searcher.budget
    shape = replace(model, scopes=model.scopes.where(searcher.summed[model.scopes.items]))
    orders = OrderSearch(shape, searcher.summed, seed=budget.seed, hurried=budget.hurry(), memory=searcher.memory.cache)
    orders.improve(_ORDERING_WORK, budget.stopped)
    return orders.tree


def maximise(
    searcher: Searcher,
    memory: int,
    solve: Solver,
    kind: Literal["projection", "relaxation", "exact"],
    leads: Leads,
) -> Engine:
    """Solves the MPE of the searcher's model, and scores its solutions while that takes no more work than they did."""
    bracket, source = searcher.bracket, "sums eliminated" if kind == "exact" else f"MPE {kind}"
    inner, work = bracket.inner(searcher.model, memory, bracket.gap / 2, sharing=kind == "exact"), 0.0
    inner.offer(offered := searcher.incumbent(), float(searcher.model.entries(offered).sum()), "")
    inner.on_offer = lambda states, value: leads.add(states) if value > inner.value - _NEARLY_BEST else None
    for step in itertools.chain(solve(inner), [None]):
        work += step.work if step else np.inf
        if inner.incumbent is not None and inner.incumbent is not offered and searcher.scorer.work <= work:
            searcher.offer(offered := inner.incumbent, source)
        if kind != "projection":
            bracket.cap(inner.upper, source)
        yield Step(step.work if step else 0, np.inf if kind == "projection" else inner.upper)
    if kind == "exact" and inner.incumbent is not None:
        searcher.scorer.offer_worth(searcher.expand(inner.incumbent), inner.value, source)


def exact_blocks(searcher: Searcher, tree: PseudoTree, memory: int) -> Engine:
    """Frees a connected block of the incumbent, and solves for it with only the sums that it touches.

    Where those are wide, the summed variables outside the block stay as in a large term, and the outcome is a guess.
    """
    model, summed, bracket = searcher.model, searcher.summed, searcher.bracket
    neighbours, query = primal_graph(model.sizes, model.scopes).neighbours, np.flatnonzero(~summed)
    component = parts(model.scopes.where(summed[model.scopes.items]), model.n_variables)
    narrow = np.bincount(component, np.exp2(tree.context_bits[:-1].clip(max=64)) * model.sizes) < 2**_NARROW_BITS
    random, count = np.random.default_rng(searcher.budget.seed), float(_FIRST_BLOCK)
    for first in itertools.cycle(random.permutation(query)[:, None]):
        states, free = searcher.incumbent(), np.zeros_like(summed)
        free[block := connected_sample(neighbours, first, int(count * random.uniform(0.5, 1)) + 1, random)] = True
        free |= summed & narrow[component] & np.isin(component, component[neighbours.take(block).items])
        touched = np.flatnonzero(model.scopes.sums(free[model.scopes.items]))
        local = Model(model.sizes, model.scopes.take(touched), model.tables.take(touched))
        rest = Restriction(local, allowed_literals(local, np.where(free, NONE, states)))
        inner = bracket.inner(rest.model, memory, summed=summed[rest.free])
        Scorer(inner, memory // 4).offer(rest.project(states), "")
        before = inner.value
        yield from unbounded(_by_search(inner))
        if inner.incumbent is not None and inner.value > before + bracket.gap:
            searcher.offer(rest.expand(inner.incumbent), "large neighbourhood")
        count = min(model.n_variables, count * 1.15) if inner.upper - inner.value < _BLOCK_GAP else max(2, count / 1.2)
        yield Step(2e7 + inner.scoring_work.total() + 100 * len(model.scopes.items))


def _by_search(bracket: Bracket) -> Engine:
    if reduction := simplified(bracket):
        ladder = Ladder(bracket, reduction)
        yield from mini_bucket_search(ladder, ladder.first_rung())
