"""A discrete graphical model: p(x) ∝ Π f(x restricted to the scope of f), kept as natural logs.

A *literal* is one state of one variable. Literals are numbered variable by variable.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ufo_jax.errors import InputError
from ufo_jax.model.labels import Labels
from ufo_jax.notebook import html_table
from ufo_jax.ragged import Floats, Ints, Ragged, from_matrix, stack, starts

MAX_STATES = 2**26  # over all variables
MAX_ENTRIES = 2**30  # over all tables
MAX_IMPLIED_ENTRIES = 2**27  # where a file need not list them all
MAX_COST = 1e11  # of the dearest assignment; whole numbers this large still add up exactly
MAX_LOG = 1e6  # beyond this, float64 sums of entries lose the digits that a proof needs


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Build one with `Model.from_factors`, `read` or a generator. Treat its arrays as read-only."""

    sizes: Ints  # [variable] number of states
    scopes: Ragged  # [factor] its variables
    tables: Ragged  # [factor] its log values; the last scope variable changes fastest, and −∞ is a zero
    names: tuple[str, ...] | None = None  # [variable] for display
    labels: Labels | None = None  # with these, variables and states go by name
    hidden: int = 0  # the last variables, which the others decide, and which results leave out
    cost_limit: float | None = None  # if log values are minus costs: the least total that is forbidden
    counts_solutions: bool = False  # whether, under a sum, every cost forbids

    @staticmethod
    def from_factors(
        variables: Sequence[int] | Mapping[Any, int | Iterable[Hashable]],
        factors: Iterable[tuple[Any, ArrayLike]],
        *,
        log: bool = False,
        costs: bool = False,
    ) -> "Model":
        """Builds a model from each variable's size, or from its name and its states; and from (scope, table) pairs.

        A table has one axis for each variable, or is flat. A pair may be a stack: scopes [factor, axis], with one
        table for all or tables [factor, *states]. Tables hold probabilities, natural logs, or costs.
        """
        from ufo_jax.model.building import build_model

        return build_model(variables, factors, log=log, costs=costs)

    @property
    def variables(self) -> Sequence[Any]:
        """Their names, or else their indices."""
        return self.labels.variables if self.labels else range(self.n_variables - self.hidden)

    def states_of(self, index: int) -> Sequence[Any]:
        """The names, or else the indices, of the states of the variable in that place."""
        return (self.labels and self.labels.states[index]) or range(self.sizes[index])

    def by_name(self, states: Mapping[int, int]) -> dict[Any, Any]:
        """An assignment by indices, as users see it."""
        variables = self.variables
        if not self.labels:
            return {v: state for v, state in states.items() if v < len(variables)}
        return {variables[v]: self.states_of(v)[state] for v, state in states.items()}

    @property
    def n_variables(self) -> int:
        return len(self.sizes)

    @property
    def n_factors(self) -> int:
        return len(self.scopes.start) - 1

    @property
    def log_tables(self) -> Floats:
        """All entries, factor after factor."""
        return self.tables.items

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.sizes, *self.scopes, *self.tables))

    @cached_property
    def first_literal(self) -> Ints:
        """[variable + 1] State s of variable v is the literal `first_literal[v] + s`."""
        return starts(self.sizes)

    @property
    def literals(self) -> Ragged:
        """[variable] Its literals."""
        return Ragged(self.first_literal, np.arange(self.first_literal[-1]))

    @cached_property
    def strides(self) -> Ints:
        """[scope item] How far the table index moves for one state of that variable."""
        return strides_of(self.sizes, self.scopes)

    def factors(self, which: Iterable[int] | None = None) -> Iterator[tuple[tuple[int, ...], Floats]]:
        """Each factor's scope and log table, with one axis for each variable."""
        for f in range(self.n_factors) if which is None else which:
            scope = self.scopes.row(f)
            yield tuple(scope.tolist()), self.tables.row(f).reshape(self.sizes[scope])

    def entries(self, states: Ints, log_tables: Floats | None = None) -> Floats:
        """[factor] The log value that a full assignment selects."""
        index = self.scopes.sums(states[self.scopes.items] * self.strides)
        return (self.tables.items if log_tables is None else log_tables)[self.tables.start[:-1] + index]

    def maxima(self) -> Floats:
        """[factor] The largest log value."""
        return np.maximum.reduceat(self.tables.items, self.tables.start[:-1])

    def shortfalls(self) -> Floats:
        """[entry] How far it lies below the largest of its table: its cost, to a search."""
        return np.repeat(self.maxima(), self.tables.lengths) - self.log_tables

    def with_factors(self, scopes: Ragged, tables: Ragged) -> "Model":
        """The same variables with other factors, which are no longer taken as costs."""
        return Model(self.sizes, scopes, tables, self.names, self.labels, self.hidden)

    def with_more_factors(self, scopes: Ragged, tables: Ragged) -> "Model":
        return self.with_factors(stack(self.scopes, scopes), stack(self.tables, tables))

    def as_costs(self, limit: float = np.inf) -> "Model":
        return replace(self, cost_limit=limit)

    @property
    def dearest(self) -> float:
        """The sum of each table's largest finite cost."""
        return float(self.with_entries(np.where(np.isinf(self.log_tables), 0, np.abs(self.log_tables))).maxima().sum())

    @property
    def limit_binds(self) -> bool:
        return self.cost_limit is not None and self.dearest >= self.cost_limit

    def require_no_limit(self, what: str) -> None:
        if self.limit_binds:
            raise InputError(
                f"{what} cannot keep to this model's limit of {self.cost_limit:g} on the total cost; raise it"
            )

    def for_sums(self) -> "Model":
        """What a task that sums is to see."""
        self.require_no_limit("a sum")
        return self.with_entries(np.where(self.log_tables < 0, -np.inf, 0.0)) if self.counts_solutions else self

    def with_entries(self, log_values: Floats) -> "Model":
        """The same structure with other entries, which are not checked."""
        return self.with_factors(self.scopes, Ragged(self.tables.start, log_values))

    def with_log_tables(self, log_tables: ArrayLike) -> "Model":
        """The same structure with other tables, laid out like `log_tables`."""
        return self.with_entries(stacked_log_tables(self, [log_tables])[0])

    def covering(self) -> "Model":
        """The same model, with a factor of ones for each variable that is in none."""
        scopes = covered(self.scopes, self.n_variables)
        start = starts(cells_of(self.sizes, scopes))
        entries = np.append(self.tables.items, np.zeros(start[-1] - len(self.tables.items)))
        return self.with_factors(scopes, Ragged(start, entries))

    def __repr__(self) -> str:
        return f"Model({self.n_variables} variables, {self.n_factors} factors)"

    def _repr_html_(self) -> str:
        def spread(counts: Ints) -> str:
            return " to ".join(map(str, np.unique([counts.min(), counts.max()]))) if len(counts) else "no"

        rows = [
            ("variables", f"{self.n_variables:,}, with {spread(self.sizes)} states"),
            ("factors", f"{self.n_factors:,}, over {spread(self.scopes.lengths)} variables"),
            ("entries", f"{len(self.log_tables):,}, of which {np.isinf(self.log_tables).sum():,} are zeros"),
        ]
        names = self.names or (self.labels and self.labels.variables)
        return html_table("Model", rows + ([("names", ", ".join(map(str, names[:300])))] if names else []))


