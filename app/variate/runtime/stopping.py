"""Stops work that nobody waits for any more. `parallel_map` looks before each of its items."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


class Stopped(BaseException):
    """The work was called off. Like a cancellation, this is no error for a handler to catch."""


class _Current(threading.local):
    signal: threading.Event | None = None


_current = _Current()


def stoppable(
    signal: threading.Event | None, function: Callable[..., Outcome], *arguments: Any
) -> Outcome:
    """Call `function`, which raises `Stopped` at its first checkpoint after `signal` is set."""
    outer, _current.signal = _current.signal, signal
    try:
        checkpoint()
        return function(*arguments)
    finally:
        _current.signal = outer


def current_signal() -> threading.Event | None:
    """The signal that stops this thread's work, to hand to the threads that help with it."""
    return _current.signal


def checkpoint() -> None:
    if (signal := _current.signal) and signal.is_set():
        raise Stopped
