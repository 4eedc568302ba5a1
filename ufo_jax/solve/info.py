"""A model's size and difficulty, worked out without computing any table."""

from collections.abc import Iterable
from dataclasses import dataclass

from ufo_jax.bounds.fitting import Fitter
from ufo_jax.model.model import Model
from ufo_jax.model.observations import Evidence
from ufo_jax.notebook import html_fields
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.problem import Problem
from ufo_jax.structure.ordering import OrderSearch

_ORDERING_WORK = 10**8


@dataclass(frozen=True)
class Info:
    """The first four describe the model as given. The rest hold under the evidence, for the best order found."""

    variables: int
    factors: int
    states: int  # of the largest variable
    arity: int  # of the largest scope
    width: int  # induced width
    height: int  # of the pseudo tree
    exact_memory: float  # bytes for bucket elimination
    i_bound: int | None  # the largest that a solve could use within the memory limit
    i_bound_memory: float | None

    _repr_html_ = html_fields


def info(
    model: Model,
    *,
    evidence: Evidence | None = None,
    query: Iterable[int] | None = None,
    memory_limit: int | str | None = None,
    seed: int = 0,
) -> Info:
    """With a query, the order is constrained as marginal MAP needs."""
    problem, budget = Problem.checked(model, evidence, query), Budget(memory_limit=memory_limit, seed=seed)
    restriction = problem.simplified() or problem.conditioned()
    reduced, summed = restriction.model, problem.summed[restriction.free]
    orders = OrderSearch(reduced, summed, seed=budget.seed)
    orders.improve(_ORDERING_WORK)
    tree = orders.tree
    exact = Fitter(reduced.scopes, tree, summed, 2**40).exact()
    fitted = Fitter(reduced.scopes, tree, summed, problem.memory_shares(budget.memory).arena).largest_i_bound()
    return Info(
        variables=model.n_variables,
        factors=model.n_factors,
        states=int(model.sizes.max(initial=0)),
        arity=int(model.scopes.lengths.max(initial=0)),
        width=tree.width,
        height=tree.height,
        exact_memory=float(exact.memory) if exact else 8 * 2.0 ** min(tree.log2_message_cells, 1000),
        i_bound=fitted.buckets.i_bound if fitted else None,
        i_bound_memory=float(fitted.memory) if fitted else None,
    )
