"""What a worker does with a bundle of subproblems.

A heuristic is far larger than the factors that it is made from, so each process makes its own, once, from a *recipe*.
It keeps that and its lanes, with their caches, until it has had no task for them for a while.
"""

import pickle
import threading
from typing import NamedTuple

from ufo_jax.bounds.elimination import plan_elimination
from ufo_jax.bounds.runner import Runner
from ufo_jax.ragged import Bools, Floats
from ufo_jax.search.driver import Setting
from ufo_jax.search.heuristic import factor_tables, heuristic
from ufo_jax.search.propagation import Domains
from ufo_jax.search.subproblems import Lane, Level, Outcome, Subproblem
from ufo_jax.structure.mini_buckets import MiniBuckets

_KEPT_SECONDS = 5.0
_MOST_LOST = 1 / 32  # of a task's work, in the part of the stack that is too deep to describe
_LEAF_WORK = 10**5


class Recipe(NamedTuple):
    buckets: MiniBuckets
    entries: Floats
    domains: Domains
    summed: Bools
    slack: float
    memory: int
    merging: bool


class Bundle(NamedTuple):
    subproblems: list[tuple[Subproblem, float]]  # each with its threshold
    work: int  # for all


class Report(NamedTuple):
    outcome: Outcome
    finished: bool
    levels: list[Level]  # if not: the stack, from the top
    nodes: int


def recipe_of(setting: Setting) -> Recipe:
    buckets, lookups, *rest, _ = setting
    return Recipe(buckets, factor_tables(buckets, lookups).items, *rest)  # type: ignore[arg-type]


def run_task(lane: Lane, task: Bundle) -> list[Report]:
    """Reports on the first few subproblems, at least one."""
    reports, left = list[Report](), task.work
    for subproblem, threshold in task.subproblems:
        nodes, before = lane.nodes, lane.work
        lane.open(subproblem)
        work, levels = left, list[Level]()
        while not (lane.finished or levels):  # a step at a time once the work is done, until there is progress to tell
            if not lane.advance(work, threshold):
                raise MemoryError("a search has run out of its share of the memory limit")
            work, outcome, level = 1, lane.outcome(), lane.split()
            levels += [level] if level else []
        while lane.work_under(int(lane.cursor["root"])) > _MOST_LOST * task.work and (level := lane.split()):
            levels.append(level)
        reports.append(Report(outcome if levels else lane.outcome(), lane.finished, levels, lane.nodes - nodes))
        if (left := left - (lane.work - before) - _LEAF_WORK) <= 0:
            break
    return reports


class _Bench:
    """One heuristic, and the lanes on it that are not in use."""

    def __init__(self, recipe: Recipe) -> None:
        buckets, entries, *rest = recipe
        plan = plan_elimination(buckets, recipe.summed)
        arena = Runner(plan).run(entries)
        assert arena is not None
        self.setting = Setting(buckets, heuristic(buckets, plan.address, arena), *rest)  # type: ignore[arg-type]
        self.lanes, self.expiry = list[Lane](), threading.Timer(0, list)


_benches: dict[str, _Bench] = {}
_lock = threading.Lock()


def search_subproblems(token: str, recipe: bytes | None, task: Bundle) -> list[Report] | None:
    """None asks for the recipe."""
    with _lock:
        if token not in _benches and recipe is None:
            return None
        if token not in _benches and recipe:
            for _ in range(len(_benches) - 1):  # the latest may be that of another solve
                del _benches[next(iter(_benches))]
            _benches[token] = _Bench(pickle.loads(recipe))
        bench = _benches[token] = _benches.pop(token)
        bench.expiry.cancel()
        lane = bench.lanes.pop() if bench.lanes else Lane(bench.setting)
    reports = run_task(lane, task)
    with _lock:
        bench.lanes.append(lane)
        bench.expiry.cancel()
        bench.expiry = threading.Timer(_KEPT_SECONDS, _forget, (token,))
        bench.expiry.daemon = True
        bench.expiry.start()
    return reports


def _forget(token: str) -> None:
    with _lock:
        _benches.pop(token, None)
