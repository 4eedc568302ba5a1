"""Sum-product and counting over a whole search space, and the decision diagram compiled from one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ufo_jax.errors import LimitError
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence, observed_states, order_indices
from ufo_jax.model.options import format_memory, named
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import NONE, Floats
from ufo_jax.search.diagram import decision_nodes, reduced
from ufo_jax.search.whole_graph import COUNT, MAX, SUM, Semiring, WholeGraph, build_graph
from ufo_jax.solve.budget import Budget, Limits
from ufo_jax.solve.problem import Problem
from ufo_jax.solve.result import Solution
from ufo_jax.structure.ordering import choose_tree
from ufo_jax.structure.pseudo_tree import SPACES, SpaceName, chain

_COPIES = 6  # of the graph, while it is built, reduced or counted over
_PASSES = 2  # over a graph of many small levels take this many times as long as building it
_SECONDS_PER_BYTE = 1e-7  # of one level, which cannot be interrupted


@dataclass(frozen=True)
class SumProduct:
    log_partition: float
    solutions: int  # assignments with a positive value
    or_nodes: int
    and_nodes: int


@dataclass(frozen=True, eq=False, repr=False)
class AOMDD:
    """A compiled model. Each query takes time in proportion to the diagram, and may add evidence of its own."""

    _problem: Problem
    _restriction: Restriction
    _graph: WholeGraph

    @property
    def nodes(self) -> int:
        """Those that decide something."""
        return decision_nodes(self._graph)

    def log_value(self, assignment: Evidence | None = None) -> float:
        """The value of an assignment, summed over the variables that it leaves out."""
        return float(self._arcs(SUM, assignment)[-1][0, 0])

    def count(self, evidence: Evidence | None = None) -> int:
        """How many assignments have a positive value."""
        return int(self._arcs(COUNT, evidence)[-1][0, 0])

    def mpe(self, evidence: Evidence | None = None) -> Solution | None:
        """None if no assignment has a positive value."""
        arcs = self._arcs(MAX, evidence)
        if arcs[-1][0, 0] == -math.inf:
            return None
        states = self._restriction.expand(self._graph.best_states(arcs))
        return Solution(
            self._problem.model.by_name(dict(enumerate(states.tolist()))),
            float(self._problem.model.entries(states).sum()),
        )

    def _arcs(self, semiring: Semiring, evidence: Evidence | None) -> list[Floats]:
        states, built_in = observed_states(self._problem.model, evidence), self._problem.observed
        if ((states != built_in) & (states != NONE) & (built_in != NONE)).any():
            return [semiring.weigh(np.full((1, 1), -np.inf))]
        return self._graph.arcs(semiring, states[self._restriction.free])

    def __repr__(self) -> str:
        return f"AOMDD({self.nodes} nodes)"


def sum_product(
    model: Model,
    *,
    evidence: Evidence | None = None,
    space: SpaceName = "and-or-graph",
    order: Iterable[int] | None = None,
    **limits: Unpack[Limits],
) -> SumProduct:
    """The partition function and the number of solutions, with the size of the space that gives them."""
    branching, merging = named(SPACES, space, "the space")
    whole = _explore(model, evidence, order, branching, Budget(**limits))
    sizes = whole._graph.merged_sizes() if merging else whole._graph.unfolded_sizes()
    return SumProduct(whole.log_value(), whole.count(), *sizes)


def compile_aomdd(
    model: Model, *, evidence: Evidence | None = None, order: Iterable[int] | None = None, **limits: Unpack[Limits]
) -> AOMDD:
    """The weighted AND/OR multi-valued decision diagram of the model under the evidence."""
    whole = _explore(model, evidence, order, True, Budget(**limits))
    return AOMDD(whole._problem, whole._restriction, reduced(whole._graph))


def _explore(
    model: Model, evidence: Evidence | None, order: Iterable[int] | None, branching: bool, budget: Budget
) -> AOMDD:
    problem = Problem.checked(model, evidence, ())
    restriction = problem.conditioned()
    nothing = np.zeros(len(restriction.free), bool)
    tree = choose_tree(
        restriction.model,
        nothing,
        order_indices(model, order),
        restriction.free,
        model.n_variables,
        seed=budget.seed,
        hurried=budget.hurry(),
    )
    taken, began = 0, budget.seconds

    def allow(kept: int, passing: int) -> None:
        nonlocal taken
        taken += _COPIES * kept
        if taken + passing > budget.memory:
            raise LimitError(f"the graph, of width {tree.width}, needs more than {format_memory(budget.memory)}")
        if max(taken * _SECONDS_PER_BYTE / _COPIES, _PASSES * (budget.seconds - began)) > budget.seconds_left:
            raise LimitError(f"the graph, of width {tree.width}, needs more than {budget.time_limit:g} s")

    return AOMDD(
        problem, restriction, build_graph(restriction.model, tree if branching else chain(tree, nothing), allow)
    )
