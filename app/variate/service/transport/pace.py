"""Gives up on a body that arrives too slowly."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from variate.service.problems import HttpError, no_room

# A body that brings less than this in `stall_seconds` has stalled.
_PROGRESS_BYTES = 16 * 2**10
# While others wait for memory, a body must fill what it has reserved at this pace or better.
_FILL_SECONDS = 30
_CHECK_SECONDS = 0.4


class BodyMemory(Protocol):
    """The budget that a body's memory is taken from."""

    @property
    def is_memory_wanted(self) -> bool: ...

    def check(self, memory: int) -> None: ...

    async def admit_body(self, size: int) -> None: ...


class Pace:
    """The progress of one body, and the memory that is reserved for it."""

    def __init__(self, memory: BodyMemory, stall_seconds: float) -> None:
        self._memory, self._stall_seconds = memory, stall_seconds
        self._interval = min(_CHECK_SECONDS, stall_seconds / 4)
        self._loop = asyncio.get_running_loop()
        self._reserved = self._received = 0
        self._is_queued = False
        self._error: HttpError | None = None

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._timeout:
                self._restart()
                yield
        except TimeoutError as timeout:
            raise self._error or timeout from None
        finally:
            self._timer.cancel()
            self._error = None

    def on_progress(self, size: int) -> None:
        self._received += size

    async def reserve(self, size: int) -> None:
        if size > self._reserved:
            self._is_queued = True
            await self._memory.admit_body(size)
            self._reserved, self._is_queued = size, False

    def _restart(self) -> None:
        self._last_progress, self._at_last_progress = self._loop.time(), self._received
        self._check_later()

    def _check_later(self) -> None:
        # Time in the queue is no fault of the client's, so nothing is due after it either.
        share = 0 if self._is_queued else self._interval / _FILL_SECONDS
        due = self._received + self._reserved * share
        self._timer = self._loop.call_later(self._interval, self._check, due)

    def _check(self, due: float) -> None:
        if self._is_queued:
            self._restart()
        elif self._received < due and self._memory.is_memory_wanted:
            self._give_up(no_room())
        elif self._received - self._at_last_progress >= _PROGRESS_BYTES:
            self._restart()
        elif self._loop.time() - self._last_progress >= self._stall_seconds:
            detail = f"The body stalled for {self._stall_seconds:g} s (VARIATE_STALL_SECONDS)"
            self._give_up(HttpError(408, detail, {"Connection": "close"}))
        else:
            self._check_later()

    def _give_up(self, error: HttpError) -> None:
        self._error = error
        self._timeout.reschedule(0)
