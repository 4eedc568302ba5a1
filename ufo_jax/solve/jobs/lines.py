"""A result as a *line*: the JSON object that `--json` prints, and that a batch yields and stores."""

import itertools
import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ufo_jax.ragged import Floats
    from ufo_jax.solve.cases import Cases
    from ufo_jax.solve.jobs.loading import Loaded
    from ufo_jax.solve.result import Result

Line = dict[str, Any]

LOG_10 = math.log(10)

_VALUES = "task status log10_value log10_lower log10_upper log10_estimate value_is_exact"


def result_line(loaded: "Loaded", result: "Result") -> Line:
    line = {"model": loaded.name} | result_fields(result) | {"seconds": loaded.seconds + result.seconds}
    return line | ({} if loaded.model.cost_limit is None else {"cost": result.cost})


def result_fields(result: "Result") -> Line:
    line = _fields(result, f"{_VALUES} stopped_by seconds startup_seconds closed_by nodes assignment")
    if len(result.solutions) > 1:
        line["solutions"] = [_fields(solution, "log10_value assignment") for solution in result.solutions]
    if result.interval:
        line["interval"] = _fields(result.interval, "log10_lower log10_upper confidence")
    if result.task == "mar":
        line["marginals"] = _lists(result.marginals)
    return line


def cases_line(loaded: "Loaded", table: "Cases") -> Line:
    """Its `cases` are a line each."""
    has_costs = table.task == "mpe" and table.model.cost_limit is not None
    values, shared = dict(itertools.islice(table.columns(), 4 + has_costs)), {"model": loaded.name, "task": table.task}

    def case_line(case: int) -> Line:
        answer = {"marginals": _lists(table.marginals(case))} if table.task == "mar" else {}
        row = {key: column[case] for key, column in values.items()}
        return shared | {"case": case} | row | (answer or {"assignment": table.assignment(case)})

    rest = {"stopped_by": table.stopped_by, "seconds": loaded.seconds + table.seconds}
    return shared | rest | {"cases": list(map(case_line, range(len(table))))}


def has_answer(line: Line) -> bool:
    """Infeasibility is one."""
    if "cases" in line:
        return all(map(has_answer, line["cases"]))
    found = line.get("marginals") if line.get("task") == "mar" else _finite(line.get("log10_value"))
    return found is not None or line.get("status") == "infeasible"


def as_json(fields: Mapping[str, object]) -> str:
    """Strict: an infinite number is null."""
    return json.dumps(_finite(fields), allow_nan=False, default=str)


def _finite(value: object) -> object:
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, Mapping):
        return {str(name): _finite(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _fields(source: object, names: str) -> Line:
    return {name: getattr(source, name) for name in names.split()}


def _lists(marginals: "dict[Any, Floats] | None") -> dict[Any, list[float]] | None:
    return None if marginals is None else {name: table.tolist() for name, table in marginals.items()}
