"""The threads that help the caller's with one solve. None is started until there is a job for it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from ufo_jax.solve.machine import allowed_cores
from ufo_jax.startup import this_thread

_LEAST_MEMORY = 5 * 10**7  # for each thread, as the allocator keeps a heap for it


class Crew:
    def __init__(self, threads: int | None, memory: int) -> None:
        self._threads, self._memory, self._ledger = threads, memory, this_thread.ledger
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._error: BaseException | None = None
        self._dismissed = False

    @cached_property
    def helpers(self) -> int:
        return max(0, min(self._threads or allowed_cores(), self._memory // _LEAST_MEMORY) - 1)

    def submit(self, job: Callable[[], None]) -> None:
        """Jobs start in order. Nobody may wait for one that has not started."""
        with self._lock:
            if not self._dismissed:
                sharing_the_clock = setattr, (this_thread, "ledger", self._ledger)
                self._pool = self._pool or ThreadPoolExecutor(self.helpers, "ufo", *sharing_the_clock)
                self._pool.submit(self._run, job)

    def check(self) -> None:
        """Raises what a job has raised."""
        if self._error:
            raise self._error

    def dismiss(self) -> None:
        """Waits for the jobs that have started."""
        with self._lock:
            self._dismissed = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self.check()

    def _run(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            self._error = error
