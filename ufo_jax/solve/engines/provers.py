"""The engines that can close a gap by themselves."""

import math
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from ufo_jax.oracles.cores import CoreSearch
from ufo_jax.search import branching
from ufo_jax.solve.engines.race import Engine, Step
from ufo_jax.solve.incumbents import by_decoding
from ufo_jax.solve.parallel.splitting import SplitSearch, depth_first
from ufo_jax.solve.searching import BURST, WORK_PER_ENTRY, Searcher
from ufo_jax.solve.tightening import GROWTH, Ladder, Rung

_NEARLY_AS_TIGHT = 1.05  # a heuristic is searched only if its gap is within this factor of the best one's
_SHARED_SEARCH = 2  # more cores speed up the search and not the heuristic, so it earns this much more time
_CORE_BYTES_PER_ENTRY = 40  # while the clauses are made
_CORE_WORK_PER_ENTRY = 1500  # that has a cost
_CORE_WORK, _BRANCHING_WORK = 1.5, 2.5  # nanoseconds for each of their own units


def mini_bucket_search(ladder: Ladder, rungs: Iterable[Rung | Step]) -> Engine:
    """Each ever tighter heuristic earns a share of AND/OR branch and bound, and the last gets all that is left."""
    searcher, budget, tightest = Searcher(ladder.bracket, ladder.reduction, ladder.memory), ladder.budget, math.inf
    for rung in rungs:
        if isinstance(rung, Step):
            yield rung
            continue
        plan, own = rung.runner.plan, float(rung.runner.cells[rung.runner.plan.address[-1]])
        last = ladder.in_rounds and (GROWTH * rung.seconds > budget.seconds_left / 2 or ladder.memory_bound)
        setting, work = (
            searcher.setting_for(plan, rung.runner.cells, rung.source),
            WORK_PER_ENTRY * plan.buckets.entries,
        )
        by_decoding(searcher, setting, work)
        tightest, value = min(tightest, own), ladder.bracket.value
        if not searcher.done() and (last or own - value <= _NEARLY_AS_TIGHT * (tightest - value)):
            with closing(depth_first(setting, budget)) as search:
                work *= _SHARED_SEARCH if isinstance(search, SplitSearch) else 1
                while (last or search.work < work) and not searcher.done():
                    searcher.continue_search(search, turn := min(BURST, work / 2))
                    yield Step(1.5 * turn, own)
            del search
        del rung, setting  # frees this arena before the next is made


def unsatisfiable_cores(searcher: Searcher, memory: int) -> Engine:
    bracket, model = searcher.bracket, searcher.model
    if _CORE_BYTES_PER_ENTRY * len(model.log_tables) > memory:
        return
    costly = model.log_tables < np.repeat(model.maxima(), model.tables.lengths)
    encoding = _CORE_WORK_PER_ENTRY * int(np.count_nonzero(costly))
    yield Step(encoding, bracket.upper)
    if encoding > 5e8 * searcher.budget.seconds_left:
        return
    search = CoreSearch(searcher.model, bracket.value)
    for event in search.run(memory, searcher.budget.stopped):
        if isinstance(event, np.ndarray):
            searcher.offer(event, "UFO cores")
        search.floor = bracket.value
        if encoding > 2e8 * searcher.budget.seconds_left:  # a call to the oracle ends only at a restart
            break
        if isinstance(event, int):
            yield Step(_CORE_WORK * event, search.upper)
        else:
            bracket.cap(search.upper, "UFO cores")
    bracket.cap(search.upper, "UFO cores")


def consistent_search(searcher: Searcher, memory: int) -> Engine:
    bracket, model, source = searcher.bracket, searcher.model, "arc-consistent search"
    yield Step(40 * len(model.log_tables), bracket.upper)
    if not (search := new_branching(searcher, memory)):
        return
    while not search.finished and not search.out_of_memory:
        work, nodes = search.work, search.nodes
        if (states := search.advance(min(BURST // 4, 10**6 + work // 8), bracket.value + bracket.gap / 4)) is not None:
            searcher.offer(states, source)
        bracket.count(search.nodes - nodes)
        bracket.cap(search.upper, source)
        yield Step(_BRANCHING_WORK * (search.work - work), search.upper, search.explored)


def new_branching(searcher: Searcher, memory: int) -> branching.Branching | None:
    """None if it does not fit."""
    room = memory - branching.BYTES_PER_ENTRY * searcher.model.nbytes // 8
    return branching.Branching(searcher.model, searcher.bracket.gap / 4, room) if room > 0 else None
