"""uvicorn's HTTP protocol, with limits on a connection and a quicker way to read large bodies.

It also serves the clients that uvicorn fails: those that offer an upgrade, pipeline their requests,
speak HTTP/1.0, or close their sending side early. Replies always go through ASGI.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import httptools
from starlette.types import Receive, Scope
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from variate.service.problems import HttpError, problem_for
from variate.service.transport.direct_reading import DirectReader
from variate.service.transport.reply_transport import UNFINISHED, ReplyTransport, without_chunks
from variate.service.transport.watchdog import Watchdog

# The key of the application's lifespan state that says how long a connection may be stuck.
STALL_SECONDS = "stall_seconds"
# The most that httptools can split into a path and a query.
LONGEST_URL = 2**16 - 1

# Methods that run for every request call the base class by name, which is quicker than `super()`.
_Base = HttpToolsProtocol

_EXTENSION = "variate.protocol"
# The parser keeps a request's head, however long it grows.
_LONGEST_HEAD = 256 * 2**10
# Reading goes on this far behind pipelined requests, since only reading shows a disconnect.
_MOST_UNPARSED = 256 * 2**10
# Closing on unread bytes resets the connection, and a client that is still sending loses its reply.
_MOST_DISCARDED = 8 * 2**20


def url_too_long() -> HttpError:
    detail = (
        "The URL is over the limit of 64 KiB. "
        "Put a long 'request' in the metadata of the table's schema, under that key"
    )
    return HttpError(414, detail)


class _Flow(FlowControl):
    """uvicorn resumes reading for every request, which would let a pipeline grow without bound."""

    may_read = True

    def resume_reading(self) -> None:
        if self.read_paused and self.may_read:
            super().resume_reading()


class HttpProtocol(HttpToolsProtocol):
    """One connection. uvicorn's `cycle` is the last request to arrive, which may be queued."""

    flow: _Flow
    # The request that is being answered, or else the last one that was.
    _current: RequestResponseCycle = None  # type: ignore[assignment]
    _head_bytes = 0
    # What has come behind the queued requests.
    _unparsed = b""
    # What is still to come of a body that was refused midway.
    _unwanted_bytes = 0
    _is_declining_upgrade = False
    _is_half_closed = False
    # The answer to bytes that were no request. It follows those to all earlier requests.
    _refusal: HttpError | None = None

    @staticmethod
    def of(scope: Scope) -> "HttpProtocol | None":
        """The connection of a request, until that has been answered and the next one has begun."""
        extensions = scope.get("extensions") or {}
        protocol: HttpProtocol | None = extensions.get(_EXTENSION)
        is_current = protocol and protocol._current.scope["extensions"] is extensions
        return protocol if is_current else None

    def is_source_of(self, receive: Receive) -> bool:
        """Whether no middleware reads or changes the body on its way to `receive`."""
        return bool(receive == self._current.receive)

    @property
    def has_whole_body(self) -> bool:
        """Whether the body has all arrived, and nobody has read any of it yet."""
        cycle = self._current
        return bool(cycle.body and not cycle.more_body and not cycle.disconnected)

    @contextmanager
    def direct_reading(
        self, remaining: int, on_progress: Callable[[int], None]
    ) -> Iterator[Callable[[memoryview], Awaitable[None]]]:
        """A way to fill buffers with what remains of a body. Enter straight after a `receive()`."""
        reader = DirectReader(self, on_progress)
        # The loop looks at a protocol's kind only when reading starts.
        self.flow.pause_reading()
        self.transport.set_protocol(reader)
        try:
            yield reader.fill
        finally:
            if not self.transport.is_closing():
                self.flow.pause_reading()
                self.transport.set_protocol(self)
                # The old parser still waits for the bytes that went past it.
                self._renew_parser()
                self._unwanted_bytes = remaining - reader.received
                self._current.more_body = False
                self.flow.resume_reading()
                self.data_received(bytes(reader.surplus))

    def break_off(self) -> None:
        """End the connection in the middle of a reply."""
        if self._current.scope["http_version"] == "1.0" and not self.transport.is_closing():
            # Without chunks, only the body itself can show that it is incomplete.
            self._current.transport.write(UNFINISHED)
        self._current.disconnected = True
        self.transport.close()

    # Called by the event loop.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport)
        stall_seconds = self.app_state.get(STALL_SECONDS, 30)
        self._watchdog = Watchdog(transport, stall_seconds, self._waiting_for)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.stop()
        self._unset_keepalive_if_required()
        self.pipeline.clear()
        self.cycle = self._current
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._watchdog.drains += 1
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        if self._refusal or self.pipeline:
            self._set_aside(data)
            return
        if self._unwanted_bytes:
            skipped = min(self._unwanted_bytes, len(data))
            self._unwanted_bytes -= skipped
            data = data[skipped:]
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._after_upgrade_offer(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self._refuse()
                break
        if self._head_bytes > _LONGEST_HEAD and not self._refusal:
            self._refuse()
        if self.pipeline:
            self._regulate_reading()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Whether to stay open, for a client that has sent a whole request and may still read."""
        if self._is_answering and not self._is_half_closed:
            self._is_half_closed = True
            self._regulate_reading()
            self._watchdog.check_for_reset(self._probe)
        return self._is_answering

    # Called by the parser.

    def on_message_begin(self) -> None:
        _Base.on_message_begin(self)
        self._head_bytes = 0
        self.scope["extensions"] = {_EXTENSION: self}  # type: ignore[dict-item]

    def on_headers_complete(self) -> None:
        if self._head_bytes:
            # The head took several reads. The count lacks the first, and may include the body.
            self._head_bytes = sum(len(name) + len(value) for name, value in self.headers)
            if self._head_bytes > _LONGEST_HEAD:
                raise httptools.HttpParserError
        if self.parser.should_upgrade() and not self._should_upgrade():
            self._is_declining_upgrade = self.parser.get_method() != b"CONNECT"
            if self._is_declining_upgrade:
                return
        if len(self.url) <= LONGEST_URL:
            _Base.on_headers_complete(self)
        else:
            # The application refuses it, so that the reply is logged and has its CORS headers.
            self.url, _, query = self.url.partition(b"?")
            _Base.on_headers_complete(self)
            self.scope["query_string"] = query

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        _Base.on_body(self, body)

    def on_message_complete(self) -> None:
        if not self._is_declining_upgrade:
            _Base.on_message_complete(self)

    # Called by uvicorn.

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._current = cycle
        # A reply to HEAD has no body for its head to wait for.
        if cycle.scope["method"] != "HEAD":
            cycle.transport = ReplyTransport(self.transport)  # type: ignore[assignment]
        if cycle.scope["http_version"] == "1.0":
            app = without_chunks(app, cycle)
            # Such a client would take an interim reply for the final one (RFC 9110, 10.1.1).
            cycle.waiting_for_100_continue = False
        _Base._start_asgi_task(self, cycle, app)

    def on_response_complete(self) -> None:
        _Base.on_response_complete(self)
        if not (self._unparsed or self._refusal or self._is_half_closed):
            return
        if self.transport.is_closing():
            return
        if self._unparsed and not self.pipeline:
            data, self._unparsed = self._unparsed, b""
            self._regulate_reading()
            self.data_received(data)
        elif self._refusal and not self._is_answering:
            self._send_refusal(self._refusal)
        if self._is_half_closed and not self._is_answering:
            self.transport.close()

    @property
    def _is_answering(self) -> bool:
        """Whether a request has arrived whole, and its reply is still to be finished."""
        cycle = self._current
        return bool(cycle and not cycle.more_body and not cycle.response_complete)

    def _set_aside(self, data: bytes) -> None:
        """Keep what comes behind queued requests, and discard what comes behind a refused one."""
        if not self._refusal:
            self._unparsed += data
            self._regulate_reading()
            return
        self._head_bytes += len(data)
        if self._head_bytes > _MOST_DISCARDED:
            self.transport.close()

    def _after_upgrade_offer(self, rest: bytes) -> bytes:
        """What to parse next. httptools skips the body of a request that offers an upgrade.

        A server may ignore the offer (RFC 9110, 7.8), so the request is parsed again without it.
        """
        if not self._is_declining_upgrade:
            if self._should_upgrade():
                self._watchdog.stop()
                self.handle_websocket_upgrade()
            return b""
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self._is_declining_upgrade = False
        self._renew_parser()
        return b"\r\n".join([*lines, b"", rest])

    def _renew_parser(self) -> None:
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _regulate_reading(self) -> None:
        self.flow.may_read = len(self._unparsed) < _MOST_UNPARSED and not self._is_half_closed
        if self.flow.may_read:
            self.flow.resume_reading()
        else:
            self.flow.pause_reading()

    def _refuse(self) -> None:
        detail = "The request is not valid HTTP"
        if self._head_bytes > _LONGEST_HEAD:
            detail = f"The request's head is over {_LONGEST_HEAD:,} bytes"
        is_url_long = len(getattr(self, "url", b"")) > LONGEST_URL
        self._refusal = url_too_long() if is_url_long else HttpError(400, detail)
        if self.pipeline and self.cycle.more_body:
            # The fault is in the body of the last queued request, which therefore never starts.
            self.pipeline.popleft()
        if not self._is_answering:
            self._send_refusal(self._refusal)

    def _send_refusal(self, refusal: HttpError) -> None:
        reply = problem_for(refusal)
        headers = [b"%b: %b\r\n" % header for header in reply.raw_headers]
        head = [STATUS_LINE[refusal.status], *headers, b"connection: close\r\n\r\n"]
        self.transport.write(b"".join([*head, reply.body]))
        is_reading_body = self._current and not self._current.response_complete
        if self.transport.can_write_eof() and not is_reading_body:
            self.transport.write_eof()
        else:
            self.transport.close()

    def _probe(self) -> None:
        if isinstance(transport := self._current.transport, ReplyTransport):
            transport.probe()

    def _waiting_for(self) -> Hashable:
        """The head that the client owes. A body has its own timer, as has an idle connection."""
        if self.timeout_keep_alive_task or (self._current and not self._current.response_complete):
            return None
        return "the head after", self._current
