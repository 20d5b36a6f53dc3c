"""Measures an Arrow body from its headers alone, before anything is decompressed or allocated.

pyarrow does not expose these headers, reads a stream that was cut between batches as a whole one,
and allocates whatever a compressed buffer claims to need.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from variate.numerics.checkpoints import before_long_step, checkpoint
from variate.runtime.errors import Unreadable
from variate.service.codecs.arrow_flatbuffers import Flatbuffer
from variate.service.codecs.json_document import Body
from variate.service.settings import Limits

FILE_MAGIC = b"ARROW1"

_PREFIX = struct.Struct("<Ii")
_CONTINUATION = 0xFFFFFFFF
_INT64 = struct.Struct("<q")
_STORED_PLAIN = -1
# In batches. Finding a run has no checkpoints.
_LONGEST_RUN = 4096
# Reading a longer header or schema is no brief step, here or in pyarrow.
_LONG_METADATA_BYTES = 32 * 2**10
_SHORT_METADATA_BYTES = 2**10
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
# Before the format had a field for compression, pyarrow used this metadata key for it.
_UNDECLARED_COMPRESSION = b"ARROW:experimental_compression"


class Run(NamedTuple):
    """Consecutive record batches of a stream that have the same header, and `rows` rows each."""

    # Where the first message starts, and how far it is to the next.
    start: int
    stride: int
    count: int  # type: ignore[assignment]
    rows: int


class Extent(NamedTuple):
    rows: int
    # The count of batches times columns.
    chunks: int
    # The size of all buffers once decompressed.
    plain_bytes: int
    # The part of that which is compressed in the body, and so takes memory of its own when read.
    inflated_bytes: int
    # For each batch, the part of the body that can be freed once it is decompressed.
    releasable: list[range]
    # Empty unless the body is a stream of a schema and uncompressed record batches alone.
    runs: list[Run]


class _Header(NamedTuple):
    body_bytes: int
    is_batch: bool = False
    rows: int = 0
    chunks: int = 1
    buffer_bytes: int = 0
    # Where in the message's body each compressed buffer starts, and its length.
    compressed: tuple[tuple[int, int], ...] = ()


# A message's header, where its body starts, and the run that it begins, if it is a plain batch.
_Message = tuple[_Header, int, Run | None]


def is_file(body: Body) -> bool:
    return body[: len(FILE_MAGIC)] == FILE_MAGIC


def measure(body: Body, limits: Limits) -> Extent:
    rows = chunks = plain_bytes = inflated_bytes = 0
    releasable: list[range] = []
    runs: list[Run] = []
    others = 0
    with refusing_damage():
        for header, start, run in _file_messages(body) if is_file(body) else _stream_messages(body):
            checkpoint()
            count = run.count if run else 1
            rows += count * header.rows
            chunks += count * header.chunks
            plain_bytes += count * header.buffer_bytes
            all_compressed = bool(header.compressed)
            for offset, length in header.compressed:
                (size,) = _INT64.unpack_from(body, start + offset)
                plain_bytes += length if size == _STORED_PLAIN else abs(size)
                inflated_bytes += max(size, 0)
                all_compressed &= size != _STORED_PLAIN
            if header.is_batch:
                releasable += [range(start, start + header.body_bytes * all_compressed)] * count
            if run:
                runs.append(run)
            else:
                others += 1
            if chunks > limits.max_arrow_chunks:
                break
    limits.check("max_arrow_chunks", chunks, "The table's count of batches times columns")
    limits.check("max_arrow_bytes", plain_bytes, "The table's decompressed size in bytes")
    limits.check("max_arrow_bytes", rows, "The table's count of rows")
    return Extent(
        rows, chunks, plain_bytes, inflated_bytes, releasable, runs if others == 1 else []
    )


def find_schema(body: Body) -> tuple[Flatbuffer, range]:
    """The schema that pyarrow reads, and the part of the body that its positions refer to."""
    if is_file(body):
        span, field = _footer(body), 1
    else:
        span, field = range(_PREFIX.size, _metadata(body, 0)[1]), 2
    return Flatbuffer.root(body[span.start : span.stop]).child(field), span


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turns the errors of reading a damaged flatbuffer into `Unreadable`."""
    try:
        yield
    except (struct.error, IndexError, TypeError, OverflowError):
        raise _broken("it is cut short or damaged") from None


