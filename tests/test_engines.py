"""Each engine and reduction of the default MPE solve, by itself, against brute force."""

import itertools
from functools import partial

import numpy as np
import pytest

import ufo_jax as ufo
from tests.brute import Case, assert_honest, assert_solved, joint, near, random_case
from ufo_jax.model.components import parts
from ufo_jax.model.merging import merge_equivalents, recombination
from ufo_jax.oracles.tally import Tally
from ufo_jax.search.deletion import affordable_literals
from ufo_jax.solve import tightening
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.engines import finders, provers, relaxations, stages
from ufo_jax.solve.engines import mpe as auto_mpe
from ufo_jax.solve.engines.race import Race, Step, finish, within
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.searching import Searcher
from ufo_jax.structure.graph import primal_graph, short_cycles

MEMORY = 10**9


def searchers(cases):
    """On the cases that propagation leaves something of."""
    for case in cases:
        bracket = Bracket(Problem.checked(case.model, case.evidence, None), Budget())
        if (restriction := bracket.simplify()) and restriction.model.n_variables:
            yield case, Searcher(bracket, Reduction.of(restriction, bracket.problem.summed))


def mixed_cases(count):
    for seed in range(count):
        yield random_case(seed)
        if seed % 5 == 0:
            yield Case(ufo.generators.ising_grid(3 + seed % 2, coupling=3, wrap=seed % 3 == 0, seed=seed), {}, [])
            yield Case(ufo.generators.random_wcsp(4, states=12, degree=3, tightness=0.9, hard=0.2, seed=seed), {}, [])
            yield independent_set(seed)


def independent_set(seed):
    """Cliques of costs that exclude each other, and cores that overlap."""
    rng = np.random.default_rng(seed)
    edges = [(pair, [[1, 1], [1, 0]]) for pair in itertools.combinations(range(13), 2) if rng.random() < 0.5]
    return Case(
        ufo.Model.from_factors([2] * 13, [*edges, *(((v,), [1, rng.integers(2, 5)]) for v in range(13))]), {}, []
    )


def shifted_ladder(searcher):
    ladder = tightening.Ladder(searcher.bracket, searcher.reduction)
    finish(ladder.shift_factors())
    ladder.shifted = relaxations.with_scopes_merged(ladder.shifted)
    return ladder


@pytest.fixture
def weak_mini_buckets(monkeypatch):
    """Or they would solve every small model by themselves."""
    monkeypatch.setattr(Reduction, "without_cheap_variables", lambda self, *_: self)
    monkeypatch.setattr(tightening.Ladder, "first_effort", 4)
    monkeypatch.setattr(stages, "_HEAD_START", 0)


@pytest.mark.parametrize("engine", [provers.unsatisfiable_cores, provers.consistent_search])
def test_a_prover_solves_alone(engine):
    for number, (case, searcher) in enumerate(searchers(mixed_cases(200))):
        if number % 2:
            searcher.offer(searcher.incumbent(), "start")
        finish(engine(searcher, MEMORY))
        assert_solved(case, "mpe", searcher.bracket.result("mpe"))


@pytest.mark.parametrize("engine", [provers.unsatisfiable_cores, provers.consistent_search])
def test_a_prover_without_the_memory_proves_nothing(engine):
    for case, searcher in searchers([independent_set(1)] * 6):
        finish(engine(searcher, 100))
        assert searcher.bracket.upper > case.truth("mpe") + 1


def test_a_tally_counts():
    for size, counts in itertools.product(range(1, 6), [(1, 2, 5), (3,)]):
        numbers, tally = itertools.count(size + 1), Tally(list(range(1, size + 1)))
        clauses = [clause for count in counts for clause in tally.count_to(count, partial(next, numbers))]
        for chosen in itertools.product([False, True], repeat=size):
            true = {i + 1 for i in range(size) if chosen[i]}
            for clause in clauses * size:
                true |= {clause[-1]} if all(-literal in true for literal in clause[:-1]) else set()
            assert [b in true for b in tally.more_than] == [sum(chosen) > k for k in range(len(tally.more_than))]


@pytest.mark.usefixtures("weak_mini_buckets")
def test_frustrated_regions_and_cycles(monkeypatch):
    monkeypatch.setattr(relaxations, "_MOST_OF_THE_VARIABLES", 1)
    monkeypatch.setattr(relaxations, "_CYCLE_CELLS", 100)
    sources = set()
    for case, searcher in searchers(mixed_cases(60)):
        finish(relaxations.frustrated_regions(shifted_ladder(searcher), MEMORY, auto_mpe.solve))
        result = searcher.bracket.result("mpe")
        assert_solved(case, "mpe", result)
        sources |= {point.source for point in result.trace}
    assert {"frustrated regions", "cycle tightening"} <= sources


@pytest.mark.usefixtures("weak_mini_buckets")
def test_rising_thresholds_keep_their_bounds_true(monkeypatch):
    monkeypatch.setattr(relaxations, "_THRESHOLDS", [0.02, 0.3, 0.7])
    closed = 0
    for case, searcher in searchers(mixed_cases(50)):
        searcher.offer(searcher.incumbent(), "start")
        shifted = Searcher(searcher.bracket, searcher.reduction.with_model(shifted_ladder(searcher).shifted))
        finish(relaxations.rising_thresholds(shifted, MEMORY, auto_mpe.solve))
        assert_honest(case, "mpe", result := searcher.bracket.result("mpe"))
        closed += result.closed_by == "safe UFO"
    assert closed > 20


