"""The limits of one call: time, memory, cores, and the signals that end it early."""

import copy
import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ufo_jax.model.options import at_least, non_negative
from ufo_jax.notebook import LiveLine
from ufo_jax.solve.machine import parse_memory
from ufo_jax.solve.parallel.crew import Crew, Threads
from ufo_jax.startup import this_thread

if TYPE_CHECKING:
    from ufo_jax.solve.parallel.executors import Pool

StopCause = Literal["time limit", "memory limit", "interrupt", "underflow", "method", "rounding"]

_SECONDS_PER_PLANNING_BYTE = 1e-8
_FOR_AN_ORDER = 0.15  # of the time left
_DEFAULT_HANDLERS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Limits(TypedDict, total=False):
    """The keywords that every task takes."""

    time_limit: float | None  # seconds; by default none
    memory_limit: int | str | None  # bytes, or such as "4GB"; by default half of what is free, 8 GB at most
    threads: int | None  # the most cores to use; by default all that the process is allowed
    seed: int
    stop: Callable[[], bool] | None  # asked often; once it is true, the call ends as it does on Ctrl-C


class Budget:
    def __init__(
        self,
        time_limit: float | None = None,
        memory_limit: int | str | None = None,
        threads: Threads = None,
        seed: int = 0,
        stop: Callable[[], bool] | None = None,
    ) -> None:
        self.time_limit = math.inf if time_limit is None else non_negative(time_limit, "the time limit")
        self.memory, self.seed = parse_memory(memory_limit), at_least(0, seed, "the seed")
        threads = threads if threads is None or callable(threads) else at_least(1, threads, "the number of threads")
        self.crew = Crew(threads, self.memory)
        self.pool: Pool | None = None  # workers in other processes
        self.cause: StopCause | None = None
        self.called_off = False  # stops other threads, whose work is no longer needed
        self.on_check: Callable[[], None] = lambda: None
        self.status: Callable[[], str] | None = lambda: f"{self.seconds:6.1f} s"  # for a notebook
        self._line = LiveLine()
        self._whole: Budget | None = None
        self._stop, self._caller, self._ledger = stop, threading.get_ident(), this_thread.ledger
        self._began, self._startup_before = self._ledger.book(0)

    @property
    def seconds(self) -> float:
        now, startup = self._ledger.book(0)
        return now - self._began - (startup - self._startup_before)

    @property
    def startup_seconds(self) -> float:
        return self._ledger.book(0)[1] - self._startup_before

    @property
    def seconds_left(self) -> float:
        return self.time_limit - self.seconds

    def part(self, memory: int, *, sharing: bool) -> "Budget":
        """For a subproblem. It stops when this one does, but can stop without it. `sharing` passes on the workers."""
        part = copy.copy(self)
        part.memory, part._whole = memory, self
        if not sharing:
            part.crew, part.pool = Crew(1, memory), None
        return part

    @property
    def planning_bytes(self) -> float:
        """Planning takes a few nanoseconds for each of its bytes. This many leave time to use the plan."""
        return self.seconds_left / _SECONDS_PER_PLANNING_BYTE

    def hurry(self) -> Callable[[], bool]:
        """For a first order, which can be finished crudely: true once a good part of the time that is left has gone."""
        deadline = self.seconds + max(_FOR_AN_ORDER * self.seconds_left, 0.1)
        return lambda: self.stopped() or self.seconds > deadline

    def stop(self, cause: StopCause) -> None:
        self.cause = self.cause or cause

    def stopped(self) -> bool:
        """Every loop asks this about every 50 ms, so it also drives the callbacks, in the caller's thread alone."""
        if self._whole and self._whole.stopped():
            self.stop(self._whole.cause or "method")
        elif not self._whole and threading.get_ident() == self._caller:
            self.on_check()
            if self.status:
                self._line.show(self.status)
            if self._stop and self._stop():
                self.cause = "interrupt"
        if self.seconds_left <= 0:
            self.stop("time limit")
        return self.called_off or self.cause is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        """No thread outlives the block. The first Ctrl-C or SIGTERM stops the budget; the next has its usual effect.

        Handlers that the program has installed itself are left alone.
        """

        def interrupt(number: int, _: object) -> None:
            self.cause = "interrupt"
            signal.signal(number, _DEFAULT_HANDLERS[number])

        in_main = threading.current_thread() is threading.main_thread()
        taken = [s for s, default in _DEFAULT_HANDLERS.items() if in_main and signal.getsignal(s) == default]
        for number in taken:
            signal.signal(number, interrupt)
        try:
            yield
        finally:
            for number in taken:
                signal.signal(number, _DEFAULT_HANDLERS[number])
            self._line.close()
            if self.pool:
                self.pool.close()
            self.called_off = True
            self.crew.dismiss()
            self.called_off = False
