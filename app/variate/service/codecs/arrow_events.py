"""Arrow columns of vectors and matrices as tensors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.checkpoints import checkpoint
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import Shape, Tile
from variate.service.codecs.arrow_column import (
    ColumnOptions,
    Rows,
    check_type,
    doubles,
    joined,
    null_flags,
)

_PLAIN_LISTS = pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType
_KINDS = "a number", "a vector", "a matrix"
# Lengths are checked for so many rows at once. Views and lists of nulls take no bytes of their own,
# so a small body could otherwise claim any count of inner lists.
_CHECKED_ROWS, _MOST_INNER_LISTS = 4096, 2**26


class ListColumn(NamedTuple):
    """A column whose rows are numbers, or nested lists of one shape."""

    # The shape of a row. A size is None if the type does not fix it and no row has it.
    sizes: tuple[int | None, ...]
    # Takes that shape with no size unknown, then the first row and the count of rows.
    read: Callable[[Shape, int, int], Rows]
    # Whether reading it all at once copies nothing.
    is_view: bool = False
    # Arrow's null type stands for rows of any rank, so further axes may follow `sizes`.
    is_open: bool = False


def list_column(chunks: pa.ChunkedArray, options: ColumnOptions, max_rank: int) -> ListColumn:
    """Checks the column's type and the length of every list, and converts nothing yet."""
    if isinstance(chunks.type, pa.FixedShapeTensorType):
        return _tensor_column(chunks, options)
    kind = chunks.type
    sizes: list[int | None] = []
    while isinstance(kind, (pa.FixedSizeListType, *_PLAIN_LISTS)):
        if len(sizes) == max_rank:
            raise InvalidInput((), f"is a column of lists nested more than {max_rank} deep")
        sizes.append(getattr(kind, "list_size", None))
        kind = kind.value_type
    check_type(kind, options)
    if None in sizes:
        _find_sizes(chunks, sizes)

    def read(shape: Shape, first: int, count: int) -> Rows:
        return _converted(joined(chunks.slice(first, count)), shape, options.unit)

    is_view = kind == pa.float64() and chunks.num_chunks == 1 and _is_whole(chunks.chunk(0))
    return ListColumn(tuple(sizes), read, is_view, pa.types.is_null(kind))


def stacked(columns: Sequence[ListColumn]) -> ListColumn:
    """Columns of numbers as one of vectors."""
    for position, column in enumerate(columns):
        if column.sizes:
            raise InvalidInput(("columns", position), "must name a column of numbers, not of lists")

    def read(_: Shape, first: int, count: int) -> Rows:
        values, missing = np.empty((len(columns), count)), None
        for target, column in zip(values, columns, strict=True):
            target[:], nulls = column.read((), first, count)
            if nulls is not None:
                missing = nulls if missing is None else missing | nulls
        return values.T, missing

    return ListColumn((len(columns),), read)


def row_shape(column: ListColumn, ranks: range, default_size: int) -> Shape:
    """The shape of a row. Its count of axes is checked, then padded to the last of `ranks`."""
    sizes = column.sizes + (None,) * (ranks[0] - len(column.sizes)) * column.is_open
    if len(sizes) not in ranks:
        needed = ranks[0] if len(sizes) < ranks[0] else ranks[-1]
        detail = f"needs {_kind(needed)} in each row, and its column has {_kind(len(sizes))}"
        if needed == 1:
            detail += ': send a column of lists, or {"columns": [NAMES]}'
        raise InvalidInput((), detail)
    known = (default_size if size is None else size for size in sizes)
    return (1,) * (ranks[-1] - len(sizes)) + tuple(known)


class EventColumn(Tensor):
    """Converts to float64 one tile at a time, so a table is never held in memory twice.

    `axes` are the count of rows and then the shape of one. The last `event_rank` are the event.
    """

    def __init__(self, rows: Callable[[int, int], Rows], axes: Shape, event_rank: int) -> None:
        self._rows, self._axes = rows, axes
        cut = len(axes) - event_rank
        self.shape, self.event_shape = axes[:cut], axes[cut:]

    def with_event_rank(self, rank: int) -> Tensor:
        if rank < len(self._axes):
            return EventColumn(self._rows, self._axes, rank)
        return super().with_event_rank(rank)

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        cuts = tile.box[len(tile.whole) - len(self.shape) :]
        box = [cut if n > 1 else slice(0, 1) for cut, n in zip(cuts, self.shape, strict=False)]
        rows, *within = box or [slice(0, self.shape[0])]
        part = self._dense(rows.start, rows.stop - rows.start, (slice(None), *within))
        return part.read(Tile(tile.extent, (), 0, tile.size))

    def whole(self) -> Dense:
        return self._dense(0, self.shape[0], ())

    def _dense(self, first: int, count: int, box: tuple[slice, ...]) -> Dense:
        values, missing = self._rows(first, count)
        values = values.reshape(count, *self._axes[1:])[box]
        if missing is not None:
            batch = values.shape[: len(self.shape)]
            missing = np.broadcast_to(missing.reshape(count, *(1,) * len(batch[1:])), batch)
        return Dense(values, missing, len(self.event_shape))


