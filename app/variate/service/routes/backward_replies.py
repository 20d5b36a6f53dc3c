"""The reply to a gradient request with a cotangent. Its sums are computed before it is sent."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from variate.algorithms.differentiate import GRADIENT_PREFIX
from variate.runtime.backward import Backward
from variate.runtime.tensors import Dense
from variate.runtime.tiles import BLOCK_SIZE, Tile, tiles
from variate.service.codecs.arrow_column import Rows
from variate.service.codecs.arrow_reply import ArrowReply, Dtype
from variate.service.codecs.media import ARROW_STREAM
from variate.service.schema.reductions import Encoded, ReductionJob, working_memory
from variate.service.settings import Limits

# A number's text, and the copies that pyarrow makes of a schema's metadata.
_METADATA_BYTES_PER_NUMBER = 100


def in_json(backward: Backward, echoed: Mapping[str, Any], limits: Limits) -> ReductionJob:
    def document() -> dict[str, Any]:
        (_, result), *derivatives = backward.run().items()
        gradient = {name.removeprefix(GRADIENT_PREFIX): x for name, x in derivatives}
        return {"shape": result.values.shape, **echoed, "result": result, "gradient": gradient}

    limits.check("max_json_result", backward.numbers, "The count of numbers in the reply")
    job = backward.job
    return ReductionJob(document, job.size, job.nanoseconds, backward.numbers, working_memory(job))


def in_arrow(
    backward: Backward,
    echoed: Mapping[str, Any],
    limits: Limits,
    kept: pa.Table | None,
    dtype: Dtype,
) -> ReductionJob:
    """The gradient in an input with a row for each result is a column. The others are metadata."""
    job = backward.job
    inputs = {name: job.inputs[name] for name in backward.wrt}
    # A bare number is shared even by a table of one row, so that the schema is that of any table.
    summed = {k: x for k, x in inputs.items() if x.size != job.size or (job.shape and not x.shape)}
    numbers = sum(x.size * math.prod(x.event_shape) for x in summed.values())
    limits.check("max_json_result", numbers, "The count of numbers in the reply's metadata")

    def encoded() -> Encoded:
        outputs = backward.run()
        gradient = {name: outputs.pop(GRADIENT_PREFIX + name) for name in summed}
        metadata = {"shape": outputs[job.outputs[0]].values.shape, **echoed, "gradient": gradient}
        shapes = {name: x.event_shape for name, x in outputs.items()}
        reply = ArrowReply(shapes, kept, metadata, dtype)
        return Encoded(ARROW_STREAM, _pieces(reply, list(outputs.values())))

    memory = working_memory(job) + numbers * _METADATA_BYTES_PER_NUMBER
    return ReductionJob(encoded, job.size, job.nanoseconds, backward.numbers, memory)


def _pieces(reply: ArrowReply, columns: list[Dense]) -> Iterator[bytes]:
    width = sum(math.prod(column.event_shape) for column in columns)
    for tile in tiles((columns[0].size,), max(2 * BLOCK_SIZE // width, 1)):
        yield reply.encode(reply.batch(tile, map(partial(_rows, tile), columns)))
    yield reply.end()


def _rows(tile: Tile, column: Dense) -> Rows:
    values = column.values.reshape(-1, *column.event_shape)[tile.start : tile.stop]
    missing = column.missing
    return values, None if missing is None else missing.reshape(-1)[tile.start : tile.stop]
