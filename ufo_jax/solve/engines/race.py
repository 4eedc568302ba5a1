"""Shares out work among engines that narrow one bracket, by how much of the gap each closes for its work.

An engine is a generator. Now and then it yields the work that it has done, or is about to do, in about a nanosecond
a unit. The next turn goes to the engine whose work, times a *handicap*, is least. Nothing here reads the clock, so
a seeded run on one thread repeats. With more threads, each takes the next turn among the engines that are not running.
"""

import math
import threading
from bisect import bisect_left
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeVar

from ufo_jax.solve.bracket import Bracket

_TURN, _SHARED_TURN = 10**6, 5 * 10**7  # the least work between two choices; and the most, among threads
_ALONE = 3 * 10**7  # the work before other threads are called in
_PAUSE = 0.01  # seconds to wait for an engine to come free
_IDLE_FINDER = 6.0  # the handicap of an engine that gives no bound, if others improve the incumbent far more
_BY_EXPLORING = 0.03  # such a share is trusted more than the slope of a bound, which always flattens
_PROOFS_FIRST = 4.0, 2 * 10**9  # such engines start with this much more, which fades with that much work
_PROOF_IN_SIGHT = 3.0  # and get this factor more while the tightest bound is closing fast


class Step(NamedTuple):
    work: float
    upper: float = math.inf  # the engine's own bound; only a measure of its progress, and never taken as a proof
    explored: float = 0.0  # for a search whose bound hardly moves until it ends: the share that it seems to have done


Engine = Iterator[Step]
Outcome = TypeVar("Outcome")


class _Runner:
    def __init__(self, engine: Engine, work: float, upper: float, worst: float | None, grace: float) -> None:
        self.engine, self.worst, self.grace, self.has_bound = engine, worst, grace, False
        self.explored, self.running = [0.0], False
        self.works, self.uppers, self.gains = [work], [upper], [0.0]  # after each turn; gains are the incumbent's

    def note(self, turn: Step, gain: float) -> None:
        work, upper, explored = turn
        self.explored.append(explored)
        self.works.append(self.works[-1] + work)
        self.uppers.append(min(upper, self.uppers[-1]) if self.has_bound or upper == math.inf else upper)
        self.gains.append(self.gains[-1] + (gain if gain < math.inf else 0.0))
        self.has_bound |= upper < math.inf

    @property
    def upper(self) -> float:
        return self.uppers[-1] if self.has_bound else math.inf

    @property
    def last_turn(self) -> float:
        return self.works[-1] - self.works[-2] if len(self.works) > 1 else 0.0

    @property
    def recent_gain(self) -> float:
        return self.gains[-1] - self.gains[self._halfway]

    def repeats(self, value: float) -> float:
        """How often it would have to repeat the later half of its work to close its gap."""
        if not self.has_bound or value == -math.inf:
            return 1.0
        by_bound = max(self.upper - value, 0) / max(self.uppers[self._halfway] - self.upper, 1e-300)
        return min(by_bound, _BY_EXPLORING / max(self.explored[-1] - self.explored[self._halfway], 1e-300))

    @property
    def _halfway(self) -> int:
        return max(0, bisect_left(self.works, self.works[-1] / 2) - 1)


