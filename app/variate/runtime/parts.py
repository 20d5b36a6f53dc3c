"""Reads the part of a tensor that a tile needs, without broadcasting it."""

import math

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import Shape, Tile


def part_of(tile: Tile, shape: Shape) -> Tile:
    """The tile of a tensor of this shape that a job's tile reads."""
    if not tile.box or not shape:
        return Tile(shape, (), 0, math.prod(shape))
    skipped = len(tile.whole) - len(shape)
    cuts = zip(tile.box[skipped:], shape, strict=False)
    box = tuple(cut if length > 1 else slice(0, 1) for cut, length in cuts)
    start = sum(cut.start * math.prod(shape[axis + 1 :]) for axis, cut in enumerate(box))
    size = math.prod(cut.stop - cut.start for cut in box) * math.prod(shape[len(box) :])
    return Tile(shape, box, start, start + size)


def read_part(tensor: Tensor, tile: Tile) -> tuple[Array, Mask | None]:
    if type(tensor) is Dense and tensor.event_shape and not tensor.shape:
        return tensor.values, tensor.missing
    part = part_of(tile, tensor.shape)
    if type(tensor) is Dense:
        return tensor.values[part.box], None if tensor.missing is None else tensor.missing[part.box]
    values, missing = tensor.read(part)
    values = _shaped(values, part.extent + tensor.event_shape)
    return values, None if missing is None else _shaped(missing, part.extent)


def _shaped(x: Array, shape: Shape) -> Array:
    is_whole = x.size == math.prod(shape)
    return np.reshape(x, shape)[()] if is_whole else np.broadcast_to(np.squeeze(x), shape)


def as_dense(tensor: Tensor) -> Dense:
    """A tensor of any kind, whole and in memory."""
    if isinstance(tensor, Dense):
        return tensor
    if not tensor.size:
        return Dense(np.empty(tensor.shape + tensor.event_shape), None, len(tensor.event_shape))
    values, missing = read_part(tensor, Tile(tensor.shape, (), 0, tensor.size))
    return Dense(np.asarray(values), missing, len(tensor.event_shape))
