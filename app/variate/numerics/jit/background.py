"""The thread that compiles, so that no call has to wait for it."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import cache
from queue import Queue

from variate.numerics.jit.failures import note_failure

# Past this many, further work is dropped. Whoever still needs it will ask again.
_MAX_PENDING = 64

_pending: set[Hashable] = set()
_Work = tuple[Hashable, Callable[[], object]]


def in_background(key: Hashable, work: Callable[[], object]) -> None:
    """Run `work` soon, unless work with this key is already waiting or running."""
    if key not in _pending and len(_pending) < _MAX_PENDING:
        _pending.add(key)
        _queue().put((key, work))


def is_pending(key: Hashable) -> bool:
    return key in _pending


def wait_for_compiler() -> None:
    """Return once everything asked for so far is compiled. Benchmarks and tests need this."""
    _queue().join()


@cache
def _queue() -> Queue[_Work]:
    queue: Queue[_Work] = Queue()
    # A daemon, so that a script does not stay to compile what it will never run.
    threading.Thread(target=_serve, args=(queue,), name="variate-compiler", daemon=True).start()
    return queue


def _serve(queue: Queue[_Work]) -> None:
    while True:
        key, work = queue.get()
        try:
            work()
        except Exception:
            note_failure("Compiling")
        finally:
            _pending.discard(key)
            del key, work
            queue.task_done()


def _forget_thread() -> None:
    _queue.cache_clear()
    _pending.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_thread)
