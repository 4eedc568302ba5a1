"""A race in stages. Each works on one reduced model, and ends its engines when it has a much smaller one."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ufo_jax.model.model import Model
from ufo_jax.model.restriction import Restriction
from ufo_jax.ragged import Bools
from ufo_jax.search.deletion import affordable_literals
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines.race import Engine, Race, Step
from ufo_jax.solve.engines.relaxations import margin_over
from ufo_jax.solve.reduction import Reduction

STEADY, WORST = 1.0, 16.0  # handicaps; AND/OR search gets the first, as its progress does not show in its bound
_HEAD_START = 10**7  # the work of the mini-buckets before any other engine begins
_WORTH_A_RESTART = 0.6  # of the entries left

Stage = Generator[Step, None, Reduction | None]


@dataclass
class Stages:
    race: Race
    engines: frozenset[str]  # those that may take part
    grace: Mapping[str, float]
    _entered: dict[str, Engine] = field(default_factory=dict)

    def enter(self, name: str, engine: Engine, worst: float | None, *, lasting: bool = False) -> None:
        """It replaces any engine of that name. Unless it is `lasting`, it ends with the stage."""
        if name in self.engines:
            self.race.withdraw([self._entered[name]] if name in self._entered else [])
            self.race.enter(engine, worst, delay=_HEAD_START, grace=self.grace.get(name, 0))
            self._entered |= {} if lasting else {name: engine}

    def run(self, first: Reduction, stage: Callable[["Stages", Reduction], Stage]) -> Engine:
        reduction: Reduction | None = first
        while reduction:
            yield Step(2 * 10**6 + 1500 * len(reduction.model.scopes.items))
            if reduction := (yield from stage(self, reduction)):
                self.race.withdraw(list(self._entered.values()))
                self._entered = {}


def without_hopeless_states(bracket: Bracket, reduction: Reduction, shifted: Model) -> Reduction | None:
    """None unless that makes the model much smaller. If nothing at all is left, the incumbent is optimal.

    `shifted` has the same variables, and values every assignment at least as highly as the reduction's model does.
    """
    model, alive = reduction.model, affordable_literals(shifted, margin_over(bracket.value, shifted))
    if alive is not None and _entries_left(shifted, alive) > _WORTH_A_RESTART * len(shifted.log_tables):
        return None
    smaller = None if alive is None else reduction.substituted(Restriction(model, alive)).simplified(bracket.done)
    if not smaller:
        bracket.cap(bracket.value, "safe UFO")
    return smaller


def _entries_left(model: Model, alive: Bools) -> float:
    states = np.add.reduceat(alive, model.first_literal[:-1], dtype=np.int64)
    return float((np.exp(model.scopes.sums(np.log(states)[model.scopes.items])) - 1).sum())
