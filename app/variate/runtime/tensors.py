"""Inputs that a job reads one tile at a time."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.uniforms import Lane, uniforms
from variate.runtime.errors import InvalidInput
from variate.runtime.tiles import Shape, Tile

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Tensor:
    """Numbers in a shape, some of which may be missing."""

    shape: Shape

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        """The tile's elements, broadcast and flattened, and which are missing if any can be.

        Elements that are one number repeated come as a scalar, so work on them is done once.
        """
        raise NotImplementedError

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Dense(Tensor):
    """A float64 array in memory. A missing element has NaN beneath it."""

    def __init__(self, values: Doubles, missing: Flags | None = None) -> None:
        self.values = values
        self.missing = missing
        self.shape = values.shape

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        return _cut(self.values, tile), None if self.missing is None else _cut(self.missing, tile)

    def to_numpy(self) -> Any:
        """A scalar or an array; a masked one where elements are missing."""
        if self.missing is None:
            return self.values[()]
        return np.ma.MaskedArray(self.values, self.missing)


class Reread(Dense):
    """An array that many jobs read in turn, so that a GPU keeps `copies` of its tiles."""

    def __init__(self, values: Doubles) -> None:
        super().__init__(values)
        self.copies: dict[Hashable, Array] = {}


class Uniforms(Tensor):
    """One lane of a seed's uniforms, from draw number `offset` on, made as they are read."""

    def __init__(self, shape: Shape, seed: int, lane: Lane, offset: int) -> None:
        self.shape = shape
        self._seed, self._lane, self._offset = seed, lane, offset

    def read(self, tile: Tile) -> tuple[Array, None]:
        return uniforms(self._seed, self._lane, self._offset + tile.start, tile.size), None


def as_tensor(name: str, numbers: Any) -> Tensor:
    """Whatever NumPy takes for an array of real numbers. Masked elements are missing."""
    if isinstance(numbers, Tensor):
        return numbers
    try:
        array = np.asarray(numbers)
        if array.dtype.kind not in "biufO":
            raise TypeError
        values = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput(
            (name,), "must be a real number or a rectangular array of them"
        ) from None
    if isinstance(numbers, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(numbers)
        return Dense(np.where(missing, np.nan, values), missing)
    return Dense(values)


def _cut(array: NDArray[Any], tile: Tile) -> Array:
    if array.shape == tile.whole and array.ndim:
        return array[tile.box].ravel()
    if array.size == 1:
        return array.ravel()[0]
    part = np.broadcast_to(array, tile.whole)[tile.box]
    varies = any(step and length > 1 for step, length in zip(part.strides, part.shape, strict=True))
    return part.ravel() if varies else part.flat[0]
