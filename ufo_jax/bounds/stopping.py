"""Gives up planning part-way. It has many layers and keeps nothing, so an exception suits it better than a flag."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

Made = TypeVar("Made")

_stopped = ContextVar[Callable[[], bool] | None]("stopped", default=None)


class _Stopped(Exception):
    pass


def checkpoint() -> None:
    if (stopped := _stopped.get()) and stopped():
        raise _Stopped


def unless(stopped: Callable[[], bool], make: Callable[[], Made]) -> Made | None:
    """None if `stopped` is true at some checkpoint."""
    token = _stopped.set(stopped)
    try:
        return make()
    except _Stopped:
        return None
    finally:
        _stopped.reset(token)
