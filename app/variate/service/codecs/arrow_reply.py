"""Writes a job's results as an Arrow stream, a batch for each tile."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from variate.numerics.arithmetic.array import Mask
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import Shape, Tile
from variate.service.codecs import json_reply
from variate.service.codecs.arrow_column import Rows
from variate.service.codecs.arrow_types import replace_types
from variate.service.codecs.buffers import bytes_to_fill

Dtype = Literal["float64", "float32"]
# A tile of the reply: already encoded, or still to be.
Batch: TypeAlias = bytes | pa.Table

# Text of up to this many bytes lies in its view, and in no buffer.
_INLINE_BYTES = 12
_PLAIN_TEXT = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


class _Parts(list[Any]):
    """A file for pyarrow to write to, which holds on to each buffer and copies none."""

    closed = False
    write = list.append


class ArrowReply:
    """Batches are made on any thread. `encode` takes them in order, and `end` comes last.

    `outputs` has the shape of one row of each output. The `metadata` are written as JSON.
    """

    def __init__(
        self,
        outputs: Mapping[str, Shape],
        kept: pa.Table | None,
        metadata: Mapping[str, Any],
        dtype: Dtype,
    ) -> None:
        self._kept = [] if kept is None else kept.columns
        self._dtype = np.dtype(dtype)
        self._schema = pa.schema(
            [
                *([] if kept is None else kept.schema),
                *((name, _type_of(shape, self._dtype)) for name, shape in outputs.items()),
            ],
            {key: b"".join(json_reply.encode(value)) for key, value in metadata.items()},
        )
        self._parts = _Parts()
        self._has_ended = False
        self._shapes = list(outputs.values())
        self._is_plain = not (self._kept or any(self._shapes)) and dtype == "float64"
        self._frames: dict[tuple[int, bool, bool], list[bytes | None]] = {}

    def computed(self, tile: Tile, compute: Callable[[list[Doubles]], Mask | None]) -> Batch:
        """The `batch` of what `compute` writes to its targets. It returns which rows are missing.

        Plain doubles are computed where they lie in the encoded batch, and so are never copied.
        """
        encoded = None
        if self._is_plain:
            encoded, targets = _with_room(self._frame(tile), tile.size)
        else:
            targets = [np.empty((tile.size, *shape)) for shape in self._shapes]
        missing = compute(targets)
        if encoded is None or missing is not None:
            return self.batch(tile, [(target, missing) for target in targets])
        return encoded

    def batch(self, tile: Tile, results: Iterable[Rows]) -> Batch:
        """The rows of one tile. They are encoded at once, while in the cache, if that can be."""
        table = self._table(tile, results)
        if self._kept:
            # Which dictionaries a batch must send depends on the batches before it.
            return table
        return b"".join(self._parts_of(tile, table))

    def _frame(self, tile: Tile) -> list[bytes | None]:
        """The parts of a batch that has no nulls, with None for the numbers of each column."""
        key = tile.size, not tile.start, tile.stop == math.prod(tile.whole)
        if key not in self._frames:
            blank = np.empty(tile.size)
            parts = self._parts_of(tile, self._table(tile, [(blank, None)] * len(self._shapes)))
            address = blank.ctypes.data
            self._frames[key] = [
                None if getattr(part, "address", None) == address else bytes(part) for part in parts
            ]
        return self._frames[key]

    def _parts_of(self, tile: Tile, table: pa.Table) -> _Parts:
        writer = pa.ipc.new_stream(parts := _Parts(), self._schema)
        writer.write_table(table)
        if tile.start:
            # A writer's first batch comes with the schema, and its second does not.
            parts.clear()
            writer.write_table(table)
        if tile.stop == math.prod(tile.whole):
            writer.close()
            self._has_ended = True
        return parts

    def encode(self, batch: Batch) -> bytes:
        if isinstance(batch, bytes):
            return batch
        self._writer.write_table(batch)
        return self._taken()

    def end(self) -> bytes:
        if self._has_ended:
            return b""
        self._writer.close()
        return self._taken()

    @lazy_property
    def _writer(self) -> pa.ipc.RecordBatchStreamWriter:
        return pa.ipc.new_stream(self._parts, self._schema)

    def _taken(self) -> bytes:
        written = b"".join(self._parts)
        self._parts.clear()
        return written

    def _table(self, tile: Tile, results: Iterable[Rows]) -> pa.Table:
        columns = [_compact(column.slice(tile.start, tile.size)) for column in self._kept]
        for values, missing in results:
            validity = None
            if missing is not None:
                present = np.broadcast_to(~missing, tile.size)
                validity = pa.py_buffer(np.packbits(present, bitorder="little"))
            # A double beyond the range of float32 rounds to infinity or to zero.
            with np.errstate(all="ignore"):
                columns.append(_as_column(np.ascontiguousarray(values, self._dtype), validity))
        return pa.Table.from_arrays(columns, schema=self._schema)


def _with_room(frame: list[bytes | None], rows: int) -> tuple[bytes, list[Doubles]]:
    """The joined parts, and for each None an array that fills the room left in its place."""
    sizes = [8 * rows if part is None else len(part) for part in frame]
    encoded, rest = bytes_to_fill(sum(sizes))
    targets = []
    for part, size in zip(frame, sizes, strict=True):
        if part is None:
            targets.append(rest[:size].view(np.float64))
        else:
            rest.data[:size] = part
        rest = rest[size:]
    return encoded, targets


def _type_of(event_shape: Shape, dtype: np.dtype[Any]) -> pa.DataType:
    """Each axis of an event is a fixed-size list."""
    if not event_shape:
        return pa.from_numpy_dtype(dtype)
    return pa.list_(_type_of(event_shape[1:], dtype), event_shape[0])


def _as_column(values: NDArray[Any], validity: pa.Buffer | None) -> pa.Array:
    rows, *event_shape = values.shape
    kind = _type_of(tuple(event_shape), values.dtype)
    if not event_shape:
        return pa.Array.from_buffers(kind, rows, [validity, pa.py_buffer(values)])
    items = _as_column(values.reshape(rows * event_shape[0], *event_shape[1:]), None)
    return pa.Array.from_buffers(kind, rows, [validity], children=[items])


def _compact(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A slice of string views is written with all the column's text, so copy out its own part.

    Views may share their text, though, as after a join. The copy can then be far larger than that.
    """
    plain = replace_types(column.type, _PLAIN_TEXT)
    if plain == column.type:
        return column
    own = pa.concat_arrays(column.chunks)
    if sum(map(_unused_bytes, _views_in(own))) <= 0:
        return column
    return own.cast(plain).cast(column.type)


def _views_in(array: pa.Array) -> Iterator[pa.Array]:
    """The arrays of views, at the depths at which `replace_types` finds their types."""
    if array.type.id in _PLAIN_TEXT:
        yield array
    elif pa.types.is_struct(array.type):
        for number in range(array.type.num_fields):
            yield from _views_in(array.field(number))
    elif isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        yield from _views_in(array.values)


def _unused_bytes(array: pa.Array) -> int:
    """The bytes in the buffers of text, less those of a copy for each view."""
    _, views, *text = array.buffers()
    # A view is four 32-bit words, of which the first is its length.
    lengths = np.frombuffer(views or b"", np.uint32, 4 * len(array), 16 * array.offset)[::4]
    return sum(buffer.size for buffer in text) - int(lengths[lengths > _INLINE_BYTES].sum())
