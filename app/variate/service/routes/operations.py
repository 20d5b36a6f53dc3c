"""Serves the operations. They bypass FastAPI's body handling, which would walk every number."""

import asyncio
import logging
import traceback

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from variate.service.codecs.json_document import count_values
from variate.service.codecs.media import JSON, encodings
from variate.service.problems import EXPECTED_ERRORS, Refusal, no_room, problem, problem_for
from variate.service.routes.access import Keys
from variate.service.routes.calls import Call
from variate.service.routes.replies import send_reply
from variate.service.routes.request_cache import Repeats
from variate.service.scheduling.work import Work, Workshop
from variate.service.schema.endpoints import Route
from variate.service.transport.request_io import Channel

_LOG = logging.getLogger("variate")
# The status that nginx logs for a request whose client left. No client ever sees it.
_CLIENT_LEFT = 499
_JSON_NS_PER_BYTE = 4
# While a tensor is read it stands in memory twice, with a flag for each missing value.
_JSON_BYTES_PER_VALUE = 18


class Operations:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._settings = workshop.settings
        self._keys = Keys(workshop.settings)
        self._repeats = Repeats(workshop.settings)

    async def answer(self, route: Route, scope: Scope, channel: Channel) -> None:
        work = Work(self._workshop, channel)
        try:
            await self._serve(route, scope, work, channel)
        except (Exception, asyncio.CancelledError) as error:
            # Free the memory now: an error and a frame that holds its future form a cycle.
            traceback.clear_frames(error.__traceback__)
            if isinstance(error, ClientDisconnect):
                channel.status = _CLIENT_LEFT
            else:
                await channel.send_problem(_problem(error, channel.request_id))
        finally:
            work.end()

    async def _serve(self, route: Route, scope: Scope, work: Work, channel: Channel) -> None:
        if scope["method"] != "POST":
            raise Refusal(405, f"{route.path} takes POST only", {"Allow": "POST"})
        header = channel.headers.get
        if self._keys.digests:
            self._keys.check(header(b"authorization", b""))
        media = encodings(
            header(b"content-type", b""), header(b"content-encoding", b""), header(b"accept", b"")
        )
        body = await channel.read_body(media[0], work)
        query = scope["query_string"]
        if media == (JSON, JSON) and not query and (known := self._repeats.answer(route, body)):
            reply, channel.elements = known
            return await channel.send_whole(JSON, reply)
        memory = reading_ns = size = len(body)
        if media[0] == JSON:
            reading_ns *= _JSON_NS_PER_BYTE
            memory = size + _JSON_BYTES_PER_VALUE * min(size // 2, self._settings.max_json_values)
            if memory > self._workshop.admission.memory_budget:
                # The densest body of this size would not fit, but this one may.
                await work.admit(size, reading_ns)
                values = await work.run(reading_ns, count_values, body)
                memory = size + _JSON_BYTES_PER_VALUE * min(values, self._settings.max_json_values)
        await work.admit(memory, reading_ns)
        call = await work.run(reading_ns, Call, route, body, query, media, self._settings)
        del body
        await work.admit(call.memory, call.preparation_size)
        job = await work.run(call.preparation_size, call.prepare, is_tiled=True)
        return await send_reply(call, job, work, channel)


def _problem(error: BaseException, request_id: bytes) -> Response:
    if isinstance(error, EXPECTED_ERRORS):
        return problem_for(error)
    # The server cancels the requests that outlast its grace period.
    if isinstance(error, MemoryError | asyncio.CancelledError):
        return problem_for(no_room())
    name = request_id.decode()
    _LOG.error("Request %s failed", name, exc_info=error, extra={"request_id": name})
    return problem(500, f"The fault is ours. The server's log has it under request id {name}")
