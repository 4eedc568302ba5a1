import re
import sys

from click.testing import CliRunner

import ufo_jax as ufo
from experiments import papers
from experiments.compare import run_instance
from experiments.instances import read_table, shifted_geometric_mean
from experiments.solvers import PROGRAMS, Outcome, run_library
from tests.brute import near


def test_the_comparison_rescores_every_solver_on_the_original(tmp_path):
    factors = [((0, 1, 2), [1, 2, 3, 4, 5, 6, 100, 8]), ((0,), [1, 10])]
    ufo.write_uai(ufo.Model.from_factors([2, 2, 2], factors), tmp_path / "m.uai")
    (tmp_path / "m.evid").write_text("1 0 1")
    (tmp_path / "table.csv").write_text("name,model,evidence\nm,m.uai,m.evid\n")
    daoopt = tmp_path / "daoopt"
    daoopt.write_text(f"#!{sys.executable}\nprint('[0] u 3 4 0.7 2 0 0\\ns 2 2 1 0')")
    daoopt.chmod(0o700)
    solvers = {
        "ufo": lambda job: run_library("ufo", job),
        "daoopt": lambda job: PROGRAMS["daoopt"](str(daoopt), job),
        "careless": lambda job: Outcome([1, 1], True, 0.0),
    }
    results = run_instance(read_table(tmp_path / "table.csv")[0], solvers, 20)
    assert [10**value for _, value in results.values()] == near([1000, 1000, 80])
    assert all(outcome.proved for outcome, _ in results.values())


def test_the_papers_tables_set_our_figures_beside_theirs(tmp_path, monkeypatch):
    monkeypatch.setattr(papers, "pin_to_one_core", list)
    model = ufo.Model.from_factors([2, 2], [((0, 1), [1, 9, 40, 60])])
    ufo.write_uai(model, tmp_path / "Segmentation_12.uai.gz")
    (tmp_path / "Segmentation_12.uai.query").write_text("1 0")
    first, second = (CliRunner().invoke(papers.main, [name, str(tmp_path)]).stdout for name in ("ufo", "ilp"))
    assert re.search(r"Segmentation_12 +-36.7 +3 +2.0", first)
    assert re.search(r"Segmentation, 2( +1, [\d.]+){3} +./1 +7.12 +0.26", second)


def test_the_shifted_geometric_mean():
    assert shifted_geometric_mean([1, 7]) == near(3)
