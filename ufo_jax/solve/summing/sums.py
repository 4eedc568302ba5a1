"""One sum over all the free variables of a problem: done exactly, or else estimated and bounded from below."""

import functools
import math

import numpy as np

from ufo_jax.bounds.bucket_tree import BucketTree
from ufo_jax.bounds.elimination import plan_elimination
from ufo_jax.bounds.fitting import Fitter
from ufo_jax.bounds.methods import WMBJG
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.model.observations import masked_entries
from ufo_jax.ragged import NONE, Ints
from ufo_jax.search.heuristic import decode, heuristic
from ufo_jax.search.sampling import Proposal, draw, proposal
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.engines.race import outcome
from ufo_jax.solve.reduction import Reduction
from ufo_jax.solve.summing.beliefs import Beliefs
from ufo_jax.structure.ordering import OrderSearch

_ORDERING_WORK = 10**7
_HOPELESS_BITS = 45  # no better order makes such a sum fit
_WORK_PER_FACTOR = 3000  # of planning
_BOUNDING_EFFORT, _ITERATIONS, _SAMPLING_WORK = 2**18, 2, 5 * 10**6


def proposal_of(runner: Runner[Plan] | Runner[BucketTree]) -> Proposal:
    """From a finished pass of weighted mini-buckets over summed variables."""
    plan, arena = runner.plan, runner.cells
    assert plan.mixture
    (inputs, weight), address = plan.mixture(), plan.layout.address
    return proposal(plan.buckets, inputs, plan.layout.scopes, address, arena[address[weight]], arena)


def conditioned_sum(runner: Runner[Plan], model: Model, states: Ints) -> float:
    """A lower bound: with each split variable fixed as in `states`, mini-buckets sum the others exactly."""
    fixed = np.where(runner.plan.buckets.parts[:-1] > 1, states, NONE)
    return runner.bound if runner.start(masked_entries(model, model.log_tables, fixed)) else -math.inf


class Sum:
    """Each method gives up, with None or −∞, if it does not fit or the budget ends first."""

    def __init__(self, reduction: Reduction, budget: Budget, memory: int) -> None:
        self._reduction, self._model, self._budget, self._memory = reduction, reduction.model, budget, memory
        orders = OrderSearch(self._model, reduction.summed, seed=budget.seed, hurried=budget.hurry(), memory=memory)
        orders.improve(_ORDERING_WORK if orders.tree.log2_entries < _HOPELESS_BITS else 0, budget.stopped)
        self._fitter = functools.partial(
            Fitter, self._model.scopes, orders.tree, reduction.summed, memory, budget.stopped
        )
        self.log2_entries = orders.tree.log2_entries
        self.work = (
            10**6 + _WORK_PER_FACTOR * self._model.n_factors + min(_ORDERING_WORK, 2 ** min(self.log2_entries, 64))
        )

    def exact(self) -> tuple[float, Ints] | None:
        """Its value, and a large term."""
        if not (runner := self._run(self._fitter().exact())):
            return None
        states = decode(heuristic(runner.plan.buckets, runner.plan.address, runner.cells))
        return runner.bound, self._reduction.expand(states)

    def estimate(self) -> float:
        """Bethe's, which has no noise, and so can rank sums that are close."""
        if not Beliefs.fit(self._model, self._budget, self._memory):
            return -math.inf
        work, estimate = outcome(Beliefs(self._model, self._budget).settle(self._model.log_tables))
        self.work += work + _WORK_PER_FACTOR * len(self._model.scopes.items)
        return estimate

    def bounds(self) -> tuple[float, float, Ints] | None:
        """From below and from above, and a large term. None unless some positive term was found."""
        plan = self._fitter(WMBJG().plan_buckets).largest_messages(max(_BOUNDING_EFFORT, len(self._model.log_tables)))
        if not (runner := self._run(plan, _ITERATIONS)):
            return None
        upper, q, self.work = runner.bound, proposal_of(runner), self.work + _SAMPLING_WORK
        samples, weights = draw(q, 1 + _SAMPLING_WORK // q.work, np.random.default_rng(self._budget.seed))
        negative = self._run(plan_elimination(runner.plan.buckets, self._reduction.summed, weighting="negative"))
        states = samples[weights.argmax()]
        lower = max(conditioned_sum(runner, self._model, states), negative.bound if negative else -math.inf)
        return (lower, upper, self._reduction.expand(states)) if lower > -math.inf else None

    def _run(self, plan: Plan | None, iterations: int = 0) -> Runner[Plan] | None:
        if not plan:
            return None
        self.work += plan.start.work * (1 + 3 * iterations)
        runner = Runner(plan, self._budget.stopped)
        return None if runner.run(self._model.log_tables, iterations) is None else runner
