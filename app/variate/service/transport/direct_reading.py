"""Has the socket fill a body's buffer. Through ASGI, a body is copied four times on the way."""

import asyncio
from collections.abc import Callable

from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SPARE_BYTES = 64 * 2**10


class DirectReader(asyncio.BufferedProtocol):
    """Stands in for the HTTP protocol while a body is read.

    Windows' event loop reads ahead, and delivers all that it has even after reading is paused.
    What does not fit the buffer is therefore kept in `surplus`, and starts the next one.
    """

    def __init__(self, protocol: HttpToolsProtocol, on_progress: Callable[[int], None]) -> None:
        # The bytes that have gone into the caller's buffers.
        self.received = 0
        self.surplus = bytearray()
        self._protocol = protocol
        self._on_progress = on_progress
        self._rest: memoryview | None = None
        self._filled = protocol.loop.create_future()
        self.pause_writing = protocol.pause_writing  # type: ignore[method-assign]
        self.resume_writing = protocol.resume_writing  # type: ignore[method-assign]

    async def fill(self, buffer: memoryview) -> None:
        """Fill the buffer, and release it."""
        with buffer:
            if not self._protocol.transport.is_closing():
                self._rest, self._filled = buffer, self._protocol.loop.create_future()
                early = min(len(self.surplus), len(buffer))
                buffer[:early] = self.surplus[:early]
                del self.surplus[:early]
                self.buffer_updated(early)
                if self._rest is not None:
                    self._protocol.flow.resume_reading()
                try:
                    await self._filled
                finally:
                    self._stop()
        if self._protocol.transport.is_closing():
            raise ClientDisconnect

    def get_buffer(self, sizehint: int) -> memoryview:
        if self._rest is not None:
            return self._rest
        self._spare = memoryview(bytearray(_SPARE_BYTES))
        return self._spare

    def buffer_updated(self, nbytes: int) -> None:
        if self._rest is None:
            self.surplus += self._spare[:nbytes]
            return
        self.received += nbytes
        self._rest = self._rest[nbytes:]
        self._on_progress(nbytes)
        if not self._rest:
            self._protocol.flow.pause_reading()
            self._stop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)
        self._stop()

    def _stop(self) -> None:
        self._rest = None
        if not self._filled.done():
            self._filled.set_result(None)
