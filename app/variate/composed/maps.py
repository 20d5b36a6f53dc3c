"""The formulas of the transforms, and of a list of them applied one after another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf
from typing import ClassVar

import numpy as np

from variate.core.formulas import Parametric
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import LOG_2, exp, kinked_abs, log, log1mexp, log1p
from variate.numerics.arithmetic.hyperbolic import tanh
from variate.numerics.arithmetic.stable import log_sigmoid, logit, power, sigmoid, softplus, xlogy


class Map(Parametric, ABC):
    """A strictly monotone map of the reals, on one block of its parameters."""

    # The least and greatest values that it can give.
    image: ClassVar[tuple[float, float]] = (-inf, inf)

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def log_jacobian(self, x: Array) -> Array:
        """log |dy/dx|."""

    def shifted_inverse(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        """The inverse of a sum as a sum, with the digits that adding them up would lose."""
        return np.float64(0), _undone(self, anchor + offset)

    def log_size(self, x: Array, log_size: Array) -> Array:
        """log |y| from log |x|, where y is too near to 0 or to infinity to be held."""
        return log_size

    def is_decreasing(self) -> Mask:
        return np.False_


class AffineMap(Map):
    loc: Array
    scale: Array

    def forward(self, x: Array) -> Array:
        return self.loc + self.scale * x

    def inverse(self, y: Array) -> Array:
        return (y - self.loc) / self.scale

    def shifted_inverse(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        return self.inverse(anchor), offset / self.scale

    def log_jacobian(self, x: Array) -> Array:
        return log(kinked_abs(self.scale))

    def log_size(self, x: Array, log_size: Array) -> Array:
        return log_size + self.log_jacobian(x)

    def is_decreasing(self) -> Mask:
        return self.scale < 0


class ExpMap(Map):
    image = 0.0, inf

    def forward(self, x: Array) -> Array:
        return exp(x)

    def inverse(self, y: Array) -> Array:
        return log(y)

    def log_jacobian(self, x: Array) -> Array:
        return x

    def log_size(self, x: Array, log_size: Array) -> Array:
        return x


class PowerMap(Map):
    exponent: Array
    image = 0.0, inf

    def forward(self, x: Array) -> Array:
        return power(x, self.exponent)

    def inverse(self, y: Array) -> Array:
        return power(y, 1 / self.exponent)

    def log_jacobian(self, x: Array) -> Array:
        return log(kinked_abs(self.exponent)) + xlogy(self.exponent - 1, x)

    def log_size(self, x: Array, log_size: Array) -> Array:
        return self.exponent * log_size

    def is_decreasing(self) -> Mask:
        return self.exponent < 0


class SigmoidMap(Map):
    image = 0.0, 1.0

    def forward(self, x: Array) -> Array:
        return sigmoid(x)

    def inverse(self, y: Array) -> Array:
        return logit(y)

    def shifted_inverse(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        return np.float64(0), log(anchor + offset) - log((1 - anchor) - offset)

    def log_jacobian(self, x: Array) -> Array:
        return log_sigmoid(x) + log_sigmoid(-x)

    def log_size(self, x: Array, log_size: Array) -> Array:
        return x


class TanhMap(Map):
    image = -1.0, 1.0

    def forward(self, x: Array) -> Array:
        return tanh(x)

    def inverse(self, y: Array) -> Array:
        return 0.5 * (log1p(y) - log1p(-y))

    def shifted_inverse(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        below, above = (1 + anchor) + offset, (1 - anchor) - offset
        near_0 = abs(primal(anchor + offset)) < 0.5
        x = where(near_0, self.inverse(anchor + offset), 0.5 * log(below / above))
        return np.float64(0), x

    def log_jacobian(self, x: Array) -> Array:
        return 2 * LOG_2 + log_sigmoid(2 * x) + log_sigmoid(-2 * x)


class SoftplusMap(Map):
    image = 0.0, inf

    def forward(self, x: Array) -> Array:
        return softplus(x)

    def inverse(self, y: Array) -> Array:
        return y + log1mexp(-y)

    def log_jacobian(self, x: Array) -> Array:
        return log_sigmoid(x)

    def log_size(self, x: Array, log_size: Array) -> Array:
        return where(x < 0, x, log_size)


def forward(transforms: Sequence[Map], x: Array) -> Array:
    for transform in transforms:
        x = transform.forward(x)
    return x


def forward_end(transforms: Sequence[Map], end: Array) -> Array:
    """`forward` for an end of a support. One that is infinite stays put, whatever moves."""
    for transform in transforms:
        end = transform.forward(end)
        end = where(np.isinf(primal(end)), primal(end), end)
    return end


def inverse(transforms: Sequence[Map], y: Array) -> Array:
    for transform in reversed(transforms):
        y = _undone(transform, y)
    return y


def inverse_with_log_jacobian(transforms: Sequence[Map], y: Array) -> tuple[Array, Array]:
    """x, and log |dy/dx| there."""
    total = 0.0
    for transform in reversed(transforms):
        y = _undone(transform, y)
        total = total + transform.log_jacobian(y)
    return y, total


def log_jacobian(transforms: Sequence[Map], x: Array) -> Array:
    total = 0.0
    for transform in transforms:
        total, x = total + transform.log_jacobian(x), transform.forward(x)
    return total


def log_size(transforms: Sequence[Map], x: Array) -> Array:
    """log |y| for a constant `x`, also where y is beyond even the wide numbers."""
    size = log(abs(x))
    for transform in transforms:
        y = transform.forward(x)
        x, size = y, where(np.isfinite(log(abs(y))), log(abs(y)), transform.log_size(x, size))
    return size


def are_decreasing(transforms: Sequence[Map]) -> Mask:
    flipped = np.False_
    for transform in transforms:
        flipped = flipped ^ transform.is_decreasing()
    return flipped


def are_affine(transforms: Sequence[Map]) -> bool:
    return all(isinstance(transform, AffineMap) for transform in transforms)


def clamp_value(x: Array, lower: Array, upper: Array) -> Array:
    """`x` with its slopes, brought back between two ends that only rounding let it pass."""
    return with_value(x, np.minimum(np.maximum(primal(x), primal(lower)), primal(upper)))


def _undone(transform: Map, y: Array) -> Array:
    return transform.inverse(
        y if isinstance(transform, AffineMap) else clamp_value(y, *transform.image)
    )
