"""A user's `concurrent.futures` executor or Dask client, behind one face."""

import math
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, TypeVar

from ufo_jax.errors import InputError
from ufo_jax.solve.machine import MOST_DEFAULT_MEMORY, allowed_cores, available_memory
from ufo_jax.solve.parallel.processes import Processes

_FRESH_SECONDS = 1.0  # a cluster grows and shrinks
_BETWEEN_LOOKS = 0.2  # seconds, at a link

Answer = TypeVar("Answer")


class Pool:
    def __init__(self, executor: Any) -> None:
        if not isinstance(executor, Executor) and not hasattr(executor, "get_executor"):
            raise InputError(f"expected a concurrent.futures executor or a Dask client, not {type(executor).__name__}")
        self.client = None if isinstance(executor, Executor) else executor
        self._executor: Executor = executor.get_executor(pure=False) if self.client else executor
        if getattr(executor, "_mp_context", None) and executor._mp_context.get_start_method() == "fork":
            self._executor = Processes(executor._max_workers, 1)  # JAX hangs in a forked process
        self._slots, self._counted = 0, -math.inf
        self.closed = False

    @property
    def slots(self) -> int:
        """How many tasks can run at once. An executor that does not tell is taken to have this machine's cores."""
        if time.monotonic() > self._counted + _FRESH_SECONDS:
            told = getattr(self._executor, "_max_workers", None)
            self._slots = sum(self.client.nthreads().values()) if self.client else told or allowed_cores()
            self._counted = time.monotonic()
        return self._slots

    def submit(self, function: Callable[..., Answer], *arguments: object) -> Future[Answer]:
        return self._executor.submit(function, *arguments)

    def close(self) -> None:
        """The caller's own executor stays open."""
        self.closed = True
        if isinstance(self._executor, Processes):
            self._executor.kill()

    def link(self) -> "Link":
        return _DaskLink(self.client) if self.client else Link()


class Link:
    """Goes along with a long task. A running future cannot be cancelled, so the task watches for a file."""

    def __init__(self) -> None:
        self._name, self._cut, self._looked = f"ufo-stop-{uuid.uuid4().hex}", False, -math.inf
        self._flag = Path(tempfile.gettempdir(), self._name)

    def memory(self) -> int:
        """On the worker: a task's share, if the machine runs one for each core."""
        return min(available_memory() // 2 // allowed_cores(), MOST_DEFAULT_MEMORY)

    def is_cut(self) -> bool:
        """On the worker."""
        if not self._cut and time.monotonic() > self._looked + _BETWEEN_LOOKS:
            self._cut, self._looked = self._is_raised(), time.monotonic()
        return self._cut

    def cut(self, unwanted: Iterable[Future[Any]] | None = None) -> None:
        """Stops the tasks. Given their futures, it cancels those, and tidies up once they have all ended."""
        running = [future for future in unwanted or () if not future.done()]
        if running or unwanted is None:
            self._raise()
        for future in running:
            future.cancel()

        def tidy(_: object = None) -> None:
            if unwanted is not None and all(future.done() for future in running):
                self._flag.unlink(missing_ok=True)

        running = [future for future in running if not future.done()]
        for future in running:
            future.add_done_callback(tidy)
        tidy()

    def _raise(self) -> None:
        self._flag.touch()

    def _is_raised(self) -> bool:
        return self._flag.exists()


class _DaskLink(Link):
    """An event on the scheduler takes the place of the file."""

    def __init__(self, client: Any) -> None:
        from distributed import Event

        super().__init__()
        self._event = Event(self._name, client)

    def memory(self) -> int:
        from distributed import get_worker

        worker = get_worker()
        limit = worker.memory_manager.memory_limit or available_memory()
        return min(limit // 2 // worker.state.nthreads, MOST_DEFAULT_MEMORY)

    def _raise(self) -> None:
        self._event.set()

    def _is_raised(self) -> bool:
        return bool(self._event.is_set())
