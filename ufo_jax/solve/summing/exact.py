"""Exact sums and marginals for any tables of one shape: in plain numbers if nothing underflows, and else in logs."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ufo_jax.bounds.bucket_tree import LEAST, BucketTree, plan_bucket_tree
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.ragged import Floats, Ragged
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.pseudo_tree import PseudoTree


class Summed(NamedTuple):
    log_value: float
    marginals: Floats  # the wanted tables, end to end, unless the sum is zero
    runner: Runner[BucketTree]


class ExactSum:
    def __init__(self, shape: Model, tree: PseudoTree, wanted: Ragged, *, drawing: bool = False) -> None:
        """With `drawing` it keeps to logs, whose messages can be sampled."""
        self.shape, self._wanted, self._plain = shape, wanted, not drawing
        self.buckets = partition(shape.scopes, tree, Limit())
        self._plan = plan = plan_bucket_tree(self.buckets, wanted, plain=self._plain)
        self.memory, self.work = plan.memory + 16 * len(shape.log_tables), plan.start.work / 2

    @cached_property
    def _runner(self) -> Runner[BucketTree]:
        return Runner(self._plan)

    def run(self, entries: Floats, stopped: Callable[[], bool]) -> Summed | None:
        """None if it was stopped. After one underflow, it keeps to logs."""
        if self._plain:
            if (done := self._in_plain_numbers(entries, stopped)) or stopped():
                return done
            self._runner, self._plain = Runner(plan_bucket_tree(self.buckets, self._wanted, plain=False)), False
        runner = self._runner
        if not runner.restart(entries, stopped) or not runner.finish():
            return None
        return Summed(runner.bound, np.exp(runner.cells[runner.plan.marginals]), runner)

    def _in_plain_numbers(self, entries: Floats, stopped: Callable[[], bool]) -> Summed | None:
        runner, maxima = self._runner, self.shape.with_entries(entries).maxima()
        if (top := float(maxima.sum())) == -math.inf:
            return Summed(top, entries[:0], runner)
        numbers = np.exp(entries - np.repeat(maxima, self.shape.tables.lengths))
        if ((numbers < LEAST) & (entries > -np.inf)).any() or not runner.restart(numbers, stopped):
            return None
        scales = runner.cells[runner.plan.scales].copy()
        if not (scales < 1 / LEAST).all() or (scales == 0).any() != (runner.bound == 0):
            return None
        if runner.bound == 0:
            return Summed(-math.inf, entries[:0], runner)
        if not runner.finish() or not np.isfinite(marginals := runner.cells[runner.plan.marginals].copy()).all():
            return None
        return Summed(top - float(np.log(scales).sum()), marginals, runner)
