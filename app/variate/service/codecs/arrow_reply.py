"""Writes a job's results as an Arrow stream, a batch for each tile."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from variate.runtime.job import Job
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import Shape, Tile
from variate.service.codecs.arrow_types import replace_types

_PLAIN_TEXT = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


class _Parts(list[Any]):
    """A file for pyarrow to write to, which holds on to each buffer and copies none."""

    closed = False
    write = list.append


class ArrowReply:
    """`batch` may run on any thread. `encode` takes the batches in order, and `end` comes last."""

    def __init__(self, job: Job, kept: pa.Table | None, metadata: Mapping[str, Any]) -> None:
        self._job = job
        self._kept = [] if kept is None else kept.columns
        self._schema = pa.schema(
            [
                *([] if kept is None else kept.schema),
                *((name, _type_of(job.event_shape(name))) for name in job.outputs),
            ],
            {key: orjson.dumps(value) for key, value in metadata.items()},
        )
        self._parts = _Parts()
        self._writer = pa.ipc.new_stream(self._parts, self._schema)

    def batch(self, tile: Tile) -> pa.Table:
        results = self._job.new_targets(tile.size)
        missing = self._job.compute(tile, results)
        validity = None
        if missing is not None:
            present = np.broadcast_to(~missing, tile.size)
            validity = pa.py_buffer(np.packbits(present, bitorder="little"))
        columns = [_compact(column.slice(tile.start, tile.size)) for column in self._kept]
        columns += [_as_column(result, validity) for result in results]
        return pa.Table.from_arrays(columns, schema=self._schema)

    def encode(self, batch: pa.Table) -> list[Any]:
        self._writer.write_table(batch)
        return self._take_parts()

    def end(self) -> list[Any]:
        self._writer.close()
        return self._take_parts()

    def _take_parts(self) -> list[Any]:
        parts = self._parts.copy()
        self._parts.clear()
        return parts


def _type_of(event_shape: Shape) -> pa.DataType:
    """Each axis of an event is a fixed-size list."""
    return pa.list_(_type_of(event_shape[1:]), event_shape[0]) if event_shape else pa.float64()


def _as_column(values: Doubles, validity: pa.Buffer | None) -> pa.Array:
    rows, *event_shape = values.shape
    kind = _type_of(tuple(event_shape))
    if not event_shape:
        return pa.Array.from_buffers(kind, rows, [validity, pa.py_buffer(values)])
    items = _as_column(values.reshape(rows * event_shape[0], *event_shape[1:]), None)
    return pa.Array.from_buffers(kind, rows, [validity], children=[items])


def _compact(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A slice of string views is written with all the column's text, so copy out its own part."""
    plain = replace_types(column.type, _PLAIN_TEXT)
    if plain == column.type:
        return column
    return pa.concat_arrays(column.chunks).cast(plain).cast(column.type)
