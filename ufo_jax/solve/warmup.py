"""Loads or compiles every kernel ahead of time, by using each on a small model."""

import tempfile
from pathlib import Path

import numpy as np

from ufo_jax.bounds.arena import compiled_programs
from ufo_jax.bounds.padding import CLASSES
from ufo_jax.formats.models import read, write_uai
from ufo_jax.model.barren import Barren
from ufo_jax.model.generators import ising_grid, random_wcsp
from ufo_jax.model.merging import recombination
from ufo_jax.model.model import Model
from ufo_jax.search.annealing import Annealer
from ufo_jax.search.branching import Branching
from ufo_jax.search.chains import Chains
from ufo_jax.search.deletion import affordable_literals
from ufo_jax.search.subproblems import Lane, whole_problem
from ufo_jax.solve.algorithms import BRAOBB, Weighted
from ufo_jax.solve.bound_batches import bound_batch
from ufo_jax.solve.bounding import bound
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.inference import marginals
from ufo_jax.solve.maxima import mpe, threshold
from ufo_jax.solve.parallel.worker import Bundle, run_task
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.schedule import Guide, begin
from ufo_jax.startup import jax_disk_cache
from ufo_jax.structure.graph import primal_graph, short_cycles
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.ordering import OrderSearch


def warmup() -> None:
    """Turns on JAX's disk cache, for the whole process, and makes every kernel ready."""
    jax_disk_cache.set()
    for cells in CLASSES:
        compiled_programs((cells,))
    with tempfile.TemporaryDirectory() as folder:
        write_uai(random_wcsp(50, hard=0.1), Path(folder, "model.uai"))
        model = read(Path(folder, "model.uai"))
        Path(folder, "model.cnf").write_text("p cnf 1 1\n1 0\n")
        read(Path(folder, "model.cnf"))
    mpe(model, algorithm=BRAOBB(1, turn=10, initial="lds"), time_limit=0.1)
    mpe(model, algorithm=Weighted(1, initial="gls"), time_limit=0.05)
    mpe(random_wcsp(6), solutions=2)
    threshold(model)
    _use_a_lane(model)
    _use_the_engines(ising_grid(5))
    _use_the_sums(ising_grid(5))
    bound(model, time_limit=0.1)
    bound_batch(model, evidence=[{0: 0}, {}] * 32).heuristics[0].lookup([{}])  # type: ignore[index]


def _use_a_lane(model: Model) -> None:
    schedule = begin(Bracket(Problem.checked(model, None, None), Budget()), Guide(i_bound=1))
    if setting := schedule and schedule.next_setting(1):
        run_task(Lane(setting), Bundle([(whole_problem(setting), -np.inf)], 1))


def _use_the_sums(model: Model) -> None:
    summed = np.arange(model.n_variables) > 0
    buckets = partition(model.scopes.where(summed[model.scopes.items]), OrderSearch(model, summed).tree, Limit())
    Chains(model, summed, buckets, 0).advance(1, 1, 0.0)
    Barren(model, summed).completed(np.zeros_like(model.sizes))
    for samples in (1, 0, 0):
        marginals(model, samples=samples)


def _use_the_engines(model: Model) -> None:
    """A small model is solved before most of them get a turn."""
    start = np.zeros_like(model.sizes)
    Branching(model, 1e-6, 10**6).advance(1, -np.inf)
    recombination(model, Annealer(model, start, 0).polished[None])
    affordable_literals(model, 1.0)
    short_cycles(primal_graph(model.sizes, model.scopes), 1)
