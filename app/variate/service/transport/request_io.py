"""Reads one request's body, and notices when its client leaves."""

import asyncio
import io
import mmap
from contextlib import aclosing, suppress

from starlette.requests import Request

from variate.service.codecs.buffers import unfilled_bytes
from variate.service.codecs.json_document import Body
from variate.service.codecs.media import JSON
from variate.service.settings import Settings
from variate.service.transport.allocator import LARGEST_REUSED, give_back_freed_memory
from variate.service.transport.pace import BodyMemory, Pace
from variate.service.transport.protocol import HttpProtocol

# Freed memory goes back to the system before such a body is read, since the body cannot reuse it.
_HUGE_BODY = 128 * 2**20
# The most that one body reads in a round of the event loop, which other requests wait for.
_READ_BYTES = 2**20
# A mapped body starts on small pages, or its first byte would commit a whole huge one.
_SMALL_PAGES_BYTES = 2 * 2**20


class RequestIO:
    _is_body_read = False
    _departure: asyncio.Future[None] | None = None

    def __init__(self, request: Request, settings: Settings) -> None:
        self.headers: dict[bytes, bytes] = dict(request.scope["headers"])
        if len(self.headers) < len(request.scope["headers"]):
            # Repeated lines are one list (RFC 9110, 5.3).
            for name in (b"accept", b"content-encoding"):
                lines = [value for key, value in request.scope["headers"] if key == name]
                self.headers[name] = b",".join(filter(None, dict.fromkeys(lines)))
        self._request = request
        self._settings = settings
        protocol = HttpProtocol.of(request.scope)
        self._protocol = protocol if protocol and protocol.is_source_of(request.receive) else None

    async def read_body(self, media: str, memory: BodyMemory) -> Body:
        """The body in one buffer, unless it is too large or stalls."""
        self._size_limit = "max_json_bytes" if media == JSON else "max_arrow_bytes"
        body: Body
        if self._protocol and self._protocol.has_whole_body:
            body = (await self._request.receive()).get("body", b"")
            self._check_size(len(body))
        else:
            self._check_size(length := int(self.headers.get(b"content-length", 0)))
            memory.check(length)
            pace = Pace(memory, self._settings.stall_seconds)
            async with pace.enforced():
                body = await self._read_pieces(length, pace)
        self._is_body_read = True
        return body

    def departure(self) -> asyncio.Future[None]:
        """A future that is done once the client has gone, as far as that can be seen."""
        if not self._is_body_read:
            return asyncio.get_running_loop().create_future()
        self._departure = self._departure or asyncio.ensure_future(self._until_disconnect())
        return self._departure

    async def _until_disconnect(self) -> None:
        if (await self._request.receive())["type"] != "http.disconnect":
            # A middleware that replays the body on every call hides the client's leaving.
            await asyncio.Event().wait()

    def _check_size(self, size: int) -> None:
        self._settings.check(self._size_limit, size, "The body's size in bytes")

    async def _read_pieces(self, length: int, pace: Pace) -> Body:
        body = io.BytesIO()
        async with aclosing(self._request.stream()) as chunks:
            async for chunk in chunks:
                self._check_size(size := body.tell() + len(chunk))
                pace.on_progress(len(chunk))
                is_proven = size >= _proof(length)
                # A mapped buffer takes memory only as it is filled, so it needs no proof.
                if self._protocol and size < length and (is_proven or length > LARGEST_REUSED):
                    start = body.getvalue() + chunk
                    body.close()
                    return await self._read_directly(self._protocol, start, length, pace)
                body.write(chunk)
                await pace.reserve(max(size, length) if is_proven else size)
        return body.getvalue()

    async def _read_directly(
        self, protocol: HttpProtocol, start: bytes, length: int, pace: Pace
    ) -> Body:
        with protocol.direct_reading(length - len(start), pace.on_progress) as fill:
            await pace.reserve(_next_stop(len(start), length))
            if length > _HUGE_BODY:
                await give_back_freed_memory()
            body = (
                _mapped(length) if length > LARGEST_REUSED else io.BytesIO(unfilled_bytes(length))
            )
            filled = body.write(start)
            # The view is released before `getvalue`, which would otherwise copy.
            with body.getbuffer() if isinstance(body, io.BytesIO) else memoryview(body) as whole:
                while filled < length:
                    await pace.reserve(stop := _next_stop(filled, length))
                    for first in range(filled, stop, _READ_BYTES):
                        await fill(whole[first : min(first + _READ_BYTES, stop)])
                    filled = stop
        return body.getvalue() if isinstance(body, io.BytesIO) else body


def _proof(length: int) -> int:
    """How much of a body must come before its declared length is believed, and reserved."""
    return max(length // 32, min(length // 8, 2**20))


def _next_stop(filled: int, length: int) -> int:
    """How much of a body to reserve memory for, when so much of it has come."""
    return length if filled >= _proof(length) else min(4 * filled, _proof(length))


def _mapped(length: int) -> mmap.mmap:
    """Memory that is committed only as it is filled, so that a false length costs nothing."""
    try:
        memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
    # Huge pages only make it quicker, and a kernel that is built without them refuses the advice.
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, _SMALL_PAGES_BYTES)
    return memory
