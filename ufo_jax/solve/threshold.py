"""UFO's threshold: the largest τ for which some assignment avoids every entry below τ (Pezeshki et al.).

That τ is the maximum over x of the smallest entry that x selects, so it is a table entry, and bisection runs
over the sorted entries. The lower end moves only with a witness, to the witness's own smallest entry. The
upper end moves only with a proof; a call that runs out of its allowance is asked again later, with more.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ufo_jax.errors import InputError
from ufo_jax.model.model import Model
from ufo_jax.model.options import format_memory, non_negative
from ufo_jax.notebook import html_fields
from ufo_jax.oracles.sat import Answer, satisfy
from ufo_jax.ragged import Bools, Ints
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.problem import Problem

_FIRST_ALLOWANCE = 10**6  # propagations for one call
_SECONDS_PER_ZERO = 3e-7  # to make nogoods, which cannot be interrupted


@dataclass(frozen=True)
class Threshold:
    """The underflowed model is satisfiable under the evidence, unless the status is "infeasible"."""

    status: Literal["exact", "stopped", "infeasible"]  # "stopped": a larger threshold may be satisfiable
    log_threshold: float  # δ included; −∞ when no witness was found, and so nothing is deleted
    deleted: int  # positive entries that became zeros
    oracle_calls: int
    seconds: float
    log_error_bound: float | None  # with a query: MMAP loses at most this much, as an absolute amount
    interrupted: bool  # by Ctrl-C or SIGTERM
    model: Model = field(repr=False)  # the original with the entries below the threshold set to zero
    witness: dict[Any, Any] | None = field(repr=False)
    witness_states: Ints | None = field(repr=False)  # [variable] the same, by index

    _repr_html_ = html_fields

    @property
    def threshold(self) -> float:
        """On the scale of the tables, rounded so that it reads as it did in the file."""
        return float(f"{math.exp(self.log_threshold):.13g}") if self.log_threshold < 709 else math.inf


def checked_delta(delta: float) -> float:
    if not 0 < non_negative(delta, "delta") <= 1:
        raise InputError(f"delta must be above 0 and at most 1, not {delta}")
    return float(delta)


def find_threshold(
    problem: Problem, budget: Budget, delta: float, stopped: Callable[[], bool], *, sums_only: bool = False
) -> Threshold:
    """With `sums_only`, factors that touch no summed variable are spared."""
    model = problem.model
    exposed = model.scopes.sums(problem.summed[model.scopes.items]) > 0 if sums_only else np.ones(model.n_factors, bool)
    height = np.where(np.repeat(exposed, model.tables.lengths), model.log_tables, np.inf)
    ceiling = model.maxima()[exposed].min() if exposed.any() else 0.0

    def underflow(log_threshold: float) -> Model:
        return model.with_entries(np.where(height < log_threshold, -np.inf, model.log_tables))

    if problem.working_memory > budget.memory:
        raise InputError(f"this model needs a memory limit of at least {format_memory(problem.working_memory)}")
    entries = np.unique(np.append(height[height <= ceiling], ceiling))
    entries = entries[entries > -np.inf]
    # entries[low] is satisfiable and entries[high] is not; from `undecided` up, the oracle has given up.
    low, high, undecided = -1, len(entries), len(entries)
    allowance, calls, witness = _FIRST_ALLOWANCE, 0, None
    while low + 1 < high and not stopped():
        if low + 1 >= undecided:
            undecided, allowance = high, 4 * allowance
        probe = (low + undecided) // 2 if witness is not None else 0
        answer = _ask(replace(problem, model=underflow(entries[probe])), allowance, budget, stopped)
        calls += 1
        if isinstance(answer, np.ndarray):
            witness = answer
            low = int(np.searchsorted(entries, model.entries(witness, height).min(initial=ceiling)))
        elif answer == "unsatisfiable":
            high = undecided = probe
        elif answer == "too large":
            break
        else:
            undecided = probe
    log_threshold = float(entries[low]) + math.log(delta) if witness is not None else -math.inf
    return Threshold(
        status="stopped" if low + 1 < high else "infeasible" if witness is None else "exact",
        log_threshold=log_threshold,
        deleted=int(np.count_nonzero((height < log_threshold) & (height > -np.inf))),
        oracle_calls=calls,
        seconds=budget.seconds,
        log_error_bound=_error_bound(problem, exposed, log_threshold) if sums_only else None,
        interrupted=budget.cause == "interrupt",
        model=underflow(log_threshold),
        witness_states=witness,
        witness=None if witness is None else model.by_name(dict(enumerate(witness.tolist()))),
    )


def _error_bound(problem: Problem, exposed: Bools, log_threshold: float) -> float:
    """The paper's Theorem 3.0.0.4. A lost term has one entry below the threshold, and no other above the largest."""
    if not exposed.any() or log_threshold == -math.inf:
        return -math.inf
    maxima, terms = problem.model.maxima(), np.log(problem.model.sizes[problem.summed]).sum()
    spared = (~exposed).sum() * maxima[~exposed].max() if not exposed.all() else 0.0
    return float(spared + terms + (exposed.sum() - 1) * maxima[exposed].max() + log_threshold)


def _ask(problem: Problem, allowance: int, budget: Budget, stopped: Callable[[], bool]) -> Ints | Answer:
    if _SECONDS_PER_ZERO * np.count_nonzero(problem.model.log_tables == -np.inf) > max(budget.seconds_left, 0.3):
        return "unknown"
    restriction = problem.simplified(stopped)
    if restriction is None:
        return "unsatisfiable"
    answer = satisfy(restriction.model, allowance, budget.memory - problem.working_memory, stopped)
    return restriction.expand(answer) if isinstance(answer, np.ndarray) else answer