def event_tensor(column: ListColumn, axes: Shape, event_rank: int) -> Tensor:
    """The column as a tensor with these axes: the count of rows, and then its `row_shape`."""
    own_rank = len(axes) - 1 if column.is_open else len(column.sizes)
    rows = partial(column.read, axes[len(axes) - own_rank :])
    tensor = EventColumn(rows, axes, event_rank)
    return tensor.whole() if column.is_view else tensor


def _kind(rank: int) -> str:
    return _KINDS[rank] if rank < len(_KINDS) else f"a tensor of {rank} axes"


def _tensor_column(chunks: pa.ChunkedArray, options: ColumnOptions) -> ListColumn:
    """`arrow.fixed_shape_tensor`: flat rows, whose stored axes may be permuted."""
    kind = chunks.type
    storage = pa.chunked_array([chunk.storage for chunk in chunks.chunks], kind.storage_type)
    flat, stored = list_column(storage, options, 1), kind.shape
    order = kind.permutation or range(len(stored))

    def read(_: Shape, first: int, count: int) -> Rows:
        values, missing = flat.read((math.prod(stored),), first, count)
        return values.reshape(count, *stored).transpose(0, *(1 + axis for axis in order)), missing

    return ListColumn(tuple(stored[axis] for axis in order), read, flat.is_view)


def _is_whole(array: pa.Array) -> bool:
    """Whether its numbers lie in one run, with no null at any depth."""
    if array.null_count or isinstance(array.type, (pa.ListViewType, pa.LargeListViewType)):
        return False
    return not array.type.num_fields or _is_whole(array.flatten())


def _find_sizes(chunks: pa.ChunkedArray, sizes: list[int | None]) -> None:
    """Fill in the sizes from the first list at each depth, and refuse any list that differs."""
    for first in range(0, len(chunks), _CHECKED_ROWS):
        checkpoint()
        levels = [joined(chunks.slice(first, _CHECKED_ROWS))]
        for depth, size in enumerate(sizes):
            if depth:
                if len(levels[-1]) * (sizes[depth - 1] or 0) > _MOST_INNER_LISTS:
                    raise InvalidInput((), "has too many lists in each row")
                levels.append(levels[-1].flatten())
            lengths = levels[-1].value_lengths().drop_null()
            if not len(lengths):
                break
            lengths = np.from_dlpack(lengths)
            sizes[depth] = int(lengths[0]) if size is None else size
            if lengths[bad := int(np.argmax(lengths != sizes[depth]))] != sizes[depth]:
                row, *inner = _index_of(bad, levels, sizes)
                detail = f"has length {lengths[bad]}, and the lists before it have {sizes[depth]}"
                raise InvalidInput((first + row, *inner), detail)


def _index_of(position: int, levels: list[pa.Array], sizes: list[int | None]) -> list[int]:
    """The row and inner indices of a list, from its position among the last level's lists."""
    index: list[int] = []
    for depth in reversed(range(len(levels))):
        # Flattening drops the nulls, so positions count only the lists that are present.
        position = int(np.flatnonzero(~null_flags(levels[depth]))[position])
        position, inner = divmod(position, sizes[depth - 1] or 1) if depth else (0, position)
        index.insert(0, inner)
    return index


def _converted(array: pa.Array, shape: Shape, unit: str | None) -> Rows:
    count = len(array)
    if shape and array.null_count == count:
        return np.full((count, *shape), np.nan), np.ones(count, bool)
    if not shape:
        return doubles(pa.chunked_array([array]), unit)
    present = count - array.null_count
    values, missing = _converted(array.flatten(), shape[1:], unit)
    values = values.reshape(present, *shape)
    if missing is not None:
        missing = np.asarray(missing.reshape(present, shape[0]).any(axis=1))
    if present == count:
        return values, missing
    nulls, spread = null_flags(array).copy(), np.full((count, *shape), np.nan)
    spread[~nulls] = values
    if missing is not None:
        nulls[~nulls] = missing
    return spread, nulls
