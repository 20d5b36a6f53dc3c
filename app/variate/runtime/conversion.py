"""Turns what a user of the library passes for numbers into a tensor."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.runtime.errors import InvalidInput
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Dense, Doubles, Flags, Tensor, over_events
from variate.runtime.tiles import BLOCK_SIZE, tiles

_DOUBLE = np.dtype(np.float64)
# Copying more would take longer than most operations do, so a larger parameter is borrowed.
LARGEST_COPIED_PARAMETER = BLOCK_SIZE
_COPIED_AT_ONCE = 2 * BLOCK_SIZE
_LISTS = list, tuple
_PLAIN_CONTAINERS = {*_LISTS, np.ndarray}
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


def as_tensor(
    name: str, numbers: Any, event_rank: int | None = 0, *, copy_up_to: float = 0
) -> Tensor:
    """Whatever NumPy takes for an array of real numbers, with `event_rank` last axes as the event.

    Masked elements, None, and what pandas, polars and pyarrow call null are missing. An array of
    at most `copy_up_to` numbers is copied, so that the caller's later changes do not reach the
    tensor. A `Tensor` is never copied, and keeps its events if the rank is None.
    """
    kind = type(numbers)
    if not event_rank and kind is float:
        return Dense(np.array(numbers))
    if kind is np.ndarray and numbers.dtype is _DOUBLE and numbers.ndim >= (event_rank or 0):
        values = _copied(numbers) if numbers.size <= copy_up_to else numbers
        return Dense(values, None, event_rank or 0)
    tensor = numbers if isinstance(numbers, Tensor) else _dense(name, numbers, copy_up_to)
    try:
        return tensor if event_rank is None else tensor.with_event_rank(event_rank)
    except InvalidInput as error:
        raise error.under(name) from None


def _dense(name: str, numbers: Any, copy_up_to: float) -> Dense:
    try:
        numbers, array = _with_array(numbers)
        if array.dtype.kind not in "biufO":
            raise TypeError
        missing = _nulls_of(numbers, array)
        values = array if missing is None else np.where(missing, np.nan, array)
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        detail = "must be a real number or a rectangular array of them"
        raise InvalidInput((name,), detail) from None
    is_borrowed = values is array and not isinstance(numbers, _LISTS)
    return Dense(_copied(values) if is_borrowed and values.size <= copy_up_to else values, missing)


def _with_array(numbers: Any) -> tuple[Any, NDArray[Any]]:
    """The numbers and NumPy's reading of them, which needs help with null rows and list columns."""
    try:
        array = np.asarray(numbers)
    except ValueError:
        pass
    else:
        if (
            array.dtype != object
            or array.ndim != 1
            or _PLAIN_CONTAINERS.isdisjoint(map(type, array))
        ):
            return numbers, array
    # Python's lists keep the nulls within a row, which a conversion to NumPy turns into NaN.
    to_list = getattr(numbers, "to_pylist", None) or getattr(numbers, "to_list", None)
    rows = to_list() if to_list else numbers
    nulls = list(numbers.isna() if hasattr(numbers, "isna") else map(_is_null, rows))
    blank = np.full(np.shape(rows[nulls.index(False)]), None)
    rows = [blank if is_null else row for row, is_null in zip(rows, nulls, strict=True)]
    return rows, np.asarray(rows)


def _nulls_of(numbers: Any, array: NDArray[Any]) -> Flags | None:
    """Which elements of `array`, NumPy's reading of `numbers`, are null. None if none can be."""
    if isinstance(numbers, _LISTS):
        flags = _in_list(numbers, array)
    elif isinstance(numbers, np.ma.MaskedArray):
        return np.ma.getmaskarray(numbers).copy()
    # The libraries are recognised by their methods, so that none of them has to be imported.
    elif hasattr(numbers, "isna"):
        flags = np.array(numbers.isna())
    elif hasattr(numbers, "is_null"):
        flags = _in_column(numbers, array)
    elif columns := getattr(numbers, "get_columns", None) or getattr(numbers, "itercolumns", None):
        flags = np.column_stack([column.is_null() for column in columns()])
    else:
        flags = _among(array) if array.dtype == object else None
    return flags if flags is not None and flags.any() else None


def _in_list(items: list[Any] | tuple[Any, ...], array: NDArray[Any]) -> Flags | None:
    if array.ndim == 1 or _is_plain(items, array.ndim):
        if array.dtype.hasobject:
            return _among(array)
        # NumPy reads a masked element of a list as NaN.
        may_be_masked = array.dtype is _DOUBLE and np.count_nonzero(np.isnan(array))
        return _among(np.array(items, object)) if may_be_masked else None
    # NumPy has dropped the masks of the rows, so each is asked for its own.
    flags = np.zeros(array.shape, bool)
    for position, row in enumerate(items):
        if (found := _nulls_of(row, array[position])) is not None:
            flags[position] = found
    return flags


def _is_plain(items: Any, rank: int) -> bool:
    """Whether no row, at any depth, is of a type that has a mask."""
    for depth in range(1, rank):
        if depth > 1:
            items = list(chain.from_iterable(x for x in items if type(x) is not np.ndarray))
        if not set(map(type, items)) <= _PLAIN_CONTAINERS:
            return False
    return True


def _in_column(column: Any, array: NDArray[Any]) -> Flags:
    flags: Flags = np.array(column.is_null())
    if flags.ndim < array.ndim:
        # In a polars column of arrays, a whole row can be null, and so can one number of it.
        within = np.array(column.reshape((-1,)).is_null()).reshape(array.shape)
        flags = within | over_events(flags, array.shape[1:])
    return flags


def _among(objects: NDArray[Any]) -> Flags:
    flags = [type(x) is not float and _is_null(x) for x in objects.flat]
    return np.array(flags, bool).reshape(objects.shape)


def _is_null(item: Any) -> bool:
    # A pyarrow scalar has `is_valid`.
    return type(item).__name__ in _NULL_TYPES or getattr(item, "is_valid", True) is False


def _copied(values: Doubles) -> Doubles:
    if values.size <= _COPIED_AT_ONCE:
        return values.copy()
    copy = np.empty(values.shape)
    parallel_map(
        lambda tile: np.copyto(copy[tile.box], values[tile.box]), tiles(copy.shape, _COPIED_AT_ONCE)
    )
    return copy
