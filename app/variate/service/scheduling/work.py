"""Runs a request's steps: within the budgets, on the right thread, until its deadline.

| A step of            | runs on                                                         |
|----------------------|-----------------------------------------------------------------|
| under `BRIEF_NS`     | the event loop                                                  |
| under `SHORT_NS`     | threads that longer steps never use                             |
| under `LONG_NS`      | the pool                                                        |
| more, if it is tiled | the pool, tile by tile, from a thread that only hands them over |

An estimate can be far too low. A step that outlasts it on the event loop is begun again on the
pool. On a thread it takes turns with the others, is counted as long, and has its memory measured.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

from variate.numerics.caching import lazy_property
from variate.runtime.errors import TooLarge
from variate.runtime.pool import executor, take_turns, threads
from variate.runtime.stopping import OutOfTime, stoppable, time_limited
from variate.runtime.workers import SLICE_SECONDS, Workers, has_long_task
from variate.service.problems import HttpError, no_room
from variate.service.scheduling.admission import (
    LITTLE_MEMORY,
    LONG_NS,
    SHORT_NS,
    Admission,
    Cost,
    Reservation,
)
from variate.service.scheduling.memory import memory_budget
from variate.service.scheduling.overruns import MemoryGuard
from variate.service.settings import Settings
from variate.service.transport.request_io import RequestIO

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Work that is shorter than this would spend most of its time changing threads.
BRIEF_NS = 400_000
# How long a step that was estimated to be brief may really keep the event loop.
_MOST_LOOP_SECONDS = 0.004
# A request that waits longer than this for its client to read is not using the cores.
_IDLE_SECONDS = 0.02


class Executors:
    """What the requests of one process share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, count = settings, settings.threads_per_worker
        # On a GPU, the smallest job may have to wait for a compiler.
        self.brief_ns = 0 if settings.backend == "cupy" else BRIEF_NS
        self.admission = Admission(memory_budget(settings), count)
        self.memory_guard = MemoryGuard(self.admission)
        self.short_threads = Workers(count, "variate-short")
        self.long_threads = ThreadPoolExecutor(8 * count, "variate-long", take_turns)
        self._loop_turn = asyncio.Lock()

    async def next_loop_turn(self) -> None:
        """Wait to write a piece of a large reply. Each round of the event loop has one of those."""
        async with self._loop_turn:
            await asyncio.sleep(0)


