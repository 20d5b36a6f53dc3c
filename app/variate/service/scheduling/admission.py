"""Lets requests in while their memory and their estimated time fit, and queues the others."""

import asyncio
from bisect import insort
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

# Shorter work has threads and a backlog of its own, so that it never waits behind longer work.
SHORT_NS = 5_000_000
# Longer work is counted as this long, since it takes turns with the rest.
LONG_NS = 250_000_000
# Less than this is never refused: a connection's own buffers take as much.
LITTLE_MEMORY = 256 * 2**10

# The estimated time of the work that may be admitted, for each thread.
_SHORT_BACKLOG_NS = 50_000_000
_BACKLOG_NS = 4 * LONG_NS
_LONGEST_QUEUE = 256


class Cost(NamedTuple):
    memory: int = 0
    nanoseconds: int = 0
    # Memory that must be free besides, but is not held.
    spare: int = 0

    @property
    def is_short(self) -> bool:
        return self.nanoseconds < SHORT_NS


class Reservation:
    """What one request holds. Older reservations go first."""

    _numbers = count()

    def __init__(self) -> None:
        self.number = next(self._numbers)
        self.held = Cost()


class _Waiter(NamedTuple):
    reservation: Reservation
    cost: Cost
    # Its result is whether the request was admitted.
    decision: asyncio.Future[bool]
    # The free memory that it needs.
    growth: int


class Admission:
    """The budgets of one process. It is used from the event loop alone.

    Memory goes to the oldest request first: a younger one must leave room for any that waits. One
    that holds memory already may pass, though, since only by finishing does it give that back.
    """

    def __init__(self, memory_budget: int, threads: int) -> None:
        self.memory_budget = memory_budget
        self.memory = 0
        # What running work was measured to take beyond its reservations.
        self.unreserved_memory = 0
        # The backlog that is left, keyed by whether the work is short.
        self._free_ns = {True: threads * _SHORT_BACKLOG_NS, False: threads * _BACKLOG_NS}
        self._queue: list[_Waiter] = []

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def is_queue_full(self) -> bool:
        return self.queued >= _LONGEST_QUEUE

    @property
    def is_memory_wanted(self) -> bool:
        """Whether a request waits for memory."""
        return any(waiter.growth > self._free_memory for waiter in self._queue)

    def try_hold(self, reservation: Reservation, cost: Cost) -> bool:
        """Have the reservation hold `cost` if that fits. If not, it keeps only its memory."""
        before, memory_alone = reservation.held, Cost(reservation.held.memory)
        self._assign(reservation, memory_alone)
        older = (w.growth for w in self._queue if w.reservation.number < reservation.number)
        if fits := self._fits(reservation, cost, older):
            self._assign(reservation, cost)
        if before.nanoseconds or reservation.held.memory < before.memory:
            self._serve_queue()
        return fits

    def hold(self, reservation: Reservation, cost: Cost) -> None:
        """Have the reservation hold `cost`, whether or not that fits."""
        self._assign(reservation, cost)
        self._serve_queue()

    def count_unreserved(self, memory: int) -> None:
        self.unreserved_memory = memory
        self._serve_queue()

    def enqueue(self, reservation: Reservation, cost: Cost) -> asyncio.Future[bool]:
        growth = cost.memory + cost.spare - reservation.held.memory
        waiter = _Waiter(reservation, cost, asyncio.get_running_loop().create_future(), growth)
        insort(self._queue, waiter, key=lambda other: other.reservation.number)
        self._break_deadlock()
        return waiter.decision

    def leave(self, reservation: Reservation) -> None:
        self._queue = [waiter for waiter in self._queue if waiter.reservation is not reservation]
        self.hold(reservation, Cost())

    @property
    def _free_memory(self) -> int:
        return self.memory_budget - self.memory - self.unreserved_memory

    def _serve_queue(self) -> None:
        if not self._queue:
            return
        room_for_older = 0
        for waiter in self._queue.copy():
            if self._fits(waiter.reservation, waiter.cost, (room_for_older,)):
                self._assign(waiter.reservation, waiter.cost)
                self._decide(waiter, is_admitted=True)
            else:
                room_for_older = max(room_for_older, waiter.growth)
        self._break_deadlock()

    def _break_deadlock(self) -> None:
        """If those that wait hold too much for any of them to go on, refuse the youngest."""
        holders = [w for w in self._queue if w.reservation.held.memory >= LITTLE_MEMORY]
        room = self.memory_budget - sum(w.reservation.held.memory for w in holders)
        if holders and all(waiter.growth > room for waiter in (self._queue[0], *holders)):
            self._decide(holders[-1], is_admitted=False)

    def _decide(self, waiter: _Waiter, *, is_admitted: bool) -> None:
        self._queue.remove(waiter)
        waiter.decision.set_result(is_admitted)

    def _fits(self, reservation: Reservation, cost: Cost, older: Iterable[int]) -> bool:
        """`older` has the memory that each older request waits for."""
        # Any backlog that is left is enough, or a stream of shorter work would starve longer work.
        if cost.nanoseconds and self._free_ns[cost.is_short] <= 0:
            return False
        growth = cost.memory - reservation.held.memory
        if growth <= 0 or cost.memory < LITTLE_MEMORY:
            return True
        may_pass = reservation.held.memory >= LITTLE_MEMORY
        room = max(cost.spare, 0 if may_pass else max(older, default=0))
        return growth + room <= self._free_memory

    def _assign(self, reservation: Reservation, cost: Cost) -> None:
        for sign, (memory, nanoseconds, _) in ((-1, reservation.held), (1, cost)):
            self.memory += sign * memory
            self._free_ns[nanoseconds < SHORT_NS] -= sign * min(nanoseconds, LONG_NS)
        reservation.held = cost
