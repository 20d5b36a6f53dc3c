"""Runs a job and sends its results: at once if they are few, and otherwise as they are made."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any

from app.api import work
from app.api.calls import Call
from app.api.channel import Channel
from app.api.media import ARROW_STREAM, JSON
from app.codecs import json_reply
from app.codecs.arrow_reply import ArrowReply
from app.runtime.job import Job

# A block's fixed cost, in elements' worth. It keeps a small iterative job off the event loop.
_OVERHEAD_ELEMENTS = 256


async def send_reply(call: Call, job: Job, channel: Channel) -> None:
    nanoseconds = (job.size + _OVERHEAD_ELEMENTS) * job.cost
    header = {"shape": job.shape, **call.echoed}
    if call.reply_media == JSON:
        outputs = await work.run(nanoseconds, job.run)
        document = header | call.route.layout(outputs)
        if job.size * len(outputs) <= json_reply.PIECE_SIZE:
            return await channel.send_whole(JSON, json_reply.encode_whole(document))
        return await channel.send_stream(JSON, _in_turns(json_reply.encode(document)))

    reply = ArrowReply(job, call.kept, header)
    if nanoseconds + call.preparation_size < work.BRIEF_NS:
        parts = [part for tile in job.tiles() for part in reply.encode(reply.batch(tile))]
        return await channel.send_whole(ARROW_STREAM, b"".join(parts + reply.end()))
    return await channel.send_stream(ARROW_STREAM, _batches(reply, job))


async def _in_turns(pieces: Iterable[bytes]) -> AsyncGenerator[list[bytes]]:
    """Encoding holds the GIL, so it stays on the event loop and lets others in between pieces."""
    for piece in pieces:
        yield [piece]
        await asyncio.sleep(0)


async def _batches(reply: ArrowReply, job: Job) -> AsyncGenerator[list[Any]]:
    async with aclosing(work.in_order(reply.batch, job.tiles())) as batches:
        async for batch in batches:
            yield reply.encode(batch)
    yield reply.end()
