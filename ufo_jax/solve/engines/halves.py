"""Solves two groups of components side by side. Their values add up, and so do their bounds."""

from itertools import chain

import numpy as np

from ufo_jax.ragged import Bools, Ints
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.finders import Solver
from ufo_jax.solve.engines.race import Engine, Race, Step
from ufo_jax.solve.engines.relaxations import submodel
from ufo_jax.solve.scoring import Scorer
from ufo_jax.solve.searching import Searcher

_SOURCE = "independent parts"


def independent_halves(searcher: Searcher, part: Ints, solve: Solver) -> Engine:
    """`part` [variable] numbers the components."""
    bracket, model, start = searcher.bracket, searcher.model, searcher.incumbent()
    first = np.isin(part, np.argsort(-np.bincount(part), kind="stable")[::2])
    constant, race = float(model.maxima()[model.scopes.lengths == 0].sum()), Race(bracket)
    halves: list[tuple[Bools, Bracket]] = []
    for half in (first, ~first):
        memory, summed = searcher.budget.memory // 3, searcher.summed[half]
        inner = bracket.inner(submodel(model, half), memory, bracket.gap / 2, summed, sharing=True)
        Scorer(inner, inner.problem.memory_shares(memory).sums).offer(start[half], "")
        halves.append((half, inner))

    def reporting(own: Bracket) -> Engine:
        value = own.value
        for step in chain(solve(own), [Step(0)]):
            if own.value > value:
                value, states = own.value, start.copy()
                for half, inner in halves:
                    states[half] = start[half] if inner.incumbent is None else inner.incumbent
                searcher.offer(states, _SOURCE)
            bracket.cap(constant + sum(inner.upper for _, inner in halves), _SOURCE)
            yield Step(step.work)

    for _, inner in halves:
        race.enter(reporting(inner), 1.0)
    yield from race.run()
