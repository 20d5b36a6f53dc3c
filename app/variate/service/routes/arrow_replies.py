"""Runs a job for an Arrow reply: whole if that is quick, and otherwise while the reply is sent."""

import math
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

from starlette.responses import Response

from variate.runtime.job import Job
from variate.runtime.plan import Plan
from variate.runtime.pool import parallel_map
from variate.runtime.tiles import BLOCK_SIZE, LARGEST_TILE_SIZE, Tile, tiles
from variate.service.codecs.arrow_reply import ArrowReply, Batch
from variate.service.codecs.media import ARROW_STREAM
from variate.service.routes.calls import BYTES_PER_NUMBER, Call
from variate.service.scheduling.work import Work, items_ahead
from variate.service.transport.streaming import Stream

# A reply within both of these is computed whole. That takes one hand-over between threads, not one
# for each tile, and tells its length, which spares the server the copy that frames each chunk.
_MOST_WHOLE_BYTES, _MOST_WHOLE_NS = 40 * 2**20, 50_000_000
# Nor may it take more than this share of the memory budget.
_BUDGET_SHARE = 1 / 16
# The estimates are NumPy's. A compiled loop is at least this many times as fast.
_COMPILED_SPEEDUP = 3
# A closed form reads and writes this many numbers in about a millisecond. Handing it to the threads
# and back would cost over half of that.
_MOST_BRIEF_NUMBERS = 750_000
# Up to this size, copying a reply into one piece is quicker than sending several.
_MOST_JOINED_BYTES = 2**20


def is_computed_whole(call: Call, job: Job, work: Work) -> bool:
    most_bytes = min(_MOST_WHOLE_BYTES, work.executors.admission.memory_budget * _BUDGET_SHARE)
    return _whole_bytes(call, job) <= most_bytes and job.nanoseconds <= _MOST_WHOLE_NS


async def arrow_reply(
    call: Call, job: Job, header: dict[str, Any], memory: int, work: Work
) -> Response | Stream:
    """`memory` is what the request holds besides its results."""
    nanoseconds = job.nanoseconds // (_COMPILED_SPEEDUP if Plan.of(job) else 1) + call.copying_ns
    shapes = {name: job.event_shape(name) for name in job.outputs}
    if not is_computed_whole(call, job, work):
        # Besides those computed in advance, one batch is being sent and one is in the transport.
        numbers = min(job.size, (items_ahead() + 2) * job.tile_size) * job.output_width
        # The kept columns of those two are copies.
        kept_bytes = call.kept_bytes * min(job.size, 2 * job.tile_size) // max(job.size, 1)
        await work.admit(memory + numbers * BYTES_PER_NUMBER + kept_bytes, nanoseconds)
        reply = ArrowReply(shapes, call.kept, header, call.dtype)
        return Stream(ARROW_STREAM, _batches(reply, job, nanoseconds, work))

    is_brief = _is_brief(call, job)

    def encoded() -> deque[bytes]:
        reply = ArrowReply(shapes, call.kept, header, call.dtype)
        parts = tiles(job.shape, LARGEST_TILE_SIZE) if is_brief else _even_tiles(job)
        batches = parallel_map(partial(_batch, reply, job), parts)
        return deque(filter(None, [*map(reply.encode, batches), reply.end()]))

    await work.admit(memory + _whole_bytes(call, job), nanoseconds)
    pieces = await work.run(0 if is_brief else nanoseconds, encoded, is_tiled=True)
    if (length := sum(map(len, pieces))) <= _MOST_JOINED_BYTES or len(pieces) == 1:
        return Response(b"".join(pieces), media_type=ARROW_STREAM)
    # Each piece is freed once it has been sent.
    in_order = (pieces.popleft() for _ in range(len(pieces)))
    return Stream(ARROW_STREAM, work.in_turns(in_order), length)


def _is_brief(call: Call, job: Job) -> bool:
    """Whether a job of several tiles, which is compiled at once, should keep to the event loop."""
    numbers = job.size * (len(job.inputs) + len(job.outputs))
    is_short = job.size > BLOCK_SIZE and numbers <= _MOST_BRIEF_NUMBERS
    return is_short and job.is_scalar and job.is_closed_form and call.kept is None


def _whole_bytes(call: Call, job: Job) -> int:
    return job.size * job.output_width * BYTES_PER_NUMBER + call.kept_bytes


def _batch(reply: ArrowReply, job: Job, tile: Tile) -> Batch:
    return reply.computed(tile, partial(job.compute, tile))


def _even_tiles(job: Job) -> Iterator[Tile]:
    """Tiles of one size, so that no thread waits for another that has a far longer one."""
    count = math.ceil(job.size / job.tile_size) or 1
    return tiles(job.shape, math.ceil(job.size / count)) if len(job.shape) == 1 else job.tiles()


async def _batches(
    reply: ArrowReply, job: Job, nanoseconds: int, work: Work
) -> AsyncGenerator[bytes]:
    batch_of = partial(_batch, reply, job)
    async with aclosing(work.in_order(nanoseconds, batch_of, job.tiles())) as batches:
        async for batch in batches:
            await work.executors.next_loop_turn()
            with work.sending():
                yield reply.encode(batch)
    yield reply.end()
