"""The formulas of the transforms."""

from math import inf

import numpy as np

from variate.composed.monotone import Map, clamp_value
from variate.core.support import Point
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import (
    LOG_2,
    exp,
    expm1,
    kinked_abs,
    log,
    log1mexp,
    log1p,
    side,
)
from variate.numerics.arithmetic.hyperbolic import tanh
from variate.numerics.arithmetic.stable import log_sigmoid, logit, power, sigmoid, softplus, xlogy

# Beyond this, a sigmoid is near enough to 1 for its distance from there to lose digits.
_SATURATED = 4.0
_MAX_EXPONENT = 700.0
# Below this, an exponential is near enough to 1 for its distance from there to lose digits.
_SMALL = 2.0**-12


class AffineMap(Map):
    loc: Array
    scale: Array

    def forward(self, x: Array) -> Array:
        return self.loc + self.scale * x

    def inverse(self, y: Array) -> Array:
        return (y - self.loc) / self.scale

    def log_jacobian(self, x: Array) -> Array:
        return log(kinked_abs(self.scale))

    def jacobian(self, x: Array, y: Point) -> Array:
        return kinked_abs(self.scale)

    def change(self, x: Array, step: Array) -> Array:
        return self.scale * step

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return step / self.scale

    def radius(self, x: Array) -> Array:
        return np.float64(inf)

    def inverse_radius(self, y: Array) -> Array:
        return np.float64(inf)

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

    def jacobian(self, x: Array, y: Point) -> Array:
        return y.rounded()

    def change(self, x: Array, step: Array) -> Array:
        return exp(x) * expm1(step)

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return log1p(step / y)

    def forward_to_point(self, x: Array) -> Point:
        is_small = abs(primal(x)) < _SMALL
        return Point(where(is_small, 1.0, exp(x)), where(is_small, expm1(x), 0.0))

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

    def jacobian(self, x: Array, y: Point) -> Array:
        return kinked_abs(self.exponent) * y.rounded() / x

    def change(self, x: Array, step: Array) -> Array:
        return self.forward(x) * expm1(self.exponent * log1p(step / x))

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return x * expm1(log1p(step / y) / self.exponent)

    def radius(self, x: Array) -> Array:
        return x / (2 * np.maximum(abs(primal(self.exponent)), 1.0))

    def inverse_radius(self, y: Array) -> Array:
        return y * np.minimum(abs(primal(self.exponent)), 1.0) / 2

    def log_size(self, x: Array, log_size: Array) -> Array:
        return self.exponent * log_size

    def is_decreasing(self) -> Mask:
        return self.exponent < 0


class SigmoidMap(Map):
    image = 0.0, 1.0
    has_knee = True

    def forward(self, x: Array) -> Array:
        return sigmoid(x)

    def inverse(self, y: Array) -> Array:
        return logit(y)

    def log_jacobian(self, x: Array) -> Array:
        return log_sigmoid(x) + log_sigmoid(-x)

    def jacobian(self, x: Array, y: Point) -> Array:
        return y.rounded() * ((1 - y.anchor) - y.offset)

    def change(self, x: Array, step: Array) -> Array:
        return sigmoid(x) * sigmoid(-x - step) * expm1(step)

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return log1p(step / y) - log1p(step / (y - 1))

    def forward_to_point(self, x: Array) -> Point:
        is_saturated = x > _SATURATED
        return Point(where(is_saturated, 1.0, sigmoid(x)), where(is_saturated, -sigmoid(-x), 0.0))

    def inverse_of_point(self, y: Point) -> Array:
        return _log_quotient(y.rounded(), (1 - y.anchor) - y.offset)

    def log_size(self, x: Array, log_size: Array) -> Array:
        return x


class TanhMap(Map):
    image = -1.0, 1.0
    has_knee = True

    def forward(self, x: Array) -> Array:
        return tanh(x)

    def inverse(self, y: Array) -> Array:
        return 0.5 * (log1p(y) - log1p(-y))

    def log_jacobian(self, x: Array) -> Array:
        return 2 * LOG_2 + log_sigmoid(2 * x) + log_sigmoid(-2 * x)

    def jacobian(self, x: Array, y: Point) -> Array:
        return ((1 + y.anchor) + y.offset) * ((1 - y.anchor) - y.offset)

    def change(self, x: Array, step: Array) -> Array:
        return 2 * sigmoid(2 * x) * sigmoid(-2 * (x + step)) * expm1(2 * step)

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return 0.5 * (log1p(step / (y + 1)) - log1p(step / (y - 1)))

    def forward_to_point(self, x: Array) -> Point:
        sign = side(x)
        is_saturated, rest = 2 * sign * x > _SATURATED, -2 * sign * sigmoid(-2 * sign * x)
        return Point(where(is_saturated, sign, tanh(x)), where(is_saturated, rest, 0.0))

    def inverse_of_point(self, y: Point) -> Array:
        far = 0.5 * _log_quotient((1 + y.anchor) + y.offset, (1 - y.anchor) - y.offset)
        return where(abs(primal(y.rounded())) < 0.5, self.inverse(y.rounded()), far)


class SoftplusMap(Map):
    image = 0.0, inf
    has_knee = True

    def forward(self, x: Array) -> Array:
        return softplus(x)

    def inverse(self, y: Array) -> Array:
        return y + log1mexp(-y)

    def log_jacobian(self, x: Array) -> Array:
        return log_sigmoid(x)

    def jacobian(self, x: Array, y: Point) -> Array:
        return -expm1(-y.rounded())

    def change(self, x: Array, step: Array) -> Array:
        # softplus(x) is x + softplus(-x), which keeps the exponentials small.
        sign = -side(x)
        return where(sign < 0, step, 0.0) + log1p(sigmoid(sign * x) * expm1(sign * step))

    def inverse_change(self, x: Array, y: Array, step: Array) -> Array:
        return step + log1p(exp(-y) * expm1(-step) / expm1(-y))

    def radius(self, x: Array) -> Array:
        return np.minimum(np.maximum(x / 2, 1.0), _MAX_EXPONENT)

    def inverse_radius(self, y: Array) -> Array:
        return np.minimum(y / 2, _MAX_EXPONENT)

    def log_size(self, x: Array, log_size: Array) -> Array:
        return where(x < 0, x, log_size)


def _log_quotient(above: Array, below: Array) -> Array:
    return log(clamp_value(above, 0.0, inf)) - log(clamp_value(below, 0.0, inf))
