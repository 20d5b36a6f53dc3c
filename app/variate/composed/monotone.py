"""What the formulas of a transform provide, and keeping points within its image."""

from abc import ABC, abstractmethod
from math import inf
from typing import ClassVar

import numpy as np

from variate.core.formulas import Parametric
from variate.core.support import Point
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value


class Map(Parametric, ABC):
    """A strictly monotone map of the reals, on one block of its parameters."""

    # The least and greatest values that it can give.
    image: ClassVar[tuple[float, float]] = (-inf, inf)
    # Whether it turns from one asymptote to another within about 1 of x = 0.
    has_knee: ClassVar[bool] = False

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def log_jacobian(self, x: Array) -> Array:
        """log |dy/dx|."""

    @abstractmethod
    def jacobian(self, x: Array, y: Point) -> Array:
        """|dy/dx| from the image `y`, without the rounding error of an exponential of `x`."""

    @abstractmethod
    def change(self, x: Array, step: Array) -> Array:
        """forward(x + step) - forward(x) with all its digits, for a step within `radius`."""

    @abstractmethod
    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        """inverse(y + step) - x, where x is y's inverse and the step is within `inverse_radius`."""

    def radius(self, x: Array) -> Array:
        return np.float64(1)

    def inverse_radius(self, y: Array) -> Array:
        lower, upper = self.image
        return np.minimum(y - lower, upper - y) / 2

    def forward_to_point(self, x: Array) -> Point:
        """`forward`, with the distance from a limit that it would round onto kept as the offset."""
        return Point(self.forward(x))

    def inverse_of_point(self, y: Point) -> Array:
        """`inverse`, with the digits that the point has next to a limit."""
        return clamped_inverse(self, y.rounded())

    def log_size(self, x: Array, log_size: Array) -> Array:
        """log |y| from log |x|, where y is too near to 0 or to infinity to be held."""
        return log_size

    def is_decreasing(self) -> Mask:
        return np.False_


def clamp_value(x: Array, lower: Array, upper: Array) -> Array:
    """`x` with its derivatives, moved back between two ends that rounding let it pass."""
    return with_value(x, np.minimum(np.maximum(primal(x), primal(lower)), primal(upper)))


def clamped_inverse(transform: Map, y: Array) -> Array:
    return transform.inverse(
        y if transform.image == Map.image else clamp_value(y, *transform.image)
    )


def clipped(x: Array, lower: Array, upper: Array) -> Array:
    """`x` within the limits. On one of them, it has that limit's derivatives."""
    return where(x <= lower, lower, where(x >= upper, upper, x))
