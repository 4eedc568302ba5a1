"""The tasks that only sum, as users call them."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ufo_jax.errors import InputError, LimitError
from ufo_jax.formats.files import FileName
from ufo_jax.model.model import Model, cells_of
from ufo_jax.model.observations import Evidence, query_variables, with_assignment
from ufo_jax.model.options import at_least, format_memory, non_negative
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import NONE, Floats, Ints, Ragged, from_matrix, from_rows, stack, starts
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget, Limits
from ufo_jax.solve.incumbents import answer_at_once
from ufo_jax.solve.presenting import allowed, costs_of, presented
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.reduction import Reduction, simplified
from ufo_jax.solve.result import Interval, Result, Task, TracePoint
from ufo_jax.solve.saving import Saver
from ufo_jax.solve.summing.posterior import Posterior, selected_cells
from ufo_jax.solve.summing.rounds import Summation
from ufo_jax.solve.summing.small_models import solve_if_small

_COPIES = 6  # of the samples, and of the joint tables for each of their variables, at the peak


class SumOptions(Limits, total=False):
    """The keywords of `log_partition`, `marginals` and `score`."""

    confidence: float  # of the interval; by default 0.95
    output: FileName | None  # holds the best answer so far, in the UAI result format
    gap: float  # bounds this close, in natural log, count as exact; by default 1e-6
    progress: Callable[[TracePoint], None] | None  # called with the bounds as the solve runs


def log_partition(model: Model, *, evidence: Evidence | None = None, **options: Unpack[SumOptions]) -> Result:
    """The sum over all assignments that agree with the evidence; in a Bayesian network, its probability.

    At a limit, or on Ctrl-C, the result holds both bounds, an estimate, and a statistical interval.
    """
    return _partition(Problem.checked(model, evidence, ()), options)


def score(
    model: Model, assignment: Evidence, *, evidence: Evidence | None = None, **options: Unpack[SumOptions]
) -> Result:
    """The value of an assignment, with every variable that it leaves out summed. Otherwise like `log_partition`.

    So a CNF file's clauses are hard for a partial assignment, and soft for a whole one, which also gets its cost.
    """
    problem = Problem.checked(model, evidence, None)
    observed = with_assignment(model, problem.observed, assignment, "assignment")
    if (observed[: len(model.variables)] == NONE).any() or model.cost_limit is None:
        return _partition(replace(Problem.checked(model, evidence, ()), observed=observed), options)
    run = _Run(Problem(problem.model, observed, problem.query[:0]), "pr", **options)
    value = allowed(model, run.find_sum().log_value)
    if value == -math.inf:
        run.bracket = Bracket(run.bracket.problem, run.bracket.budget)
        run.bracket.cap(value, "the cost limit")
    cost = None if problem.model.cost_limit is None else costs_of(model, [value])[0]
    return run.saver.finish(replace(run.result(), cost=cost))


def marginals(
    model: Model,
    *,
    evidence: Evidence | None = None,
    joints: Iterable[Sequence[Any]] = (),
    samples: int = 0,
    **options: Unpack[SumOptions],
) -> Result:
    """The distribution of each variable given the evidence, and the partition function.

    Each of `joints` lists a few variables whose joint table is wanted too, and `samples` draws that many assignments.
    Unless the status is "exact", all of these are approximate.
    """
    problem, samples = Problem.checked(model, evidence, ()), at_least(0, samples, "the number of samples")
    run, groups = _Run(problem, "mar", **options), [query_variables(model, joint) for joint in joints]
    with run.bracket.budget.running():
        if not groups and not samples and (tables := solve_if_small(run.bracket)) is not None:
            run.tables = tables
        else:
            _make_room(run.bracket, scopes := from_rows(groups), samples)
            run.find_posterior(scopes, samples)
        return run.saver.finish(run.result())


def _make_room(bracket: Bracket, joints: Ragged, samples: int) -> None:
    """Sets memory aside, and adds a factor of ones for each joint, which brings its variables into one bucket."""
    model = bracket.problem.model
    cells = cells_of(model.sizes, joints)
    needed = 8 * _COPIES * (samples * max(1, model.n_variables) + int((cells * joints.lengths).sum()))
    if needed > bracket.budget.memory / 2:
        raise LimitError(f"these joints and samples need {format_memory(needed)}, over half of the memory limit")
    bracket.budget.memory -= needed
    if len(cells):
        ones = Ragged(starts(cells), np.zeros(cells.sum()))
        bracket.problem = replace(bracket.problem, model=model.with_more_factors(joints, ones))


def _partition(problem: Problem, options: SumOptions) -> Result:
    run = _Run(problem, "pr", **options)
    return run.saver.finish(run.find_sum())


class _Run:
    """What a result is made from, at any moment."""

    def __init__(
        self,
        problem: Problem,
        task: Task,
        confidence: float = 0.95,
        output: FileName | None = None,
        gap: float = 1e-6,
        progress: Callable[[TracePoint], None] | None = None,
        **limits: Unpack[Limits],
    ) -> None:
        if not 0 < non_negative(confidence, "the confidence") < 1:
            raise InputError(f"the confidence must lie strictly between 0 and 1, not {confidence}")
        self.bracket, self.confidence, self._task = Bracket(problem, Budget(**limits), gap), confidence, task
        self.bracket.report_to(progress)
        self.saver = Saver(output, self.bracket.budget, self.result)
        self.summation: Summation | None = None
        self.tables: Floats | None = None  # [literal] exact marginals
        self._asked: tuple[Restriction, Ragged] | None = None  # what the posterior is of, and the wanted scopes

    def find_sum(self) -> Result:
        bracket, problem = self.bracket, self.bracket.problem
        with bracket.budget.running():
            if problem.summed.any():
                answer_at_once(bracket)
                solve_if_small(bracket)
            else:
                bracket.lift(value := float(problem.model.entries(problem.observed.clip(0)).sum()), "one term")
                bracket.cap(value, "one term")
            if reduction := simplified(bracket):
                self.summation = Summation(bracket, reduction, self.confidence)
                self.summation.run()
            return self.result()

    def find_posterior(self, joints: Ragged, samples: int) -> None:
        bracket = self.bracket
        if restriction := bracket.simplify():
            wanted = stack(from_matrix(np.arange(bracket.problem.model.n_variables)), joints)
            empty = partial(
                Posterior, restriction.model.sizes, restriction.scopes_of(wanted), samples, bracket.budget.seed
            )
            self.summation = Summation(
                bracket, Reduction.of(restriction, bracket.problem.summed), self.confidence, empty
            )
            self._asked = restriction, wanted
            self.summation.run()

    def result(self) -> Result:
        bracket, model = self.bracket, self.bracket.problem.model
        more: dict[str, Any] = {"assignment": None, "solutions": (), "value_is_exact": bracket.closed}
        if self.tables is not None:
            more["marginals"] = dict(enumerate(_rows(model.first_literal, self.tables)))
        if self.summation and not bracket.closed:
            more |= self._estimates(self.summation)
        if self._asked and self.summation and bracket.upper > -math.inf and (found := self.summation.posterior()):
            more |= _on_the_original(found, *self._asked)
        return presented(model, replace(bracket.result(self._task), **more))

    def _estimates(self, summation: Summation) -> dict[str, Any]:
        lower, upper, confidence = astuple(summation.importance.interval)
        least, most = np.clip([lower, upper], self.bracket.lower, self.bracket.upper).tolist()
        estimate = min(max(summation.log_estimate, least), most)
        interval = Interval(min(least, most), most, confidence) if upper < math.inf else None
        return {
            "log_value": estimate,
            "log_estimate": estimate if summation.log_estimate > -math.inf else None,
            "interval": interval,
        }


def _on_the_original(found: Posterior, restriction: Restriction, wanted: Ragged) -> dict[str, Any]:
    sizes = restriction.original.sizes
    start, n = starts(cells_of(sizes, wanted)), len(sizes)
    tables = np.zeros(start[-1])
    tables[selected_cells(sizes, wanted, restriction.states)] = found.tables
    rows, drawn = _rows(start, tables), len(found.samples) and found.log_mass > -math.inf
    joints = {tuple(s.tolist()): t.reshape(sizes[s]) for s, t in zip(_rows(*wanted)[n:], rows[n:], strict=True)}
    samples = restriction.expand(found.samples) if drawn else None
    return {"marginals": dict(enumerate(rows[:n])), "joints": joints or None, "samples": samples}


def _rows(start: Ints, items: NDArray[Any]) -> list[NDArray[Any]]:
    return [items[first:end] for first, end in itertools.pairwise(start.tolist())]
