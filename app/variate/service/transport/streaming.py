"""A reply that is sent while the rest of it is still being computed."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from variate.service.transport.protocol import HttpProtocol
from variate.service.transport.reply_transport import UNFINISHED


class Stream(NamedTuple):
    media: str
    chunks: AsyncGenerator[bytes]
    # The bytes in all the chunks, if that is known.
    length: int | None = None


class StreamedReply(Response):
    """Sends `first` and then the stream's other chunks, for as long as the client is there.

    The status has gone out before a later chunk can fail. So `on_error` only records the failure,
    and the reply is left unfinished, in a way that no client can take for a whole one.
    """

    def __init__(
        self,
        stream: Stream,
        first: bytes,
        departure: asyncio.Future[None],
        stall_seconds: float,
        on_error: Callable[[Exception], object],
    ) -> None:
        self.status_code, self.media_type, self.background = 200, stream.media, None
        self.init_headers(None if stream.length is None else {"content-length": str(stream.length)})
        self._chunks, self._first = stream.chunks, first
        self._departure, self._stall_seconds, self._on_error = departure, stall_seconds, on_error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        protocol = HttpProtocol.of(scope)

        async def send_chunk(chunk: bytes) -> None:
            if self._departure.done():
                raise ClientDisconnect
            message: Message = {"type": "http.response.body", "body": chunk, "more_body": True}
            try:
                # Our own protocol watches the socket, and so tells a slow reader from a stuck one.
                async with asyncio.timeout(None if protocol else self._stall_seconds):
                    await send(message)
            except TimeoutError:
                raise ClientDisconnect from None

        try:
            async with aclosing(self._chunks):
                await send(
                    {
                        "type": "http.response.start",
                        "status": self.status_code,
                        "headers": self.raw_headers,
                    }
                )
                await send_chunk(self._first)
                async for chunk in self._chunks:
                    await send_chunk(chunk)
        except Exception as error:
            self._on_error(error)
            if protocol:
                protocol.break_off()
            elif not isinstance(error, ClientDisconnect):
                # Some middleware ends a reply properly when the application did not.
                await send({"type": "http.response.body", "body": UNFINISHED, "more_body": True})
            return
        await send({"type": "http.response.body", "body": b""})
        if self.background:
            await self.background()
