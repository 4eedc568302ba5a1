"""Runs a plan in an arena of its own, for one instance or a batch, with nothing compiled for the model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from ufo_jax.bounds.padding import size_class
from ufo_jax.bounds.plan import Pass, Plan, Routine
from ufo_jax.bounds.stopping import unless
from ufo_jax.errors import InputError
from ufo_jax.model.model import Model
from ufo_jax.ragged import Floats
from ufo_jax.startup import starting_up

if TYPE_CHECKING:
    from ufo_jax.bounds.arena import Arena, Code


_MOST_REFILLED = 2**15  # cells

Kind = TypeVar("Kind", bound=Routine)


class Runner(Generic[Kind]):
    """Each method that runs a pass returns False if it was stopped part-way, which leaves no valid bound."""

    def __init__(self, plan: Kind, stopped: Callable[[], bool] = lambda: False, batch: tuple[int, ...] = ()) -> None:
        with starting_up():
            from ufo_jax.bounds import arena  # importing JAX takes a second

        self.plan, self._stopped, self._batch, self._device = plan, stopped, batch, arena
        self._class = self._class_for(plan.cells, plan.code_length)
        self._codes: dict[Pass, Code] = {}
        self._arena: Arena | None = None

    def start(self, entries: Floats) -> bool:
        """`entries` is [entry] or [entry, instance]: the factors' log tables."""
        plan, self._arena = self.plan, None
        contents = self._contents(self._class)
        contents[: len(entries)] = entries
        contents[plan.factor_cells : plan.given].T[...] = plan.constants
        self._arena = self._device.Arena(contents, plan.given, plan.cells)
        return self._run(plan.start)

    def restart(self, entries: Floats, stopped: Callable[[], bool]) -> bool:
        """Like `start`, but a short input goes into the arena in hand, of which there must be no view left."""
        self._stopped = stopped
        if not self._arena or self.plan.given > _MOST_REFILLED:
            return self.start(entries)
        self._arena.refill(np.append(entries, self.plan.constants))
        return self._run(self.plan.start)

    def step(self) -> bool:
        return self._run(self.plan.step)

    def finish(self) -> bool:
        return self._run(self.plan.finish)

    @property
    def cells(self) -> Floats:
        """A view of the arena. Drop it before the next pass."""
        assert self._arena
        return self._arena.view()

    @property
    def bound(self) -> float:
        return float(self.cells[self.plan.bound_address])

    def run(self, entries: Floats, iterations: int = 0) -> Floats | None:
        """All passes, one after the other. Returns the arena, or None if stopped."""
        done = self.start(entries) and all(self.step() for _ in range(iterations)) and self.finish()
        return self.cells if done else None

    def reparameterised(self: "Runner[Plan]") -> Model:
        """Made in a copy of the arena, as it may take several times the room."""
        export, used = self.plan.export(), self.plan.layout.cells
        cells, arena = self._class_for(export.make.size.cells, export.make.size.length), self._arena
        if export.make.layout.cells > used:
            contents = self._contents(cells)
            contents[:used] = self.cells[:used]
            arena = self._device.Arena(contents, used, export.make.size.cells)
        assert arena
        arena.run(self._device.Code(export.make, len(arena.view())), lambda: False)
        return export.model(arena.view())

    def _run(self, one: Pass | None) -> bool:
        assert self._arena
        if one and one not in self._codes:
            if not (code := unless(self._stopped, lambda: self._device.Code(one, self._class))):
                return False
            self._codes[one] = code
        return not one or self._arena.run(self._codes[one], self._stopped)

    def _class_for(self, cells: int, code_length: int) -> int:
        padded = size_class(cells * int(np.prod(self._batch)), code_length)
        if not padded:
            raise InputError(f"that needs {cells:,} cells, more than an arena can address")
        return padded

    def _contents(self, cells: int) -> Floats:
        return self._device.untouched(cells, np.float64).reshape(-1, *self._batch)
