"""Many instances side by side, in processes of our own or on the caller's executor."""

import inspect
import json
import queue
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ufo_jax.errors import InputError, InputWarning
from ufo_jax.formats.files import FileName
from ufo_jax.model.options import at_least
from ufo_jax.notebook import LiveLine
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.jobs.instances import Instance, is_file_name
from ufo_jax.solve.jobs.journal import Journal
from ufo_jax.solve.jobs.lines import Line, as_json, cases_line, result_line
from ufo_jax.solve.machine import MOST_DEFAULT_MEMORY, allowed_cores, available_memory, parse_memory
from ufo_jax.solve.parallel.executors import Link, Pool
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
    jobs = [_prepared(instance, place, task, options) for place, instance in enumerate(instances)]
    threads = None if threads is None else at_least(1, threads, "the number of threads")
    pool = None if executor is None else Pool(executor)
    journal = None if results is None else Journal(results, (file for job in jobs for file in job.files))
    return _counted(_lines(jobs, pool, threads, journal), len(jobs), progress)


def _prepared(given: "Instance | Model | FileName", place: int, task: Any, options: dict[str, Any]) -> Instance:
    job = given if isinstance(given, Instance) else Instance(given)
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
    known = [journal and journal.finished(digest) for digest in digests]
    waiting = [(job, digest) for job, digest, line in zip(jobs, digests, known, strict=True) if not line]
    yield from filter(None, known)
    if not waiting:
        return
    with ExitStack() as stack:
        stack.callback(journal.close if journal else list)
        waiting = [(job.anywhere() if pool else job, digest) for job, digest in waiting]
        limits = {"threads": threads or 1}
        if not pool:
            workers, limits = _shared_out([job for job, _ in waiting], threads or allowed_cores())
            pool = Pool(processes := Processes(workers, limits["threads"]))
            stack.callback(processes.kill)
        link, futures = pool.link(), dict[Future[Line | None], tuple[Instance, str]]()
        stack.callback(link.cut, futures)
        for job, digest in waiting:
            futures[_submitted(pool, job, limits, link)] = job, digest
        for future in _as_they_finish(futures, link):
            job, digest = futures[future]
            error = InputError("it was cancelled") if future.cancelled() else future.exception()
            if line := _failure(job, error) if error else future.result():
                if journal:
                    journal.add(line := line | {"digest": digest})
                yield line


def _shared_out(jobs: list[Instance], cores: int) -> tuple[int, dict[str, int]]:
    """How many processes fit in the memory that is free, and the limits of each."""
    asked = max(parse_memory(job.options.get("memory_limit", _LEAST_SHARE)) for job in jobs)
    free = available_memory()
    workers = max(1, min(cores, len(jobs), free // (asked + _IDLE_WORKER)))
    return workers, {"threads": cores // workers, "memory_limit": min(MOST_DEFAULT_MEMORY, free // 2 // workers)}


def _submitted(pool: Pool, job: Instance, limits: dict[str, int], link: Link) -> Future[Line | None]:
    try:
        return pool.submit(answer, job, limits, link)
    except BrokenExecutor as error:
        (failed := Future[Line | None]()).set_exception(error)
        return failed


def _as_they_finish(futures: Iterable[Future[Line | None]], link: Link) -> Iterator[Future[Line | None]]:
    """After Ctrl-C, only those that are in hand and answer soon."""
    done, left, deadline = queue.SimpleQueue[Future[Line | None]](), 0, None
    for future in futures:
        future.add_done_callback(done.put)
        left += 1
    while left and (deadline is None or time.monotonic() < deadline):
        finished = None
        with (budget := Budget(memory_limit=0)).running(), suppress(queue.Empty):
            finished = done.get(timeout=_PAUSE)
        if budget.cause and deadline is None:
            deadline = time.monotonic() + _GRACE
            link.cut()
        left -= finished is not None
        if finished and (deadline is None or not (finished.cancelled() or finished.exception())):
            yield finished


def answer(job: Instance, limits: dict[str, int], link: Link) -> Line | None:
    """Runs on a worker. None if the batch has been stopped."""
    if link.is_cut():
        return None
    from ufo_jax.solve.jobs.loading import load

    alone = threading.current_thread() is threading.main_thread()  # catching warnings is process-wide
    with (
        warnings.catch_warnings(record=True, action="always", category=InputWarning) if alone else nullcontext() as log
    ):
        loaded = load(replace(job, options={"memory_limit": link.memory()} | limits | dict(job.options)))
        result = loaded.solve(stop=link.is_cut)
    line = (result_line if loaded.cases is None else cases_line)(loaded, result)
    line |= {f"{kind}_file": str(file) for kind in ("evidence", "query") if is_file_name(file := getattr(job, kind))}
    return json.loads(as_json(line | ({"warnings": [str(warning.message) for warning in log]} if log else {})))


def _failure(job: Instance, error: BaseException) -> Line:
    died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
    cause = "its worker died, perhaps for want of memory" if died else f"{type(error).__name__}: {error}"
    return {"model": job.name, "error": str(error) if isinstance(error, InputError) else cause}
