"""Gives each request an id, and hands those that have ended to the metrics and the log."""

import asyncio
from collections import deque
from collections.abc import Awaitable

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from variate.service.observability.access_log import AccessLog
from variate.service.observability.metrics import Metrics
from variate.service.observability.privacy import hide_request_parameter
from variate.service.observability.record import RequestRecord

_FLUSH_SECONDS = 0.1
# Reached only if the event loop that had the timer was replaced.
_MOST_RECORDS = 100_000
# These routes are polled every few seconds, so only their failures are logged.
_ROUTINE = {"/health/live", "/health/ready", "/metrics"}


class RequestRecorder:
    """Works in batches, on a timer that runs while there are requests. It needs no lifespan."""

    def __init__(self, metrics: Metrics, *, with_log: bool) -> None:
        # The operations that are queued or running.
        self.in_progress = 0
        self._records: deque[RequestRecord] = deque(maxlen=_MOST_RECORDS)
        self._metrics = metrics
        self._with_log = with_log
        self._log: AccessLog | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def observe(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Call `app` for an HTTP request, as a middleware does."""
        record = RequestRecord(scope)
        hide_request_parameter(scope)
        self._flush_soon()

        def send_with_id(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                record.status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", record.id)]
            return send(message)

        try:
            await app(scope, receive, send_with_id)
        except HTTPException as error:
            # An application that includes our routes answers these in its own handler.
            record.status = error.status_code
            raise
        finally:
            record.end(scope)
            self._records.append(record)
            self._flush_soon()

    async def scrape(self) -> bytes:
        """The metrics, with every request that any worker had ended when this was called."""
        self._flush()
        if self._metrics.directory:
            await asyncio.sleep(2 * _FLUSH_SECONDS)
        return await asyncio.to_thread(self._metrics.exposition)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._flush()
        if self._log:
            self._log.close()
        self._timer = self._log = None

    def _flush_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._flush()
        if self.in_progress:
            self._flush_soon()

    def _flush(self) -> None:
        records = list(self._records)
        self._records.clear()
        self._metrics.update(records)
        self._metrics.in_progress.set(self.in_progress)
        lines = [each for each in records if each.route not in _ROUTINE or each.status != 200]
        if lines and self._with_log:
            self._log = self._log or AccessLog()
            if not self._log.offer(lines):
                self._metrics.lost_lines.inc(len(lines))
