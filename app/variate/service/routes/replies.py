"""Runs a job and makes its reply: whole if the results are few, and otherwise as a stream."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from starlette.responses import Response

from variate.runtime.job import Job
from variate.service.codecs import json_reply
from variate.service.codecs.arrow_reply import ArrowReply
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.routes.calls import Call
from variate.service.scheduling.work import Work, items_ahead
from variate.service.schema.reductions import ReductionJob, working_memory
from variate.service.transport.streaming import Stream

_JSON_NS_PER_NUMBER = 20
# A double, and whether it is missing.
_BYTES_PER_NUMBER = 9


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
        await work.admit(memory + numbers * _BYTES_PER_NUMBER, nanoseconds + encoding_ns)
        document = header | call.endpoint.layout(
            await work.run(nanoseconds, job.run, is_tiled=True)
        )
        return _json_reply(document, items, work)

    nanoseconds += call.preparation_size
    # Besides those ahead, one batch is being sent and one may still be in the transport.
    numbers = min(size, (items_ahead() + 2) * job.tile_size) * width
    await work.admit(memory + numbers * _BYTES_PER_NUMBER, nanoseconds)
    reply = ArrowReply(job, call.kept, header)
    if nanoseconds < work.executors.brief_ns:
        batches = await work.run(nanoseconds, lambda: list(map(reply.batch, job.tiles())))
        parts = [part for batch in batches for part in reply.encode(batch)]
        return Response(b"".join(parts + reply.end()), media_type=ARROW_STREAM)
    return Stream(ARROW_STREAM, _batches(reply, job, nanoseconds, work))


async def _reduction_reply(call: Call, job: ReductionJob, work: Work) -> Response | Stream:
    memory = call.memory + job.working_memory + job.numbers * _BYTES_PER_NUMBER
    await work.admit(memory, job.nanoseconds + job.numbers * _JSON_NS_PER_NUMBER)
    document = await work.run(job.nanoseconds, job.run, is_tiled=True)
    # At most, each number is inside a list of its own on every axis.
    return _json_reply(document, job.numbers * (len(document.get("shape", ())) or 1), work)


def _json_reply(document: dict[str, Any], items: int, work: Work) -> Response | Stream:
    if items <= json_reply.PIECE_SIZE:
        return Response(json_reply.encode_whole(document), media_type=JSON)
    return Stream(JSON, _in_turns(json_reply.encode(document), work))


async def _in_turns(pieces: Iterator[bytes], work: Work) -> AsyncGenerator[bytes]:
    """Encoding holds the GIL, so it stays on the event loop and lets others in between pieces."""
    while True:
        await work.executors.next_loop_turn()
        if (piece := next(pieces, None)) is None:
            return
        with work.sending():
            yield piece


async def _batches(
    reply: ArrowReply, job: Job, nanoseconds: int, work: Work
) -> AsyncGenerator[bytes]:
    async with aclosing(work.in_order(nanoseconds, reply.batch, job.tiles())) as batches:
        async for batch in batches:
            await work.executors.next_loop_turn()
            with work.sending():
                yield b"".join(reply.encode(batch))
    yield b"".join(reply.end())
