"""Many cases of one model at once. Where exact elimination fits, one plan runs them side by side."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Unpack

import numpy as np

from ufo_jax.bounds.bucket_tree import BucketTree, plan_bucket_tree
from ufo_jax.bounds.elimination import plan_elimination
from ufo_jax.bounds.padding import BATCH, CLASSES
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.errors import LimitError
from ufo_jax.formats.cases import csv_lines, from_data_frame, read_cases
from ufo_jax.formats.files import FileName, check_writable, write_lines
from ufo_jax.model.model import Model
from ufo_jax.model.observations import observed_states, partial_assignments, task_query
from ufo_jax.model.options import format_memory, named
from ufo_jax.notebook import html_columns
from ufo_jax.ragged import NONE, Floats, Ints, Ragged, from_matrix
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.solve.budget import Budget, Limits, StopCause
from ufo_jax.solve.inference import log_partition, marginals
from ufo_jax.solve.jobs.lines import LOG_10
from ufo_jax.solve.maxima import marginal_map, mpe
from ufo_jax.solve.presenting import allowed, costs_of
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.result import Result, Status, Task
from ufo_jax.solve.saving import Saver
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.ordering import OrderSearch

_MOST_ENTRIES = 2**22  # beyond this, a case gains more from its own simplification than from a shared plan
_ORDERING_WORK = 10**7


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays go by case. Each row has the meaning of one `Result`."""

    task: Task
    stopped_by: StopCause | None
    seconds: float
    model: Model = field(repr=False)
    query: Ints = field(repr=False)  # the indices of the variables that are assigned
    status: list[Status] = field(repr=False)
    log_value: Floats = field(repr=False)
    log_lower: Floats = field(repr=False)
    log_upper: Floats = field(repr=False)
    states: Ints = field(repr=False)  # [case, query variable] by index, and −1 without an assignment
    probabilities: Floats = field(repr=False)  # [case, literal] for marginals, and NaN without any

    can_be_written: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.status)

    def assignment(self, case: int) -> dict[Any, Any] | None:
        found = self.task in ("mpe", "mmap") and self.log_value[case] > -math.inf
        return (
            self.model.by_name(dict(zip(self.query.tolist(), self.states[case].tolist(), strict=True)))
            if found
            else None
        )

    def marginals(self, case: int) -> dict[Any, Floats] | None:
        if self.task != "mar" or np.isnan(self.probabilities[case]).any():
            return None
        return dict(
            zip(self.model.variables, np.split(self.probabilities[case], self.model.first_literal[1:]), strict=False)
        )

    def columns(self) -> Iterator[tuple[Any, list[Any]]]:
        """The status and values; then each assigned variable, or each `variable=state` with its probability."""
        model, variables = self.model, self.model.variables
        yield "status", self.status
        for name in ("value", "lower", "upper"):
            yield f"log10_{name}", (getattr(self, f"log_{name}") / LOG_10).tolist()
        if model.cost_limit is not None and self.task == "mpe":
            yield "cost", costs_of(model, self.log_value.tolist())
        for v, column in zip(self.query.tolist(), self.states.T, strict=True):
            names = [*model.states_of(v), None]
            yield variables[v], [names[state] for state in column.tolist()]
        literals = (f"{name}={state}" for v, name in enumerate(variables) for state in model.states_of(v))
        yield from zip(literals, (column.tolist() for column in self.probabilities.T), strict=False)

    def _repr_html_(self) -> str:
        return html_columns("Cases", self.columns())

    def to_pandas(self) -> Any:
        import pandas

        names, columns = zip(*self.columns(), strict=True)
        return pandas.DataFrame(dict(enumerate(columns))).set_axis(list(names), axis=1)

    def csv(self) -> Iterable[str]:
        """Its lines. A cell is empty where there is no answer, or no finite number."""
        names, columns = zip(*self.columns(), strict=True)
        rows = (
            [None if isinstance(x, float) and not math.isfinite(x) else x for x in row]
            for row in zip(*columns, strict=True)
        )
        return csv_lines(itertools.chain([names], rows))

    def write(self, path: FileName) -> None:
        write_lines(path, self.csv())


def solve_cases(
    model: Model,
    cases: Any,
    *,
    task: Task = "mpe",
    query: Iterable[Any] | None = None,
    output: FileName | None = None,
    **limits: Unpack[Limits],
) -> Cases:
    """Solves a task for each case: a row of a DataFrame or a CSV file, a sample of an evidence file, or a mapping.

    The limits are for all the cases together. `output` is a CSV file that holds the answers so far.
    """
    budget, kind = Budget(**limits), named({"mpe": "mpe", "mmap": "mmap", "pr": "pr", "mar": "pr"}, task, "the task")
    problem = Problem.checked(model, None, task_query(kind, query))
    model, shown = problem.model, problem.query[problem.query < len(model.variables)]
    if isinstance(cases, str | os.PathLike):
        observed = read_cases(cases, model)
        if output is not None:
            check_writable(Path(output), [Path(cases)])
    else:
        observed = from_data_frame(cases, model) if hasattr(cases, "columns") else partial_assignments(model, cases)
    count, literals = len(observed), model.first_literal[len(model.variables)] * (task == "mar")
    if (needed := 8 * count * (model.n_variables + len(shown) + int(literals))) > budget.memory / 2:
        raise LimitError(f"the answers need {format_memory(needed)}, over half of the memory limit")
    budget.memory -= needed
    values = np.full(count, -np.inf), np.full(count, -np.inf), np.full(count, np.inf)
    answers = np.full((count, len(shown)), NONE), np.full((count, literals), np.nan)
    table = Cases(task, None, 0.0, model, shown, ["stopped"] * count, *values, *answers)
    saver = Saver(output, budget, lambda: table)
    with budget.running():
        if plan := _shared_plan(problem, task, budget):
            _side_by_side(table, plan, observed, budget)
        else:
            _one_by_one(table, observed, budget)
    stopped_by = budget.cause or ("time limit" if "stopped" in table.status else None)
    return saver.finish(replace(table, stopped_by=stopped_by, seconds=budget.seconds))