class Race:
    def __init__(self, bracket: Bracket, finding: float = 1.0) -> None:
        """`finding` multiplies the handicap of every finder."""
        self._bracket, self._runners, self._work, self._finding = bracket, list[_Runner](), 0.0, finding
        self._changed, self._called, self._running = threading.Condition(), 0, 0  # helpers, and turns

    def enter(self, engine: Engine, worst: float | None, *, delay: float = 0, grace: float = 0) -> Engine:
        """`worst` is a prover's most handicap, and None for a finder. It starts as if it had done `delay` work.

        Up to `grace` work, it need not show progress: a prover has no handicap, and a finder that of the best one.
        """
        with self._changed:
            self._runners.append(_Runner(engine, delay, self._bracket.upper, worst, grace))
        return engine

    def withdraw(self, engines: list[Engine]) -> None:
        with self._changed:
            self._runners = [runner for runner in self._runners if runner.engine not in engines]

    def run(self) -> Engine:
        """Until the bracket is done, or every engine has ended. A race is itself an engine.

        Helpers leave the first engine to this thread, as it is the one that may have work for them.
        """
        bracket, budget = self._bracket, self._bracket.budget
        try:
            while self._runners and not bracket.done():
                budget.crew.check()
                if (work := self._turn(helping=False)) is None:
                    with self._changed:
                        self._changed.wait(_PAUSE)
                self._call_helpers()
                yield Step(_PAUSE * 1e9 if work is None else work, bracket.upper)
        finally:
            self._runners = []  # the engines refer to the race, and would keep their memory until a collection
        with self._changed:
            budget.called_off = bracket.closed
            self._changed.wait_for(lambda: not self._running)
            budget.called_off = False

    def _call_helpers(self) -> None:
        crew = self._bracket.budget.crew
        with self._changed:
            while self._work > _ALONE and self._called < min(crew.helpers, len(self._runners) - 1):
                self._called += 1
                crew.submit(self._help)

    def _help(self) -> None:
        """One turn, and then to the back of the crew's queue."""
        work = None if self._bracket.done() else self._turn(helping=True)
        with self._changed:
            self._called -= 1
            if self._bracket.closed and self._runners:
                self._bracket.budget.called_off = True
        if work is not None:
            self._call_helpers()

    def _turn(self, *, helping: bool) -> float | None:
        """Returns its work, or None if no engine is free."""
        with self._changed:
            if not (runner := self._next(helping)):
                return None
            runner.running, self._running = True, self._running + 1
        value, total = self._bracket.expected, Step(0.0)
        try:
            total = self._steps(runner)
        finally:
            with self._changed:
                runner.note(total, self._bracket.expected - value)
                runner.running, self._running, self._work = False, self._running - 1, self._work + total.work
                self._changed.notify_all()
        return total.work

    def _steps(self, runner: _Runner) -> Step:
        scoring, thread = self._bracket.scoring_work, threading.get_ident()
        total, scored, enough = Step(0.0), scoring[thread], max(_TURN, runner.works[-1] / 16)
        enough = min(enough, _SHARED_TURN) if self._called else enough
        for step in runner.engine:
            work, scored = total.work + step.work + scoring[thread] - scored, scoring[thread]
            total = Step(work, min(total.upper, step.upper), step.explored)
            if work >= enough or self._bracket.done() or runner not in self._runners:
                return total
            self._call_helpers()
        self.withdraw([runner.engine])
        return total

    def _next(self, helping: bool) -> _Runner | None:
        """A spare core does not start on a step that is longer than all the first engine's work."""
        if not (runners := self._runners):
            return None
        first, ranked = runners[0], self._ranked(runners)
        leading = ranked[: 1 + self._called]
        if not helping and first in leading and not first.running:
            return first
        due = (r for r in ranked if r is ranked[0] or r.last_turn <= first.works[-1])
        return next((runner for runner in due if not runner.running and not (helping and runner is first)), None)

    def _ranked(self, runners: list[_Runner]) -> list[_Runner]:
        value, tightest = self._bracket.value, min(runners, key=lambda runner: runner.upper)
        most_gain = max((runner.recent_gain for runner in runners if runner.worst is None), default=0.0)
        finding = self._finding * (1 + _PROOFS_FIRST[0] / (1 + self._work / _PROOFS_FIRST[1]) ** 2)
        finding *= _PROOF_IN_SIGHT if tightest.repeats(value) < 1 else 1.0

        def handicap(runner: _Runner) -> float:
            overdue = runner.works[-1] / runner.grace if runner.grace else math.inf
            if runner.worst is None:
                gain = most_gain if overdue < 1 else runner.recent_gain
                return finding * (1.0 if gain > max(most_gain / 2, self._bracket.gap) else _IDLE_FINDER)
            return min(
                max(1.0, min(runner.repeats(value), overdue**2)), runner.worst ** (0.5 if runner is tightest else 1)
            )

        return sorted(runners, key=lambda runner: runner.works[-1] * handicap(runner))


def unbounded(engine: Generator[Step, None, Outcome] | Engine) -> Generator[Step, None, Outcome]:
    """The engine without its bounds, which are those of some other problem, or of a stage that must be seen through."""
    try:
        while True:
            yield Step(next(engine).work)
    except StopIteration as end:
        return end.value


def within(work: float, engine: Engine) -> Engine:
    """The steps of a subproblem's engine, up to that much work."""
    for step in unbounded(engine):
        yield step
        if (work := work - step.work) <= 0:
            return


def outcome(engine: Generator[Step, None, Outcome]) -> tuple[float, Outcome]:
    """Runs it to its end. Returns its work, and what it returned."""
    work = 0.0
    try:
        while True:
            work += next(engine).work
    except StopIteration as end:
        return work, end.value


def finish(engine: Iterator[object]) -> None:
    for _ in engine:
        pass
