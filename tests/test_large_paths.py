"""What only very large models would reach, forced on small ones so that brute force can judge it."""

import pytest

import ufo_jax as ufo
from tests.brute import assert_solved, near, random_case
from ufo_jax.bounds import join_graph, lowering
from ufo_jax.solve import incumbents
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.summing import small_models
from ufo_jax.structure import min_fill


@pytest.mark.parametrize("task", ["mpe", "mmap", "pr"])
def test_first_states_hurried_orders_and_lowering_in_pieces_keep_the_answer(task, monkeypatch):
    monkeypatch.setattr(incumbents, "_SLOW_TO_ORDER", -1)
    monkeypatch.setattr(min_fill, "_WORK_BETWEEN_PAUSES", 0)
    monkeypatch.setattr(Budget, "hurry", lambda _: lambda: True)
    monkeypatch.setattr(lowering, "_AT_ONCE", 3)
    monkeypatch.setattr(small_models, "_MOST_ENTRIES", 0.5)
    sources = set()
    for case in map(random_case, range(30)):
        if task == "pr":
            result = ufo.log_partition(case.model, evidence=case.evidence)
            assert result.log_value == near(case.truth(task), 1e-6)
            assert all(point.lower - 1e-9 <= case.truth(task) <= point.upper + 1e-9 for point in result.trace)
        else:
            assert_solved(case, task, result := case.solve(task))
        sources |= {point.source for point in result.trace}
    assert "first states" in sources


@pytest.mark.parametrize("task", ["mpe", "mmap", "pr"])
def test_gathering_a_crowded_bucket_changes_no_bound(task, monkeypatch):
    def iterates(case, many):
        monkeypatch.setattr(join_graph, "_MANY_CHILDREN", many)
        question = {"task": task, "query": case.query if task == "mmap" else None, "evidence": case.evidence}
        return ufo.bound(case.model, method=ufo.WMBJG(1, iterations=3), **question).iterates

    for case in map(random_case, range(20)):
        gathered = iterates(case, 0)
        assert min(gathered) >= case.truth(task) - 1e-9
        assert gathered == near(iterates(case, 99), 1e-6)
