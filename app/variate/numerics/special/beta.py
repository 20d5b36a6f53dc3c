"""The beta function, and a point of the beta distribution stored without loss of precision."""

from typing import NamedTuple, Self

import numpy as np

from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.compensated import two_product
from variate.numerics.arithmetic.dual import (
    Dual,
    Tangents,
    primal,
    primitive,
    tangents,
    with_partials,
)
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, square
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.special.gamma import log_gamma
from variate.numerics.special.gamma_differences import digamma_excess, log_gamma_difference
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# With both shapes above this, a·log x + b·log y and log B(a, b) cancel.
LARGE_SHAPE = 10
# When a·y and b·x both exceed this, their rounding errors would reach the density's twelfth digit.
_LARGE_PRODUCT = 4096
_NEAR_UNDERFLOW = 1e-300


@primitive(lambda y, a, b: b / square(a + b), lambda y, a, b: -y / (a + b))
def share(a: Array, b: Array) -> Array:
    """a / (a + b), with a derivative that does not cancel as the ratio nears 1."""
    return a / (a + b)


def mean_log(a: Array, b: Array) -> Array:
    """E[log X] for a beta variable X, which is ψ(a) - ψ(a + b)."""
    return -log1p(b / a) - digamma_excess(a, b)


@primitive(lambda y, a, b: mean_log(a, b), lambda y, a, b: mean_log(b, a))
def log_beta(a: Array, b: Array) -> Array:
    """log B(a, b)."""
    small, big = np.minimum(a, b), np.maximum(a, b)
    return log_gamma(small) - branch(
        big < LARGE_SHAPE, lambda x, h: log_gamma(x + h) - log_gamma(x), log_gamma_difference,
        big, small,
    )  # fmt: skip


@primitive(lambda y, a, b: digamma_excess(a, b), lambda y, a, b: digamma_excess(b, a))
def log_peak(a: Array, b: Array) -> Array:
    """The logarithm of x^a·(1 - x)^b / B(a, b) where it is greatest, at x = a / (a + b)."""
    remainders = stirling_remainder(a) + stirling_remainder(b) - stirling_remainder(a + b)
    return 0.5 * log(share(a, b) * b) - LOG_SQRT_2PI - remainders


def log_odds_entropy(a: Array, b: Array) -> Array:
    """The entropy of log(X / (1 - X)) for a beta variable X."""
    return a * digamma_excess(a, b) + b * digamma_excess(b, a) - log_peak(a, b)


