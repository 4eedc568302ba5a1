"""Marginals and samples of one model, gathered from parts of its distribution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufo_jax.model.model import cells_of, strides_of
from ufo_jax.ragged import Floats, Ints, Ragged, starts


class Posterior:
    """Each part counts by its mass, whether it is a term of an exact sum or a batch of weighted samples."""

    def __init__(self, sizes: Ints, wanted: Ragged, samples: int, seed: int) -> None:
        self.sizes, self.wanted, self.log_mass = sizes, wanted, -math.inf
        self.start = starts(cells_of(sizes, wanted))
        self.tables = np.zeros(self.start[-1])  # end to end
        self.samples, self.random = np.zeros((samples, len(sizes)), np.int64), np.random.default_rng(seed)

    def add(self, log_mass: float, cells: Ints, shares: Floats, draw: Callable[[int], Ints]) -> None:
        """The part gives these shares of its mass to these cells. `draw` makes that many samples of it."""
        if log_mass == -math.inf:
            return
        self.log_mass = float(np.logaddexp(self.log_mass, log_mass))
        weight = math.exp(log_mass - self.log_mass)
        self.tables = (1 - weight) * self.tables + weight * np.bincount(cells, shares, len(self.tables))
        if len(replaced := np.flatnonzero(self.random.random(len(self.samples)) < weight)):
            self.samples[replaced] = draw(len(replaced))

    def add_samples(self, states: Ints, log_weights: Floats) -> None:
        if (log_mass := np.logaddexp.reduce(log_weights)) == -math.inf:
            return
        shares, wanted = np.exp(log_weights - log_mass), self.wanted
        offsets = np.pad((states[:, wanted.items] * strides_of(self.sizes, wanted)).cumsum(1), ((0, 0), (1, 0)))
        cells = self.start[:-1] + np.diff(offsets[:, wanted.start])

        def resample(count: int) -> Ints:
            return states[self.random.choice(len(states), count, p=shares / shares.sum())]

        self.add(log_mass, cells.ravel(), np.repeat(shares, cells.shape[1]), resample)


def selected_cells(sizes: Ints, scopes: Ragged, states: Ragged) -> Ints:
    """Where the tables over some `states` of each variable lie within those over all states, both end to end."""
    table, axes, chosen = _cell_by_cell(states, scopes)
    return starts(cells_of(sizes, scopes))[table] + axes.sums(chosen * strides_of(sizes, scopes)[axes.items])


def independent_tables(log_beliefs: Ragged, scopes: Ragged) -> Floats:
    """The tables over the scopes, end to end, were the variables independent."""
    table, axes, chosen = _cell_by_cell(log_beliefs, scopes)
    logs = axes.sums(chosen)
    return np.exp(logs - np.logaddexp.reduceat(logs, np.flatnonzero(np.diff(table, prepend=-1)))[table])


def _cell_by_cell(rows: Ragged, scopes: Ragged) -> tuple[Ints, Ragged, NDArray[Any]]:
    """For tables with an axis along each variable's row: each cell's table, its scope items, and their rows' items."""
    sizes, start = rows.lengths, starts(cells_of(rows.lengths, scopes))
    cells = Ragged(start, np.arange(start[-1]))
    axes = scopes.places.take(cells.owners)
    variable = scopes.items[axes.items]
    place = cells.positions[axes.owners] // strides_of(sizes, scopes)[axes.items] % sizes[variable]
    return cells.owners, axes, rows.items[rows.start[variable] + place]
