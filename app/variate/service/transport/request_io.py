"""Reads one request's body, and notices when its client leaves."""

import asyncio
import io
import mmap
from contextlib import aclosing
from typing import Protocol

from starlette.requests import Request

from variate.service.codecs.json_document import Body
from variate.service.codecs.media import JSON
from variate.service.problems import HttpError
from variate.service.settings import Settings
from variate.service.transport.allocator import LARGEST_REUSED, give_back_freed_memory
from variate.service.transport.protocol import HttpProtocol

# A body that brings less than this in `stall_seconds` has stalled.
_PROGRESS_BYTES = 16 * 2**10
# Memory is reserved for at most this many times what has come, so a false length takes little.
_TRUST = 4
# Such a body gets pages of its own, which should not come on top of those that others have freed.
_HUGE_BODY = 128 * 2**20


class BodyMemory(Protocol):
    """The budget that a body's memory is taken from."""

    def check(self, memory: int) -> None: ...

    async def admit(self, memory: int) -> None: ...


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
            try:
                async with asyncio.timeout(self._settings.stall_seconds) as self._stall:
                    body = await self._read_pieces(memory)
            except TimeoutError:
                seconds = self._settings.stall_seconds
                detail = f"The body stalled for {seconds:g} s (VARIATE_STALL_SECONDS)"
                raise HttpError(408, detail, {"Connection": "close"}) from None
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

    async def _read_pieces(self, memory: BodyMemory) -> Body:
        self._check_size(length := int(self.headers.get(b"content-length", 0)))
        memory.check(length)
        self._progress = 0
        await self._reserve(memory, reserved := min(length, LARGEST_REUSED))
        if length > _HUGE_BODY:
            await give_back_freed_memory()
        body = io.BytesIO()
        async with aclosing(self._request.stream()) as chunks:
            async for chunk in chunks:
                if self._protocol and not body.tell() and len(chunk) < length:
                    return await self._read_directly(self._protocol, chunk, length, memory)
                self._check_size(size := body.tell() + len(chunk))
                if size > reserved:
                    await self._reserve(memory, reserved := size)
                body.write(chunk)
                self._on_progress(len(chunk))
        return body.getvalue()

    async def _read_directly(
        self, protocol: HttpProtocol, start: bytes, length: int, memory: BodyMemory
    ) -> Body:
        body = _mapped(length) if length > LARGEST_REUSED else io.BytesIO(bytes(length))
        filled = body.write(start)
        whole = body.getbuffer() if isinstance(body, io.BytesIO) else memoryview(body)
        # Released before `getvalue`, which would otherwise copy.
        with whole, protocol.direct_reading(length - filled, self._on_progress) as fill:
            while filled < length:
                stop = min(max(_TRUST * filled, LARGEST_REUSED), length)
                await self._reserve(memory, stop)
                await fill(whole[filled:stop])
                filled = stop
        return body.getvalue() if isinstance(body, io.BytesIO) else body

    async def _reserve(self, memory: BodyMemory, size: int) -> None:
        # Time in the queue is no fault of the client's.
        self._restart_stall(None)
        await memory.admit(size)
        self._restart_stall(self._settings.stall_seconds)

    def _on_progress(self, size: int) -> None:
        self._progress += size
        if self._progress >= _PROGRESS_BYTES:
            self._progress = 0
            self._restart_stall(self._settings.stall_seconds)

    def _restart_stall(self, seconds: float | None) -> None:
        if not self._stall.expired():
            self._stall.reschedule(seconds and asyncio.get_running_loop().time() + seconds)


def _mapped(length: int) -> mmap.mmap:
    """Memory that is committed only as it is filled, so that a false length costs nothing."""
    try:
        memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
    if hasattr(mmap, "MADV_HUGEPAGE"):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory
