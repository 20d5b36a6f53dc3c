"""Lets requests in while their memory and their estimated time fit, and queues the others."""

import asyncio
from bisect import insort
from itertools import count
from typing import NamedTuple

# Shorter work has threads and a backlog of its own, so that it never waits behind longer work.
SHORT_NS = 5_000_000
# Longer work takes turns with the rest, and so delays it by no more than work of this length.
LONG_NS = 250_000_000

# The work that may be let in for each thread.
_SHORT_BACKLOG_NS = 50_000_000
_BACKLOG_NS = 4 * LONG_NS
_LONGEST_QUEUE = 256


class Cost(NamedTuple):
    memory: int = 0
    nanoseconds: int = 0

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
    admitted: asyncio.Future[None]


class Admission:
    """The budgets of one process. It is used from the event loop alone."""

    def __init__(self, memory_budget: int, threads: int) -> None:
        self.memory_budget = memory_budget
        self.memory = 0
        # By whether the work is short.
        self._free_ns = {True: threads * _SHORT_BACKLOG_NS, False: threads * _BACKLOG_NS}
        self._queue: list[_Waiter] = []

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def is_queue_full(self) -> bool:
        return self.queued >= _LONGEST_QUEUE

    def try_hold(self, reservation: Reservation, cost: Cost) -> bool:
        """Have the reservation hold `cost` if that fits. If not, it keeps only its memory."""
        memory_alone = Cost(reservation.held.memory)
        self._assign(reservation, memory_alone)
        fits = self._fits(reservation, cost)
        self.hold(reservation, cost if fits else memory_alone)
        return fits

    def hold(self, reservation: Reservation, cost: Cost) -> None:
        """Have the reservation hold `cost`, whether or not that fits."""
        self._assign(reservation, cost)
        for waiter in self._queue.copy():
            if self._fits(waiter.reservation, waiter.cost):
                self._assign(waiter.reservation, waiter.cost)
                self._queue.remove(waiter)
                waiter.admitted.set_result(None)

    def enqueue(self, reservation: Reservation, cost: Cost) -> asyncio.Future[None]:
        waiter = _Waiter(reservation, cost, asyncio.get_running_loop().create_future())
        insort(self._queue, waiter, key=lambda other: other.reservation.number)
        return waiter.admitted

    def leave(self, reservation: Reservation) -> None:
        self._queue = [waiter for waiter in self._queue if waiter.reservation is not reservation]
        self.hold(reservation, Cost())

    def _fits(self, reservation: Reservation, cost: Cost) -> bool:
        # Any time left will do, or a stream of shorter work would keep longer work out for good.
        has_time = not cost.nanoseconds or self._free_ns[cost.is_short] > 0
        return (
            has_time and self.memory - reservation.held.memory + cost.memory <= self.memory_budget
        )

    def _assign(self, reservation: Reservation, cost: Cost) -> None:
        for sign, (memory, nanoseconds) in ((-1, reservation.held), (1, cost)):
            self.memory += sign * memory
            self._free_ns[nanoseconds < SHORT_NS] -= sign * min(nanoseconds, LONG_NS)
        reservation.held = cost
