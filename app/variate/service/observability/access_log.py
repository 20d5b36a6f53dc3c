"""Writes a line for each request, from a thread of its own, so that a full pipe blocks nobody."""

import os
import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from variate.service.observability.record import RequestRecord

_STANDARD_OUTPUT = 1
# A write to a pipe is atomic up to 4,096 bytes, so the lines of several workers do not mix.
_LINES_PER_WRITE = 14
_MOST_BATCHES = 100
_LAST_WRITE_SECONDS = 1


class AccessLog:
    def __init__(self) -> None:
        self._batches: queue.Queue[Sequence[RequestRecord]] = queue.Queue(_MOST_BATCHES)
        self._writer = threading.Thread(target=self._write, name="variate-log", daemon=True)
        self._writer.start()

    def offer(self, records: Sequence[RequestRecord]) -> bool:
        """Queue the records, and say whether there was room. An empty batch ends the log."""
        try:
            self._batches.put_nowait(records)
        except queue.Full:
            return False
        return True

    def close(self) -> None:
        self.offer(())
        self._writer.join(_LAST_WRITE_SECONDS)

    def _write(self) -> None:
        while records := self._batches.get():
            for first in range(0, len(records), _LINES_PER_WRITE):
                text = b"".join(map(_line, records[first : first + _LINES_PER_WRITE]))
                with suppress(OSError):
                    os.write(_STANDARD_OUTPUT, text)


def _line(record: RequestRecord) -> bytes:
    line = {
        "time": datetime.fromtimestamp(record.began, UTC),
        "level": "info",
        "request_id": record.id.decode(),
        "route": record.route,
        "status": record.status,
        "microseconds": int(record.seconds * 1e6),
        "elements": record.elements,
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
