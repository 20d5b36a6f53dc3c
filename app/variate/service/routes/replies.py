"""Runs a job and makes its reply: whole if the results are few, and otherwise as a stream."""

from typing import Any

from starlette.responses import Response

from variate.runtime.job import Job
from variate.service.codecs import json_reply
from variate.service.codecs.media import JSON
from variate.service.routes.arrow_replies import arrow_reply
from variate.service.routes.calls import BYTES_PER_NUMBER, Call
from variate.service.scheduling.work import Work
from variate.service.schema.reductions import Encoded, ReductionJob, working_memory
from variate.service.transport.streaming import Stream

_JSON_NS_PER_NUMBER = 20


async def reply_to(call: Call, job: Job | ReductionJob, work: Work) -> Response | Stream:
    if isinstance(job, ReductionJob):
        return await _reduction_reply(call, job, work)
    size, width, nanoseconds = job.size, job.output_width, job.nanoseconds
    memory = call.memory + working_memory(job)
    # Several results share only the batch's axes.
    event_shape = (
        () if call.endpoint.operation.has_many_results else job.event_shape(job.outputs[0])
    )
    header = {"shape": job.shape + event_shape, **call.echoed}
    if call.reply_media == JSON:
        numbers = size * width
        items = json_reply.item_count(job.shape) * width
        encoding_ns = items * _JSON_NS_PER_NUMBER
        await work.admit(memory + numbers * BYTES_PER_NUMBER, nanoseconds + encoding_ns)
        document = header | call.endpoint.layout(
            await work.run(nanoseconds, job.run, is_tiled=True)
        )
        return _json_reply(document, items, work)
    return await arrow_reply(call, job, header, memory, work)


async def _reduction_reply(call: Call, job: ReductionJob, work: Work) -> Response | Stream:
    memory = call.memory + job.working_memory + job.numbers * BYTES_PER_NUMBER
    await work.admit(memory, job.nanoseconds + job.numbers * _JSON_NS_PER_NUMBER)
    document = await work.run(job.nanoseconds, job.run, is_tiled=True)
    if isinstance(document, ReductionJob):
        return await _reduction_reply(call, document, work)
    if isinstance(document, Encoded):
        return Stream(document.media, work.in_turns(document.pieces))
    # At most, each number is inside a list of its own on every axis.
    return _json_reply(document, job.numbers * (len(document.get("shape", ())) or 1), work)


def _json_reply(document: dict[str, Any], items: int, work: Work) -> Response | Stream:
    if items <= json_reply.PIECE_SIZE:
        return Response(json_reply.encode_whole(document), media_type=JSON)
    # Encoding holds the GIL, so it stays on the event loop.
    return Stream(JSON, work.in_turns(json_reply.encode(document)))
