"""Finds the missing elements of lists, masked arrays, and pandas, polars and pyarrow objects.

The libraries are recognised by their methods, so that none of them has to be imported.
"""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.runtime.tensors import Flags, over_events

_PLAIN_CONTAINERS = {list, tuple, np.ndarray}
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


def nulls_of(numbers: Any, array: NDArray[Any]) -> Flags | None:
    """Which elements of `array`, NumPy's reading of `numbers`, are null. None if none can be."""
    if isinstance(numbers, np.ma.MaskedArray):
        return np.ma.getmaskarray(numbers).copy()
    if isinstance(numbers, list | tuple):
        flags = _in_list(numbers, array)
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
    if _is_plain(items, array.ndim):
        if array.dtype == object:
            return _among(array)
        # NumPy reads a masked element of a list as NaN.
        may_be_masked = array.dtype.kind == "f" and np.count_nonzero(np.isnan(array))
        return _among(np.array(items, object)) if may_be_masked else None
    # NumPy has dropped the masks of the rows, so each is asked for its own.
    flags = np.zeros(array.shape, bool)
    for position, row in enumerate(items):
        if (found := nulls_of(row, array[position])) is not None:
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
