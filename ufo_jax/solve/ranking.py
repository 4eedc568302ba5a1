"""The m best solutions, once the best one is proved."""

from dataclasses import replace

from ufo_jax.search.deviations import Ranking
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.result import Result, Solution, Task
from ufo_jax.solve.schedule import Guide, Schedule
from ufo_jax.solve.searching import BURST

_BYTES_PER_VARIABLE, _BYTES_PER_LITERAL = 70, 16  # that each solution keeps


def with_ranking(bracket: Bracket, task: Task, schedule: Schedule | None, count: int) -> Result:
    """The result is "optimal" only if all the solutions asked for, or all that exist, are proved."""
    if bracket.incumbent is None or not bracket.closed:
        return bracket.result(task)
    restriction = None if schedule else bracket.problem.simplified()
    schedule = Schedule(bracket, restriction, Guide()) if restriction else schedule
    solutions, complete = _rank(schedule, count) if schedule else ([], False)
    result = bracket.result(task)
    known = {}  # the incumbent may be better than those, by less than the gap, or be scored where they are not
    for solution in sorted([*solutions, *result.solutions], key=lambda s: (s.value_is_exact, s.log_value)):
        known[tuple(solution.assignment.values())] = solution
    ranked = tuple(sorted(known.values(), key=lambda solution: -solution.log_value)[:count])
    assignment, value, exact = ranked[0]
    result = replace(result, solutions=ranked, assignment=assignment, log_value=value, value_is_exact=exact)
    result = replace(result, log_lower=max(value, result.log_lower), log_upper=max(value, result.log_upper))
    return result if complete else replace(result, status="stopped", stopped_by=bracket.budget.cause)


def _rank(schedule: Schedule, count: int) -> tuple[list[Solution], bool]:
    bracket, budget, problem = schedule.bracket, schedule.budget, schedule.bracket.problem
    setting = schedule.setting or schedule.next_setting(schedule.first_effort)
    if not setting:
        budget.stop("memory limit")
        return [], False
    ranking, solutions = Ranking(setting, count, bracket.gap), list[Solution]()
    scorer, query = schedule.scorer, problem.query.tolist()
    bytes_each = _BYTES_PER_VARIABLE * len(query) + _BYTES_PER_LITERAL * len(setting.domains.literals)
    while not ranking.complete and not budget.stopped():
        if not ranking.step(BURST) or ranking.held * bytes_each > schedule.memory.cache:
            budget.stop("memory limit")
        for upper, reduced in ranking.proved[len(solutions) :]:
            states = schedule.expand(reduced)
            value = scorer.value(states)
            assignment = dict(zip(query, states[problem.query].tolist(), strict=True))
            solutions.append(
                Solution(assignment, upper - setting.shortfall if value is None else value, value is not None)
            )
    bracket.count(ranking.nodes)
    return solutions, ranking.complete
