"""One request's way in and way out, over ASGI or over the `Wire` where there is one."""

import asyncio
import io
import mmap
import re
import secrets
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from itertools import count
from typing import Any, Protocol

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from variate.service.codecs.json_document import Body
from variate.service.codecs.media import JSON
from variate.service.problems import Refusal
from variate.service.settings import Settings
from variate.service.transport.allocator import LARGEST_REUSED, give_back_freed_memory
from variate.service.transport.protocol import Wire

_is_safe_id = re.compile(rb"[\w.:-]{1,64}").fullmatch
_FRESH_IDS = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count())
_WHOLE_HEADERS = b"content-type: %b\r\ncontent-length: %b\r\nx-request-id: %b\r\n"
# A body that brings less than this in `stall_seconds` has stalled.
_PROGRESS_BYTES = 16 * 2**10
# Memory is reserved for at most this many times what has come, so a false length takes little.
_TRUST = 4
# Such a body gets pages of its own, which should not come on top of those that others have freed.
_HUGE_BODY = 128 * 2**20


class Room(Protocol):
    """Memory for a body."""

    def check(self, memory: int) -> None: ...

    async def admit(self, memory: int) -> None: ...


class Channel:
    # How the request ended, and how many results it asked for.
    status = 0
    elements = 0
    _is_body_read = False
    _departure: asyncio.Future[Any] | None = None

    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Settings) -> None:
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.request_id = given if given and _is_safe_id(given) else next(_FRESH_IDS)
        self._receive = receive
        self._send = send
        self._settings = settings
        self._wire = Wire.of(scope)

    async def read_body(self, media: str, room: Room) -> Body:
        """The body in one buffer, unless it is too large or stalls."""
        self._size_limit = "max_json_bytes" if media == JSON else "max_arrow_bytes"
        body: Body
        if self._wire and self._wire.has_whole_body:
            body, _ = await self._next_chunk()
            self._check_size(len(body))
        else:
            try:
                async with asyncio.timeout(self._settings.stall_seconds) as self._stall:
                    body = await self._read_pieces(room)
            except TimeoutError:
                seconds = self._settings.stall_seconds
                detail = f"The body stalled for {seconds:g} s (VARIATE_STALL_SECONDS)"
                raise Refusal(408, detail, {"Connection": "close"}) from None
        self._is_body_read = True
        return body

    def departure(self) -> asyncio.Future[Any]:
        """A future that is done once the client has gone, as far as that can be seen."""
        if not self._is_body_read:
            return asyncio.get_running_loop().create_future()
        # After the body, the only message left is that the connection or the reply has ended.
        self._departure = self._departure or asyncio.ensure_future(self._receive())
        return self._departure

    async def send(self, message: Message) -> None:
        """ASGI's `send`, for another application to answer through."""
        if message["type"] == "http.response.start":
            return await self._start(message["status"], message.get("headers", ()))
        return await self._send(message)

    async def send_whole(self, media: str, body: bytes) -> None:
        length = b"%d" % len(body)
        # CORS adds its headers on the ASGI way.
        if self._wire and not self._settings.cors_origins:
            headers = _WHOLE_HEADERS % (media.encode(), length, self.request_id)
            if self._wire.write_whole(headers, body):
                self.status = 200
                return
        await self._start(200, ((b"content-type", media.encode()), (b"content-length", length)))
        await self._send({"type": "http.response.body", "body": body})

    async def send_stream(self, media: str, chunks: AsyncGenerator[Sequence[Any]]) -> None:
        """Send chunks, each a list of buffers, for as long as the client is there."""
        gone = self.departure()
        async with aclosing(chunks):
            async for parts in chunks:
                if gone.done():
                    raise ClientDisconnect
                # Not before now, so that a failure in the first chunk still gets a problem.
                if not self.status:
                    await self._start(200, ((b"content-type", media.encode()),))
                await self._send_chunk(parts)
        await self._send({"type": "http.response.body", "body": b""})

    async def send_problem(self, problem: Response) -> None:
        """Send it. A reply that has begun is left unfinished, so that it cannot pass for whole."""
        if self.status:
            self.status = problem.status_code
            if self._wire:
                self._wire.break_off()
            return
        await self._start(problem.status_code, problem.raw_headers)
        await self._send({"type": "http.response.body", "body": problem.body})

    def _check_size(self, size: int) -> None:
        self._settings.check(self._size_limit, size, "The body's size in bytes")

    async def _read_pieces(self, room: Room) -> Body:
        self._check_size(length := int(self.headers.get(b"content-length", 0)))
        room.check(length)
        self._progress = 0
        await self._reserve(room, reserved := min(length, LARGEST_REUSED))
        if length > _HUGE_BODY:
            await give_back_freed_memory()
        chunk, more = await self._next_chunk()
        if not more:
            self._check_size(len(chunk))
            return chunk
        body = _mapped(length) if length > LARGEST_REUSED else io.BytesIO(bytes(length))
        if self._wire and len(chunk) < length:
            body.write(chunk)
            await self._read_in_place(self._wire, body, len(chunk), room)
        else:
            while True:
                self._check_size(size := body.tell() + len(chunk))
                if size > reserved:
                    await self._reserve(room, reserved := size)
                body.write(chunk)
                self._on_progress(len(chunk))
                if not more:
                    break
                chunk, more = await self._next_chunk()
        return body.getvalue() if isinstance(body, io.BytesIO) else body

    async def _read_in_place(
        self, wire: Wire, body: io.BytesIO | mmap.mmap, filled: int, room: Room
    ) -> None:
        whole = body.getbuffer() if isinstance(body, io.BytesIO) else memoryview(body)
        # Released before `getvalue`, which would otherwise copy.
        with whole, wire.direct_reading(len(whole) - filled, self._on_progress) as fill:
            while filled < len(whole):
                stop = min(max(_TRUST * filled, LARGEST_REUSED), len(whole))
                await self._reserve(room, stop)
                await fill(whole[filled:stop])
                filled = stop

    async def _reserve(self, room: Room, memory: int) -> None:
        # Time in the queue is no fault of the client's.
        self._restart_stall(None)
        await room.admit(memory)
        self._restart_stall(self._settings.stall_seconds)

    async def _next_chunk(self) -> tuple[bytes, bool]:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)

    def _on_progress(self, size: int) -> None:
        self._progress += size
        if self._progress >= _PROGRESS_BYTES:
            self._progress = 0
            self._restart_stall(self._settings.stall_seconds)

    def _restart_stall(self, seconds: float | None) -> None:
        if not self._stall.expired():
            self._stall.reschedule(seconds and asyncio.get_running_loop().time() + seconds)

    async def _start(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        self.status = status
        headers = *headers, (b"x-request-id", self.request_id)
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _send_chunk(self, parts: Sequence[Any]) -> None:
        if self._wire:
            return await self._wire.write_chunk(parts)
        message = {"type": "http.response.body", "body": b"".join(parts), "more_body": True}
        try:
            return await asyncio.wait_for(self._send(message), self._settings.stall_seconds)
        except TimeoutError:
            raise ClientDisconnect from None


def _mapped(length: int) -> mmap.mmap:
    """Memory that is committed only as it is filled, so that a false length costs nothing."""
    try:
        memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
    if hasattr(mmap, "MADV_HUGEPAGE"):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory
