"""The places where long work can be stopped, or can let other work have a turn.

Any loop that may run for more than a few milliseconds calls `checkpoint`. What then happens is set
for each thread by `runtime/stopping.py`. By default nothing does.
"""

import threading
from collections.abc import Callable
from time import monotonic


class Stopped(BaseException):
    """The work was called off. Like a cancellation, this is no error for a handler to catch."""


class _ThreadState(threading.local):
    signal: threading.Event | None = None
    # When the thread's time is up, and what to call at the first checkpoint after that.
    time_limit: tuple[float, Callable[[], None]] | None = None


this_thread = _ThreadState()


def checkpoint() -> None:
    if (signal := this_thread.signal) and signal.is_set():
        raise Stopped
    if (limit := this_thread.time_limit) and monotonic() > limit[0]:
        limit[1]()


def before_long_step() -> None:
    """A checkpoint before a step that has none, and is sure to take longer than any time limit."""
    if limit := this_thread.time_limit:
        limit[1]()
