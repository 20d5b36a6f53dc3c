"""Keeps the process within its memory while work runs that may take more than it reserved.

No estimate knows how far an adaptive method will subdivide. So while any task runs for longer than
a time slice, the process's memory is measured, and the excess is counted against the budget.
"""

import threading

import psutil

from variate.runtime.workers import has_long_task
from variate.service.scheduling.admission import Admission, Reservation
from variate.service.transport.allocator import give_back_freed_memory


class MemoryGuard:
    # What the process may take apart from requests. None where it belongs to another application.
    process_bytes: int | None = None

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        # The requests that have had a long task, and the signals that stop them.
        self._suspects: dict[Reservation, threading.Event] = {}

    async def must_stop(self, reservation: Reservation, signal: threading.Event) -> bool:
        """Whether the process is over its limit, and this is the youngest with a long task."""
        if self.process_bytes is None:
            return False
        self._suspects[reservation] = signal
        if not (self._measure(self.process_bytes) and self._is_next(reservation)):
            return False
        await give_back_freed_memory()
        return self._measure(self.process_bytes)

    def forget(self, reservation: Reservation) -> None:
        if reservation in self._suspects:
            self._drop_ended()
            if all(signal.is_set() for signal in self._suspects.values()):
                self._admission.count_unreserved(0)

    def _measure(self, process_bytes: int) -> bool:
        """Count the unreserved memory. Returns whether requests take more than the whole budget."""
        used = psutil.Process().memory_info().rss - process_bytes
        self._admission.count_unreserved(max(used - self._admission.memory, 0))
        return used > self._admission.memory_budget

    def _is_next(self, reservation: Reservation) -> bool:
        """One that was stopped still counts until its tasks have ended, and freed their memory."""
        self._drop_ended()
        running = [each for each, signal in self._suspects.items() if has_long_task(signal)]
        if any(self._suspects[each].is_set() for each in running):
            return False
        return reservation is max(running, key=lambda each: each.number, default=None)

    def _drop_ended(self) -> None:
        self._suspects = {
            reservation: signal
            for reservation, signal in self._suspects.items()
            if not signal.is_set() or has_long_task(signal)
        }
