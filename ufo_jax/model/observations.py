"""Evidence and queries, checked against a model and turned into arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ufo_jax.compiled import kernel
from ufo_jax.errors import InputError
from ufo_jax.model.faults import numbered
from ufo_jax.model.model import Model, checked_logs, checked_numbers
from ufo_jax.model.options import named, whole
from ufo_jax.ragged import NONE, Bools, Floats, Ints, Ragged, from_matrix, from_rows, span

Evidence = Mapping[Any, Any]  # a variable to its state, or to a list or mapping of its states' likelihoods


def variable_index(model: Model, variable: object, source: str, *, loosely: bool = False) -> int:
    if model.labels:
        return model.labels.variables.find(variable, f"the {source}'s variable", loosely=loosely)
    v = whole(variable, f"a variable in the {source}")
    if not 0 <= v < len(model.variables):
        raise InputError(f"the {source} names variable {v}, but {numbered(len(model.variables), 'variable')}")
    return v


def state_index(model: Model, variable: int, state: object, *, loosely: bool = False) -> int:
    name = model.variables[variable]
    if model.labels and (states := model.labels.states[variable]):
        return states.find(state, f"{name}'s state", loosely=loosely)
    s, size = whole(state, f"the state of variable {name}"), int(model.sizes[variable])
    if not 0 <= s < size:
        raise InputError(f"variable {name} is given state {s}, but {numbered(size, 'state')}")
    return s


def observed_states(model: Model, evidence: Evidence | None) -> Ints:
    """[variable] Its observed state, or NONE."""
    if evidence is not None and not hasattr(evidence, "items"):
        raise InputError(f"evidence must map variables to states, not be a {type(evidence).__name__}")
    states = np.full(model.n_variables, NONE)
    if isinstance(evidence, dict) and len(evidence) > 100 and not model.labels and _fill(states, model, evidence):
        return states
    for variable, state in () if evidence is None else evidence.items():
        v = variable_index(model, variable, "evidence")
        if (index := state_index(model, v, state)) != states[v] != NONE:
            raise InputError(f"variable {model.variables[v]} is given two different states")
        states[v] = index
    return states


def _fill(states: Ints, model: Model, evidence: dict[Any, Any]) -> bool:
    """All at once, if they are plain valid indices. Otherwise the slow way says what is wrong."""
    if {*map(type, evidence), *map(type, evidence.values())} != {int}:
        return False
    variables, given = np.array([list(evidence), list(evidence.values())])
    if min(variables.min(), given.min()) < 0 or variables.max() >= len(model.variables) or given.dtype != np.int64:
        return False
    if valid := bool((given < model.sizes[variables]).all()):
        states[variables] = given
    return valid


def with_likelihoods(model: Model, evidence: Evidence | None) -> tuple[Model, Evidence | None]:
    """The model with a factor for each likelihood in the evidence, and the rest of the evidence."""
    if evidence is None or not hasattr(evidence, "items"):
        return model, evidence
    soft = {name: given for name, given in evidence.items() if _is_likelihood(given)}
    if not soft:
        return model, evidence
    model.require_no_limit("evidence with likelihoods")
    variables, tables = [variable_index(model, name, "evidence") for name in soft], []
    for v, (name, given) in zip(variables, soft.items(), strict=True):
        what = f"the likelihoods of {name}"
        order = [state_index(model, v, state) for state in given.keys()] if hasattr(given, "keys") else None  # noqa: SIM118
        numbers = checked_numbers(given if order is None else [given[state] for state in given.keys()], what)  # noqa: SIM118
        if numbers.shape != (model.sizes[v],) or len(set(order or range(len(numbers)))) < len(numbers):
            raise InputError(f"{what}: one number is needed for each of its {model.sizes[v]} states")
        tables.append(checked_logs(numbers if order is None else numbers[np.argsort(order)], what, log=False))
    more = from_matrix(np.array(variables)), from_rows(tables, np.float64)
    return model.with_more_factors(*more), {name: given for name, given in evidence.items() if name not in soft}


def _is_likelihood(given: object) -> bool:
    return isinstance(given, list | Mapping) or getattr(given, "ndim", 0) > 0


def order_indices(model: Model, order: Iterable[Any] | None) -> list[int] | None:
    """Hidden variables are eliminated first."""
    hidden = range(len(model.variables), model.n_variables)
    return None if order is None else [*hidden, *(variable_index(model, v, "order") for v in order)]


def with_assignment(model: Model, observed: Ints, assignment: Evidence, what: str) -> Ints:
    """The observed states and the assignment's together. They must agree."""
    given = observed_states(model, assignment)
    for v in np.flatnonzero((given != observed) & (given != NONE) & (observed != NONE))[:1]:
        name, own, other = model.variables[v], model.states_of(v)[given[v]], model.states_of(v)[observed[v]]
        raise InputError(f"the {what} gives variable {name} state {own}, but the evidence gives it {other}")
    return np.maximum(given, observed)


