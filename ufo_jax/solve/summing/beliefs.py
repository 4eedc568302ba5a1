"""Runs loopy belief propagation until it settles. Nothing here is a bound."""

from collections.abc import Generator

import numpy as np

from ufo_jax.bounds.loopy import PLANNING_BYTES, plan_loopy
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.ragged import Floats, Ragged
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.engines.race import Step

_SETTLED = 0.01  # the most change in any belief
_MOST_SWEEPS, _MOST_WORK = 15, 2 * 10**8


class Beliefs:
    def __init__(self, model: Model, budget: Budget) -> None:
        self._model, self._plan = model, plan_loopy(model.sizes, model.scopes)
        self._runner = Runner(self._plan.routine, budget.stopped)

    @staticmethod
    def fit(model: Model, budget: Budget, memory: int) -> bool:
        needed = PLANNING_BYTES * len(model.scopes.items) + 24 * len(model.log_tables)
        return model.n_variables > 0 and needed < min(memory, budget.planning_bytes)

    def settle(self, entries: Floats) -> Generator[Step, None, float]:
        """Returns the estimate of ln Z, or −∞ if it was stopped."""
        runner, before = self._runner, np.zeros(self._model.first_literal[-1])
        assert runner.plan.step
        if not runner.start(entries):
            return -np.inf
        for _ in range(min(_MOST_SWEEPS, 2 + _MOST_WORK // runner.plan.step.work)):
            yield Step(3 * runner.plan.step.work)
            if not runner.step() or np.abs(before - (before := np.exp(self.log_beliefs.items))).max() < _SETTLED:
                break
        return runner.bound if runner.finish() else -np.inf

    @property
    def log_beliefs(self) -> Ragged:
        """[variable] They are normalised only as far as they have settled."""
        first = self._model.first_literal
        return Ragged(first, self._runner.cells[self._plan.totals :][: first[-1]].copy())

    def pull(self, factors: int) -> Floats:
        """[literal] The sum of the messages from that many of the first factors."""
        model = self._model
        literals = model.literals
        targets = literals.take(model.scopes.items[: model.scopes.start[factors]]).items
        pull = np.zeros(len(literals.items))
        np.add.at(pull, targets, self._runner.cells[self._plan.messages :][: len(targets)])
        return pull
