"""uvicorn's HTTP protocol, with limits on a connection and a quicker way to read large bodies.

Through ASGI a body is copied four times between the socket and the application. This lets the
application have the socket fill its buffer directly. Replies always go through ASGI.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httptools
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from variate.service.problems import problem

# The key of the application's lifespan state that says how long a connection may be stuck.
STALL_SECONDS = "stall_seconds"

_EXTENSION = "variate.protocol"
# The parser keeps a request's head, however long it grows.
_LONGEST_HEAD = 256 * 2**10
_LOOKS_PER_STALL = 4


class HttpProtocol(HttpToolsProtocol):
    """One connection."""

    _head_bytes = 0
    # What is still to come of a body that was refused midway.
    _unwanted_bytes = 0
    _drains = 0

    @staticmethod
    def of(scope: Scope) -> "HttpProtocol | None":
        """The connection of a request, unless another is pipelined behind that one."""
        extensions = scope.get("extensions") or {}
        protocol: HttpProtocol | None = extensions.get(_EXTENSION)
        return protocol if protocol and protocol.cycle.scope["extensions"] is extensions else None

    def is_source_of(self, receive: Receive) -> bool:
        """Whether no middleware reads or changes the body on its way to `receive`."""
        return bool(receive == self.cycle.receive)

    @property
    def has_whole_body(self) -> bool:
        """Whether the body has all arrived, and nobody has read any of it yet."""
        return bool(self.cycle.body and not self.cycle.more_body and not self.cycle.disconnected)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(None, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        if self._unwanted_bytes:
            skipped = min(self._unwanted_bytes, len(data))
            self._unwanted_bytes -= skipped
            data = data[skipped:]
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"The request's head is over {_LONGEST_HEAD:,} bytes")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0
        self.scope["extensions"] = {_EXTENSION: self}  # type: ignore[dict-item]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        reply = problem(400, msg, headers={"Connection": "close"})
        headers = [b"%b: %b\r\n" % header for header in reply.raw_headers]
        self.transport.write(b"".join([STATUS_LINE[400], *headers, b"\r\n", reply.body]))
        self.transport.close()

    @contextmanager
    def direct_reading(
        self, remaining: int, on_progress: Callable[[int], None]
    ) -> Iterator[Callable[[memoryview], Awaitable[None]]]:
        """A way to fill buffers with what remains of a body. Enter straight after a `receive()`."""
        filler = _Filler(self, on_progress)
        # The loop looks at a protocol's kind only when reading starts.
        self.flow.pause_reading()
        self.transport.set_protocol(filler)
        try:
            yield filler.fill
        finally:
            if not self.transport.is_closing():
                self.flow.pause_reading()
                self.transport.set_protocol(self)
                # The old parser still waits for the bytes that went past it.
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
                self._unwanted_bytes = remaining - filler.received
                self.cycle.more_body = False
                self.flow.resume_reading()

    def break_off(self) -> None:
        """End the connection in the middle of a reply."""
        self.cycle.disconnected = True
        self.transport.close()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        # A reply to HEAD has no body for its head to wait for.
        if cycle.scope["method"] != "HEAD":
            cycle.transport = _HeadHolder(self.transport)  # type: ignore[assignment]
        super()._start_asgi_task(cycle, app)

    def _watch(self, seen: Any, looks: int) -> None:
        """Drop a connection that waits on its client for a request's head, or to take a reply."""
        state = self.cycle, self._drains, self.transport.get_write_buffer_size()
        is_our_turn = self.cycle and not (self.cycle.response_complete or state[-1])
        looks = 0 if is_our_turn or state != seen else looks + 1
        interval = self.app_state.get(STALL_SECONDS, 30) / _LOOKS_PER_STALL
        self._watchdog = self.loop.call_later(interval, self._watch, state, looks)
        if looks >= _LOOKS_PER_STALL:
            self.transport.abort()


class _HeadHolder:
    """The transport of one reply. It sends the head with the start of the body, as ASGI asks.

    uvicorn writes the two apart, which costs a small reply a second system call and packet.
    """

    _head: bytes | None = None
    _has_begun = False

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._has_begun or (self._head is None and data.startswith(STATUS_LINE[100])):
            self._transport.write(data)
        elif self._head is None:
            self._head = data
        else:
            self._has_begun = True
            self._transport.writelines((self._head, data))


class _Filler(asyncio.BufferedProtocol):
    """Stands in for a `HttpProtocol` while a body is read."""

    def __init__(self, protocol: HttpProtocol, on_progress: Callable[[int], None]) -> None:
        self.received = 0
        self._protocol = protocol
        self._on_progress = on_progress
        self._filled = protocol.loop.create_future()
        self.pause_writing = protocol.pause_writing  # type: ignore[method-assign]
        self.resume_writing = protocol.resume_writing  # type: ignore[method-assign]

    async def fill(self, buffer: memoryview) -> None:
        if not self._protocol.transport.is_closing():
            self._rest, self._filled = buffer, self._protocol.loop.create_future()
            self._protocol.flow.resume_reading()
            await self._filled
            buffer.release()
        if self._protocol.transport.is_closing():
            raise ClientDisconnect

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._rest

    def buffer_updated(self, nbytes: int) -> None:
        self.received += nbytes
        self._rest = self._rest[nbytes:]
        self._on_progress(nbytes)
        if not self._rest:
            self._rest.release()
            self._protocol.flow.pause_reading()
            self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)
        self._wake()

    def _wake(self) -> None:
        if not self._filled.done():
            self._filled.set_result(None)
