"""Reads the table in an Arrow body, without copying it."""

import mmap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from variate.numerics.checkpoints import before_long_step
from variate.runtime.errors import InvalidInput, Unreadable, shortened, suggestion
from variate.runtime.tensors import Tensor
from variate.service.codecs.arrow_bins import has_bins, mask_bins
from variate.service.codecs.arrow_framing import is_file, measure
from variate.service.codecs.arrow_int128 import mask_int128
from variate.service.codecs.arrow_runs import read_runs
from variate.service.codecs.arrow_types import replace_types
from variate.service.codecs.json_document import Body
from variate.service.settings import Limits

_SMALL_BYTES = 24 * 2**20
_NS_PER_CHUNK = 800
# Arrow wants a date64 to be a whole day and a time to lie within one, but many writers ignore that.
# We only copy such columns, so they are validated as the integers that they are stored as.
_STORED_AS = {
    pa.date64().id: pa.int64(),
    pa.time32("s").id: pa.int32(),
    pa.time64("ns").id: pa.int64(),
}


class Table:
    """An Arrow stream or file that is within the limits. Columns are read only on request."""

    def __init__(self, body: Body, limits: Limits) -> None:
        extent = measure(body, limits)
        self.rows, self.plain_bytes = extent.rows, extent.plain_bytes
        self.inflated_bytes = extent.inflated_bytes
        self._chunks, self._releasable, self._runs = extent.chunks, extent.releasable, extent.runs
        self._body = body
        self._open = pa.ipc.open_file if is_file(body) else pa.ipc.open_stream
        self._buffer = pa.py_buffer(body)
        self._int128_columns: set[int] = set()
        with _as_unreadable():
            schema = self._schema()
            self.names: list[str] = schema.names
        self._types = schema.types
        self.request: bytes | None = (schema.metadata or {}).get(b"request")

    def _schema(self) -> pa.Schema:
        """The schema, once any types that pyarrow cannot open have been masked."""
        body: Any = self._body
        # A table may need both masks.
        for _ in range(2):
            try:
                if not has_bins(schema := self._open(self._buffer).schema):
                    return schema
                body = mask_bins(body)
            except TypeError:
                before_long_step()
                body = mask_bins(body)
            except pa.ArrowNotImplementedError:
                before_long_step()
                body, columns = mask_int128(body)
                self._int128_columns |= columns
            self._buffer = pa.py_buffer(body)
        return self._open(self._buffer).schema

    @property
    def is_small(self) -> bool:
        """Whether it is small enough to copy."""
        return self.plain_bytes <= _SMALL_BYTES

    def reading_ns(self, names: Collection[str]) -> int:
        """An estimate for `read`. It passes over no numbers that are stored plainly."""
        kinds = [kind for name, kind in zip(self.names, self._types, strict=True) if name in names]
        is_plain = not self.inflated_bytes and all(map(_is_number, kinds))
        return self._chunks * _NS_PER_CHUNK + (self.rows // 32 if is_plain else self.plain_bytes)

    def require(self, name: str) -> None:
        if (count := self.names.count(name)) != 1:
            hint = f"has {count}" if count else f"has none: {suggestion(name, self.names)}"
            raise InvalidInput((), f"needs one column {shortened(name)!r}, and the table {hint}")
        if self.names.index(name) in self._int128_columns:
            detail = "has 128-bit integers, which Arrow lacks: cast it to Int64, Float64 or Decimal"
            raise InvalidInput((), f"needs the column {shortened(name)!r}, but that {detail}")

    def read_doubles(self, names: Collection[str]) -> dict[str, Tensor] | None:
        """These columns, if they are plain doubles in many small batches, which is quicker."""
        return read_runs(self._buffer, self._runs, names)

    def read(self, names: Collection[str]) -> pa.Table:
        """These columns, decompressed and checked in full. Compressed ones are read only once."""
        if not names:
            return pa.table({})
        wanted = [index for index, name in enumerate(self.names) if name in names]
        with _as_unreadable():
            options = pa.ipc.IpcReadOptions(included_fields=wanted)
            reader = self._open(self._buffer, options=options)
            if any(self._releasable) and isinstance(self._body, mmap.mmap):
                table = pa.Table.from_batches(self._releasing(reader, self._body), reader.schema)
            else:
                table = reader.read_all()
            table.validate()
        for name, column in zip(table.column_names, table.columns, strict=True):
            with _as_unreadable(f"The column {shortened(name)!r}"):
                _validate(column)
        if table.num_rows != self.rows:
            raise Unreadable("The body is not valid Arrow: its counts of rows disagree")
        return table

    def _releasing(self, reader: Any, body: mmap.mmap) -> Iterator[pa.RecordBatch]:
        """The batches. Each one's compressed bytes are freed as soon as it is decompressed."""
        batches = (
            map(reader.get_batch, range(reader.num_record_batches)) if is_file(body) else reader
        )
        for batch, span in zip(batches, self._releasable, strict=False):
            first, last = -(-span.start // mmap.PAGESIZE), span.stop // mmap.PAGESIZE
            if first < last and hasattr(mmap, "MADV_DONTNEED"):
                body.madvise(
                    mmap.MADV_DONTNEED, first * mmap.PAGESIZE, (last - first) * mmap.PAGESIZE
                )
            yield batch


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _validate(column: pa.ChunkedArray) -> None:
    stored = replace_types(column.type, _STORED_AS)
    if stored != column.type:
        column = pa.chunked_array([chunk.view(stored) for chunk in column.chunks], stored)
    column.validate(full=True)


@contextmanager
def _as_unreadable(subject: str = "The body") -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    # An extension type that the process has registered checks its metadata in its own way.
    except (pa.ArrowException, OSError, TypeError, ValueError, LookupError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise Unreadable(f"{subject} is not valid Arrow: {reason}") from None