class BetaPoint(NamedTuple):
    """A point x of the beta distribution with shapes a and b. Its complement is y = 1 - x.

    Only `a` and `b` may be dual numbers. The point's own derivatives are kept apart, in
    `log_odds_tangents`, as derivatives of log(x / y).

    A `relative` point is given by its ratio: the odds x / y divided by the odds a / b of the mean.
    It moves with the mean when a shape changes. Student's t and F use such points, because with x
    held fixed their derivatives in a large shape would be small differences of large terms.
    """

    a: Array
    b: Array
    x: Array
    y: Array
    log_x: Array
    log_y: Array
    # a·y - b·x, which is (a + b) times the distance below the mean.
    deficit: Array
    relative: bool
    log_odds_tangents: Tangents

    @classmethod
    def at(cls, a: Array, b: Array, x: Array, y: Array, log_x: Array, log_y: Array) -> Self:
        """The point x. The smaller of x and y is taken as exact. Derivatives come from the logs."""
        log_odds_tangents = tangents(log_x - log_y) if isinstance(log_x, Dual) else {}
        x, y = primal(x), primal(y)
        deficit = deficit_of(primal(a), primal(b), x, y)
        return cls(a, b, x, y, primal(log_x), primal(log_y), deficit, False, log_odds_tangents)

    @classmethod
    def at_ratio(cls, a: Array, b: Array, ratio: Array) -> Self:
        """The relative point whose odds are `ratio` times those of the mean."""
        r = primal(ratio)
        odds = r * (primal(a) / primal(b))
        inverse = 1 / odds
        x, y = 1 / (1 + inverse), 1 / (1 + odds)
        log_x, log_y = _log_x_and_y(log(odds), np.minimum(odds, inverse))
        log_odds_tangents = {name: derivative / r for name, derivative in tangents(ratio).items()}
        return cls(a, b, x, y, log_x, log_y, primal(a) * y * (1 - r), True, log_odds_tangents)

    @classmethod
    def at_log_ratio(cls, a: Array, b: Array, log_ratio: Array, *, relative: bool) -> Self:
        """The point at a constant log ratio. The ratio itself may overflow or underflow."""
        log_odds = log_ratio + log(primal(a) / primal(b))
        log_x, log_y = _log_x_and_y(log_odds, exp(-abs(log_odds)))
        x, y = exp(log_x), exp(log_y)
        deficit = expm1(-abs(log_ratio)) * where(log_ratio > 0, primal(b) * x, -primal(a) * y)
        return cls(a, b, x, y, log_x, log_y, deficit, relative, {})

    def mirrored(self) -> Self:
        """The point y of the distribution with its shapes exchanged."""
        a, b, x, y, log_x, log_y, deficit, relative, log_odds_tangents = self
        log_odds_tangents = {name: -derivative for name, derivative in log_odds_tangents.items()}
        return type(self)(b, a, y, x, log_y, log_x, -deficit, relative, log_odds_tangents)

    def constant(self) -> Self:
        """The same point with no derivatives."""
        return self._replace(a=primal(self.a), b=primal(self.b), log_odds_tangents={})

    def log_kernel(self) -> Array:
        """log(x^a·y^b / B(a, b)), the density of the log-odds.

        >>> half = np.log(0.5)
        >>> print(np.exp(BetaPoint.at(2, 3, 0.5, 0.5, half, half).log_kernel()).round(9))
        0.375
        """
        point = self.constant()
        value = branch(
            np.minimum(point.a, point.b) < LARGE_SHAPE,
            lambda at: at.a * at.log_x + at.b * at.log_y - log_beta(at.a, at.b),
            lambda at: log_peak(at.a, at.b) - at.deviance(),
            point,
        )
        return self.with_point_derivatives(self.with_kernel_derivatives(value), self.deficit)

    def with_kernel_derivatives(self, value: Array) -> Array:
        """`value`, with the derivatives of `log_kernel` in the shapes."""
        point = self.constant()
        return with_partials(
            value,
            (self.a, lambda: point._score() + digamma_excess(point.a, point.b)),
            (self.b, lambda: point.mirrored()._score() + digamma_excess(point.b, point.a)),
        )

    def deviance(self) -> Array:
        """How far `log_kernel` is below its maximum. Differentiable in the shapes only."""
        point = self.constant()
        mirror = point.mirrored()
        return with_partials(
            -(point.a * point._log_less_linear() + point.b * mirror._log_less_linear()),
            (self.a, lambda: -point._score()),
            (self.b, lambda: -mirror._score()),
        )

    def with_point_derivatives(self, value: Array, rate: Array) -> Array:
        """Add the point's derivatives to `value`, whose derivative in the log-odds is `rate`."""
        if not self.log_odds_tangents:
            return value
        return value + Dual(
            0.0, {name: derivative * rate for name, derivative in self.log_odds_tangents.items()}
        )

    def log_scaled(self, factor: Array) -> Array:
        """log(factor·x) for a constant factor, also where x has underflowed."""
        product = factor * self.x
        near_underflow = np.minimum(product, self.x) < _NEAR_UNDERFLOW
        return patch(
            log(product), near_underflow, lambda f, log_x: log(f) + log_x, factor, self.log_x
        )

    def _score(self) -> Array:
        """Minus the derivative of the deviance in a."""
        gap = -self.deficit / self.a
        log_over_mean = patch(log1p(gap), gap < -0.95, BetaPoint._log_over_mean, self)
        if not self.relative:
            return log_over_mean
        # Relative to the rest of the kernel's derivative, this subtraction loses log10(a) digits.
        cancels = (self.a > 1000) & (gap > -0.4) if any_of(self.a > 1000) else False
        return patch(log_over_mean - gap, cancels, log1pmx, gap)

    def _log_less_linear(self) -> Array:
        """log t - (t - 1), where t is x over the mean."""
        gap = -self.deficit / self.a
        return patch(log1pmx(gap), gap < -0.4, lambda at, gap: at._log_over_mean() - gap, self, gap)

    def _log_over_mean(self) -> Array:
        return self.log_scaled(1 + self.b / self.a)


def _log_x_and_y(log_odds: Array, lesser_odds: Array) -> tuple[Array, Array]:
    """log x and log y, from the log-odds and the smaller of x / y and y / x."""
    log_likelier = -log1p(lesser_odds)
    return log_likelier + np.minimum(log_odds, 0.0), log_likelier - np.maximum(log_odds, 0.0)


def deficit_of(a: Array, b: Array, x: Array, y: Array) -> Array:
    """a·y - b·x for a point x and its complement y, which stays accurate near a huge mean."""
    ay, bx = a * y, b * x
    return patch(ay - bx, np.minimum(ay, bx) > _LARGE_PRODUCT, _exact_deficit, a, b, x, y)


def _exact_deficit(a: Array, b: Array, x: Array, y: Array) -> Array:
    """a·y - b·x in compensated arithmetic, for points near the mean of large shapes."""
    (ay, ay_error), (bx, bx_error) = two_product(a, y), two_product(b, x)
    # The rounding error in the larger of x and y, given that the smaller is exact.
    missing = (1 - np.maximum(x, y)) - np.minimum(x, y)
    return (ay - bx) + (ay_error - bx_error + missing * where(x < y, a, -b))
