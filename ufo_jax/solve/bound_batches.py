"""Bounds for many instances in one call."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from ufo_jax.bounds.methods import Method, as_method
from ufo_jax.bounds.padding import BATCH, CLASSES
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.errors import InputError
from ufo_jax.model.model import Model, stacked_log_tables
from ufo_jax.model.observations import Evidence, masked_entries, partial_assignments
from ufo_jax.model.restriction import Restriction
from ufo_jax.notebook import html_columns
from ufo_jax.ragged import NONE, Floats, Ints, Ragged
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.solve.bounding import BoundResult, bound, plan_within
from ufo_jax.solve.budget import Budget, Limits, StopCause
from ufo_jax.solve.heuristics import Heuristic
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.result import Log10Bounds, Task


@dataclass(frozen=True, eq=False)
class _Instances:
    """Instances of one structure. A variable that every row observes is taken out; other evidence becomes zeros."""

    shared: Problem  # observes, in state 0, the variables that every row does
    restriction: Restriction
    tables: list[Floats]  # [row][entry]
    observed: Ints  # [row, variable]

    def entries(self, row: int) -> Floats:
        """Of the restricted model."""
        states, common = self.restriction.states, self.shared.observed != NONE
        items = states.items.copy()
        items[states.start[:-1][common]] = self.observed[row, common]
        entries = self.restriction.entries(self.tables[row], Ragged(states.start, items))
        partial = self.observed[row, self.restriction.free]
        return (
            masked_entries(self.restriction.model, entries, partial) if partial.max(initial=NONE) != NONE else entries
        )

    def expand(self, row: int, states: Ints) -> Ints:
        return np.where(self.observed[row] == NONE, self.restriction.expand(states), self.observed[row])

    def problem(self, row: int) -> Problem:
        return Problem(self.shared.model.with_entries(self.tables[row].copy()), self.observed[row], self.shared.query)


@dataclass(frozen=True, eq=False)
class Heuristics(Sequence[Heuristic]):
    """Each is rebuilt from the batch's plan when asked for, because a batch's messages seldom fit in memory."""

    _instances: _Instances
    _plan: Plan
    _iterations: int

    def __len__(self) -> int:
        return len(self._instances.observed)

    @overload
    def __getitem__(self, row: int) -> Heuristic: ...
    @overload
    def __getitem__(self, row: slice) -> list[Heuristic]: ...
    def __getitem__(self, row: int | slice) -> Heuristic | list[Heuristic]:
        if isinstance(row, slice):
            return [self[i] for i in range(len(self))[row]]
        problem, runner = self._instances.problem(row), Runner(self._plan)
        runner.run(self._instances.entries(row), self._iterations)
        common = np.where(self._instances.shared.observed == NONE, NONE, problem.observed)
        return Heuristic(
            problem, replace(problem, observed=common).conditioned(), runner, self._instances.shared.summed
        )


@dataclass(frozen=True, eq=False)
class Batch(Log10Bounds[Floats]):
    """Arrays go by row. A row that a limit left undone has infinite bounds and states of −1."""

    log_lower: Floats  # at least the value of the row's decoded assignment; with a sum, that is one term of it
    log_upper: Floats
    assignments: Ints  # [row, variable] decoded, for every variable
    stopped_by: StopCause | None
    seconds: float
    heuristics: Heuristics | None = field(repr=False)  # None for a lower bound, or if stopped while planning

    def _repr_html_(self) -> str:
        return html_columns("Batch", [(name, getattr(self, name)) for name in ("log10_lower", "log10_upper")])


def bound_batch(
    model: Model,
    *,
    evidence: ArrayLike | Sequence[Evidence] | None = None,
    log_tables: ArrayLike | None = None,
    task: Task = "mpe",
    query: Iterable[int] | None = None,
    method: Method | str = "wmb",
    order: Iterable[int] | None = None,
    **limits: Unpack[Limits],
) -> Batch:
    """Runs one method on many instances of the model's structure, vectorised over them.

    `evidence` is a list of mappings, or [row, variable] with −1 for "not observed". `log_tables` is
    [row, entry], each row laid out like `model.log_tables`. Give either, or both with as many rows.
    """
    budget, scheme = Budget(**limits), as_method(method)
    instances = _instances(Problem.of_task(model, task, None, query), evidence, log_tables)
    model.require_no_limit("a batch of bounds")
    rows = len(instances.observed)
    bounds, terms = np.full(rows, -math.inf if scheme.lower else math.inf), np.full(rows, -math.inf)
    assignments = np.full((rows, model.n_variables), NONE)
    with budget.running():
        if plan := plan_within(instances.shared, instances.restriction, scheme, order, budget):
            _run_rows(plan, instances, scheme, budget, bounds, assignments)
    for row in np.flatnonzero((assignments != NONE).all(1)).tolist():
        terms[row] = instances.shared.model.entries(assignments[row], instances.tables[row]).sum()
    lower, upper = (
        (np.maximum(bounds, terms), np.full(rows, math.inf)) if scheme.lower else (terms, np.maximum(bounds, terms))
    )
    heuristics = None if scheme.lower or not plan else Heuristics(instances, plan, scheme.iterations)
    return Batch(lower, upper, assignments[:, : len(model.variables)], budget.cause, budget.seconds, heuristics)


def bound_many(
    models: Iterable[Model],
    *,
    evidence: Sequence[Evidence | None] | None = None,
    queries: Sequence[Iterable[int] | None] | None = None,
    task: Task = "mpe",
    method: Method | str = "wmb",
    **limits: Unpack[Limits],
) -> list[BoundResult]:
    """Runs one method on unrelated models, with no compilation for any of them.

    The time limit is for each model. The memory limit is for all, as the results keep their heuristics.
    After Ctrl-C, the list ends with the model that was in hand.
    """
    models, results = list(models), list[BoundResult]()
    if any(given is not None and len(given) != len(models) for given in (evidence, queries)):
        raise InputError(f"evidence and queries need one item for each of the {len(models)} models")
    free = Budget(**limits).memory
    for i, model in enumerate(models):
        own: Limits = limits | {"memory_limit": max(free, 0)}
        observed, query = evidence[i] if evidence else None, queries[i] if queries else None
        results.append(
            result := bound(model, task=task, query=query, evidence=observed, method=as_method(method), **own)
        )
        free -= int(result.heuristic.runner.plan.memory) if result.heuristic else 0
        if result.stopped_by == "interrupt":
            break
    return results


def _instances(
    problem: Problem, evidence: ArrayLike | Sequence[Evidence] | None, log_tables: ArrayLike | None
) -> _Instances:
    model = problem.model
    if evidence is None and log_tables is None:
        raise InputError("a batch needs rows of evidence, or of log tables")
    tables = model.tables.items[None] if log_tables is None else stacked_log_tables(model, log_tables)
    observed = (
        np.full((len(tables), model.n_variables), NONE) if evidence is None else partial_assignments(model, evidence)
    )
    if log_tables is not None and len(tables) != len(observed):
        raise InputError(f"there are {len(tables)} rows of log tables, but {len(observed)} of evidence")
    shared = replace(problem, observed=np.where((observed != NONE).all(axis=0), 0, NONE))
    rows = [tables[0]] * len(observed) if log_tables is None else list(tables)
    return _Instances(shared, shared.conditioned(), rows, observed)


def _run_rows(plan: Plan, instances: _Instances, scheme: Method, budget: Budget, bounds: Floats, states: Ints) -> None:
    rows, arena = len(bounds), instances.shared.memory_shares(budget.memory).arena
    together = BATCH * plan.memory <= arena and BATCH * plan.cells <= CLASSES[-1]
    width = BATCH if together and rows > BATCH // 2 else 1
    runner = Runner(plan, budget.stopped, (width,) if width > 1 else ())
    for first in range(0, rows, width):
        if not _run_chunk(runner, instances, scheme, np.minimum(first + np.arange(width), rows - 1), bounds, states):
            return


def _run_chunk(
    runner: Runner[Plan], instances: _Instances, method: Method, rows: Ints, bounds: Floats, assignments: Ints
) -> bool:
    """Fills in these rows; false if stopped."""
    plan, entries = runner.plan, np.stack([instances.entries(row) for row in rows], axis=-1)
    best, tighter = bounds[rows], np.maximum if method.lower else np.minimum
    for i in range(method.iterations + 1):
        if not (runner.step() if i else runner.start(entries if len(rows) > 1 else entries[:, 0])):
            return False
        bounds[rows] = best = tighter(best, runner.cells[plan.bound_address])
    if not runner.finish():
        return False
    arena = runner.cells.reshape(-1)
    bounds[rows] = tighter(best, runner.cells[plan.address[-1]])
    lookups = heuristic(plan.buckets, plan.address, arena, spacing=len(rows))
    for i, row in enumerate(rows):
        assignments[row] = instances.expand(row, decode(lookups._replace(arena=arena[i:])))
    return True
