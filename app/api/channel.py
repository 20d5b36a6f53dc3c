"""One request's way in and way out, over ASGI or over the `Wire` where there is one."""

import asyncio
import io
import mmap
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from app.api.allocator import LARGEST_REUSED
from app.api.media import JSON
from app.api.problems import Refusal
from app.api.protocol import Wire
from app.codecs.json_document import Body
from app.settings import Settings


class Channel:
    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Settings) -> None:
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.reply_started = False
        self._receive = receive
        self._send = send
        self._settings = settings
        self._wire = Wire.of(scope)

    async def read_body(self, media: str) -> Body:
        """The body in one buffer, unless it is too large or stalls."""
        setting = "max_json_bytes" if media == JSON else "max_arrow_bytes"
        if self._wire and self._wire.has_whole_body:
            return await self._read_body(setting)
        try:
            async with asyncio.timeout(self._settings.stall_seconds) as self._stall:
                return await self._read_body(setting)
        except TimeoutError:
            seconds = self._settings.stall_seconds
            detail = f"The body was silent for {seconds:g} s (VARIATE_STALL_SECONDS)"
            raise Refusal(408, detail, {"Connection": "close"}) from None

    async def send_whole(self, media: str, body: bytes) -> None:
        await self._start(media, (b"content-length", b"%d" % len(body)))
        await self._send({"type": "http.response.body", "body": body})

    async def send_stream(self, media: str, chunks: AsyncGenerator[Sequence[Any]]) -> None:
        """Send chunks, each a list of buffers, for as long as the client is there."""
        # The body has been read, so the next message says that the client has gone.
        gone = asyncio.ensure_future(self._receive())
        try:
            async with aclosing(chunks):
                async for parts in chunks:
                    if gone.done():
                        raise ClientDisconnect
                    # Not before now, so that a failure in the first chunk still gets a problem.
                    if not self.reply_started:
                        await self._start(media)
                    await self._send_chunk(parts)
            await self._send({"type": "http.response.body", "body": b""})
        finally:
            gone.cancel()

    async def _read_body(self, setting: str) -> Body:
        check = partial(self._settings.check, setting, what="The body's size in bytes")
        check(length := int(self.headers.get(b"content-length", 0)))
        chunk, more = await self._next_chunk()
        if len(chunk) > length:
            check(len(chunk))
        if not more:
            return chunk
        body = _mapped(length) if length > LARGEST_REUSED else io.BytesIO(bytes(length))
        body.write(chunk)
        if self._wire and len(chunk) < length:
            whole = body.getbuffer() if isinstance(body, io.BytesIO) else memoryview(body)
            # Released before `getvalue`, which would otherwise copy.
            with whole:
                await self._wire.read_into(whole, len(chunk), self._on_progress)
            more = False
        while more:
            chunk, more = await self._next_chunk()
            check(body.tell() + len(chunk))
            body.write(chunk)
        return body.getvalue() if isinstance(body, io.BytesIO) else body

    async def _next_chunk(self) -> tuple[bytes, bool]:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if more := message.get("more_body", False):
            self._on_progress()
        return message.get("body", b""), more

    def _on_progress(self) -> None:
        if not self._stall.expired():
            now = asyncio.get_running_loop().time()
            self._stall.reschedule(now + self._settings.stall_seconds)

    async def _start(self, media: str, *headers: tuple[bytes, bytes]) -> None:
        self.reply_started = True
        headers = ((b"content-type", media.encode()), *headers)
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    async def _send_chunk(self, parts: Sequence[Any]) -> None:
        if self._wire:
            return await self._wire.write_chunk(parts)
        message = {"type": "http.response.body", "body": b"".join(parts), "more_body": True}
        return await self._send(message)


def _mapped(length: int) -> mmap.mmap:
    """Memory that is committed only as it is filled, so that a false length costs nothing."""
    memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory
