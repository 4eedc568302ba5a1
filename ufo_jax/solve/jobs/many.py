"""Many instances side by side, in processes of our own or on the caller's executor."""

import inspect
import json
import math
import queue
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ufo_jax.errors import InputError, InputWarning
from ufo_jax.formats.files import FileName, is_replaceable
from ufo_jax.model.options import at_least
from ufo_jax.notebook import LiveLine
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.jobs.instances import Instance, is_file_name
from ufo_jax.solve.jobs.journal import Journal
from ufo_jax.solve.jobs.lines import Line, as_json, cases_line, result_line
from ufo_jax.solve.machine import MOST_DEFAULT_MEMORY, allowed_cores, available_memory, parse_memory
from ufo_jax.solve.parallel.executors import Pool
from ufo_jax.solve.parallel.link import Link
from ufo_jax.solve.parallel.processes import Processes

if TYPE_CHECKING:
    from ufo_jax.model.model import Model

_OPTIONS = "time_limit memory_limit seed algorithm underflow solutions order start gap confidence"
_IDLE_WORKER, _LEAST_SHARE = 4 * 10**8, 5 * 10**8  # bytes
_GRACE = 0.6  # seconds for the instances in hand to answer after Ctrl-C
_PAUSE = 0.05


def solve_many(
    instances: Iterable["Instance | Model | FileName"],
    *,
    task: Any = None,
    executor: Any = None,
    threads: int | None = None,
    results: FileName | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Generator[Line, None, None]:
    """Yields each instance's JSON line as it finishes. A failure is a line with an `error`.

    `task` and the options, limits included, are for each instance that has none of its own. `threads` is the cores to
    share out, or on an executor those of each instance. `results` names a file to keep the lines in, and to go on from.
    `progress` is called with how many are done, and how many there are.
    """
    if is_file_name(instances) or not isinstance(instances, Iterable):
        raise InputError("expected a list of instances, models or files' names")
    given = [item if isinstance(item, Instance) else Instance(item) for item in instances]
    jobs = [_prepared(instance, place, task, options) for place, instance in enumerate(given)]
    counts = Counter(str(job.name) for job, own in zip(jobs, given, strict=True) if own.name or is_file_name(own.model))
    threads = None if threads is None else at_least(1, threads, "the number of threads")
    pool = None if executor is None else Pool(executor)
    files, names = (file for job in jobs for file in job.files), {name for name, n in counts.items() if n == 1}
    journal = None if results is None else Journal(results, files, names)
    return _counted(_lines(jobs, pool, threads, journal), len(jobs), progress)


def _prepared(job: Instance, place: int, task: Any, options: dict[str, Any]) -> Instance:
    name = job.name or (str(job.model) if is_file_name(job.model) else f"model {place}")
    options = {key: value for key, value in (options | dict(job.options)).items() if value is not None}
    for key in sorted(options.keys() - set(_OPTIONS.split())):
        raise InputError(f"a batch has no option {key}; it has {_OPTIONS.replace(' ', ', ')}")
    Budget(**{key: options[key] for key in options.keys() & inspect.signature(Budget).parameters})
    return replace(job, name=str(name), task=job.task or task, options=options).with_companions()


def _counted(
    lines: Generator[Line, None, None], total: int, progress: Callable[[int, int], None] | None
) -> Generator[Line, None, None]:
    live = LiveLine()
    report = progress or (lambda done, _: live.show(lambda: f"{done} of {total} done"))
    with closing(lines), closing(live):
        report(0, total)
        for done, line in enumerate(lines, 1):
            report(done, total)
            yield line


def _lines(
    jobs: list[Instance], pool: Pool | None, threads: int | None, journal: Journal | None
) -> Generator[Line, None, None]:
    digests = [job.digest() if journal else "" for job in jobs]
    known = [journal and journal.finished.get(digest) for digest in digests]
    waiting = [(job, digest) for job, digest, line in zip(jobs, digests, known, strict=True) if not line]
    yield from filter(None, known)
    if not waiting:
        return
    with ExitStack() as stack:
        if journal:
            stack.callback(journal.close)
        cores = None if pool else threads or allowed_cores()
        workers, memory = _shared_out([job for job, _ in waiting], cores) if cores else (1, None)
        pool = stack.enter_context(closing(pool or Pool(Processes(workers, cores))))
        link = pool.link((cores or threads or 1) // workers)
        flight = stack.enter_context(closing(_Flight(pool, link, memory, journal)))
        for job, digest in waiting:
            flight.submit(job if cores else job.anywhere(), digest)
        yield from flight.lines(cores)


def _shared_out(jobs: list[Instance], cores: int) -> tuple[int, int]:
    """How many processes fit in the memory that is free, and the default memory limit of each."""
    asked = max(parse_memory(job.options.get("memory_limit", _LEAST_SHARE)) for job in jobs)
    free = available_memory()
    workers = max(1, min(cores, len(jobs), free // (asked + _IDLE_WORKER)))
    return workers, min(MOST_DEFAULT_MEMORY, free // 2 // workers)


class _Flight:
    """The instances that are out. A line is stored as it comes in, however slowly the caller takes them."""

    def __init__(self, pool: Pool, link: Link, memory: int | None, journal: Journal | None) -> None:
        self._pool, self._link, self._memory, self._journal = pool, link, memory, journal
        self._futures, self._arrived = list[Future[Line | None]](), queue.SimpleQueue[Line | InputError | None]()
        self._deadline = math.inf  # for answers, once the batch is stopped

    def submit(self, job: Instance, digest: str) -> None:
        try:
            for pipe in (file for file in job.files if not is_replaceable(file) and not file.is_dir()):
                raise InputError(f"{pipe}: a batch needs files that can be read again, and this is a pipe or a device")
            future = self._pool.submit(answer, job, self._memory, self._link)
        except (BrokenExecutor, InputError) as error:
            (future := Future[Line | None]()).set_exception(error)
        self._futures.append(future)
        future.add_done_callback(partial(self._arrive, job, digest))

    def lines(self, cores: int | None) -> Iterator[Line]:
        """After Ctrl-C, only those that are in hand and answer soon. The last few instances share all the `cores`."""
        left = len(self._futures)
        while left and (time.monotonic() < self._deadline or not self._arrived.empty()):
            line = None
            with (budget := Budget(memory_limit=0)).running(), suppress(queue.Empty):
                line, left = self._arrived.get(timeout=_PAUSE), left - 1
            if budget.cause and self._deadline == math.inf:
                self._deadline = time.monotonic() + _GRACE
                self._link.tell(0)
            elif line and cores and 0 < left < self._pool.slots and self._deadline == math.inf:
                self._link.tell(cores // left)
            if isinstance(line, InputError):
                raise line
            if line:
                yield line

    def close(self) -> None:
        self._deadline = -math.inf
        self._link.close(self._futures)

    def _arrive(self, job: Instance, digest: str, future: Future[Line | None]) -> None:
        error = InputError("it was cancelled") if future.cancelled() else future.exception()
        line = future.result() if not error else _failure(job, error) if self._deadline == math.inf else None
        try:
            if line and self._journal:
                self._journal.add(line := line | {"digest": digest})
            self._arrived.put(line)
        except InputError as unwritable:
            self._arrived.put(unwritable)


def answer(job: Instance, memory: int | None, link: Link) -> Line | None:
    """Runs on a worker. None if the batch has been stopped."""
    if link.is_cut():
        return None
    from ufo_jax.solve.jobs.loading import load

    alone = threading.current_thread() is threading.main_thread()  # catching warnings is process-wide
    with (
        warnings.catch_warnings(record=True, action="always", category=InputWarning) if alone else nullcontext() as log
    ):
        loaded = load(replace(job, options={"memory_limit": memory or link.memory()} | dict(job.options)))
        result = loaded.solve(stop=link.is_cut, threads=link.threads)
    line = (result_line if loaded.cases is None else cases_line)(loaded, result)
    line |= {f"{kind}_file": str(file) for kind in ("evidence", "query") if is_file_name(file := getattr(job, kind))}
    return json.loads(as_json(line | ({"warnings": [str(warning.message) for warning in log]} if log else {})))


def _failure(job: Instance, error: BaseException) -> Line:
    died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
    cause = "its worker died, perhaps for want of memory" if died else f"{type(error).__name__}: {error}"
    return {"model": job.name, "error": str(error) if isinstance(error, InputError) else cause}
