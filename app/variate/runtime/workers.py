"""A thread pool in which a long task lets the queued ones have a turn.

A task that belongs to a request runs for one time slice. At its next checkpoint it goes to the back
of the queue, asleep on its own thread, and a new thread serves the queue in its place. The thread
that reaches it there wakes it, and ends. So the number of running threads stays the same.

Unlike the standard pool, this one still works for a thread that outlives the main one.
"""

import atexit
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any, NamedTuple, ParamSpec, TypeVar

from variate.numerics.checkpoints import this_thread
from variate.runtime.stopping import stoppable

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

SLICE_SECONDS = 0.02
# A sleeping task may hold a lock for which all the running ones wait, so it never sleeps for good.
_LONGEST_SLEEP_SECONDS = 1


class _Task(NamedTuple):
    future: Future[Any]
    signal: threading.Event | None
    call: Callable[[], Any]


class Workers(Executor):
    def __init__(self, count: int, name: str) -> None:
        self._crew = _Crew(count, name)
        # The threads refer only to the crew, so they end when the pool is dropped.
        weakref.finalize(self, self._crew.dismiss).atexit = False

    def submit(
        self, fn: Callable[Arguments, Outcome], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Outcome]:
        return self.submit_for(None, partial(fn, *args, **kwargs))

    def submit_for(
        self, signal: threading.Event | None, function: Callable[..., Outcome], *arguments: Any
    ) -> Future[Outcome]:
        """Submit a task of the request that `signal` stops."""
        task = _Task(Future(), signal, partial(stoppable, signal, function, *arguments))
        self._crew.add(task)
        return task.future


class _Crew:
    def __init__(self, count: int, name: str) -> None:
        self._count, self._name, self._started = count, name, 0
        # Tasks, the events on which tasks sleep, and None for a thread to end.
        self._queue: SimpleQueue[_Task | threading.Event | None] = SimpleQueue()
        self._lock = threading.Lock()
        # By request: how many of its tasks have begun, and those that wait for one of them to end.
        self._begun: defaultdict[object, int] = defaultdict(int)
        self._deferred: defaultdict[object, deque[_Task]] = defaultdict(deque)

    def add(self, task: _Task) -> None:
        if self._started < self._count:
            with self._lock:
                if self._started < self._count:
                    self._start_thread()
                    self._started += 1
        self._queue.put(task)

    def dismiss(self) -> None:
        for _ in range(self._started):
            self._queue.put(None)

    def _start_thread(self) -> None:
        threading.Thread(target=self._serve, name=self._name, daemon=True).start()

    def _serve(self) -> None:
        while isinstance(entry := self._queue.get(), _Task):
            if self._begin(entry):
                self._run(entry)
            # An idle thread must not keep the last task's inputs and results alive.
            del entry
        if entry is not None:
            entry.set()

    def _begin(self, task: _Task) -> bool:
        """Sleeping tasks keep their memory, so a request never has more begun than threads."""
        with self._lock:
            if task.signal and self._begun[task.signal] >= self._count:
                self._deferred[task.signal].append(task)
                return False
            self._begun[task.signal] += 1
            return True

    def _run(self, task: _Task) -> None:
        future, signal, call = task
        _running.add(future)
        if signal:
            self._start_slice(future, None)
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
            # The error's traceback has this frame, which must not lead back to the error.
            del task
        finally:
            this_thread.time_limit = None
            _running.discard(future)
            _long_tasks.pop(future, None)
            del future, call
            self._end(signal)

    def _end(self, signal: threading.Event | None) -> None:
        with self._lock:
            self._begun[signal] -= 1
            if not self._begun[signal]:
                del self._begun[signal]
            for task in self._deferred.pop(signal, ()):
                self._queue.put(task)

    def _start_slice(self, future: Future[Any], turn: threading.Event | None) -> None:
        this_thread.time_limit = monotonic() + SLICE_SECONDS, partial(self._give_way, future, turn)

    def _give_way(self, future: Future[Any], turn: threading.Event | None) -> None:
        _long_tasks[future] = this_thread.signal
        # A task that woke early still has its place in the queue.
        if not self._queue.empty() and (turn is None or turn.is_set()):
            self._start_thread()
            self._queue.put(turn := threading.Event())
            turn.wait(_LONGEST_SLEEP_SECONDS)
        self._start_slice(future, turn)


# Of all pools: the running tasks, and the requests of those that have used up a time slice.
_running: set[Future[Any]] = set()
_long_tasks: dict[Future[Any], threading.Event | None] = {}


def has_long_task(signal: threading.Event) -> bool:
    """Whether a task of this request has used up a time slice, and has not ended yet."""
    return signal in _long_tasks.copy().values()


def forget_tasks() -> None:
    """For a forked child, which has none of the threads that ran them."""
    _running.clear()
    _long_tasks.clear()


@atexit.register
def _wait_for_tasks() -> None:
    """A thread that is still compiling when the process tears LLVM down would crash it."""
    wait(_running.copy())
