"""The engines that look for better solutions, and prove nothing."""

from collections.abc import Callable, Generator

import numpy as np

from ufo_jax.model.merging import recombination
from ufo_jax.ragged import NONE, Ints, Ragged
from ufo_jax.search import landscape
from ufo_jax.search.annealing import Annealer
from ufo_jax.search.local import GuidedLocalSearch
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.provers import new_branching
from ufo_jax.solve.engines.race import Engine, Step, within
from ufo_jax.solve.searching import BURST, Searcher
from ufo_jax.structure.graph import primal_graph

Solver = Callable[[Bracket], Engine]

_PARENTS = 5
_FIRST_COOLING = 300  # work for each entry, and the least below
_LEAST_COOLING = 4 * 10**6
_MIXING_WORK = 3  # times that of a cooling
_WALK_WORK = 2.0  # nanoseconds for each of a walk's own units
_SMALLEST_NEIGHBOURHOOD, _NEIGHBOURHOOD_WORK = 6, 3 * 10**6


def guided_search(searcher: Searcher, memory: int) -> Engine:
    if landscape.BYTES_PER_ENTRY * len(searcher.model.log_tables) > memory:
        return
    yield Step(30 * len(searcher.model.log_tables))
    search, work = GuidedLocalSearch(searcher.model, searcher.incumbent()), 10**6
    while not search.finished:
        searcher.offer(search.advance(work), "GLS+")
        yield Step(_WALK_WORK * work)
        work = min(2 * work, BURST // 2)


def breeding(searcher: Searcher, memory: int, solve: Solver) -> Engine:
    """Anneals again and again, and mixes the outcomes in the best way there is.

    Any five of one generation make one of the next. Later generations differ in few places, so a mix is a small
    problem though its moves are large. Each generation is mixed with the incumbent as well.
    """
    model, bracket = searcher.model, searcher.bracket
    if landscape.BYTES_PER_ENTRY * len(model.log_tables) > memory // 2:
        return
    yield Step(40 * len(model.log_tables))
    annealer, generations = Annealer(model, searcher.incumbent(), searcher.budget.seed), [list[Ints]()]
    cooling = max(_LEAST_COOLING, min(_FIRST_COOLING * len(model.log_tables), BURST))

    def mix(parents: list[Ints]) -> Generator[Step, None, Ints]:
        best = max(parents, key=lambda states: model.entries(states).sum())
        blocks = recombination(model, np.array(parents))
        inner = bracket.inner(blocks.model, memory // 2)
        inner.offer(start := blocks.project(best), blocks.model.entries(start).sum(), "")
        yield Step(2000 * model.n_factors)
        yield from within(_MIXING_WORK * cooling, solve(inner))
        searcher.offer(child := best if inner.incumbent is None else blocks.expand(inner.incumbent), "recombination")
        return child

    while True:
        for work in annealer.cool(cooling):
            yield Step(_WALK_WORK * work)
        searcher.offer(annealer.polished, "annealing")
        generations[0].append(annealer.polished)
        for age, members in enumerate(generations):
            if len(members) == _PARENTS:
                child = yield from mix(members)
                members.clear()
                if age + 1 == len(generations):
                    generations.append([])
                    cooling = int(1.3 * cooling)
                generations[age + 1].append(child)
                yield from mix([searcher.incumbent(), *generations[age + 1]])


def neighbourhoods(searcher: Searcher, memory: int) -> Engine:
    """Frees some connected variables of the incumbent and solves for them, more of them while that stays cheap."""
    model, bracket, random = searcher.model, searcher.bracket, np.random.default_rng(searcher.budget.seed)
    yield Step(40 * len(model.log_tables))
    search, count = new_branching(searcher, memory), float(_SMALLEST_NEIGHBOURHOOD)
    neighbours, effort = primal_graph(model.sizes, model.scopes).neighbours, _NEIGHBOURHOOD_WORK
    while search and not search.out_of_memory:
        fixed, work = searcher.incumbent(), search.work
        fixed[connected_sample(neighbours, random.integers(len(fixed), size=1), int(count), random)] = NONE
        search.restart(fixed)
        if (states := search.advance(effort + 20 * len(model.scopes.items), bracket.value + bracket.gap)) is not None:
            searcher.offer(states, "large neighbourhood")
        count = min(model.n_variables, count * 1.02 + 0.2) if search.finished else max(2, count / 1.1)
        effort = min(int(effort * 1.002), BURST)
        yield Step(2.5 * (search.work - work) + 200_000)


def connected_sample(neighbours: Ragged, seeds: Ints, count: int, random: np.random.Generator) -> Ints:
    """That many variables, or all within reach, spreading raggedly from the seeds, the nearest first."""
    chosen = seeds
    while len(chosen) < count and len(border := np.setdiff1d(neighbours.take(chosen).items, chosen)):
        chosen = np.append(chosen, random.permutation(border)[: random.integers(1, len(border) + 1)])
    return chosen[:count]