@pytest.mark.parametrize(
    "engine", [finders.guided_search, partial(finders.breeding, solve=auto_mpe.solve), finders.neighbourhoods]
)
def test_a_finder_reaches_the_optimum(engine, monkeypatch):
    monkeypatch.setattr(finders, "_LEAST_COOLING", 10**4)
    found = []
    for case, searcher in searchers(mixed_cases(20)):
        finish(within(2 * 10**7, engine(searcher, MEMORY)))
        assert_honest(case, "mpe", searcher.bracket.result("mpe"))
        found.append(searcher.bracket.value >= case.truth("mpe") - 1e-9)
    assert np.mean(found) > 0.9


@pytest.mark.usefixtures("weak_mini_buckets")
@pytest.mark.parametrize("options", [{}, {"underflow": "off"}, {"algorithm": ufo.Auto(["cores", "and-or"])}])
def test_the_whole_race(options):
    sources = set()
    for case in mixed_cases(40):
        assert_solved(case, "mpe", result := case.solve("mpe", **options))
        sources |= {point.source for point in result.trace}
    assert "independent parts" in sources
    assert options != {"underflow": "off"} or not any("UFO" in source for source in sources)


def test_an_unknown_engine_is_named():
    with pytest.raises(ufo.InputError, match=r"an engine must be one of .* not 'core'"):
        ufo.Auto(["core"])


def test_deletion_keeps_every_assignment_within_the_margin():
    deleted = 0
    for seed in range(150):
        model = relaxations.with_scopes_merged(random_case(seed, 8).model)
        values, top = joint(model), model.maxima().sum()
        if model.n_variables and values.max() > -np.inf:
            for extra in (-0.5, 1e-9, 1.0):
                alive = affordable_literals(model, top - values.max() + extra)
                for states in np.argwhere(values >= values.max() - extra):
                    assert alive[model.first_literal[:-1] + states].all()
                deleted += alive is None or not alive.all()
    assert deleted > 100


def test_equivalent_variables_merge_without_changing_any_value():
    merged = 0
    for seed in range(100):
        rng, base = np.random.default_rng(seed), random_case(seed, 7).model
        pairs = [p for p in itertools.permutations(range(base.n_variables), 2) if len(set(base.sizes[list(p)])) == 1]
        links = [(p, base.sizes[p[0]]) for p in pairs if rng.random() < 0.2]
        tables = [
            (p, np.where(np.eye(k)[rng.choice(k, k, replace=seed % 4 == 0)], rng.random(), -np.inf)) for p, k in links
        ]
        model = ufo.Model.from_factors(base.sizes, [*base.factors(), *tables], log=True)
        model = relaxations.with_scopes_merged(model)
        if smaller := merge_equivalents(model, np.zeros(model.n_variables, bool)):
            merged, values, own = merged + 1, joint(model), joint(smaller.model)
            assert np.exp(own).sum() == near(np.exp(values).sum())
            for states in map(np.array, np.ndindex(own.shape)):
                assert own[tuple(states)] == near(values[tuple(smaller.expand(states))])
                assert (smaller.project(smaller.expand(states)) == states).all()
    assert merged > 40


def test_a_recombination_holds_its_parents():
    for seed in range(100):
        model = random_case(seed).model
        parents = np.random.default_rng(seed).integers(0, model.sizes, (1 + seed % 4, model.n_variables))
        blocks = recombination(model, parents)
        for parent in parents:
            assert (blocks.expand(states := blocks.project(parent)) == parent).all()
            assert blocks.model.entries(states).sum() == near(model.entries(parent).sum())
    grid = ufo.generators.ising_grid(6)
    assert recombination(grid, np.array([[0] * 36, [0] * 18 + [1] * 18])).model.n_variables == 2


def test_short_cycles_and_parts():
    grid = ufo.generators.ising_grid(5)
    assert short_cycles(primal_graph(grid.sizes, grid.scopes), 10**4).lengths.tolist() == [4] * 16
    assert short_cycles(primal_graph(grid.sizes, grid.scopes), 255) is None
    clique = ufo.Model.from_factors([2] * 6, [((0, 2, 3, 5), np.ones(16))])
    assert short_cycles(primal_graph(clique.sizes, clique.scopes), 10**4).lengths.tolist() == [3] * 4
    assert parts(clique.scopes, 6).tolist() == [0, 1, 0, 0, 2, 0]


def test_the_race_favours_the_engine_that_closes_its_gap():
    bracket = Bracket(Problem.checked(ufo.generators.ising_grid(3), None, None), Budget())
    bracket.offer(np.zeros(9, int), -1000.0, "start")
    turns, race = [0, 0], Race(bracket)

    def engine(number, closing):
        while True:
            turns[number] += 1
            yield Step(10**6, 1000 * closing ** turns[number] - 1000)

    race.enter(engine(0, 0.99999), 16)
    race.enter(engine(1, 0.9), 16)
    finish(within(2 * 10**8, race.run()))
    assert turns[1] > 8 * turns[0] > 0


def test_a_search_does_not_stay_on_a_first_rung_however_short_the_time(monkeypatch):
    monkeypatch.setattr("ufo_jax.solve.engines.provers.GROWTH", 1e30)  # no further rung seems to fit
    result = ufo.mpe(ufo.generators.ising_grid(40, coupling=3, seed=1), time_limit=60)
    assert result.closed_by == "frustrated regions"
