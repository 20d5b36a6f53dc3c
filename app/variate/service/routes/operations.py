"""The operations' routes. They read their own bodies, since FastAPI would walk every number."""

import logging
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from variate.runtime.rules import BrokenRule
from variate.service.codecs.json_document import count_values
from variate.service.codecs.media import JSON, encodings
from variate.service.observability.privacy import hidden_query
from variate.service.observability.record import RequestRecord
from variate.service.observability.recorder import RequestRecorder
from variate.service.problems import EXPECTED_ERRORS, no_room, problem, problem_for
from variate.service.routes.access import Keys
from variate.service.routes.arrow_replies import is_computed_whole
from variate.service.routes.calls import Call
from variate.service.routes.replies import reply_to
from variate.service.routes.request_cache import RequestCache
from variate.service.scheduling.work import Executors, Work
from variate.service.schema.endpoints import ENDPOINTS, Endpoint
from variate.service.schema.openapi import outline
from variate.service.transport.protocol import LONGEST_URL, url_too_long
from variate.service.transport.request_io import RequestIO
from variate.service.transport.streaming import Stream, StreamedReply

_LOG = logging.getLogger("variate")
# The status that nginx logs for a request whose client left. No client ever sees it.
_CLIENT_LEFT = 499
_JSON_NS_PER_BYTE, _TABLE_BYTES_PER_NS = 4, 64
# While a tensor is parsed it is in memory twice, with a flag for each missing value.
_JSON_BYTES_PER_VALUE = 18


class Operations:
    def __init__(self, executors: Executors, recorder: RequestRecorder) -> None:
        self._executors = executors
        self._recorder = recorder
        self._settings = executors.settings
        self._keys = Keys(executors.settings)
        self._cache = RequestCache(executors.settings, executors.brief_ns)
        self.handlers = {path: self._handler(endpoint) for path, endpoint in ENDPOINTS.items()}

    def add_routes(self, router: APIRouter) -> None:
        for endpoint in ENDPOINTS.values():
            router.add_api_route(
                endpoint.path,
                self.handlers[endpoint.path],
                methods=["POST"],
                name=endpoint.name,
                response_class=Response,
                openapi_extra=outline(endpoint),
            )

    def _handler(self, endpoint: Endpoint) -> Callable[..., Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            record, io = RequestRecord.of(request.scope), RequestIO(request, self._settings)
            work, is_streaming = Work(self._executors, io), False
            self._recorder.in_progress += 1
            try:
                reply = await self._reply(endpoint, hidden_query(request.scope), io, work, record)
                if not isinstance(reply, Stream):
                    return reply
                stream, is_streaming = reply._replace(chunks=self._ending(reply.chunks, work)), True
                # Waiting for the first chunk lets a failure in it still be answered with a problem.
                first, on_error = await anext(stream.chunks), partial(_failure, record)
                return StreamedReply(
                    stream, first, io.departure(), self._settings.stall_seconds, on_error
                )
            except Exception as error:
                return _failure(record, error)
            finally:
                if not is_streaming:
                    self._end(work)

        async def compute(request: Request, response: Response) -> Response:
            # FastAPI drops the headers and cookies that dependencies set, if given a whole reply.
            reply = await answer(request)
            reply.raw_headers += response.raw_headers
            return reply

        return compute

    async def _ending(self, chunks: AsyncGenerator[bytes], work: Work) -> AsyncGenerator[bytes]:
        """The chunks. The work ends with them, or else when asyncio finalises this generator."""
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
        finally:
            self._end(work)

    def _end(self, work: Work) -> None:
        self._recorder.in_progress -= 1
        work.end()

    async def _reply(
        self, endpoint: Endpoint, query: bytes, io: RequestIO, work: Work, record: RequestRecord
    ) -> Response | Stream:
        header = io.headers.get
        if self._keys.digests:
            self._keys.check(header(b"authorization", b""))
        if len(query) > LONGEST_URL:
            raise url_too_long()
        media = encodings(
            header(b"content-type", b""), header(b"content-encoding", b""), header(b"accept", b"")
        )
        body = await io.read_body(media[0], work)
        is_small = media == (JSON, JSON) and not query and self._cache.may_answer(body)
        if is_small and (known := self._cache.answer(endpoint, body)):
            reply, record.elements = known
            return Response(reply, media_type=JSON)
        memory = size = len(body)
        # Of a table only the headers are read now. If they are many, that moves to a thread.
        reading_ns = len(query) * _JSON_NS_PER_BYTE + size // _TABLE_BYTES_PER_NS
        if media[0] == JSON:
            reading_ns = size * _JSON_NS_PER_BYTE
            memory = size + _JSON_BYTES_PER_VALUE * min(size // 2, self._settings.max_json_values)
            if memory > self._executors.admission.memory_budget:
                # That assumed the most values that so many bytes can hold, so count them.
                await work.admit(size, reading_ns)
                values = await work.run(reading_ns, count_values, body)
                memory = size + _JSON_BYTES_PER_VALUE * min(values, self._settings.max_json_values)
        await work.admit(memory, reading_ns)
        call = await work.run(reading_ns, Call, endpoint, body, query, media, self._settings)
        body = body if is_small else b""
        if whole := await _validated_in_one_pass(call, work, record):
            return whole
        if call.has_events:
            await work.admit(call.memory, call.preparation_size)
            await work.run(call.preparation_size, call.read_events)
        await work.admit(call.memory, call.preparation_size)
        job = await work.run(call.preparation_size, call.prepare, is_tiled=True)
        record.elements = job.size
        if is_small:
            self._cache.learn(endpoint, body, job)
        return await reply_to(call, job, work)


async def _validated_in_one_pass(
    call: Call, work: Work, record: RequestRecord
) -> Response | Stream | None:
    """The reply to a valid table, if it is computed whole and so can still become an error."""
    if call.unvalidated_ns is None:
        return None
    await work.admit(call.memory, call.unvalidated_ns)
    job = await work.run(call.unvalidated_ns, call.prepare_unvalidated)
    if job is None or not is_computed_whole(call, job, work):
        return None
    try:
        reply = await reply_to(call, job, work)
    except BrokenRule as error:
        # As in `_failure`, the frames would otherwise keep the table in a reference cycle.
        traceback.clear_frames(error.__traceback__)
        return None
    record.elements = job.size
    return reply


def _failure(record: RequestRecord, error: Exception) -> Response:
    """The reply to an error, whose status the record takes even if it is too late to send it."""
    if isinstance(error, ClientDisconnect):
        reply = Response(status_code=_CLIENT_LEFT)
    elif isinstance(error, EXPECTED_ERRORS):
        reply = problem_for(error)
    elif isinstance(error, HTTPException):
        # From a middleware that watches the body as it is read.
        reply = problem(error.status_code, error.detail, headers=error.headers)
    elif isinstance(error, MemoryError):
        reply = problem_for(no_room())
    else:
        name = record.id.decode()
        _LOG.error("Request %s failed", name, exc_info=error, extra={"request_id": name})
        reply = problem(500, f"The fault is ours. The server's log has it under request id {name}")
    # Free the memory now: an error and a frame that holds its future form a reference cycle.
    traceback.clear_frames(error.__traceback__)
    record.status = reply.status_code
    return reply