def query_variables(model: Model, query: Iterable[int]) -> Ints:
    """The query's variables in the order given, each once."""
    if not isinstance(query, Iterable) or isinstance(query, str):
        raise InputError(f"the query must list variables, not be {query!r}")
    return np.array(list(dict.fromkeys(variable_index(model, v, "query") for v in query)), np.int64)


def task_query(task: str, query: Iterable[int] | None) -> Iterable[int] | None:
    """The variables that a task maximises; None for all."""
    maximised: Iterable[int] | None = named({"mpe": None, "mmap": query, "pr": ()}, task, "the task")
    if (task == "mmap") != (query is not None):
        raise InputError("a query, the variables to maximise, goes with the task mmap and with no other")
    return maximised


def allowed_literals(model: Model, states: Ints) -> Bools:
    """[literal] Whether it agrees with a partial assignment."""
    allowed = np.repeat(states == NONE, model.sizes)
    fixed = np.flatnonzero(states != NONE)
    allowed[model.first_literal[fixed] + states[fixed]] = True
    return allowed


def with_evidence(model: Model, evidence: Evidence) -> Model:
    """The model with a zero wherever an entry disagrees with the evidence. Its plans serve both."""
    covering = model.covering()
    entries = masked_entries(covering, covering.log_tables, observed_states(model, evidence))
    return replace(model, scopes=covering.scopes, tables=Ragged(covering.tables.start, entries))


def masked_entries(model: Model, entries: Floats, states: Ints) -> Floats:
    """Evidence that keeps a model's shape: every entry that disagrees with it becomes a zero."""
    entries = entries.copy()
    _mask(model.sizes, model.scopes, model.strides, Ragged(model.tables.start, entries), states)
    return entries


@kernel
def _mask(sizes: Ints, scopes: Ragged, strides: Ints, tables: Ragged, states: Ints) -> None:
    for f in range(len(scopes.start) - 1):
        for j in span(scopes, f):
            v = scopes.items[j]
            for i in range(len(span(tables, f)) if states[v] != NONE else 0):
                if i // strides[j] % sizes[v] != states[v]:
                    tables.items[tables.start[f] + i] = -np.inf


def partial_assignments(model: Model, rows: ArrayLike | Sequence[Evidence]) -> Ints:
    """[row, variable] From mappings, or from an array with NONE for "not given"."""
    if isinstance(rows, Sequence) and all(hasattr(row, "items") for row in rows):
        table = [observed_states(model, cast(Evidence, row)) for row in rows]
        return np.array(table, np.int64).reshape(len(table), model.n_variables)
    states, n = np.asarray(rows), len(model.variables)
    if states.ndim != 2 or states.shape[1] not in (n, model.n_variables) or states.dtype.kind not in "iu":
        raise InputError(f"expected a list of mappings, or integers of shape (rows, {n})")
    states = np.pad(states.astype(np.int64), ((0, 0), (0, model.n_variables - states.shape[1])), constant_values=NONE)
    for row, v in np.argwhere((states < NONE) | (states >= model.sizes))[:1]:
        known = numbered(model.sizes[v], "state")
        raise InputError(f"row {row} gives variable {v} state {states[row, v]}, but {known}, or -1 for none")
    return states
