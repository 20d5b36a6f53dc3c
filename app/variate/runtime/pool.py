"""The threads that tiles run on. NumPy releases the GIL, so they use every core."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from loky import cpu_count

from variate.numerics.checkpoints import before_long_step
from variate.runtime.stopping import checkpoint, current_signal, is_time_limited
from variate.runtime.workers import SLICE_SECONDS, Workers, forget_tasks

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_chosen_threads: int | None = None
_role = threading.local()


def set_threads(count: int | None) -> None:
    """Compute on `count` threads from now on. `None` is one for each core."""
    global _chosen_threads  # noqa: PLW0603
    _chosen_threads = count
    executor.cache_clear()


@cache
def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(cpu_count())


def threads() -> int:
    return _chosen_threads or available_cores()


@cache
def executor() -> Workers:
    return Workers(threads(), "variate")


def take_turns() -> None:
    """Have this thread's maps queue each item on the pool, so that they share it with others."""
    _role.takes_turns = True


def parallel_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`function` of each item, in order. Each item is a checkpoint at which the work can stop.

    The caller works too and never waits for a helper that has not started, so this may be called
    from the pool's own threads.
    """
    if hasattr(_role, "takes_turns"):
        return _in_turns(function, items)
    checkpoint()
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        return [function(item) for item in first]
    if is_time_limited():
        # Waiting for a helper could take any time.
        return [_after_checkpoint(function, item) for item in chain(first, rest)]

    queue, lock, stop = enumerate(chain(first, rest)), threading.Lock(), threading.Event()
    outcomes: dict[int, Outcome] = {}

    def work() -> None:
        try:
            while not stop.is_set():
                with lock:
                    entry = next(queue, None)
                if entry is None:
                    return
                checkpoint()
                outcomes[entry[0]] = function(entry[1])
        finally:
            stop.set()

    helpers = [executor().submit_for(current_signal(), work) for _ in range(threads() - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                _join(helper)
    return [outcomes[number] for number in range(len(outcomes))]


def _after_checkpoint(function: Callable[[Item], Outcome], item: Item) -> Outcome:
    checkpoint()
    return function(item)


def _join(helper: Future[None]) -> None:
    """The helper may be asleep in the pool's queue, and need this thread's turn to go on."""
    while not wait([helper], SLICE_SECONDS).done:
        before_long_step()
    helper.result()


def _in_turns(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    started = (executor().submit_for(current_signal(), function, item) for item in items)
    ahead = deque(islice(started, 2 * threads()))
    outcomes = []
    try:
        while ahead:
            outcomes.append(ahead.popleft().result())
            ahead.extend(islice(started, 1))
    finally:
        for future in ahead:
            future.cancel()
    return outcomes


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=executor.cache_clear)
    os.register_at_fork(after_in_child=forget_tasks)
