"""Inputs that a job reads one tile at a time."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.uniforms import Lane, uniforms
from variate.runtime.errors import InvalidInput
from variate.runtime.tiles import Shape, Tile, broadcast

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]


# What users may pass for a tensor. None in a list is a missing value.
Numbers: TypeAlias = (
    ArrayLike | SupportsFloat | Sequence[SupportsFloat | None] | Sequence[Sequence[Any]]
)


class Tensor:
    """A batch of events, some of which may be missing. An event is a number, vector or matrix.

    As in a NumPy gufunc, only the batch axes in `shape` broadcast, and only they are tiled.
    """

    shape: Shape
    event_shape: Shape = ()

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        """The tile's events, broadcast and along one axis, and which are missing if any can be.

        One number repeated comes as a scalar, and one vector or matrix repeated as a batch of
        one, so that work on it is done once.
        """
        raise NotImplementedError

    def with_event_rank(self, rank: int) -> "Tensor":
        """The same numbers, with this many of their last axes as the event."""
        if rank != len(self.event_shape):
            raise InvalidInput((), f"must have events of rank {rank}, not {len(self.event_shape)}")
        return self

    @property
    def size(self) -> int:
        """The count of events."""
        return math.prod(self.shape)


class Dense(Tensor):
    """A float64 array in memory. `missing` has the batch's shape, and marks events with a NaN."""

    def __init__(self, values: Doubles, missing: Flags | None = None, event_rank: int = 0) -> None:
        self.values = values
        self.missing = missing
        self.shape = values.shape
        if event_rank:
            self.shape, self.event_shape = self.shape[:-event_rank], self.shape[-event_rank:]

    def read(self, tile: Tile) -> tuple[Array, Mask | None]:
        values = self._events_on(tile) if self.event_shape else _cut(self.values, tile)
        return values, None if self.missing is None else _cut(self.missing, tile)

    def with_event_rank(self, rank: int) -> "Dense":
        if rank == len(self.event_shape):
            return self
        if rank > self.values.ndim:
            raise InvalidInput((), f"must have at least {rank} {'axis' if rank == 1 else 'axes'}")
        if (mask := self.mask) is None:
            return Dense(self.values, None, rank)
        # One missing number makes its whole event missing.
        return Dense(self.values, np.asarray(mask.any(axis=tuple(range(-rank, 0)))), rank)

    @property
    def mask(self) -> Flags | None:
        """`missing`, for each number of `values`."""
        if self.missing is None or not self.event_shape:
            return self.missing
        return np.broadcast_to(over_events(self.missing, self.event_shape), self.values.shape)

    def to_numpy(self) -> Doubles:
        """A scalar or an array; a masked one where elements are missing."""
        if (mask := self.mask) is None:
            return self.values[()]
        return np.ma.MaskedArray(self.values, mask)

    def _events_on(self, tile: Tile) -> Doubles:
        if self.size == 1:
            return self.values.reshape(1, *self.event_shape)
        whole = self.values
        if self.shape != tile.whole:
            whole = np.broadcast_to(whole, tile.whole + self.event_shape)
        return whole[tile.box].reshape(tile.size, *self.event_shape)


class DeviceCached(Dense):
    """An array that many jobs read in turn, so that a GPU keeps `copies` of its tiles."""

    def __init__(self, values: Doubles) -> None:
        super().__init__(values)
        self.copies: dict[Hashable, Array] = {}


class Uniforms(Tensor):
    """One lane of a seed's uniforms, from draw number `offset` on, made as they are read."""

    def __init__(self, shape: Shape, seed: int, lane: Lane, offset: int) -> None:
        self.shape = shape
        self._seed, self.lane, self._offset = seed, lane, offset

    def read(self, tile: Tile) -> tuple[Array, None]:
        return uniforms(self._seed, self.lane, self._offset + tile.start, tile.size), None


def shape_of(tensors: Mapping[str, Tensor]) -> Shape:
    """The batch shape that named tensors broadcast to."""
    common: Shape = ()
    for tensor in tensors.values():
        if common and tensor.shape and tensor.shape != common:
            return broadcast({name: tensor.shape for name, tensor in tensors.items()})
        common = common or tensor.shape
    return common


def over_events(mask: Mask, event_shape: Shape) -> Mask:
    """A mask of events, with the axes that make it broadcast against their numbers."""
    return np.reshape(mask, np.shape(mask) + (1,) * len(event_shape))


def _cut(array: NDArray[Any], tile: Tile) -> Array:
    if array.shape == tile.whole and array.ndim:
        return array[tile.box].ravel()
    if array.size == 1:
        return array.ravel()[0]
    part = np.broadcast_to(array, tile.whole)[tile.box]
    varies = any(step and length > 1 for step, length in zip(part.strides, part.shape, strict=True))
    return part.ravel() if varies else part.flat[0]
