"""Reads the table in an Arrow body, without copying it."""

import mmap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from variate.runtime.errors import InvalidInput, Unreadable, shortened, suggestion
from variate.service.codecs.arrow_framing import is_file, measure
from variate.service.codecs.json_document import Body
from variate.service.settings import Limits

_SMALL_BYTES = 24 * 2**20


class Table:
    """An Arrow stream or file that is within the limits. Columns are read only on request."""

    def __init__(self, body: Body, limits: Limits) -> None:
        self.rows, self.plain_bytes, self.inflated_bytes, self._spent = measure(body, limits)
        self._body = body
        self._open = pa.ipc.open_file if is_file(body) else pa.ipc.open_stream
        self._buffer = pa.py_buffer(body)
        with _as_unreadable():
            schema = self._open(self._buffer).schema
            self.names: list[str] = schema.names
        self.request: bytes | None = (schema.metadata or {}).get(b"request")

    @property
    def is_small(self) -> bool:
        """Whether a copy of it matters little."""
        return self.plain_bytes <= _SMALL_BYTES

    def require(self, name: str) -> None:
        if (count := self.names.count(name)) != 1:
            hint = f"has {count}" if count else f"has none: {suggestion(name, self.names)}"
            raise InvalidInput((), f"needs one column {shortened(name)!r}, and the table {hint}")

    def read(self, names: Collection[str]) -> pa.Table:
        """These columns, decompressed and checked in full. A table can be read only once."""
        if not names:
            return pa.table({})
        wanted = [index for index, name in enumerate(self.names) if name in names]
        with _as_unreadable():
            options = pa.ipc.IpcReadOptions(included_fields=wanted)
            reader = self._open(self._buffer, options=options)
            if any(self._spent) and isinstance(self._body, mmap.mmap):
                table = pa.Table.from_batches(self._consumed(reader, self._body), reader.schema)
            else:
                table = reader.read_all()
            table.validate(full=True)
        if table.num_rows != self.rows:
            raise Unreadable("The body is not sound Arrow: its counts of rows disagree")
        return table

    def _consumed(self, reader: Any, body: mmap.mmap) -> Iterator[pa.RecordBatch]:
        """The batches. The body's memory is given back as they come, so the two never add up."""
        batches = (
            map(reader.get_batch, range(reader.num_record_batches)) if is_file(body) else reader
        )
        for batch, span in zip(batches, self._spent, strict=False):
            first, last = -(-span.start // mmap.PAGESIZE), span.stop // mmap.PAGESIZE
            if first < last and hasattr(mmap, "MADV_DONTNEED"):
                body.madvise(
                    mmap.MADV_DONTNEED, first * mmap.PAGESIZE, (last - first) * mmap.PAGESIZE
                )
            yield batch


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise Unreadable(f"The body is not sound Arrow: {reason}") from None
