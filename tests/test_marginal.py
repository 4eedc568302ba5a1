"""The default marginal MAP solve and its parts, against brute force."""

import json

import numpy as np
import pytest

import ufo_jax as ufo
from tests.brute import Case, assert_honest, assert_solved, joint, log_sum, near, random_case
from ufo_jax.model.barren import Barren
from ufo_jax.search.chains import Chains
from ufo_jax.solve import scoring, tightening
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.engines import mmap as auto_mmap
from ufo_jax.solve.engines import mmap_finders, polishing, stages
from ufo_jax.solve.engines.race import finish, within
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.searching import Searcher
from ufo_jax.structure.mini_buckets import Limit, partition


def searchers(seeds):
    """On the cases in which propagation leaves both a query and a sum."""
    for case in map(random_case, seeds):
        bracket = Bracket(Problem.checked(case.model, case.evidence, case.query), Budget())
        if restriction := bracket.simplify():
            reduction = Reduction.of(restriction, bracket.problem.summed)
            if reduction.summed.any() and not reduction.summed.all():
                yield case, Searcher(bracket, reduction)


@pytest.fixture
def weak_mini_buckets(monkeypatch):
    monkeypatch.setattr(Reduction, "without_cheap_variables", lambda self, *_: self)
    monkeypatch.setattr(tightening.Ladder, "first_effort", 4)
    monkeypatch.setattr(stages, "_HEAD_START", 0)


@pytest.mark.usefixtures("weak_mini_buckets")
@pytest.mark.parametrize("sums_fit", [True, False])
def test_the_schedule_is_honest_with_any_of_its_engines(monkeypatch, sums_fit):
    if not sums_fit:
        monkeypatch.setattr(Reduction, "without_sums", lambda *_: None)
    sources = set()
    for seed in range(90):
        case, random = random_case(seed), np.random.default_rng(seed)
        engines = frozenset(name for name in sorted(auto_mmap.ENGINES) if random.random() < 0.75)
        bracket = Bracket(Problem.checked(case.model, case.evidence, case.query), Budget())
        finish(within(2 * 10**8, auto_mmap.solve(bracket, engines - {"and-or"} if seed % 2 else engines)))
        assert_honest(case, "mmap", result := bracket.result("mmap"))
        sources |= {point.source for point in result.trace}
    assert "sums eliminated" in sources if sums_fit else "MPE relaxation" in sources


def test_queries_that_are_empty_whole_or_observed():
    for seed in range(30):
        base = random_case(seed)
        for query in ([], list(range(base.model.n_variables)), [*base.evidence], list({0, *base.evidence})):
            case = Case(base.model, base.evidence, query)
            assert_solved(case, "mmap", result := case.solve("mmap"))
            assert result.value_is_exact


def test_a_relaxation_values_every_query_at_least_as_highly_as_its_sum():
    loose = 0
    for _, searcher in searchers(range(60)):
        ladder = tightening.Ladder(searcher.bracket, searcher.reduction, eliminating=False)
        for rung in ladder.round(8):
            if isinstance(rung, tightening.Rung):
                axes = np.flatnonzero(ladder.summed)
                relaxed = joint(ladder.reduction.relaxed(rung.runner, np.inf).model).max(tuple(axes))
                true = log_sum(joint(ladder.model), axes)
                assert (relaxed >= true - 1e-9).all()
                loose += (relaxed > true + 1e-3).any()
    assert loose > 10


def test_barren_variables_go_only_where_their_rows_add_up_alike():
    model = ufo.generators.bayes_grid(3, seed=1)
    summed = np.arange(9) != 4
    barren = Barren(model, summed)
    assert sorted(barren.variables) == [2, 5, 6, 7, 8]
    rest = joint(barren.rest())[:, :, 0, :, :, 0, 0, 0, 0]
    assert rest == near(log_sum(joint(model), [2, 5, 6, 7, 8]))
    assert model.entries(barren.completed(np.array(np.unravel_index(joint(model).argmax(), [2] * 9)))).sum() > -np.inf
    uneven = ufo.Model.from_factors([2, 2], [((0, 1), [[0.5, 0.5], [0.5, 0.5000001]])])
    assert not len(Barren(uneven, np.array([False, True])).variables)


def test_cached_sums_follow_every_change():
    compared = 0
    for _, searcher in searchers(range(120)):
        model, summed = searcher.model, searcher.summed
        scopes, tree = model.scopes.where(summed[model.scopes.items]), mmap_finders.fixed_query_tree(searcher)
        chains = Chains(model, summed, partition(scopes, tree, Limit()), 0)
        values = log_sum(joint(model), np.flatnonzero(summed))
        chains.restart(np.zeros_like(model.sizes))
        for length, temperature in [(1, 2.0), (3, 1.0), (8, 3.0), (1, 0.0), (8, 0.0)]:
            chains.advance(10**9, length, temperature)
            if np.isfinite(model.log_tables).all():
                assert chains.value == near(values[tuple(chains.best[~summed])], 1e-6)
                compared += 1
    assert compared > 100


