"""The tasks that maximise, and UFO's threshold, as users call them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence, order_indices, with_assignment
from ufo_jax.model.options import at_least, named
from ufo_jax.ragged import NONE
from ufo_jax.solve.algorithms import ALGORITHMS, AOBB, Algorithm, Auto
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget, Limits
from ufo_jax.solve.engines.mpe import UNDERFLOW
from ufo_jax.solve.incumbents import answer_at_once
from ufo_jax.solve.parallel.executors import Pool
from ufo_jax.solve.presenting import WHOLE_GAP, allowed_point, has_whole_costs, presented
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.ranking import with_ranking
from ufo_jax.solve.result import Result, Task, TracePoint
from ufo_jax.solve.saving import Saver
from ufo_jax.solve.scoring import Scorer
from ufo_jax.solve.threshold import Threshold, checked_delta, find_threshold
from ufo_jax.solve.underflow import PaperUnderflow, solve_underflowed

_UNDERFLOWS = {"safe": None, "off": None, "paper": PaperUnderflow()}


class Options(Limits, total=False):
    """The keywords of `mpe` and `marginal_map`."""

    algorithm: str | Algorithm  # by default "auto"
    underflow: Literal["safe", "paper", "off"] | PaperUnderflow  # by default "safe", which loses nothing
    solutions: int  # how many of the best to find
    order: Iterable[Any] | None  # of elimination, the first to go first
    start: Evidence | None  # an assignment to beat
    output: FileName | None  # holds the best answer so far, in the UAI result format
    executor: Any  # a `concurrent.futures` executor or a Dask client, whose workers search subproblems
    gap: float  # bounds this close, in natural log, are a proof; by default 1e-6
    progress: Callable[[TracePoint], None] | None  # called with the bounds as the solve runs


def mpe(model: Model, *, evidence: Evidence | None = None, **options: Unpack[Options]) -> Result:
    """The most probable assignment of all variables that agrees with the evidence.

    At a limit, or on Ctrl-C, the result holds the best assignment so far, and both bounds.
    """
    return _optimise("mpe", Problem.checked(model, evidence, None), **options)


def marginal_map(
    model: Model, query: Iterable[Any], *, evidence: Evidence | None = None, **options: Unpack[Options]
) -> Result:
    """The assignment of the query with the largest sum over all other variables. Otherwise like `mpe`."""
    return _optimise("mmap", Problem.of_task(model, "mmap", evidence, query), **options)


def threshold(
    model: Model,
    *,
    evidence: Evidence | None = None,
    query: Iterable[int] | None = None,
    delta: float = 1.0,
    **limits: Unpack[Limits],
) -> Threshold:
    """δ times the largest threshold below which entries can be zeroed, leaving the model satisfiable.

    With a query, only factors under the sum are zeroed, and the result bounds what marginal MAP loses.
    """
    budget, problem = Budget(**limits), Problem.checked(model, evidence, query)
    with budget.running():
        return find_threshold(problem, budget, checked_delta(delta), budget.stopped, sums_only=query is not None)


def _optimise(
    task: Task,
    problem: Problem,
    algorithm: str | Algorithm = "auto",
    underflow: str | PaperUnderflow = "safe",
    solutions: int = 1,
    order: Iterable[int] | None = None,
    start: Evidence | None = None,
    output: FileName | None = None,
    executor: Any = None,
    gap: float = 1e-6,
    progress: Callable[[TracePoint], None] | None = None,
    **limits: Unpack[Limits],
) -> Result:
    method = algorithm if isinstance(algorithm, Algorithm) else named(ALGORITHMS, algorithm, "algorithm")()
    deletion = underflow if isinstance(underflow, PaperUnderflow) else named(_UNDERFLOWS, underflow, "underflow")
    count, order = at_least(1, solutions, "the number of solutions"), order_indices(problem.model, order)
    if isinstance(method, Auto) and underflow != "safe":
        method = Auto({*method.without, *UNDERFLOW})
    if isinstance(method, Auto) and (count > 1 or order is not None):
        method = AOBB()  # the simplifications of Auto keep one optimum, and no order
    if task == "mmap" and not method.sums:
        raise InputError(f"{type(method).__name__} solves MPE only")
    if executor is not None and type(method) not in (Auto, AOBB):
        raise InputError(f"{type(method).__name__} cannot be split among workers; auto and aobb can")
    if deletion and deletion.sums_only and task != "mmap":
        raise InputError("underflowing only the sums goes with marginal MAP")
    if count > 1 and deletion:
        raise InputError("the best solutions cannot be ranked under the paper's underflow")
    model, report = problem.model, progress and (lambda point: progress(allowed_point(model, point)))
    bracket = Bracket(problem, Budget(**limits), gap)
    bracket.report_to(report)
    bracket.budget.pool = None if executor is None else Pool(executor)
    if task == "mpe" and has_whole_costs(model):
        bracket.gap = WHOLE_GAP if model.limit_binds else max(gap, WHOLE_GAP)  # a forbidden total must not pass
    saver = Saver(output, bracket.budget, lambda: presented(model, bracket.result(task)))
    with bracket.budget.running():
        if start is not None:
            _offer_start(bracket, start)
        if deletion:
            solve_underflowed(bracket, lambda inner: method.run(inner, order), deletion)
        else:
            answer_at_once(bracket)
            schedule = method.run(bracket, order)
        if not bracket.closed:
            bracket.budget.stop("method")
        result = with_ranking(bracket, task, schedule, count) if count > 1 else bracket.result(task)
        return saver.finish(presented(model, result))


def _offer_start(bracket: Bracket, start: Evidence) -> None:
    problem = bracket.problem
    states = with_assignment(problem.model, problem.observed, start, "start")
    variables = problem.model.variables
    for v in np.flatnonzero(((states == NONE) & ~problem.summed & (problem.model.sizes > 1))[: len(variables)])[:1]:
        raise InputError(f"the start gives no state for variable {variables[v]}")
    if problem.model.hidden and (decided := replace(problem, observed=states).simplified()):
        states = decided.expand(np.zeros_like(decided.free))
    Scorer(bracket, problem.memory_shares(bracket.budget.memory).sums).offer(states.clip(0), "start")
