"""`bound`: both bounds and a decoded assignment, with no search."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Unpack

from ufo_jax.bounds.methods import Method, as_method
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.bounds.stopping import unless
from ufo_jax.errors import InputError
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence, order_indices
from ufo_jax.model.restriction import Restriction
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget, Limits
from ufo_jax.solve.heuristics import Heuristic
from ufo_jax.solve.presenting import presented
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.result import Result, Task, TracePoint
from ufo_jax.solve.tightening import Witness, tighten
from ufo_jax.structure.ordering import choose_tree


@dataclass(frozen=True)
class BoundResult(Result):
    """The last two fields are filled when a named method was run."""

    iterates: tuple[float, ...] = field(default=(), repr=False)  # its own bound at the start and after each iteration
    heuristic: Heuristic | None = field(default=None, repr=False)  # from an upper bound that ran to its end


def bound(
    model: Model,
    *,
    task: Task = "mpe",
    query: Iterable[int] | None = None,
    evidence: Evidence | None = None,
    method: Method | str | None = None,
    order: Iterable[int] | None = None,
    progress: Callable[[TracePoint], None] | None = None,
    **limits: Unpack[Limits],
) -> BoundResult:
    """Bounds the MPE, marginal MAP ("mmap") or the partition function ("pr").

    With no method, it picks orders and schemes and keeps growing them until a limit or a proof. Given one, it
    runs exactly that, on `order` (the first to be eliminated first) if there is one.
    """
    budget, problem = Budget(**limits), Problem.of_task(model, task, evidence, query)
    if order is not None and method is None:
        raise InputError("an order goes with a named method")
    bracket = Bracket(problem, budget)
    bracket.report_to(progress)
    with budget.running():
        if method is None:
            tighten(bracket, sums=task == "mmap")
            return presented(problem.model, BoundResult(**vars(bracket.result(task))))
        iterates, heuristic = _run(bracket, as_method(method), order, sums=task == "mmap")
        budget.stop("method")
    return presented(
        problem.model, BoundResult(**vars(bracket.result(task)), iterates=tuple(iterates), heuristic=heuristic)
    )


def plan_within(
    problem: Problem, restriction: Restriction, method: Method, order: Iterable[int] | None, budget: Budget
) -> Plan | None:
    """None if the budget ends first."""
    model, summed = restriction.model, problem.summed[restriction.free]
    order = order_indices(problem.model, order)
    original, memory = (restriction.free, problem.model.n_variables), problem.memory_shares(budget.memory).arena
    tree = choose_tree(model, summed, order, *original, seed=budget.seed, hurried=budget.hurry())
    return unless(budget.stopped, lambda: method.plan_within(model.scopes, tree, summed, memory))


def _run(
    bracket: Bracket, method: Method, order: Iterable[int] | None, sums: bool
) -> tuple[list[float], Heuristic | None]:
    problem, budget, name = bracket.problem, bracket.budget, type(method).__name__
    restriction = problem.conditioned()
    if not (plan := plan_within(problem, restriction, method, order, budget)):
        return [], None
    runner, iterates = Runner(plan, budget.stopped), list[float]()
    while len(iterates) <= method.iterations:
        if not (runner.step() if iterates else runner.start(restriction.model.tables.items)):
            return iterates, None
        iterates.append(runner.bound)
        (bracket.lift if method.lower else bracket.cap)(runner.bound, f"{name} iteration {len(iterates) - 1}")
    if not runner.finish():
        return iterates, None
    if runner.bound > -math.inf or method.lower:
        Witness(bracket, Reduction.of(restriction, problem.summed), sums=sums).offer(runner, name, lower=method.lower)
    return iterates, None if method.lower else Heuristic(problem, restriction, runner, problem.summed)
