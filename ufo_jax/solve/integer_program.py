"""MPE through the 0-1 program: solved by HiGHS, or written out for another solver."""

import math

import numpy as np

from ufo_jax.errors import InputError
from ufo_jax.formats.files import FileName, format_suffix, write_lines
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence
from ufo_jax.oracles import milp
from ufo_jax.oracles.sat import satisfy
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.scoring import Scorer


def solve_program(bracket: Bracket) -> None:
    budget, restriction = bracket.budget, bracket.simplify()
    if not restriction:
        return
    model, scorer = restriction.model, Scorer(bracket, 0)
    memory = budget.memory - bracket.problem.working_memory
    memory -= milp.BYTES_PER_ENTRY * int(model.tables.lengths @ model.scopes.lengths)
    if not model.n_variables:
        scorer.offer(restriction.expand(model.sizes), "propagation")
        bracket.cap(float(model.log_tables.sum()), "propagation")
    elif memory < 0:
        budget.stop("memory limit")
    if bracket.done():
        return
    for kind, value in milp.solve(model, bracket.gap, budget.seed, memory, budget.stopped):
        if kind == "solution":
            states = np.array([part.argmax() for part in np.split(value, model.first_literal[1:-1])])
            scorer.offer(restriction.expand(states), "HiGHS")
        elif kind == "bound":
            bracket.cap(value, "HiGHS")
        elif kind == "out of memory":
            budget.stop("memory limit")
        elif isinstance(answer := satisfy(model, 2**62, memory, budget.stopped), np.ndarray):
            scorer.offer(restriction.expand(answer), "SAT oracle")
        elif answer == "unsatisfiable":  # HiGHS works to tolerances, so its word alone is not taken for this
            bracket.cap(-math.inf, "SAT oracle")


def write_milp(model: Model, path: FileName, *, evidence: Evidence | None = None) -> None:
    """Writes the MPE problem as .mps or .lp. Column x3_1 is 1 when variable 3 takes state 1; the optimum is ln MPE."""
    model.require_no_limit("the 0-1 program")
    if format_suffix(path) not in (".mps", ".lp"):
        raise InputError(f"{path}: a 0-1 program is written as .mps or .lp")
    restriction = Problem.checked(model, evidence, None).conditioned()
    reduced = restriction.model
    if not reduced.n_variables or reduced.maxima().min() == -math.inf:
        raise InputError(f"{path}: not written, because the evidence or a table of zeros leaves nothing to solve")
    names = [f"x{v}_{state}" for v in restriction.free.tolist() for state in range(model.sizes[v])]
    write_lines(path, milp.program_text(reduced, names, format_suffix(path)).splitlines())
