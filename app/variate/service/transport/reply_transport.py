"""Adjusts how uvicorn writes one reply."""

import asyncio
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

# The start of an Arrow message whose rest never comes, and no valid end of a JSON document either.
UNFINISHED = b"\xff\xff\xff\xff\x08\x00\x00\x00"


class ReplyTransport:
    """The transport of one reply. It sends the head with the start of the body, as ASGI asks.

    uvicorn writes the two apart, which costs a small reply a second system call and packet.
    """

    _head: bytes | None = None
    _has_begun = False
    _bytes_sent_early = 0

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._has_begun:
            self._transport.write(data)
        elif self._head is not None:
            self._has_begun = True
            self._transport.writelines((self._head[self._bytes_sent_early :], data))
        elif data.startswith(STATUS_LINE[100]):
            self._transport.write(data[self._bytes_sent_early :])
            self._bytes_sent_early = 0
        else:
            self._head = data

    def probe(self) -> None:
        """Send the first byte of the reply, which is the same whatever the status will be."""
        if not (self._has_begun or self._bytes_sent_early):
            self._bytes_sent_early = 1
            self._transport.write(b"H")


def without_chunks(app: ASGIApp, cycle: RequestResponseCycle) -> ASGIApp:
    """HTTP/1.0 has no chunks: a reply of unknown length ends where its connection does."""
    cycle.chunked_encoding = False

    async def plain_app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_plain(message: Message) -> None:
            # uvicorn checks a plain body against a length, so it is told each part's in turn.
            cycle.expected_content_length = len(message.get("body", b""))
            await send(message)

        await app(scope, receive, send_plain)

    return plain_app
