"""uvicorn's HTTP protocol, with a short cut for large bodies in both directions.

On its usual way a body is copied four times between the socket and the application. This offers
the application a `Wire`, which copies nothing. Under any other server the usual way is taken.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import httptools
from starlette.requests import ClientDisconnect
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_EXTENSION = "variate.wire"


class Wire(HttpToolsProtocol):
    """One connection."""

    @staticmethod
    def of(scope: Scope) -> "Wire | None":
        """The connection of a request, unless another is pipelined behind that one."""
        wire: Wire | None = scope.get("extensions", {}).get(_EXTENSION)
        return wire if wire and wire.cycle.scope is scope else None

    @property
    def has_whole_body(self) -> bool:
        return not self.cycle.more_body

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["extensions"] = {_EXTENSION: self}  # type: ignore[dict-item]

    async def read_into(
        self, body: memoryview, filled: int, on_progress: Callable[[], None]
    ) -> None:
        """Read what remains of a body of known length. Call it straight after a `receive()`."""
        filler = _Filler(self, body[filled:], on_progress)
        self._hand_over(filler)
        try:
            await filler.filled
        finally:
            if not self.transport.is_closing():
                self._hand_over(self)
        # The old parser still waits for the bytes that went past it.
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.cycle.more_body = False
        self.flow.resume_reading()

    async def write_chunk(self, parts: Sequence[Any]) -> None:
        """Send buffers as one chunk of a reply whose headers have gone out."""
        if self.flow.write_paused:
            await self.flow.drain()
        if (size := sum(map(len, parts))) and not self.transport.is_closing():
            views = [memoryview(part) for part in parts]
            self.transport.writelines([b"%x\r\n" % size, *views, b"\r\n"])

    def _hand_over(self, protocol: asyncio.BaseProtocol) -> None:
        # The loop looks at a protocol's kind only when reading starts.
        self.flow.pause_reading()
        self.transport.set_protocol(protocol)
        if protocol is not self:
            self.flow.resume_reading()


class _Filler(asyncio.BufferedProtocol):
    """Stands in for a `Wire` until a buffer is full."""

    def __init__(self, wire: Wire, rest: memoryview, on_progress: Callable[[], None]) -> None:
        self._wire = wire
        self._rest = rest
        self._on_progress = on_progress
        self.filled = wire.loop.create_future()
        self.pause_writing = wire.pause_writing  # type: ignore[method-assign]
        self.resume_writing = wire.resume_writing  # type: ignore[method-assign]

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._rest

    def buffer_updated(self, nbytes: int) -> None:
        self._rest = self._rest[nbytes:]
        if is_full := not self._rest:
            self._rest.release()
            self._wire.flow.pause_reading()
        if self.filled.done():
            return
        self._on_progress()
        if is_full:
            self.filled.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._wire.connection_lost(exc)
        if not self.filled.done():
            self.filled.set_exception(ClientDisconnect())
