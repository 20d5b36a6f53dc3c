"""Turns what a user of the library passes for numbers into a tensor."""

from typing import Any

import numpy as np

from variate.runtime.errors import InvalidInput
from variate.runtime.nulls import nulls_of
from variate.runtime.pool import parallel_map
from variate.runtime.tensors import Dense, Doubles, Tensor
from variate.runtime.tiles import BLOCK_SIZE, tiles

_DOUBLE = np.dtype(np.float64)
# Copying more would take longer than most operations do, so a larger parameter is borrowed.
LARGEST_COPIED_PARAMETER = BLOCK_SIZE
_COPIED_AT_ONCE = 2 * BLOCK_SIZE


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
    if not event_rank and kind is np.ndarray and numbers.dtype is _DOUBLE:
        return Dense(_copied(numbers) if numbers.size <= copy_up_to else numbers)
    tensor = numbers if isinstance(numbers, Tensor) else _dense(name, numbers, copy_up_to)
    try:
        return tensor if event_rank is None else tensor.with_event_rank(event_rank)
    except InvalidInput as error:
        raise error.under(name) from None


def _dense(name: str, numbers: Any, copy_up_to: float) -> Dense:
    try:
        array = np.asarray(numbers)
        if array.dtype.kind not in "biufO":
            raise TypeError
        missing = nulls_of(numbers, array)
        values = array if missing is None else np.where(missing, np.nan, array)
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        detail = "must be a real number or a rectangular array of them"
        raise InvalidInput((name,), detail) from None
    is_borrowed = values is array and not isinstance(numbers, list | tuple)
    return Dense(_copied(values) if is_borrowed and values.size <= copy_up_to else values, missing)


def _copied(values: Doubles) -> Doubles:
    if values.size <= _COPIED_AT_ONCE:
        return values.copy()
    copy = np.empty(values.shape)
    parallel_map(
        lambda tile: np.copyto(copy[tile.box], values[tile.box]), tiles(copy.shape, _COPIED_AT_ONCE)
    )
    return copy
