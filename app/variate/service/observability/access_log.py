"""Writes a line for each request, from a thread of its own, so that a full pipe blocks nobody."""

import os
import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import orjson

# When a request began, its id, its route, its status, the seconds it took and its elements.
Visit = tuple[float, bytes, str, int, float, int]

_STANDARD_OUTPUT = 1
# A write to a pipe is atomic up to 4,096 bytes, so the lines of several workers do not mix.
_LINES_PER_WRITE = 14
_MOST_BATCHES = 100
_LAST_WRITE_SECONDS = 1


class AccessLog:
    def __init__(self) -> None:
        self._batches: queue.Queue[Sequence[Visit]] = queue.Queue(_MOST_BATCHES)
        self._writer = threading.Thread(target=self._write, name="variate-log", daemon=True)
        self._writer.start()

    def offer(self, visits: Sequence[Visit]) -> bool:
        """Whether there was room for them. None at all ends the log."""
        try:
            self._batches.put_nowait(visits)
        except queue.Full:
            return False
        return True

    def close(self) -> None:
        self.offer(())
        self._writer.join(_LAST_WRITE_SECONDS)

    def _write(self) -> None:
        while visits := self._batches.get():
            for first in range(0, len(visits), _LINES_PER_WRITE):
                text = b"".join(map(_line, visits[first : first + _LINES_PER_WRITE]))
                with suppress(OSError):
                    os.write(_STANDARD_OUTPUT, text)


def _line(visit: Visit) -> bytes:
    began, request_id, route, status, seconds, elements = visit
    line = {
        "time": datetime.fromtimestamp(began, UTC),
        "level": "info",
        "request_id": request_id.decode(),
        "route": route,
        "status": status,
        "microseconds": int(seconds * 1e6),
        "elements": elements,
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
