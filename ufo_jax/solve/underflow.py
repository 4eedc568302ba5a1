"""UFO as published: solve the underflowed model, and rescore what it gives on the original.

This is a heuristic. A finished search of the underflowed model proves nothing about the original by itself,
so the upper bound comes from mini-buckets on the original, and from these certificates:
- nothing was deleted, so the two models are the same;
- for MPE, an assignment that uses a deleted entry is worth at most U − t⁺, where U adds up the factors'
  largest entries and t⁺ is the least that a deleted entry falls short of the largest in its table;
- under a sum, what was deleted adds up: a lost term has a first factor k whose entry was deleted, so
  MMAP ≤ MMAP(underflowed) + Σₖ MMAP(Mₖ), where Mₖ has the kept entries before k and the deleted ones of k;
- the paper's error bound, where only factors under the sum were underflowed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.model.options import non_negative
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.schedule import bound_once
from ufo_jax.solve.scoring import Scorer
from ufo_jax.solve.threshold import Threshold, checked_delta, find_threshold
from ufo_jax.structure.ordering import OrderSearch

_MASS_EFFORT = 2**16


@dataclass(frozen=True)
class PaperUnderflow:
    """The defaults are those of the paper's experiments."""

    delta: float = 1.0  # multiplies the largest satisfiable threshold
    time_limit: float = 2.0  # for the bisection, which never takes more than half of the solve's limit
    sums_only: bool = False  # spares the factors that touch no summed variable, as the paper's error bound requires

    def __post_init__(self) -> None:
        checked_delta(self.delta)
        non_negative(self.time_limit, "the time limit of the bisection")


def solve_underflowed(bracket: Bracket, solve: Callable[[Bracket], object], settings: PaperUnderflow) -> None:
    problem, budget = bracket.problem, bracket.budget
    deadline = min(settings.time_limit, budget.time_limit / 2)
    scorer = Scorer(bracket, problem.memory_shares(budget.memory).sums)
    if not bracket.simplify():
        return

    def late() -> bool:
        return budget.stopped() or budget.seconds > deadline

    found = find_threshold(problem, budget, settings.delta, late, sums_only=settings.sums_only)
    if found.status == "infeasible":
        bracket.cap(-math.inf, "SAT oracle")
    if found.deleted:
        _search(bracket, scorer, solve, found)
    else:
        solve(bracket)
        budget.stop("method")
    if bracket.incumbent is None and found.witness_states is not None:
        scorer.offer(found.witness_states, "SAT oracle")


def _search(bracket: Bracket, scorer: Scorer, solve: Callable[[Bracket], object], found: Threshold) -> None:
    problem = bracket.problem
    bound_once(bracket, decoding=False)
    lost = _deleted_mass(bracket, found.model) if problem.summed.any() else math.inf
    own = bracket.budget.part(bracket.budget.memory, sharing=True)
    inner = Bracket(replace(problem, model=found.model), own, bracket.gap)
    inner.on_incumbent = lambda states: scorer.offer(states, "underflowed search")
    solve(inner)
    bracket.count(inner.nodes)
    if problem.summed.any():
        bracket.cap(np.logaddexp(inner.upper, lost), "deleted mass")
        if found.log_error_bound is not None:
            bracket.cap(np.logaddexp(inner.upper, found.log_error_bound), "the paper's error bound")
    else:
        deleted = _best_with_a_deleted_entry(problem.model, found.log_threshold)
        bracket.cap(max(inner.upper, deleted), "underflowed search")
    bracket.budget.stop(inner.budget.cause or "underflow")


def _deleted_mass(bracket: Bracket, kept: Model) -> float:
    """Mini-buckets bound each Mₖ. It gives up, with +∞, once the total is of no use, or a part of the time is gone."""
    problem, budget, total = bracket.problem, bracket.budget, -math.inf
    model, restriction, deadline = problem.model, problem.conditioned(), budget.seconds + budget.seconds_left / 4
    shape, summed, entries = restriction.model, problem.summed[restriction.free], model.log_tables.copy()
    memory, tree = problem.memory_shares(budget.memory).arena, OrderSearch(shape, summed).tree
    if not (plan := Fitter(shape.scopes, tree, summed, memory, budget.stopped).largest_messages(_MASS_EFFORT)):
        return math.inf
    runner, deleted = Runner(plan, budget.stopped), kept.log_tables < model.log_tables
    for k in np.flatnonzero(model.tables.sums(deleted)):
        table = slice(*model.tables.start[k : k + 2])
        entries[table] = np.where(deleted[table], entries[table], -np.inf)
        if budget.seconds > deadline or not runner.start(restriction.entries(entries, restriction.states)):
            return math.inf
        total, entries[table] = float(np.logaddexp(total, runner.bound)), kept.log_tables[table]
        if total >= bracket.upper:
            return math.inf
    return total


def _best_with_a_deleted_entry(model: Model, log_threshold: float) -> float:
    entries, maxima = model.tables.items, model.maxima()
    best_deleted = model.with_entries(np.where(entries < log_threshold, entries, -np.inf)).maxima()
    return float(maxima.sum() - (maxima - best_deleted).min())
