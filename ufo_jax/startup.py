"""One-off costs: the folder that keeps compiled code, and the time spent compiling or loading it.

That time is booked in a ledger and left out of `clock`, which is what time limits run on. Each thread has a ledger of
its own, except that the threads of one solve share their caller's.
"""

import functools
import gc
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


class Ledger:
    def __init__(self) -> None:
        self._lock, self._open, self._since, self._seconds = threading.Lock(), 0, 0.0, 0.0

    def book(self, opened: int) -> tuple[float, float]:
        """Opens or closes that many blocks of start-up. Returns the time, and how much start-up there has been."""
        with self._lock:
            now = time.perf_counter()
            self._seconds += now - self._since if self._open else 0.0
            self._open, self._since = self._open + opened, now
            return now, self._seconds


class _Thread(threading.local):
    def __init__(self) -> None:
        self.ledger = Ledger()


this_thread = _Thread()

# JAX's disk cache is process-wide, so only the command line and `warmup` ask for it.
jax_disk_cache = threading.Event()


@contextmanager
def starting_up() -> Iterator[None]:
    """Books the time of the block as start-up. Blocks may nest."""
    this_thread.ledger.book(1)
    try:
        yield
    finally:
        this_thread.ledger.book(-1)


def startup_seconds() -> float:
    return this_thread.ledger.book(0)[1]


def clock() -> float:
    """Wall seconds, standing still during start-up work."""
    now, startup = this_thread.ledger.book(0)
    return now - startup


def own_the_process(threads: int | None = None) -> None:
    """Sets what only the command line and our own workers may set. It goes before NumPy and JAX are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    if threads:
        os.environ["PJRT_NPROC"] = str(threads)  # XLA's pools, for compiling as well as running
    gc.set_threshold(200_000)  # importing JAX and Numba makes many objects, and next to no garbage
    jax_disk_cache.set()


@functools.cache
def cache_folder() -> Path | None:
    """The user's private folder for compiled code, or None when it cannot be written."""
    folder = Path(os.environ.get("UFO_JAX_CACHE") or platformdirs.user_cache_dir("ufo_jax"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


@functools.cache
def announce_compilation() -> None:
    """Says, once for each process, why nothing seems to happen."""
    kept = (
        "Each is compiled once, then kept" if cache_folder() else "Set UFO_JAX_CACHE to a writable folder to keep them"
    )
    logging.getLogger("ufo_jax").warning("Compiling kernels, outside the time limit. %s.", kept)
