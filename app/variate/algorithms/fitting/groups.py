"""Sorts rows into groups by their keys, in time linear in the rows."""

from collections.abc import Mapping, Sized
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from variate.core.segments import Index, Segments, sorted_labels
from variate.runtime.errors import InvalidInput
from variate.runtime.stopping import checkpoint
from variate.runtime.tiles import BLOCK_SIZE

# One column of keys, a list or a mapping of columns, or a data frame.
Keys: TypeAlias = Sized


class Grouping(NamedTuple):
    """The group of each row, and the first row of each group. Groups are in that order."""

    labels: Index
    first_rows: Index

    @classmethod
    def of(cls, columns: list[NDArray[Any]]) -> "Grouping":
        labels, count = _numbered(columns[0])
        for column in columns[1:]:
            checkpoint()
            more, width = _numbered(column)
            labels, count = _numbered(labels * width + more)
        first_rows = _first_rows(labels, count)
        renamed = np.empty(count, np.intp)
        renamed[labels[first_rows]] = np.arange(len(first_rows))
        return cls(renamed.take(labels), first_rows)

    def sorted(self) -> tuple[Segments, Index]:
        """The groups as runs, and the order that puts the rows in them."""
        return sorted_labels(self.labels, len(self.first_rows))


def _first_rows(labels: Index, count: int) -> Index:
    """The row in which each number first appears, in rising order."""
    size = len(labels)
    first, start, stop = np.full(count, size), 0, min(max(BLOCK_SIZE, count), size)
    # In a shuffled table all have appeared long before the end.
    while start < size and first.max() == size:
        np.minimum.at(first, labels[start:stop], np.arange(start, stop))
        start, stop = stop, min(2 * stop, size)
    is_first = np.zeros(size + 1, bool)
    is_first[first] = True
    return np.flatnonzero(is_first[:-1])


def key_columns(group_by: Any, rows: int) -> dict[str, NDArray[Any]]:
    if isinstance(group_by, Mapping):
        named = dict(group_by)
    elif hasattr(group_by, "columns"):
        named = {
            name: group_by[name] for name in getattr(group_by, "column_names", group_by.columns)
        }
    elif isinstance(group_by, list | tuple) and group_by and all(map(_is_column, group_by)):
        named = {getattr(x, "name", None) or f"group_{n}": x for n, x in enumerate(group_by)}
    else:
        named = {getattr(group_by, "name", None) or "group": group_by}
    columns = {str(name): _as_keys(column) for name, column in named.items()}
    if not columns or any(column.shape != (rows,) for column in columns.values()):
        raise InvalidInput(("group_by",), f"must have a key for each of the {rows} rows")
    return columns


def _is_column(x: Any) -> bool:
    return isinstance(x, Sized) and not isinstance(x, str | bytes)


def _as_keys(column: Any) -> NDArray[Any]:
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    # NumPy would turn a list of numbers and strings into strings, so that 1 and "1" were one key.
    is_mixed = isinstance(column, list | tuple) and len(set(map(type, column))) > 1
    keys = np.asarray(column, object if is_mixed else None)
    if keys.dtype.kind in "fO" and hasattr(column, "isna"):
        # To pandas, NaN is a null.
        if _needs_objects(keys):
            keys = np.array(column, object)
            keys[np.array(column.isna())] = None
    elif keys.dtype.kind == "f" and hasattr(column, "is_null"):
        is_null = np.array(column.is_null())
        if is_null.any() and (np.isnan(keys[~is_null]).any() or _needs_objects(keys)):
            keys = np.array(getattr(column, "to_pylist", lambda: list(column))(), object)
    return keys


def _needs_objects(keys: NDArray[Any]) -> bool:
    """Data frames hand over integers as doubles if one is null, which merges long identifiers."""
    return keys.dtype == object or bool(np.isnan(keys).any() and (abs(keys) >= 2.0**53).any())


def _numbered(keys: NDArray[Any]) -> tuple[Index, int]:
    """Equal keys get equal numbers below the count. Not every number need be used."""
    if keys.dtype.kind in "iu" and len(keys):
        least = keys.min()
        if (span := int(keys.max()) - int(least) + 1) <= 2 * len(keys):
            return np.subtract(keys, least, dtype=np.intp, casting="unsafe"), span
    if keys.dtype.kind not in "OSUT":
        distinct, labels = np.unique(keys, return_inverse=True)
        return labels, len(distinct)
    items = keys.tolist()
    numbers, first_nan = dict.fromkeys(items, 0), None
    # As for Arrow, all NaNs are one key, and null is another. Among text, NaN can only mean null.
    is_text = any(isinstance(key, str | bytes) for key in numbers)
    for number, key in enumerate(numbers):
        if (isinstance(key, float | np.floating) and np.isnan(key)) or (is_text and key is None):
            numbers[key] = first_nan = number if first_nan is None else first_nan
        else:
            numbers[key] = number
    return np.fromiter(map(numbers.__getitem__, items), np.intp, len(items)), len(numbers)
