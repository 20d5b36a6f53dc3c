"""Strictly monotone maps, to be applied to a distribution one after another."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from math import inf
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from variate.core.constraints import non_zero, real
from variate.core.declaration import Parameter
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import take, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import LOG_2, exp, kinked_abs, log, log1mexp, log1p
from variate.numerics.arithmetic.hyperbolic import tanh
from variate.numerics.arithmetic.stable import log_sigmoid, logit, power, sigmoid, softplus, xlogy
from variate.runtime.tensors import Tensor, as_tensor

# Every transform by its name in a request.
TRANSFORMS: dict[str, type["Transform"]] = {}


class Transform(ABC):
    """A map of the reals. Its parameters broadcast, and are validated, with the distribution's."""

    parameters: ClassVar[dict[str, Parameter]]
    # The least and greatest values that it can give.
    image: ClassVar[tuple[float, float]] = (-inf, inf)

    _inputs: dict[str, Tensor]
    _block: Mapping[str, Array]

    def __init_subclass__(cls) -> None:
        cls.parameters = {name: p for name, p in vars(cls).items() if isinstance(p, Parameter)}
        TRANSFORMS[cls.__name__.lower()] = cls

    def __init__(self) -> None:
        self._inputs = {}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={getattr(self, name)}" for name in self.parameters)
        return f"{type(self).__name__}({arguments})"

    @abstractmethod
    def _forward(self, x: Array) -> Array: ...

    @abstractmethod
    def _inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def _log_slope(self, x: Array) -> Array:
        """log |dy/dx|."""

    def _inverse_beside(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        """The inverse of a sum as a sum, with the digits that adding them up would lose."""
        return np.float64(0), _undone(self, anchor + offset)

    def _log_size(self, x: Array, log_size: Array) -> Array:
        """log |y| from log |x|, where y is too near to 0 or to infinity to be held."""
        return log_size

    def _falls(self) -> Mask:
        return np.False_

    def _structure(self) -> Hashable:
        return type(self)

    def _bind(self, block: Mapping[str, Array]) -> Self:
        bound = object.__new__(type(self))
        vars(bound).update(block, _block=block)
        return bound

    def _take(self, index: Array) -> Self:
        return self._bind(take(self._block, index))


class Affine(Transform):
    """loc + scale·x."""

    loc = Parameter(real, "the shift", example=1)
    scale = Parameter(non_zero, "the factor", example=2)

    def __init__(self, loc: ArrayLike | Tensor, scale: ArrayLike | Tensor) -> None:
        self._inputs = {"loc": as_tensor("loc", loc), "scale": as_tensor("scale", scale)}

    def _forward(self, x: Array) -> Array:
        return self.loc + self.scale * x

    def _inverse(self, y: Array) -> Array:
        return (y - self.loc) / self.scale

    def _inverse_beside(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        return self._inverse(anchor), offset / self.scale

    def _log_slope(self, x: Array) -> Array:
        return log(kinked_abs(self.scale))

    def _log_size(self, x: Array, log_size: Array) -> Array:
        return log_size + self._log_slope(x)

    def _falls(self) -> Mask:
        return self.scale < 0


class Exp(Transform):
    """e to the power of x."""

    image = 0.0, inf

    def _forward(self, x: Array) -> Array:
        return exp(x)

    def _inverse(self, y: Array) -> Array:
        return log(y)

    def _log_slope(self, x: Array) -> Array:
        return x

    def _log_size(self, x: Array, log_size: Array) -> Array:
        return x


class Power(Transform):
    """x to the power of `exponent`, for an x that is never negative."""

    exponent = Parameter(non_zero, "the power to raise to", example=2)
    image = 0.0, inf

    def __init__(self, exponent: ArrayLike | Tensor) -> None:
        self._inputs = {"exponent": as_tensor("exponent", exponent)}

    def _forward(self, x: Array) -> Array:
        return power(x, self.exponent)

    def _inverse(self, y: Array) -> Array:
        return power(y, 1 / self.exponent)

    def _log_slope(self, x: Array) -> Array:
        return log(kinked_abs(self.exponent)) + xlogy(self.exponent - 1, x)

    def _log_size(self, x: Array, log_size: Array) -> Array:
        return self.exponent * log_size

    def _falls(self) -> Mask:
        return self.exponent < 0


class Sigmoid(Transform):
    """1 / (1 + exp(-x))."""

    image = 0.0, 1.0

    def _forward(self, x: Array) -> Array:
        return sigmoid(x)

    def _inverse(self, y: Array) -> Array:
        return logit(y)

    def _inverse_beside(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        return np.float64(0), log(anchor + offset) - log((1 - anchor) - offset)

    def _log_slope(self, x: Array) -> Array:
        return log_sigmoid(x) + log_sigmoid(-x)

    def _log_size(self, x: Array, log_size: Array) -> Array:
        return x


class Tanh(Transform):
    """The hyperbolic tangent of x."""

    image = -1.0, 1.0

    def _forward(self, x: Array) -> Array:
        return tanh(x)

    def _inverse(self, y: Array) -> Array:
        return 0.5 * (log1p(y) - log1p(-y))

    def _inverse_beside(self, anchor: Array, offset: Array) -> tuple[Array, Array]:
        below, above = (1 + anchor) + offset, (1 - anchor) - offset
        near_0 = abs(primal(anchor + offset)) < 0.5
        x = where(near_0, self._inverse(anchor + offset), 0.5 * log(below / above))
        return np.float64(0), x

    def _log_slope(self, x: Array) -> Array:
        return 2 * LOG_2 + log_sigmoid(2 * x) + log_sigmoid(-2 * x)


class Softplus(Transform):
    """log(1 + exp(x))."""

    image = 0.0, inf

    def _forward(self, x: Array) -> Array:
        return softplus(x)

    def _inverse(self, y: Array) -> Array:
        return y + log1mexp(-y)

    def _log_slope(self, x: Array) -> Array:
        return log_sigmoid(x)

    def _log_size(self, x: Array, log_size: Array) -> Array:
        return where(x < 0, x, log_size)


def forward(transforms: Sequence[Transform], x: Array) -> Array:
    for transform in transforms:
        x = transform._forward(x)
    return x


def forward_end(transforms: Sequence[Transform], end: Array) -> Array:
    """`forward` for an end of a support. One that is infinite stays put, whatever moves."""
    for transform in transforms:
        end = transform._forward(end)
        end = where(np.isinf(primal(end)), primal(end), end)
    return end


def inverse(transforms: Sequence[Transform], y: Array) -> Array:
    for transform in reversed(transforms):
        y = _undone(transform, y)
    return y


def inverse_with_log_slope(transforms: Sequence[Transform], y: Array) -> tuple[Array, Array]:
    """x, and log |dy/dx| there."""
    total = 0.0
    for transform in reversed(transforms):
        y = _undone(transform, y)
        total = total + transform._log_slope(y)
    return y, total


def log_slope(transforms: Sequence[Transform], x: Array) -> Array:
    total = 0.0
    for transform in transforms:
        total, x = total + transform._log_slope(x), transform._forward(x)
    return total


def log_size(transforms: Sequence[Transform], x: Array) -> Array:
    """log |y| for a constant `x`, also where y is beyond even the wide numbers."""
    size = log(abs(x))
    for transform in transforms:
        y = transform._forward(x)
        x, size = y, where(np.isfinite(log(abs(y))), log(abs(y)), transform._log_size(x, size))
    return size


def falls(transforms: Sequence[Transform]) -> Mask:
    flipped = np.False_
    for transform in transforms:
        flipped = flipped ^ transform._falls()
    return flipped


def are_affine(transforms: Sequence[Transform]) -> bool:
    return all(isinstance(transform, Affine) for transform in transforms)


def snapped(x: Array, lower: Array, upper: Array) -> Array:
    """`x` with its slopes, brought back between two ends that only rounding let it pass."""
    return with_value(x, np.minimum(np.maximum(primal(x), primal(lower)), primal(upper)))


def _undone(transform: Transform, y: Array) -> Array:
    return transform._inverse(y if isinstance(transform, Affine) else snapped(y, *transform.image))
