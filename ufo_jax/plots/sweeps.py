"""Pictures that run a series of bounds or solves, with one setting changed."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np

from ufo_jax.bounds.methods import METHODS, MiniBucketMethod
from ufo_jax.errors import InputError, LimitError
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence
from ufo_jax.model.options import at_least, format_memory, named
from ufo_jax.plots.canvas import Axes, legend, panels
from ufo_jax.solve.bounding import bound
from ufo_jax.solve.budget import Limits
from ufo_jax.solve.inference import score
from ufo_jax.solve.jobs.lines import LOG_10
from ufo_jax.solve.maxima import marginal_map, mpe, threshold
from ufo_jax.solve.result import Result, Task

_SIZED = {name: kind for name, kind in METHODS.items() if issubclass(kind, MiniBucketMethod) and not kind.lower}
_VERDICTS = ("no", "undecided", "yes")


def i_bounds(
    model: Model,
    sizes: Iterable[int] = range(2, 13, 2),
    methods: Iterable[str] = ("mbe", "wmb", "wmb-jg"),
    *,
    task: Task = "mpe",
    query: Iterable[Any] | None = None,
    evidence: Evidence | None = None,
    axes: Sequence[Axes] | None = None,
    **limits: Unpack[Limits],
) -> list[Axes]:
    """Each method's upper bound against the i-bound, and against memory. A line ends where a limit is reached."""
    kinds, sizes = {name: named(_SIZED, name, "the method") for name in methods}, sorted(sizes)
    question: dict[str, Any] = {"task": task, "query": None if query is None else list(query), "evidence": evidence}
    (by_size, by_memory), lines = panels(axes, 2, (8.4, 3.4)), {}
    for name, kind in kinds.items():
        points = []
        for size in sizes:
            try:
                result = bound(model, **question, method=kind(size), **limits)
            except LimitError:
                break
            if result.stopped_by == "interrupt":
                raise KeyboardInterrupt
            if not result.heuristic:
                break
            points.append((size, 8 * result.heuristic.runner.plan.layout.cells, min(result.iterates) / LOG_10))
        reached, memory, values = np.reshape(points, (-1, 3)).T
        (lines[name],) = by_size.plot(reached, values, "o-")
        by_memory.plot(memory, values, "o-")
    by_size.set(xlabel="i-bound", ylabel="log10 upper bound")
    by_size.locator_params(axis="x", integer=True)
    by_memory.set(xlabel="memory of the tables", xscale="log", ylim=by_size.get_ylim())
    by_memory.xaxis.set_major_formatter(lambda size, _: format_memory(size))
    by_memory.xaxis.set_minor_formatter("")
    legend(by_size, lines)
    return [by_size, by_memory]


def underflow(
    model: Model,
    *,
    query: Iterable[Any] | None = None,
    evidence: Evidence | None = None,
    points: int = 16,
    axes: Sequence[Axes] | None = None,
    **limits: Unpack[Limits],
) -> list[Axes]:
    """Against UFO's threshold: the entries deleted, whether a solution is left, and what the best one is worth.

    The dotted line is the threshold that `ufo.threshold` finds. Limits are for each solve, by default one second.
    """
    limits, query = Limits(time_limit=1) | limits, None if query is None else list(query)
    largest, entries = threshold(model, evidence=evidence, **limits).log_threshold, model.log_tables
    if not len(positive := entries[entries > -np.inf]):
        raise InputError("the model has no positive entry to delete")
    ends = np.quantile(positive, np.linspace(0, 1, at_least(2, points, "points")))
    thresholds, rows = np.unique(np.append(ends, max(largest, ends[0]))), []
    for cut in thresholds:
        kept = _solved(model.with_entries(np.where(entries < cut, -np.inf, entries)), query, evidence, limits)
        verdict = "no" if kept.status == "infeasible" else "undecided" if kept.assignment is None else "yes"
        value = score(model, kept.assignment, evidence=evidence, **limits).log10_lower if kept.assignment else math.nan
        rows.append((100 * np.mean(positive < cut), _VERDICTS.index(verdict), value))
    axes, titles = panels(axes, 3, (9.6, 3.0)), ("entries deleted, %", "satisfiable", "log10 value on the original")
    for ax, title, values in zip(axes, titles, np.transpose(rows), strict=True):
        ax.plot(thresholds / LOG_10, values, "o" if title == "satisfiable" else "o-", markersize=4)
        ax.axvline(max(largest, ends[0]) / LOG_10, color="0.4", ls=":")
        ax.set(xlabel="log10 threshold", title=title, xlim=axes[0].get_xlim())
    axes[1].set(yticks=range(3), yticklabels=_VERDICTS, ylim=(-0.3, 2.3))
    axes[2].ticklabel_format(axis="y", useOffset=False)
    return axes


def _solved(model: Model, query: list[Any] | None, evidence: Evidence | None, limits: Limits) -> Result:
    options: dict[str, Any] = {"evidence": evidence, **limits}
    result = mpe(model, **options) if query is None else marginal_map(model, query, **options)
    if result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    return result