def _shared_plan(problem: Problem, task: Task, budget: Budget) -> Plan | BucketTree | None:
    """Of the model with one more factor for each variable, which will hold its evidence."""
    model, singles = problem.model, from_matrix(np.arange(problem.model.n_variables))
    summed = ~np.isin(np.arange(model.n_variables), problem.query)
    shape = model.with_more_factors(singles, Ragged(model.first_literal, np.zeros(model.first_literal[-1])))
    orders = OrderSearch(shape, summed, seed=budget.seed, hurried=budget.hurry())
    orders.improve(_ORDERING_WORK, budget.stopped)
    if orders.tree.log2_entries > math.log2(_MOST_ENTRIES):
        return None
    buckets = partition(shape.scopes, orders.tree, Limit())
    plan = plan_bucket_tree(buckets, singles, plain=False) if task == "mar" else plan_elimination(buckets, summed)
    return plan if plan.memory <= budget.memory / 2 else None


def _side_by_side(table: Cases, plan: Plan | BucketTree, observed: Ints, budget: Budget) -> None:
    model, count = table.model, len(table)
    wide = count > BATCH // 2 and BATCH * plan.memory <= budget.memory / 2 and BATCH * plan.cells <= CLASSES[-1]
    width = BATCH if wide else 1
    runner, literals = Runner(plan, budget.stopped, (width,) * wide), model.literals
    entries, owners, positions = np.empty((plan.factor_cells, width)), literals.owners, literals.positions[:, None]
    entries[: len(model.log_tables)] = model.log_tables[:, None]
    lookups = (
        heuristic(plan.buckets, plan.address, np.empty(0), width)
        if isinstance(plan, Plan) and len(table.query)
        else None
    )
    for first in range(0, count, width):
        rows = np.minimum(first + np.arange(width), count - 1)
        given = observed[rows].T[owners]
        entries[len(model.log_tables) :] = np.where((given == NONE) | (given == positions), 0, -np.inf)
        if not runner.start(entries if wide else entries[:, 0]) or not runner.finish():
            return
        cells = runner.cells.reshape(-1, width)
        values = cells[plan.bound_address].tolist()
        values = [allowed(model, value) for value in values] if table.task == "mpe" else values
        table.log_value[rows] = table.log_lower[rows] = table.log_upper[rows] = values
        for lane, (row, value) in enumerate(zip(rows.tolist(), values, strict=True)):
            table.status[row] = (
                "infeasible" if value == -math.inf else "exact" if table.task in ("pr", "mar") else "optimal"
            )
            if lookups and value > -math.inf:
                table.states[row] = decode(lookups._replace(arena=cells.reshape(-1)[lane:]))[table.query]
        if isinstance(plan, BucketTree):
            shares = np.exp(cells[plan.marginals][: table.probabilities.shape[1]].T)
            table.probabilities[rows] = np.where(np.isinf(values)[:, None], np.nan, shares)
        del cells


def _one_by_one(table: Cases, observed: Ints, budget: Budget) -> None:
    """Each case may take an equal share of the time that is left."""
    model, query = table.model, [table.model.variables[v] for v in table.query]
    tasks: dict[str, Callable[..., Result]] = {"mpe": mpe, "pr": log_partition, "mar": marginals}
    tasks["mmap"] = partial(marginal_map, query=query)
    for row, states in enumerate(observed):
        if budget.stopped():
            return
        given = np.flatnonzero(states != NONE)
        options: dict[str, Any] = {
            "evidence": model.by_name(dict(zip(given.tolist(), states[given].tolist(), strict=True))),
            "time_limit": max(0.0, budget.seconds_left / (len(table) - row)),
            "memory_limit": budget.memory,
            "seed": budget.seed,
            "progress": lambda _: None,  # a notebook shows one line for all the cases
            "threads": 1 + budget.crew.helpers,
            "stop": lambda: budget.stopped() and budget.cause == "interrupt",
        }
        result = tasks[table.task](model, **options)
        table.status[row], table.log_value[row] = result.status, result.log_value
        table.log_lower[row], table.log_upper[row] = result.log_lower, result.log_upper
        if result.assignment:
            table.states[row] = observed_states(model, result.assignment)[table.query]
        if result.marginals:
            table.probabilities[row] = np.concatenate(list(result.marginals.values()))
