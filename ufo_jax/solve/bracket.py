"""The incumbent and the two bounds, which every part of a solve shares, in any thread."""

import math
import threading
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ufo_jax.errors import InputError
from ufo_jax.model.model import Model
from ufo_jax.model.options import non_negative
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import NONE, Bools, Ints
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.jobs.describing import described_point
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.result import Result, Solution, Status, Task, TracePoint

_LEAST_GAP = 1e-9


class Favourite(NamedTuple):
    """The assignment that seems best, of those whose sums were too wide to do. No proof rests on it."""

    states: Ints
    at_least: float
    estimate: float


class Bracket:
    def __init__(self, problem: Problem, budget: Budget, gap: float = 1e-6) -> None:
        if not _LEAST_GAP <= non_negative(gap, "the gap") < 1e300:
            raise InputError(f"the gap must be finite, and at least {_LEAST_GAP:g} to stay above rounding, not {gap}")
        self.problem, self.budget, self.gap = problem, budget, gap
        self.lower, self.upper = -math.inf, math.inf
        self.incumbent: Ints | None = None  # [variable]; only the query's states count
        self.value = -math.inf  # of the incumbent
        self.exact = True  # false if `value` is only a bound on that
        self.favourite: Favourite | None = None
        self.nodes = self.stored = 0
        self.scoring_work = Counter[int]()  # by thread
        self._scored, self._lock = set[int](), threading.RLock()
        self.trace: list[TracePoint] = []
        self.on_incumbent: Callable[[Ints], None] = lambda _: None
        self.on_offer: Callable[[Ints, float], None] = lambda *_: None  # better or not
        self.cap(problem.crude_bound(), "largest entries")

    @property
    def closed(self) -> bool:
        return self.upper == -math.inf or self.upper - self.value <= self.gap

    @property
    def leader(self) -> Ints | None:
        """The assignment to return: the incumbent, unless another seems better."""
        favourite = self.favourite
        return favourite.states if favourite and self.expected > self.value else self.incumbent

    @property
    def expected(self) -> float:
        """The leader's value, or an estimate of it."""
        favourite = self.favourite
        return max(self.value, min(favourite.estimate, self.upper)) if favourite and not self.closed else self.value

    @property
    def free_memory(self) -> int:
        return self.problem.free_memory(self.budget.memory)

    def report_to(self, progress: Callable[[TracePoint], None] | None) -> None:
        """With no callback, to a notebook if there is one."""

        def now() -> TracePoint:
            return self.trace[-1]._replace(seconds=self.budget.seconds)

        self.budget.status = None if progress else lambda: described_point(now())
        if progress:
            self.budget.on_check = lambda: progress(now())

    def done(self) -> bool:
        return self.closed or self.budget.stopped()

    def inner(
        self, model: Model, memory: int, gap: float | None = None, summed: Bools | None = None, *, sharing: bool = False
    ) -> "Bracket":
        """For another model, within this one's time. With `sharing` it may use all workers, and otherwise one core."""
        query = np.arange(model.n_variables) if summed is None else np.flatnonzero(~summed)
        problem = Problem(model, np.full(model.n_variables, NONE), query)
        return Bracket(problem, self.budget.part(memory, sharing=sharing), max(gap or self.gap, _LEAST_GAP))

    def is_new(self, states: Ints) -> bool:
        """True only the first time that it is asked about these states of the query."""
        key = hash(states[self.problem.query].tobytes())
        with self._lock:
            count = len(self._scored)
            self._scored.add(key)
            return len(self._scored) > count

    def count(self, nodes: int) -> None:
        with self._lock:
            self.nodes += nodes

    def favour(self, favourite: Favourite, source: str) -> None:
        with self._lock:
            self.favourite = favourite
        self.offer(favourite.states, favourite.at_least, source, exact=False)

    def offer(self, states: Ints, value: float, source: str, *, exact: bool = True) -> None:
        """An assignment that is worth `value`, or at least that."""
        self.on_offer(states, value)
        with self._lock:
            better = value > self.value
            if better or (exact and not self.exact and value >= self.value - _rounding(value)):
                self.incumbent, self.value, self.exact = states, max(value, self.value), exact
                self.lift(value, source)
        if better:
            self.on_incumbent(states)

    def lift(self, lower: float, source: str) -> None:
        """A proof that the optimum is at least `lower`."""
        with self._lock:
            if lower > self.lower:
                self.lower, self.upper = lower, max(self.upper, lower)  # they can cross by rounding alone
                self._record(source)
            if not len(self.problem.query) and lower > self.value:  # the empty assignment is the only one
                self.incumbent, self.value, self.exact = self.problem.observed, lower, False

    def cap(self, upper: float, source: str) -> None:
        """A proof that the optimum is at most `upper`."""
        with self._lock:
            if max(upper, self.lower) < self.upper:
                self.upper = max(float(upper), self.lower)
                self._record(source)

    def withdraw(self, favourite: Favourite | None, earlier: Favourite | None) -> None:
        """Goes back to the earlier favourite, unless this one has been replaced since."""
        with self._lock:
            self.favourite = earlier if self.favourite is favourite else self.favourite

    def simplify(self, *, dominance: bool = False) -> Restriction | None:
        """The simplified problem, or None if there is nothing more to do."""
        if self.problem.working_memory > self.budget.memory:
            self.budget.stop("memory limit")
        if self.done():
            return None
        restriction = self.problem.simplified(self.budget.stopped, dominance=dominance)
        if restriction is None:
            self.cap(-math.inf, "propagation")
        return restriction

    def result(self, task: Task) -> Result:
        with self._lock:
            return self._result(task)

    def _result(self, task: Task) -> Result:
        solved: Status = "exact" if task in ("pr", "mar") else "optimal"
        status: Status = "infeasible" if self.upper == -math.inf else solved if self.closed else "stopped"
        query, states, hoped = self.problem.query, self.leader, self.favourite if self.expected > self.value else None
        value, exact = (hoped.at_least, False) if hoped else (self.value, self.exact)
        assignment = None if states is None else dict(zip(query.tolist(), states[query].tolist(), strict=True))
        return Result(
            task=task,
            status=status,
            log_value=value,
            log_lower=self.lower,
            log_upper=self.upper,
            value_is_exact=exact,
            log_estimate=self.expected if hoped else None,
            stopped_by=self.budget.cause if status == "stopped" or self.budget.cause == "interrupt" else None,
            seconds=self.budget.seconds,
            startup_seconds=self.budget.startup_seconds,
            nodes=self.nodes,
            stored_nodes=self.stored,
            assignment=assignment,
            solutions=() if assignment is None else (Solution(assignment, value, exact),),
            trace=tuple(self.trace),
        )

    def _record(self, source: str) -> None:
        self.trace.append(TracePoint(self.budget.seconds, self.lower, self.upper, source))


def _rounding(value: float) -> float:
    return 1e-13 * max(1.0, abs(value)) if value > -math.inf else 0.0
