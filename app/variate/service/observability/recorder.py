"""Gathers the requests that have ended, and hands them to the metrics and the log in batches."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from variate.service.observability.access_log import AccessLog, Visit
from variate.service.observability.metrics import Metrics

_FLUSH_SECONDS = 0.1
# Reached only under a server that runs no lifespan, and so no timer.
_MOST_VISITS = 100_000
# They come every few seconds, and are worth a line only when they fail.
_ROUTINE = {"/health/live", "/health/ready", "/metrics"}


class Journal:
    def __init__(self, metrics: Metrics) -> None:
        self.visits: deque[Visit] = deque(maxlen=_MOST_VISITS)
        self.in_progress = 0
        self._metrics = metrics
        self._log: AccessLog | None = None

    @asynccontextmanager
    async def kept(self, *, with_log: bool) -> AsyncIterator[None]:
        self._log = AccessLog() if with_log else None
        self._tick()
        try:
            yield
        finally:
            self._timer.cancel()
            self._flush()
            if self._log:
                self._log.close()

    async def scrape(self) -> bytes:
        """The metrics, with every request that any worker had ended when this was called."""
        self._flush()
        if self._metrics.directory:
            await asyncio.sleep(2 * _FLUSH_SECONDS)
        return await asyncio.to_thread(self._metrics.exposition)

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._tick)
        self._flush()

    def _flush(self) -> None:
        visits = list(self.visits)
        self.visits.clear()
        self._metrics.update(visits)
        self._metrics.in_progress.set(self.in_progress)
        lines = [visit for visit in visits if visit[2] not in _ROUTINE or visit[3] != 200]
        if lines and self._log and not self._log.offer(lines):
            self._metrics.lost_lines.inc(len(lines))
