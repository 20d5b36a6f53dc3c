"""A list of transforms, applied one after another."""

from collections.abc import Sequence

import numpy as np

from variate.composed.maps import AffineMap
from variate.composed.monotone import Map, clamped_inverse
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal


def forward(transforms: Sequence[Map], x: Array) -> Array:
    for transform in transforms:
        x = transform.forward(x)
    return x


def forward_end(transforms: Sequence[Map], end: Array) -> Array:
    """`forward` for an end of a support. One that is infinite has no derivatives."""
    for transform in transforms:
        end = transform.forward(end)
        end = where(np.isinf(primal(end)), primal(end), end)
    return end


def inverse(transforms: Sequence[Map], y: Array) -> Array:
    for transform in reversed(transforms):
        y = clamped_inverse(transform, y)
    return y


def inverse_with_log_jacobian(transforms: Sequence[Map], y: Array) -> tuple[Array, Array]:
    """x, and log |dy/dx| there."""
    total = 0.0
    for transform in reversed(transforms):
        y = clamped_inverse(transform, y)
        total = total + transform.log_jacobian(y)
    return y, total


def log_jacobian(transforms: Sequence[Map], x: Array) -> Array:
    total = 0.0
    for transform in transforms:
        total, x = total + transform.log_jacobian(x), transform.forward(x)
    return total


def are_decreasing(transforms: Sequence[Map]) -> Mask:
    flipped = np.False_
    for transform in transforms:
        flipped = flipped ^ transform.is_decreasing()
    return flipped


def are_affine(transforms: Sequence[Map]) -> bool:
    return all(isinstance(transform, AffineMap) for transform in transforms)