def _broken(why: str) -> Unreadable:
    return Unreadable(f"The body is not a valid Arrow stream or file: {why}")


def _stream_messages(body: Body) -> Iterator[_Message]:
    read_header = _header_reader()
    position = 0
    while position < len(body):
        metadata, start = _metadata(body, position)
        if not metadata:
            if start != len(body):
                raise _broken("something follows its end marker")
            return
        header = read_header(metadata)
        stride, count = start + header.body_bytes - position, 1
        if header.is_batch and not header.compressed:
            head, at = body[position:start], position + stride
            while count < _LONGEST_RUN and body[at : at + len(head)] == head:
                count, at = count + 1, at + stride
            yield header, start, Run(position, stride, count, header.rows)
        else:
            yield header, start, None
        position += count * stride
    raise _broken("its end marker is missing, so it may be cut short")


def _footer(body: Body) -> range:
    if body[-len(FILE_MAGIC) :] != FILE_MAGIC:
        raise _broken("its footer is missing, so it may be cut short")
    end = len(body) - len(FILE_MAGIC) - 4
    (length,) = struct.unpack_from("<I", body, end)
    if length > _LONG_METADATA_BYTES:
        before_long_step()
    return range(max(end - length, 0), end)


def _file_messages(body: Body) -> Iterator[_Message]:
    read_header = _header_reader()
    span = _footer(body)
    footer = Flatbuffer.root(body[span.start : span.stop])
    for field in (2, 3):
        for offset, metadata_bytes, _ in footer.structs(field, "<qi4xq"):
            metadata, start = _metadata(body, offset)
            if start != offset + metadata_bytes:
                raise _broken("its footer and its batches disagree")
            yield read_header(metadata), start, None


def _metadata(body: Body, position: int) -> tuple[bytes, int]:
    """The metadata of the message at `position`, and where that ends."""
    marker, length = _PREFIX.unpack_from(body, position)
    if marker != _CONTINUATION or length < 0 or position < 0:
        raise _broken("it is damaged, or in another format")
    start = position + _PREFIX.size
    if length > _LONG_METADATA_BYTES:
        before_long_step()
    return body[start : start + length], start + length


def _header_reader() -> Callable[[bytes], _Header]:
    """`_read_header` with a memory, since batches of one size and schema have one header.

    Short headers are remembered between requests, and long ones only for this body.
    """
    read_long = lru_cache(maxsize=16)(_read_header)
    return lambda x: read_long(x) if len(x) > _SHORT_METADATA_BYTES else _read_short_header(x)


@lru_cache(maxsize=64)
def _read_short_header(metadata: bytes) -> _Header:
    return _read_header(metadata)


def _read_header(metadata: bytes) -> _Header:
    message = Flatbuffer.root(metadata)
    kind, body_bytes = message.number(1, "<B"), message.number(3, "<q")
    if body_bytes < 0 or _UNDECLARED_COMPRESSION in metadata:
        raise _broken("it is damaged, or from before Arrow 1.0")
    if kind not in (_DICTIONARY_BATCH, _RECORD_BATCH):
        return _Header(body_bytes)
    batch = message.child(2) if kind == _RECORD_BATCH else message.child(2).child(1)
    rows = batch.number(0, "<q") if kind == _RECORD_BATCH else 0
    buffers = [(offset, length) for offset, length in batch.structs(2, "<qq") if length]
    if rows < 0 or any(min(span) < 0 or sum(span) > body_bytes for span in buffers):
        raise _broken("a batch has impossible lengths")
    chunks = max(sum(1 for _ in batch.structs(1, "<qq")), 1)
    if batch.has(3):
        return _Header(body_bytes, kind == _RECORD_BATCH, rows, chunks, compressed=tuple(buffers))
    return _Header(
        body_bytes, kind == _RECORD_BATCH, rows, chunks, sum(length for _, length in buffers)
    )
