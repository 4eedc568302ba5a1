"""What this process is allowed: cores and memory."""

import functools
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ufo_jax.errors import InputError
from ufo_jax.model.options import non_negative

MOST_DEFAULT_MEMORY = 8 * 10**9
_FRESH_SECONDS = 0.1
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?)b?|b)\s*", re.IGNORECASE)


def allowed_cores() -> int:
    """By the affinity mask, and by the quota of a control group."""
    import loky

    return int(loky.cpu_count())


def parse_memory(limit: int | str | None) -> int:
    """Bytes, from a number or a text such as "4GB" (10⁹) or "512MiB" (2²⁰)."""
    if limit is None:
        return _default_memory(int(time.monotonic() / _FRESH_SECONDS))
    if not isinstance(limit, str):
        return int(min(non_negative(limit, "the memory limit"), 2**62))
    if not (match := _SIZE.fullmatch(limit)):
        raise InputError(f"the memory limit must be a size with a unit, such as 500MB or 4GB, not {limit!r}")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower()))


@functools.lru_cache(1)
def _default_memory(_moment: int) -> int:
    """Finding it out takes longer than a small query does."""
    return min(available_memory() // 2, MOST_DEFAULT_MEMORY)


def available_memory(root: Path = Path("/")) -> int:
    """What the machine has free, or less if a control group around this process allows less."""
    available = int(psutil.virtual_memory().available)
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, name = line.split(":", 2)
        files = ("memory.limit_in_bytes" if controller else "memory.max", "memory.stat")  # version 1 or 2
        for group in (Path(name), *Path(name).parents):
            folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
            with suppress(OSError, ValueError):  # no such controller here, or no limit
                limit, usage = ((folder / file).read_text() for file in files)
                held = sum(map(int, re.findall(r"^(?:anon|total_rss) (\d+)", usage, re.MULTILINE)))
                available = min(available, max(0, int(limit) - held))
    return available
