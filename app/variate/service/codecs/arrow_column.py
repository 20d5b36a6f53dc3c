"""An Arrow column as a tensor."""

import numpy as np
import pyarrow as pa

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.tensors import Dense, Doubles, Flags, Tensor
from variate.runtime.tiles import Tile

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
# The integers and the powers of ten that doubles hold exactly.
_EXACT_INTEGERS = 2.0**53
_EXACT_POWERS = range(23)
# By a decimal's width in bits. Arrow can do nothing with one whose scale is larger.
_MOST_DIGITS = {32: 9, 64: 18, 128: 38, 256: 76}


def read_column(chunks: pa.ChunkedArray, *, may_copy: bool, may_be_boolean: bool) -> Tensor:
    """With `may_copy`, doubles are joined once here and not again for each pass over them."""
    if (
        chunks.type == pa.float64()
        and not chunks.null_count
        and (chunks.num_chunks == 1 or may_copy)
    ):
        return Dense(_plain_doubles(_joined(chunks)))
    return _Column(chunks, may_be_boolean)


def read_event_column(chunks: pa.ChunkedArray, event_rank: int) -> Tensor:
    """A column of vectors or matrices, whose axes are nested fixed-size lists."""
    array, shape = chunks.combine_chunks(), [len(chunks)]
    missing = np.zeros(len(chunks), bool)
    for _ in range(event_rank):
        if not pa.types.is_fixed_size_list(array.type):
            kind = shortened(str(chunks.type))
            raise InvalidInput((), f"needs fixed-size lists {event_rank} deep, not {kind}")
        missing |= _nulls(array).reshape(shape).any(axis=tuple(range(1, len(shape))))
        shape.append(size := array.type.list_size)
        array = array.values.slice(array.offset * size, len(array) * size)
    values, gaps = _Column(pa.chunked_array([array]), may_be_boolean=False).as_doubles()
    if gaps is not None:
        missing |= gaps.reshape(shape).any(axis=tuple(range(1, len(shape))))
    return Dense(values.reshape(shape), missing if missing.any() else None, event_rank)


class _Column(Tensor):
    """Converts to float64 one tile at a time, so a table never stands in memory twice."""

    def __init__(self, chunks: pa.ChunkedArray, may_be_boolean: bool) -> None:
        self.shape = (len(chunks),)
        self._chunks = chunks
        self._type = chunks.type.value_type if pa.types.is_dictionary(chunks.type) else chunks.type
        kinds = (*_NUMERIC, pa.types.is_boolean) if may_be_boolean else _NUMERIC
        if not any(is_kind(self._type) for is_kind in kinds):
            kind = shortened(str(chunks.type))
            raise InvalidInput((), f"needs a column of integers, floats or decimals, not of {kind}")
        if (
            pa.types.is_decimal(self._type)
            and abs(self._type.scale) > _MOST_DIGITS[self._type.bit_width]
        ):
            raise InvalidInput((), f"is a column of {self._type}, whose scale is out of range")

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        first = tile.start % self.size
        if first + tile.size > self.size:
            return self._whole.read(tile)
        return self._doubles(self._chunks.slice(first, tile.size))

    @lazy_property
    def _whole(self) -> Dense:
        """For tiles that repeat the column, which is therefore short."""
        return Dense(*self.as_doubles())

    def as_doubles(self) -> tuple[Doubles, Flags | None]:
        return self._doubles(self._chunks)

    def _doubles(self, chunks: pa.ChunkedArray) -> tuple[Doubles, Flags | None]:
        if chunks.type != self._type:
            # Decoded first, as a dictionary's own nulls show no other way.
            chunks = chunks.cast(self._type)
        array = _joined(chunks)
        missing = _nulls(array) if array.null_count else None
        convert = _decimal_doubles if pa.types.is_decimal(self._type) else _plain_doubles
        return convert(array), missing


def _joined(chunks: pa.ChunkedArray) -> pa.Array:
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def _plain_doubles(array: pa.Array) -> Doubles:
    if array.type != pa.float64():
        array = array.cast(pa.float64(), safe=False)
    # Not `to_numpy`, whose first call takes most of a second to import pandas if that is there.
    values = np.frombuffer(array.buffers()[1] or b"", np.float64, len(array), 8 * array.offset)
    if array.null_count:
        values = where(_nulls(array), np.nan, values)
    return values


def _nulls(array: pa.Array) -> Flags:
    return np.from_dlpack(array.is_null().cast(pa.uint8())).view(bool)


def _decimal_doubles(array: pa.Array) -> Doubles:
    """Correctly rounded, which Arrow's own cast from decimals is not."""
    kind = array.type
    whole = getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)
    digits = _plain_doubles(array.view(whole))
    if kind.scale in _EXACT_POWERS and not np.any(abs(digits) >= _EXACT_INTEGERS):
        return digits / float(10**kind.scale)
    return _plain_doubles(array.cast(pa.string()))