@pytest.mark.parametrize("finder", ["chains", "beliefs", "blocks"])
def test_a_finder_reaches_most_optima_alone(monkeypatch, finder):
    monkeypatch.setattr(polishing, "_CACHED_BITS", 24 if finder == "chains" else -1)
    found = []
    for case, searcher in searchers(range(40)):
        searcher.offer(searcher.incumbent(), "start")
        tree, leads = mmap_finders.fixed_query_tree(searcher), polishing.Leads(0, 10**8)
        engine = polishing.local_search(searcher, tree, 10**8, leads)
        engine = mmap_finders.exact_blocks(searcher, tree, 10**8) if finder == "blocks" else engine
        finish(within(10**7 if finder == "chains" else 6 * 10**7, engine))
        assert_honest(case, "mmap", result := searcher.bracket.result("mmap"))
        found.append(result.log_value >= case.truth("mmap") - 1e-6)
    assert np.mean(found) > 0.7


def test_a_sum_too_wide_to_do_gives_a_true_lower_bound_and_a_marked_estimate(monkeypatch):
    monkeypatch.setattr(scoring.Sum, "exact", lambda _: None)
    monkeypatch.setattr("ufo_jax.solve.summing.sums._BOUNDING_EFFORT", 4)
    errors = []
    for case, searcher in searchers(range(100)):
        for states in np.random.default_rng(0).integers(0, searcher.model.sizes, (3, len(searcher.summed))):
            searcher.offer(states, "guess")
        assert_honest(case, "mmap", result := searcher.bracket.result("mmap"))
        if result.log_estimate is not None:
            assert not result.value_is_exact
            errors.append(abs(result.log_estimate - case.value("mmap", result.assignment)))
    assert len(errors) > 8
    assert np.median(errors) < 0.1


def test_a_plan_for_a_wide_state_beats_a_plain_one():
    model = ufo.generators.decision_chain(6, width=40)
    result = ufo.marginal_map(model, range(6), time_limit=3)
    plain, chosen = (ufo.score(model, a, time_limit=2) for a in (dict.fromkeys(range(6), 0), result.assignment))
    assert not result.value_is_exact
    assert -np.inf < result.log_value <= chosen.log_upper
    assert result.log_estimate == pytest.approx(chosen.log_value, abs=1.5)
    assert chosen.log_value > plain.log_value


def test_the_papers_error_bound_holds_where_only_sums_are_underflowed():
    lost = 0
    for case in (random_case(seed, 7) for seed in range(120)):
        found = ufo.threshold(case.model, evidence=case.evidence, query=case.query)
        kept = Case(found.model, case.evidence, case.query).truth("mmap")
        assert case.truth("mmap") <= np.logaddexp(kept, found.log_error_bound) + 1e-9
        lost += kept < case.truth("mmap") - 1e-6
        assert_honest(case, "mmap", case.solve("mmap", underflow=ufo.PaperUnderflow(sums_only=True)))
    assert lost > 10
    assert ufo.threshold(case.model).log_error_bound is None


def test_deleted_mass_adds_up(monkeypatch):
    monkeypatch.setattr("ufo_jax.solve.underflow.bound_once", lambda *_, **__: None)
    ring = ufo.Model.from_factors([2] * 3, [((v, (v + 1) % 3), [[0.9, 1], [1, 1e-9]]) for v in range(3)])
    assert ufo.marginal_map(ring, [0], underflow="paper").closed_by == "deleted mass"
    for case in (random_case(seed, 6) for seed in range(80)):
        assert_honest(case, "mmap", case.solve("mmap", underflow="paper"))


def test_a_score_sums_what_the_assignment_leaves_out():
    for case in map(random_case, range(40)):
        assignment = {v: case.evidence.get(v, 0) for v in case.query}
        result = ufo.score(case.model, assignment, evidence=case.evidence)
        assert result.log_value == near(case.value("mmap", assignment))
    with pytest.raises(ufo.InputError, match="the assignment gives variable 0 state 1, but the evidence"):
        ufo.score(ufo.generators.ising_grid(2), {0: 1}, evidence={0: 0})


def test_the_command_scores_its_own_results(run_ufo, tmp_path):
    run_ufo("generate", "decision-chain", "plan.uai", "--size", 3, "--width", 4)
    (tmp_path / "pairs").write_text("3 0 0 1 0 2 0")
    for task in ("mmap", "mpe"):
        solved = json.loads(run_ufo("solve", "plan.uai", "--task", task, "--output", "out", "--json").stdout)
        scored = json.loads(run_ufo("score", "plan.uai", "out", "--json").stdout)
        assert (scored["status"], scored["log10_value"]) == ("exact", near(solved["log10_value"]))
    expected = ufo.score(ufo.read("plan.uai"), dict.fromkeys(range(3), 0)).log10_value
    assert json.loads(run_ufo("score", "plan.uai", "pairs", "--json").stdout)["log10_value"] == near(expected)