def covered(scopes: Ragged, n_variables: int) -> Ragged:
    """Appends a scope for each variable that is in none, as elimination needs."""
    return stack(scopes, from_matrix(np.flatnonzero(np.bincount(scopes.items, minlength=n_variables) == 0)))


def strides_of(sizes: Ints, scopes: Ragged) -> Ints:
    strides = np.ones(len(scopes.items), np.int64)
    first, item = scopes.start[:-1], scopes.start[1:] - 1
    while (more := item > first).any():
        first, item = first[more], item[more] - 1
        strides[item] = strides[item + 1] * sizes[scopes.items[item + 1]]
    return strides


def cells_of(sizes: Ints, scopes: Ragged) -> Ints:
    """[scope] The size of a table over it, capped at 2**40 so that sums cannot overflow."""
    bits = scopes.sums(np.log2(sizes)[scopes.items])
    return np.rint(np.exp2(np.minimum(bits, 40))).astype(np.int64)


def stacked_log_tables(model: Model, rows: Any) -> Floats:
    """[row, entry] Checked tables for the model's structure."""
    values = checked_numbers(rows, "the log tables")
    if values.ndim != 2 or values.shape[1] != len(model.log_tables):
        raise InputError(f"the log tables have shape {values.shape}, but a row has {len(model.log_tables)} entries")
    return checked_logs(values, "the log tables", log=True)


def checked_numbers(values: ArrayLike, what: str) -> Floats:
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what}: not an array of numbers") from None


def checked_logs(values: Floats, what: str, log: bool) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = values if log else np.log(values)
    valid = (np.abs(logs) <= MAX_LOG) | np.isneginf(logs)
    if not valid.all():
        rule = f"log values are -inf or within ±{MAX_LOG:g}" if log else "entries are finite and not negative"
        raise InputError(f"{what}: holds {values[~valid].flat[0]}, but {rule}")
    return logs
