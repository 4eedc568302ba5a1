"""What every task returns."""

import math
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName
from ufo_jax.formats.results import write_assignment, write_marginals, write_partition
from ufo_jax.model.labels import Labels
from ufo_jax.notebook import html_table
from ufo_jax.ragged import Floats, Ints
from ufo_jax.solve.budget import StopCause
from ufo_jax.solve.jobs.describing import described
from ufo_jax.solve.jobs.lines import LOG_10, result_fields

Task = Literal["mpe", "mmap", "pr", "mar"]
Status = Literal["optimal", "exact", "stopped", "infeasible"]


class TracePoint(NamedTuple):
    """Both bounds, in natural log, and what last moved one of them."""

    seconds: float
    lower: float
    upper: float
    source: str


Value = TypeVar("Value", float, Floats)


class Log10Bounds(Generic[Value]):
    log_lower: Value
    log_upper: Value

    @property
    def log10_lower(self) -> Value:
        return self.log_lower / LOG_10

    @property
    def log10_upper(self) -> Value:
        return self.log_upper / LOG_10


@dataclass(frozen=True)
class Interval(Log10Bounds[float]):
    """Holds the partition function with at least this probability. It is statistical, and no bound."""

    log_lower: float
    log_upper: float
    confidence: float


class Solution(NamedTuple):
    assignment: dict[Any, Any]
    log_value: float
    value_is_exact: bool = True

    @property
    def log10_value(self) -> float:
        return self.log_value / LOG_10


@dataclass(frozen=True)
class Result(Log10Bounds[float]):
    """`log_lower ≤ truth ≤ log_upper` holds for the user's own model and evidence, whatever the status."""

    task: Task
    status: Status
    log_value: float  # of the assignment, on the original model, and −∞ without one; or else ln Z
    log_lower: float
    log_upper: float
    value_is_exact: bool  # if not, `log_value` is at most an assignment's true value, or an estimate of ln Z
    log_estimate: float | None  # of a value that is not exact; it promises nothing
    stopped_by: StopCause | None
    seconds: float
    startup_seconds: float  # compiling and loading kernels, apart from `seconds` and the time limit
    nodes: int  # OR nodes expanded, each time that they were
    stored_nodes: int  # in the last search's cache
    assignment: dict[Any, Any] | None = field(repr=False)
    solutions: tuple[Solution, ...] = field(repr=False)  # best first; the first is `assignment`
    trace: tuple[TracePoint, ...] = field(repr=False)
    interval: Interval | None = None  # where the partition function was sampled
    marginals: dict[Any, Floats] | None = field(default=None, repr=False)  # approximate unless the status is "exact"
    joints: dict[tuple[Any, ...], Floats] | None = field(default=None, repr=False)
    samples: Ints | None = field(default=None, repr=False)  # [sample, variable] by index
    cost: float | None = None  # of the assignment, in a model of costs; an int if they are whole
    labels: Labels | None = field(default=None, repr=False)

    @property
    def log10_value(self) -> float:
        return self.log_value / LOG_10

    @property
    def log10_estimate(self) -> float | None:
        return None if self.log_estimate is None else self.log_estimate / LOG_10

    @property
    def closed_by(self) -> str | None:
        """The part of the solver that closed the gap, if it is closed."""
        return None if self.status == "stopped" else self.trace[-1].source

    @property
    def has_answer(self) -> bool:
        """Infeasibility is one."""
        found = self.marginals is not None if self.task == "mar" else self.log_value > -math.inf
        return found or self.status == "infeasible"

    @property
    def can_be_written(self) -> bool:
        """The result format can say that a sum is zero, but not that there is no assignment or distribution."""
        return self.has_answer and (self.status != "infeasible" or self.task == "pr")

    def _repr_html_(self) -> str:
        return html_table("Result", described(result_fields(self) | {"cost": self.cost}, self.labels))

    def write(self, path: FileName) -> None:
        """Writes the answer in the UAI 2022 result format."""
        if not self.can_be_written:
            raise InputError(f"{path}: not written, because there is no answer to write")
        if self.task == "pr":
            write_partition(path, self.log10_value)
        elif self.marginals is not None:
            write_marginals(path, list(self.marginals.values()))
        else:
            assignment = self.assignment or {}
            write_assignment(path, self.task, self.labels.indices(assignment) if self.labels else assignment)
