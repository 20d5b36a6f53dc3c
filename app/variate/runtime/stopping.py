"""Stops work at its next checkpoint: when nobody waits for it any more, or when its time is up."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

from variate.numerics.checkpoints import Stopped, checkpoint, this_thread

__all__ = [
    "OutOfTime",
    "Stopped",
    "checkpoint",
    "current_signal",
    "is_time_limited",
    "stoppable",
    "time_limited",
]

Outcome = TypeVar("Outcome")


class OutOfTime(Stopped):
    """The work took longer than `time_limited` allowed."""


def stoppable(
    signal: threading.Event | None, function: Callable[..., Outcome], *arguments: Any
) -> Outcome:
    """Call `function`, which raises `Stopped` at its first checkpoint after `signal` is set."""
    outer, this_thread.signal = this_thread.signal, signal
    try:
        checkpoint()
        return function(*arguments)
    finally:
        this_thread.signal = outer


def current_signal() -> threading.Event | None:
    """The signal that stops this thread's work, to hand to the threads that help with it."""
    return this_thread.signal


def time_limited(seconds: float, function: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Call `function`, which raises `OutOfTime` at its first checkpoint after so many seconds."""
    this_thread.time_limit = monotonic() + seconds, _give_up
    try:
        return function(*arguments)
    finally:
        this_thread.time_limit = None


def is_time_limited() -> bool:
    return (limit := this_thread.time_limit) is not None and limit[1] is _give_up


def _give_up() -> None:
    raise OutOfTime
