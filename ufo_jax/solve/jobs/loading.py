"""Reads the files of an instance, and puts its question to the right task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import ufo_jax as ufo
from ufo_jax.errors import InputError
from ufo_jax.formats.cases import from_columns, is_spreadsheet, read_cases
from ufo_jax.formats.models import read
from ufo_jax.formats.observations import read_order, read_query
from ufo_jax.formats.results import read_assignment
from ufo_jax.model.model import Model
from ufo_jax.model.observations import observed_states
from ufo_jax.model.options import named
from ufo_jax.ragged import NONE, Ints
from ufo_jax.solve.jobs.instances import Instance, is_file_name
from ufo_jax.startup import clock

_ONLY_FOR_MAXIMA = {"algorithm", "solutions", "order", "start", "underflow", "executor"}


class Loaded(NamedTuple):
    name: str
    model: Model
    evidence: dict[Any, Any]
    cases: Ints | None  # [case, variable] in place of the evidence, if there is a table of them
    task: str
    query: list[Any] | None  # None unless the task is MMAP
    options: dict[str, Any]  # the time limit is what reading has left of it
    seconds: float  # that reading took

    def solve(self, **more: Any) -> Any:
        """Returns a `Result`, or `Cases`."""
        options, sums = self.options | more, self.task in ("pr", "mar")
        unfit = _ONLY_FOR_MAXIMA if sums else {"confidence"}
        for key in sorted(options.keys() & (unfit if self.cases is None else {*_ONLY_FOR_MAXIMA, "confidence", "gap"})):
            what = f"the task {self.task}" if self.cases is None else "a table of cases"
            raise InputError(f"the option {key} does not go with {what}")
        tasks: dict[str, Callable[..., Any]] = {"mpe": ufo.mpe, "pr": ufo.log_partition, "mar": ufo.marginals}
        if self.cases is not None:
            task: Any = self.task
            return ufo.solve_cases(self.model, self.cases, task=task, query=self.query, **options)
        if self.query is not None:
            return ufo.marginal_map(self.model, self.query, evidence=self.evidence, **options)
        return tasks[self.task](self.model, evidence=self.evidence, **options)


def load(instance: Instance) -> Loaded:
    """The instance must have its name and its companions."""
    began, name, task, options = clock(), str(instance.name), instance.task, dict(instance.options)
    named(dict.fromkeys(["mpe", "mmap", "pr", "mar"]), task or "mpe", "the task")
    if instance.query is not None and task not in (None, "mmap"):
        raise InputError(f"a query is for marginal MAP, and cannot go with the task {task}")
    model = read(instance.model, clauses=instance.clauses) if is_file_name(instance.model) else instance.model
    if not isinstance(model, Model):
        raise InputError(f"{name}: expected a Model or a file's name, not {type(model).__name__}")
    if task == "mmap" and instance.query is None:
        raise InputError(f"{name}: marginal MAP needs a query, given or in a .query file beside the model")
    evidence, cases = _evidence(model, instance)
    query: Any = read_query(instance.query, model) if is_file_name(instance.query) else instance.query
    if is_file_name(options.get("order")):
        order = read_order(options["order"])
        if len(set(order)) < len(order):
            raise InputError("the order lists a variable twice")
        options["order"] = list(by_name(model, dict.fromkeys(order, 0)))
    if is_file_name(options.get("start")):
        options["start"] = by_name(model, read_assignment(options["start"]))
    seconds, limit, task = clock() - began, options.get("time_limit"), task or ("mmap" if query else "mpe")
    if isinstance(limit, int | float) and limit > 0:
        options["time_limit"] = max(0.0, limit - seconds)
    return Loaded(name, model, evidence, cases, task, query if task == "mmap" else None, options, seconds)


def by_name(model: Model, states: dict[int, int]) -> dict[Any, Any]:
    """Files of orders and assignments go by index."""
    observed_states(replace(model, labels=None), states)
    return model.by_name(states)


def _evidence(model: Model, instance: Instance) -> tuple[dict[Any, Any], Ints | None]:
    given: Any = instance.evidence
    if given and not is_file_name(given) and not instance.observe:
        return given, None
    rows = read_cases(given, model) if is_file_name(given) else observed_states(model, given)[None]
    _observe(model, rows, instance.observe)
    if len(rows) != 1 or (is_file_name(given) and is_spreadsheet(given)):
        return {}, rows
    observed = np.flatnonzero(rows[0] != NONE)
    return model.by_name(dict(zip(observed.tolist(), rows[0, observed].tolist(), strict=True))), None


def _observe(model: Model, rows: Ints, observations: Sequence[str]) -> None:
    """Writes them into every row. Names and states may hold "=" themselves."""
    known = {str(name).casefold() for name in model.variables} if model.labels and observations else set()
    for text in observations:
        cuts = [i for i, character in enumerate(text[:-1]) if character == "="]
        if not cuts:
            raise InputError(f"--observe takes a variable and a state, as in 3=1 or rain=yes, not {text!r}")
        cut = next((i for i in cuts if text[:i].strip().casefold() in known), cuts[0])
        row = from_columns(model, [(text[:cut].strip(), [text[cut + 1 :].strip()])], 1, lambda _: "--observe")[0]
        column = rows[:, v := int(row.argmax())]
        for other in column[(column >= 0) & (column != row[v])][:1]:
            both = f"state {model.states_of(v)[other]} and {model.states_of(v)[row[v]]}"
            raise InputError(f"variable {model.variables[v]} is given both {both}")
        column[:] = row[v]
