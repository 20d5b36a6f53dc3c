"""Groups a table's rows by key columns, and writes a table that has a row for each group."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from variate.algorithms.fitting.groups import Grouping
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense
from variate.service.codecs.arrow_bins import as_intervals, decoded
from variate.service.codecs.arrow_types import replace_types

# Few of Arrow's kernels take views.
_WIDER = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_PIECE_BYTES = 2**20


def key_numbers(keys: pa.Table) -> list[NDArray[Any]]:
    """For each column, integers that are equal where its keys are. All nulls are one key."""
    found = []
    for position, (name, column) in enumerate(zip(keys.column_names, keys.columns, strict=True)):
        checkpoint()
        try:
            found.append(_numbered(column))
        except pa.ArrowNotImplementedError:
            kind = shortened(str(column.type))
            detail = f"is {shortened(name)!r}, and its type {kind} cannot be grouped by"
            raise InvalidInput(("group_by", position), detail) from None
    return found


def _numbered(column: pa.ChunkedArray) -> NDArray[Any]:
    kind = column.type
    if not len(column) or pa.types.is_null(kind):
        return np.zeros(len(column), np.intp)
    if pa.types.is_integer(kind) and not column.null_count:
        return np.asarray(column)
    if isinstance(kind, pa.BaseExtensionType):
        return _numbered(pa.chunked_array([chunk.storage for chunk in column.chunks]))
    if pa.types.is_dictionary(kind):
        # A dictionary may repeat a value or hold a null, so its entries are numbered in turn.
        entries = [chunk.dictionary for chunk in column.chunks]
        numbers = _numbered(pa.chunked_array([*entries, pa.nulls(1, kind.value_type)]))
        starts = np.cumsum([0, *map(len, entries)])
        places = [
            np.asarray(pc.add(chunk.indices.cast(pa.int64()), start).fill_null(-1))
            for chunk, start in zip(column.chunks, starts.tolist(), strict=False)
        ]
        return np.take(numbers, np.concatenate(places))
    if pa.types.is_struct(kind):
        # Such as the intervals that `pandas.cut` gives.
        fields = [column.is_null(), *column.flatten()]
        return Grouping.of(list(map(_numbered, fields))).labels
    if pa.types.is_floating(kind):
        # Adding zero makes -0.0 the same key as 0.0.
        column = pc.add(column.cast(pa.float64()), 0.0)
    encoded = pc.dictionary_encode(_widened(column), null_encoding="encode")
    return np.concatenate([np.asarray(chunk.indices) for chunk in encoded.chunks])


def _widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(replace_types(column.type, _WIDER))


def rows_of(keys: pa.Table, rows: NDArray[np.intp]) -> pa.Table:
    """Some rows of each key column, with its type and its metadata, which mark a polars Enum."""
    columns = [_widened(column).take(rows).cast(column.type) for column in keys.columns]
    return as_intervals(pa.table(columns, schema=keys.schema.remove_metadata()))


def encode_table(table: pa.Table, columns: Mapping[str, NDArray[Any]]) -> Iterator[bytes]:
    """The table and further columns as a stream. Masked numbers are null, and objects are text."""
    for name, x in columns.items():
        table = table.append_column(name, _as_column(x))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    whole, size = sink.getvalue(), _PIECE_BYTES
    return (whole[at : at + size].to_pybytes() for at in range(0, len(whole), size))


def _as_column(x: NDArray[Any]) -> pa.Array:
    if x.ndim == 1:
        return pa.array(x, pa.string() if x.dtype == object else None)
    entries = _as_column(x.reshape(len(x) * x.shape[1], *x.shape[2:]))
    is_null = np.ma.getmaskarray(x).all(axis=tuple(range(1, x.ndim)))
    return pa.FixedSizeListArray.from_arrays(entries, x.shape[1], mask=pa.array(is_null))


def key_as_json(name: str, column: pa.ChunkedArray) -> list[Any] | Dense:
    """Numbers and booleans as they are, and any other key as the text that Arrow gives it."""
    if pa.types.is_dictionary(column.type):
        column = decoded(_widened(column))
    kind = column.type
    if pa.types.is_floating(kind):
        return Dense(np.array(column.cast(pa.float64())), np.array(column.is_null()))
    try:
        is_plain = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or kind == pa.uuid()
        return list((column if is_plain else column.cast(pa.large_string())).to_pylist())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        detail = f"has {shortened(name)!r}, whose keys JSON cannot hold: accept an Arrow reply"
        raise InvalidInput(("group_by",), detail) from None
