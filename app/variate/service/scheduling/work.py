"""Runs a request's steps: within the budgets, on the right thread, until its deadline.

| A step of            | runs on                                                         |
|----------------------|-----------------------------------------------------------------|
| under `BRIEF_NS`     | the event loop                                                  |
| under `SHORT_NS`     | threads that longer steps never use                             |
| under `LONG_NS`      | the pool                                                        |
| more, if it is tiled | the pool, tile by tile, from a thread that only hands them over |
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

from variate.numerics.caching import lazy_property
from variate.runtime.errors import TooLarge
from variate.runtime.pool import executor, take_turns, threads
from variate.runtime.stopping import stoppable
from variate.service.problems import HttpError, no_room
from variate.service.scheduling.admission import LONG_NS, SHORT_NS, Admission, Cost, Reservation
from variate.service.scheduling.memory import memory_budget
from variate.service.settings import Settings
from variate.service.transport.request_io import RequestIO

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Work that is shorter than this would spend most of its time changing threads.
BRIEF_NS = 400_000
# Less is not counted: a connection's own buffers take as much.
_LITTLE_MEMORY = 256 * 2**10
# A request that waits longer than this for its client to read is not using the cores.
_IDLE_SECONDS = 0.02


class Executors:
    """What the requests of one process share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, count = settings, settings.threads_per_worker
        # On a GPU, the smallest job may have to wait for a compiler.
        self.brief_ns = 0 if settings.backend == "cupy" else BRIEF_NS
        self.admission = Admission(memory_budget(settings), count)
        self.short_threads = ThreadPoolExecutor(count, "variate-short")
        self.long_threads = ThreadPoolExecutor(8 * count, "variate-long", take_turns)
        # Held for each piece of work that needs the GIL throughout: one in a round of the loop.
        self.loop_turn = asyncio.Lock()


class Work:
    """One request's work. As long as that is brief and small, this keeps no account of it."""

    _reservation: Reservation | None = None
    _queued_seconds = 0.0
    _computed_seconds = 0.0

    def __init__(self, executors: Executors, io: RequestIO) -> None:
        self.executors = executors
        self._io = io

    async def admit(self, memory: int, nanoseconds: int = 0) -> None:
        """Wait until the request may hold this much memory in all, for a step of this length."""
        if nanoseconds < self.executors.brief_ns:
            if memory < _LITTLE_MEMORY and self._reservation is None:
                return
            nanoseconds = 0
        self.check(memory, nanoseconds)
        admission, cost = self.executors.admission, Cost(memory, nanoseconds)
        self._reservation = self._reservation or Reservation()
        if admission.try_hold(self._reservation, cost):
            return
        if admission.is_queue_full:
            raise no_room()
        admitted = admission.enqueue(self._reservation, cost)
        patience = self.executors.settings.queue_seconds - self._queued_seconds
        self._queued_seconds += await self._wait(admitted, patience)
        if not admitted.done():
            raise no_room()

    def check(self, memory: int, nanoseconds: int = 0) -> None:
        """Refuse what could never be admitted."""
        if memory > (budget := self.executors.admission.memory_budget):
            raise TooLarge("The memory that the request needs, in bytes,", budget, "memory_bytes")
        what = "The request's estimated cost, in seconds of one core,"
        self.executors.settings.check("max_cost_seconds", nanoseconds / 1e9, what)

    async def run(
        self,
        nanoseconds: int,
        function: Callable[..., Outcome],
        *arguments: Any,
        is_tiled: bool = False,
    ) -> Outcome:
        """Call `function`. One that `is_tiled` spends its time in `parallel_map`."""
        if nanoseconds < self.executors.brief_ns:
            return function(*arguments)
        place = self._place(nanoseconds, is_tiled=is_tiled)
        return await self._outcome(self._start(place, function, *arguments))

    async def in_order(
        self, nanoseconds: int, function: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> AsyncGenerator[Outcome]:
        """`function` of each item, never more than `items_ahead` of the reader."""
        place = self._place(nanoseconds, is_tiled=False)
        started = (self._start(place, function, item) for item in items)
        ahead = deque(islice(started, items_ahead()))
        try:
            while ahead:
                outcome = await self._outcome(ahead.popleft())
                ahead.extend(islice(started, 1))
                yield outcome
        finally:
            for future in ahead:
                future.cancel()

    @contextmanager
    def sending(self) -> Iterator[None]:
        """While the client keeps the request waiting, others may have its share of the cores."""
        if (reservation := self._reservation) is None:
            yield
            return
        hold, held = self.executors.admission.hold, reservation.held
        idle = asyncio.get_running_loop().call_later(
            _IDLE_SECONDS, hold, reservation, Cost(held.memory)
        )
        try:
            yield
        finally:
            idle.cancel()
        if reservation.held is not held:
            hold(reservation, held)

    def end(self) -> None:
        """Stop whatever still runs, and give back what the request holds."""
        if self._reservation:
            self._stop.set()
            self._io.departure().cancel()
            self.executors.admission.leave(self._reservation)

    @lazy_property
    def _stop(self) -> threading.Event:
        return threading.Event()

    def _place(self, nanoseconds: int, *, is_tiled: bool) -> Executor:
        if nanoseconds < SHORT_NS:
            return self.executors.short_threads
        return self.executors.long_threads if is_tiled and nanoseconds >= LONG_NS else executor()

    def _start(
        self, place: Executor, function: Callable[..., Outcome], *arguments: Any
    ) -> asyncio.Future[Outcome]:
        return asyncio.wrap_future(place.submit(stoppable, self._stop, function, *arguments))

    async def _outcome(self, future: asyncio.Future[Outcome]) -> Outcome:
        deadline = self.executors.settings.deadline_seconds
        try:
            if not future.done():
                left = deadline - self._computed_seconds
                self._computed_seconds += await self._wait(future, left)
            if future.done():
                return future.result()
        finally:
            future.cancel()
        detail = f"The computation met its deadline of {deadline:g} s (VARIATE_DEADLINE_SECONDS)"
        raise HttpError(504, detail)

    async def _wait(self, future: asyncio.Future[Any], seconds: float) -> float:
        """Wait for the future, at most `seconds` and while the client stays. Returns how long."""
        start, gone = time.monotonic(), self._io.departure()
        await asyncio.wait([future, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if gone.done():
            raise ClientDisconnect
        return time.monotonic() - start


def items_ahead() -> int:
    return 2 * threads()