class Work:
    """One request's work. It reserves nothing as long as its steps are brief and small."""

    _reservation: Reservation | None = None
    _memory = 0
    _queued_seconds = 0.0
    _computed_seconds = 0.0

    def __init__(self, executors: Executors, io: RequestIO) -> None:
        self.executors = executors
        self._io = io

    async def admit(self, memory: int, nanoseconds: int = 0, *, spare: int = 0) -> None:
        """Wait until the request may hold this much memory in all, for a step of this length."""
        self._memory = memory
        if nanoseconds < self.executors.brief_ns:
            if memory < LITTLE_MEMORY and self._reservation is None:
                return
            nanoseconds = 0
        self.check(memory, nanoseconds)
        admission, cost = self.executors.admission, Cost(memory, nanoseconds, spare)
        self._reservation = self._reservation or Reservation()
        if admission.try_hold(self._reservation, cost):
            return
        if admission.is_queue_full:
            raise no_room()
        decision = admission.enqueue(self._reservation, cost)
        patience = self.executors.settings.queue_seconds - self._queued_seconds
        self._queued_seconds += await self._wait(decision, patience)
        if not (decision.done() and decision.result()):
            raise no_room()

    async def admit_body(self, size: int) -> None:
        """Bodies must not fill the budget, or none of them would have room for its results."""
        budget = self.executors.admission.memory_budget
        await self.admit(size, spare=min(budget // 8, max(budget - size, 0) // 2))

    @property
    def is_memory_wanted(self) -> bool:
        """Whether this request holds memory while another waits for some."""
        return self._reservation is not None and self.executors.admission.is_memory_wanted

    def check(self, memory: int, nanoseconds: int = 0) -> None:
        """Refuse what could never be admitted."""
        if memory > self.executors.admission.memory_budget:
            raise _over_budget(self.executors.admission)
        what = "The request's estimated cost, in seconds of one core,"
        self.executors.settings.check("max_cost_seconds", nanoseconds / 1e9, what)

    async def run(
        self,
        nanoseconds: int,
        function: Callable[..., Outcome],
        *arguments: Any,
        is_tiled: bool = False,
    ) -> Outcome:
        """Call `function`, which must be safe to begin again if it is estimated to be brief.

        One that `is_tiled` spends its time in `parallel_map`.
        """
        if nanoseconds < self.executors.brief_ns:
            start, processor_start = time.monotonic(), time.thread_time()
            try:
                return time_limited(_MOST_LOOP_SECONDS, function, *arguments)
            except OutOfTime:
                elapsed, computed = time.monotonic() - start, time.thread_time() - processor_start
            # A step that mostly waited, for a core or the GIL, may well be short. Of any other the
            # length is unknown, and if it counted as short, dozens would be admitted at once.
            is_short = elapsed >= _MOST_LOOP_SECONDS and computed < _MOST_LOOP_SECONDS / 4
            nanoseconds = BRIEF_NS if is_short else SHORT_NS
            await self.admit(self._memory, BRIEF_NS if is_short else LONG_NS)
        if is_tiled and nanoseconds >= LONG_NS:
            future = self.executors.long_threads.submit(stoppable, self._stop, function, *arguments)
            return await self._outcome(asyncio.wrap_future(future))
        return await self._outcome(self._start(nanoseconds, function, *arguments))

    async def in_order(
        self, nanoseconds: int, function: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> AsyncGenerator[Outcome]:
        """`function` of each item, never more than `items_ahead` of the reader."""
        started = (self._start(nanoseconds, function, item) for item in items)
        ahead = deque(islice(started, items_ahead()))
        try:
            while ahead:
                outcome = await self._outcome(ahead.popleft())
                ahead.extend(islice(started, 1))
                yield outcome
        finally:
            for future in ahead:
                future.cancel()

    async def in_turns(self, pieces: Iterator[bytes]) -> AsyncGenerator[bytes]:
        """Makes a reply's pieces on the event loop, and lets other requests in between them."""
        while True:
            await self.executors.next_loop_turn()
            if (piece := next(pieces, None)) is None:
                return
            with self.sending():
                yield piece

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
            self.executors.memory_guard.forget(self._reservation)
            self.executors.admission.leave(self._reservation)

    @lazy_property
    def _stop(self) -> threading.Event:
        return threading.Event()

    def _start(
        self, nanoseconds: int, function: Callable[..., Outcome], *arguments: Any
    ) -> asyncio.Future[Outcome]:
        workers = self.executors.short_threads if nanoseconds < SHORT_NS else executor()
        return asyncio.wrap_future(workers.submit_for(self._stop, function, *arguments))

    async def _outcome(self, future: asyncio.Future[Outcome]) -> Outcome:
        deadline = self.executors.settings.deadline_seconds
        try:
            while not future.done() and (left := deadline - self._computed_seconds) > 0:
                self._computed_seconds += await self._wait(future, min(left, SLICE_SECONDS))
                if self._reservation and has_long_task(self._stop) and not future.done():
                    await self._account_for_long_task(self._reservation)
            if future.done():
                return future.result()
        finally:
            future.cancel()
        detail = f"The computation met its deadline of {deadline:g} s (VARIATE_DEADLINE_SECONDS)"
        raise HttpError(504, detail)

    async def _account_for_long_task(self, reservation: Reservation) -> None:
        admission, held = self.executors.admission, reservation.held
        if held.nanoseconds < LONG_NS <= self._computed_seconds * 1e9:
            admission.hold(reservation, Cost(held.memory, LONG_NS))
        if await self.executors.memory_guard.must_stop(reservation, self._stop):
            is_alone = admission.memory == held.memory
            raise _over_budget(admission) if is_alone else no_room()

    async def _wait(self, future: asyncio.Future[Any], seconds: float) -> float:
        """Wait for the future, at most `seconds` and while the client stays. Returns how long."""
        start, gone = time.monotonic(), self._io.departure()
        await asyncio.wait([future, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if gone.done():
            raise ClientDisconnect
        return time.monotonic() - start


def items_ahead() -> int:
    return 2 * threads()


def _over_budget(admission: Admission) -> TooLarge:
    what = "The memory that the request needs, in bytes,"
    return TooLarge(what, admission.memory_budget, "memory_bytes")
