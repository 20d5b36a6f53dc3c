"""Serves the operations. They bypass FastAPI's body handling, which would walk every number."""

import logging
import secrets

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import work
from app.api.calls import Call
from app.api.channel import Channel
from app.api.media import JSON, encodings
from app.api.problems import EXPECTED_ERRORS, Refusal, problem, problem_for
from app.api.replies import send_reply
from app.api.routes import Route
from app.settings import Settings

_LOG = logging.getLogger("variate")
_JSON_NS_PER_BYTE = 4


class Operations:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def answer(self, route: Route, scope: Scope, receive: Receive, send: Send) -> None:
        channel = Channel(scope, receive, send, self._settings)
        try:
            await self._serve(route, scope, channel)
        except ClientDisconnect:
            pass
        except Exception as error:
            if channel.reply_started:
                # The server breaks the connection, so the part that was sent cannot pass for all.
                raise
            response = problem_for(error) if isinstance(error, EXPECTED_ERRORS) else _our_fault()
            await response(scope, receive, send)

    async def _serve(self, route: Route, scope: Scope, channel: Channel) -> None:
        if scope["method"] != "POST":
            raise Refusal(405, f"{route.path} takes POST only", {"Allow": "POST"})
        header = channel.headers.get
        media = encodings(
            header(b"content-type", b""), header(b"content-encoding", b""), header(b"accept", b"")
        )
        body = await channel.read_body(media[0])
        reading_ns = len(body) * (_JSON_NS_PER_BYTE if media[0] == JSON else 1)
        query = scope["query_string"]
        call = await work.run(reading_ns, Call, route, body, query, media, self._settings)
        del body
        job = await work.run(call.preparation_size, call.prepare)
        await send_reply(call, job, channel)


def _our_fault() -> ASGIApp:
    request_id = secrets.token_hex(8)
    _LOG.exception("Request %s failed", request_id)
    return problem(500, f"The fault is ours. The server's log has it under request id {request_id}")
