"""Runs a job and sends its results: at once if they are few, and otherwise as they are made."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from variate.runtime.job import Job
from variate.service.codecs import json_reply
from variate.service.codecs.arrow_reply import ArrowReply
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.routes.calls import Call
from variate.service.scheduling.work import Work, items_ahead
from variate.service.schema.reductions import Report
from variate.service.transport.request_io import Channel

_JSON_NS_PER_NUMBER = 20
# A double, and whether it is missing.
_BYTES_PER_NUMBER = 9


async def send_reply(call: Call, job: Job | Report, work: Work, channel: Channel) -> None:
    if isinstance(job, Report):
        return await _send_report(call, job, work, channel)
    size, outputs, nanoseconds = job.size, len(job.outputs), job.nanoseconds
    header = {"shape": job.shape, **call.echoed}
    channel.elements = size
    if call.reply_media == JSON:
        numbers = size * outputs
        encoding_ns = numbers * _JSON_NS_PER_NUMBER
        await work.admit(call.memory + numbers * _BYTES_PER_NUMBER, nanoseconds + encoding_ns)
        document = header | call.route.layout(await work.run(nanoseconds, job.run, is_tiled=True))
        return await _send_json(document, numbers, work, channel)

    nanoseconds += call.preparation_size
    # Besides those ahead, one batch is being sent and one may still be in the transport.
    numbers = min(size, (items_ahead() + 2) * job.tile_size) * outputs
    await work.admit(call.memory + numbers * _BYTES_PER_NUMBER, nanoseconds)
    reply = ArrowReply(job, call.kept, header)
    if nanoseconds < work.workshop.brief_ns:
        parts = [part for tile in job.tiles() for part in reply.encode(reply.batch(tile))]
        return await channel.send_whole(ARROW_STREAM, b"".join(parts + reply.end()))
    return await channel.send_stream(ARROW_STREAM, _batches(reply, job, nanoseconds, work))


async def _send_report(call: Call, report: Report, work: Work, channel: Channel) -> None:
    channel.elements = report.elements
    memory = call.memory + report.working_memory + report.numbers * _BYTES_PER_NUMBER
    await work.admit(memory, report.nanoseconds + report.numbers * _JSON_NS_PER_NUMBER)
    document = await work.run(report.nanoseconds, report.run, is_tiled=True)
    await _send_json(document, report.numbers, work, channel)


async def _send_json(document: dict[str, Any], numbers: int, work: Work, channel: Channel) -> None:
    if numbers <= json_reply.PIECE_SIZE:
        return await channel.send_whole(JSON, json_reply.encode_whole(document))
    return await channel.send_stream(JSON, _in_turns(json_reply.encode(document), work))


async def _in_turns(pieces: Iterator[bytes], work: Work) -> AsyncGenerator[list[bytes]]:
    """Encoding holds the GIL, so it stays on the event loop and lets others in between pieces."""
    while True:
        async with work.workshop.loop_turn:
            await asyncio.sleep(0)
            piece = next(pieces, None)
        if piece is None:
            return
        with work.sending():
            yield [piece]


async def _batches(
    reply: ArrowReply, job: Job, nanoseconds: int, work: Work
) -> AsyncGenerator[list[Any]]:
    async with aclosing(work.in_order(nanoseconds, reply.batch, job.tiles())) as batches:
        async for batch in batches:
            with work.sending():
                yield reply.encode(batch)
    yield reply.end()
