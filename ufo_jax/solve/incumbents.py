"""Ways to find a first incumbent before a search starts. None of them proves that it is the best."""

import math

import numpy as np

from ufo_jax.model.model import Model
from ufo_jax.oracles.sat import satisfy
from ufo_jax.ragged import Ints
from ufo_jax.search.discrepancy import Discrepancy
from ufo_jax.search.driver import ANY_SOLUTION, DepthFirst, Setting
from ufo_jax.search.heuristic import decode
from ufo_jax.search.local import GuidedLocalSearch
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.problem import MemoryShares
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.scoring import Scorer
from ufo_jax.solve.searching import BURST, Searcher, Starter

_WORK_PER_PROPAGATION = 50
_SLOW_TO_ORDER = 2 * 10**4  # scope items
_FIRST_CLIMB = 50  # work for each entry


def by_decoding(searcher: Searcher, setting: Setting, work: int) -> None:
    """If decoding runs into a zero, it backtracks, content with any term of any sum; failing that, it asks SAT."""
    bracket = searcher.bracket
    searcher.offer(decode(setting.lookups), "decoding")
    if bracket.incumbent is None and not searcher.done():
        dive = DepthFirst(setting._replace(summed=np.zeros_like(setting.summed), slack=ANY_SOLUTION))
        while dive.advance(min(BURST, work), -math.inf) and not (dive.finished or dive.work >= work or searcher.done()):
            pass
        bracket.count(dive.nodes)
        searcher.offer(decode(setting.lookups, dive.partial()), "first dive")
    if bracket.incumbent is None and not searcher.done():
        answer = satisfy(searcher.model, work // _WORK_PER_PROPAGATION, setting.memory, searcher.budget.stopped)
        if isinstance(answer, np.ndarray):
            searcher.offer(answer, "SAT oracle")
        elif answer == "unsatisfiable":
            bracket.cap(-math.inf, "SAT oracle")


def by_discrepancies(searcher: Searcher, setting: Setting, work: float, discrepancies: int = 1) -> None:
    for allowed in range(min(discrepancies, len(setting.summed)) + 1):
        walk = Discrepancy(setting, allowed)
        while work > 0 and not walk.finished and not searcher.done():
            nodes, states = walk.nodes, walk.advance(int(min(BURST, work)))
            searcher.bracket.count(walk.nodes - nodes)
            work -= walk.work_for(walk.nodes - nodes)
            if states is not None:
                searcher.offer(states, "LDS")


def by_local_search(searcher: Searcher, setting: Setting, work: float) -> None:
    climb(searcher, decode(setting.lookups), work)


def climb(searcher: Searcher, start: Ints, work: float, seconds: float = math.inf) -> None:
    """GLS+ for the MPE, which also gives marginal MAP its candidates."""
    searcher.offer(start, "decoding")
    if searcher.done() or not len(start):
        return
    search, deadline = GuidedLocalSearch(searcher.model, start), searcher.budget.seconds + seconds
    while work > 0 and not search.finished and not searcher.done() and searcher.budget.seconds < deadline:
        searcher.offer(search.advance(int(min(BURST, work))), "GLS+")
        work -= BURST


def is_large(model: Model) -> bool:
    return len(model.scopes.items) > _SLOW_TO_ORDER or len(model.log_tables) > 100 * _SLOW_TO_ORDER


def answer_at_once(bracket: Bracket) -> None:
    """A large model may use up a short time limit before it is even simplified, so the first states are tried."""
    if is_large(bracket.problem.model):
        Scorer(bracket, 0).offer(np.zeros_like(bracket.problem.observed), "first states")


def answer_early(bracket: Bracket, reduction: Reduction) -> None:
    """A model that takes long to order gets a first answer by hill climbing."""
    if is_large(reduction.model):
        searcher = Searcher(bracket, reduction, MemoryShares(0, 0, 0))
        climb(searcher, searcher.incumbent(), min(_FIRST_CLIMB * len(reduction.model.log_tables), 3 * BURST))


def _after_decoding(starter: Starter) -> Starter:
    def both(searcher: Searcher, setting: Setting, work: int) -> None:
        by_decoding(searcher, setting, work)
        starter(searcher, setting, work)

    return both


STARTERS: dict[str, Starter | None] = {
    "decode": by_decoding,
    "lds": _after_decoding(by_discrepancies),
    "gls": _after_decoding(by_local_search),
    "none": None,
}
