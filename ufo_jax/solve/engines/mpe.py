"""The default schedule for MPE: simplify, shift costs, delete what the gap rules out, and race the engines.

Whenever a better incumbent lets the gap delete a good part of the model, all but the SAT oracle, which deletes for
itself, start again on what is left.
"""

import math
from functools import partial
from itertools import chain

from ufo_jax.model.components import parts
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.finders import breeding, guided_search, neighbourhoods
from ufo_jax.solve.engines.halves import independent_halves
from ufo_jax.solve.engines.provers import consistent_search, mini_bucket_search, unsatisfiable_cores
from ufo_jax.solve.engines.race import Engine, Race, Step
from ufo_jax.solve.engines.relaxations import frustrated_regions, rising_thresholds, with_scopes_merged
from ufo_jax.solve.engines.stages import STEADY, WORST, Stage, Stages, without_hopeless_states
from ufo_jax.solve.incumbents import answer_early
from ufo_jax.solve.reduction import Reduction, simplified
from ufo_jax.solve.searching import Searcher
from ufo_jax.solve.tightening import Ladder

UNDERFLOW = frozenset({"cores", "deletion", "thresholds"})
ENGINES = UNDERFLOW | {"and-or", "arc-consistency", "regions", "gls", "breeding", "neighbourhoods"}
_FOR_SUBPROBLEMS = frozenset({"deletion", "and-or", "arc-consistency"})

_WORTH_A_LOOK = 0.9  # of the gap at the last look for states to delete
_LADDER_MEMORY, _SUBPROBLEM_MEMORY, _ENGINE_MEMORY = 0.55, 0.1, 0.04  # shares of the free memory
_GRACE = {"cores": 3e8, "breeding": 1e10}  # these stand still for long, and then leap


def solve(bracket: Bracket, engines: frozenset[str] = ENGINES, finding: float = 1.0) -> Engine:
    if not (reduction := simplified(bracket)):
        return
    race = Race(bracket, finding)
    searcher = Searcher(bracket, reduction)
    answer_early(bracket, reduction)
    stages, memory = Stages(race, engines, _GRACE), int(2 * _ENGINE_MEMORY * bracket.free_memory)
    race.enter(stages.run(reduction, partial(_stage, bracket)), STEADY)
    stages.enter("cores", unsatisfiable_cores(searcher, memory), WORST, lasting=True)
    yield Step(10**6 + 100 * len(reduction.model.log_tables))
    yield from race.run()


def _stage(bracket: Bracket, stages: Stages, reduction: Reduction) -> Stage:
    engines, enter = stages.engines, stages.enter
    ladder = Ladder(bracket, reduction, _LADDER_MEMORY)
    yield from mini_bucket_search(ladder, ladder.first_rung())
    plain, exactly = Searcher(bracket, ladder.reduction), partial(solve, engines=_FOR_SUBPROBLEMS)
    if bracket.done() or not ladder.model.n_variables:
        return None
    if (part := parts(ladder.model.scopes, ladder.model.n_variables)).any():
        yield from independent_halves(plain, part, partial(solve, engines=engines - {"cores"}))
        return None
    small, large = (int(share * bracket.free_memory) for share in (_ENGINE_MEMORY, _SUBPROBLEM_MEMORY))
    enter("gls", guided_search(plain, small), None)
    enter("breeding", breeding(plain, large, exactly), None)

    yield from ladder.shift_factors()
    ladder.shifted = with_scopes_merged(ladder.shifted)
    yield from mini_bucket_search(ladder, ladder.first_rung())
    shifted = Searcher(bracket, ladder.reduction.with_model(ladder.shifted))
    with_oracle = partial(solve, engines=_FOR_SUBPROBLEMS | {"cores"})
    enter("arc-consistency", consistent_search(shifted, small), WORST)
    enter("thresholds", rising_thresholds(shifted, small, with_oracle), WORST)
    enter("regions", frustrated_regions(ladder, large, exactly), WORST)
    enter("neighbourhoods", neighbourhoods(shifted, small), None)

    gap, top = math.inf, float(shifted.model.maxima().sum())
    rungs = mini_bucket_search(ladder, ladder.rounds()) if "and-or" in engines else iter(())
    for step in chain([Step(0)], rungs):
        if "deletion" in engines and top - bracket.value < _WORTH_A_LOOK * gap and not bracket.done():
            gap = top - bracket.value
            if smaller := without_hopeless_states(bracket, shifted.reduction, shifted.model):
                return smaller
            yield Step(10 * len(shifted.model.log_tables))
        yield step
    return None
