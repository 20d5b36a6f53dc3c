"""An Arrow column of numbers as a tensor."""

from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.tensors import Dense, Doubles, Flags, Tensor
from variate.runtime.tiles import Tile

TimeUnit = Literal["s", "ms", "us", "ns"]
# Each is a thousandth of the one before.
TIME_UNITS = get_args(TimeUnit)
# The numbers of some rows, and which of those rows are missing if any can be.
Rows = tuple[Doubles, Flags | None]

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
# The integers and the powers of ten that doubles hold exactly.
_EXACT_INTEGERS = 2.0**53
_EXACT_POWERS = range(23)
# By a decimal's width in bits. Arrow cannot convert a decimal whose scale is larger.
_MAX_DIGITS = {32: 9, 64: 18, 128: 38, 256: 76}


class ColumnOptions(NamedTuple):
    """Whether a column may be boolean, and the unit to read it in if it holds durations."""

    booleans: bool = False
    unit: str | None = None


def read_column(chunks: pa.ChunkedArray, options: ColumnOptions, *, may_copy: bool) -> Tensor:
    """With `may_copy`, doubles are joined once here and not again for each pass over them."""
    check_type(chunks.type, options)
    if (
        chunks.type == pa.float64()
        and not chunks.null_count
        and (chunks.num_chunks == 1 or may_copy)
    ):
        return Dense(_plain_doubles(joined(chunks)))
    return LazyColumn(len(chunks), lambda *rows: doubles(chunks.slice(*rows), options.unit))


def check_type(kind: pa.DataType, options: ColumnOptions) -> None:
    """Refuse a type that `doubles` cannot read with these options."""
    name = shortened(str(kind))
    while pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        kind = kind.value_type
    if pa.types.is_duration(kind):
        if options.unit is None:
            units = ", ".join(TIME_UNITS)
            detail = f'send {{"column": NAME, "unit": UNIT}}, where UNIT is one of {units}'
            raise InvalidInput((), f"is a column of {name}, which needs a unit: {detail}")
    elif options.unit is not None:
        raise InvalidInput(("unit",), f"applies only to a column of durations, not of {name}")
    elif kind in (pa.bool_(), pa.bool8()):
        if not options.booleans:
            detail = "only flags and the value of a discrete family may be boolean"
            raise InvalidInput((), f"needs a column of numbers, not of bool: {detail}")
    elif not any(is_kind(kind) for is_kind in _NUMERIC):
        raise InvalidInput((), f"needs a column of integers, floats or decimals, not of {name}")
    elif pa.types.is_decimal(kind) and abs(kind.scale) > _MAX_DIGITS[kind.bit_width]:
        raise InvalidInput((), f"is a column of {kind}, whose scale is out of range")


class LazyColumn(Tensor):
    """Converts to float64 one tile at a time, so a table is never held in memory twice.

    `rows(first, count)` gives the values of so many rows, and which of them are missing.
    """

    def __init__(self, length: int, rows: Callable[[int, int], Rows]) -> None:
        self.shape = (length,)
        self._rows = rows

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        first = tile.start % self.size
        if first + tile.size > self.size:
            return self._whole.read(tile)
        return self._rows(first, tile.size)

    @lazy_property
    def _whole(self) -> Dense:
        """The whole column, for tiles that span several copies of it. It is short in that case."""
        return Dense(*self._rows(0, self.size))


def doubles(chunks: pa.ChunkedArray, unit: str | None) -> Rows:
    """The values, and which are missing."""
    kind = chunks.type
    if pa.types.is_dictionary(kind):
        # Decoded first, since a null among the dictionary's values is not counted otherwise.
        return doubles(chunks.cast(kind.value_type), unit)
    if pa.types.is_run_end_encoded(kind):
        return _run_doubles(chunks, unit)
    array = joined(chunks.cast(pa.bool_()) if kind == pa.bool8() else chunks)
    missing = null_flags(array) if array.null_count else None
    if pa.types.is_duration(kind):
        return _duration_doubles(array, unit), missing
    return (_decimal_doubles if pa.types.is_decimal(kind) else _plain_doubles)(array), missing


def _run_doubles(chunks: pa.ChunkedArray, unit: str | None) -> Rows:
    """Converts each run's value once and repeats it. Arrow cannot decode runs of every type."""
    runs, lengths = [], [np.zeros(0, np.int64)]
    for chunk in filter(len, chunks.chunks):
        span = chunk.find_physical_offset(), chunk.find_physical_length()
        runs.append(chunk.values.slice(*span))
        ends = np.from_dlpack(chunk.run_ends.slice(*span)).astype(np.int64) - chunk.offset
        lengths.append(np.diff(np.minimum(ends, len(chunk)), prepend=0))
    values, missing = doubles(pa.chunked_array(runs, chunks.type.value_type), unit)
    repeats = np.concatenate(lengths)
    return values.repeat(repeats), None if missing is None else missing.repeat(repeats)


def _duration_doubles(array: pa.Array, unit: str | None) -> Doubles:
    ticks = _plain_doubles(array.view(pa.int64()))
    steps = TIME_UNITS.index(unit) - TIME_UNITS.index(array.type.unit)
    # Dividing by 1000 rounds correctly, and multiplying by 0.001 would not.
    return ticks * float(1000**steps) if steps >= 0 else ticks / float(1000**-steps)


def joined(chunks: pa.ChunkedArray) -> pa.Array:
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def _plain_doubles(array: pa.Array) -> Doubles:
    if array.type != pa.float64():
        array = array.cast(pa.float64(), safe=False)
    # Not `to_numpy`, whose first call takes most of a second to import pandas if that is there.
    values = np.frombuffer(array.buffers()[1] or b"", np.float64, len(array), 8 * array.offset)
    if array.null_count:
        values = where(null_flags(array), np.nan, values)
    return values


def null_flags(array: pa.Array) -> Flags:
    return np.from_dlpack(array.is_null().cast(pa.uint8())).view(bool)


def _decimal_doubles(array: pa.Array) -> Doubles:
    """Correctly rounded, which Arrow's own cast from decimals is not."""
    kind = array.type
    whole = getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)
    digits = _plain_doubles(array.view(whole))
    if kind.scale in _EXACT_POWERS and not np.any(abs(digits) >= _EXACT_INTEGERS):
        return digits / float(10**kind.scale)
    return _plain_doubles(array.cast(pa.string()))
