"""The statistics of X = sigmoid((±m + L) / t) for a standard logistic L. None has a closed form.

Each is an integral over |L| of a function of a = rate·|L| and c, in which the two signs of L are
combined analytically. So nothing cancels when m is near 0 or the distribution is narrow.

Normally the rate is 1 / t and c is m / t. At a low temperature t the integrand would then be a
sharp step, so the integrals run over the logit of X instead, where the rate is t and c is m.
"""

from collections.abc import Callable
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, sqrt, square
from variate.numerics.arithmetic.hyperbolic import cosh, sinh, sinhc, tanh
from variate.numerics.arithmetic.stable import sigmoid, sigmoid_derivative, softplus
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.quadrature import integrate
from variate.numerics.solvers.roots import implicit, solve

_LOW_TEMPERATURE = 0.5
# Below this t, the derivative of the skewness in t is lost in the rounding of far larger terms.
_TINY_TEMPERATURE = 1e-5
# The logistic distribution has only 1e-26 of its mass beyond this.
_INTEGRATION_LIMIT = 60.0
# Beyond this logit, the smaller tail of the sigmoid makes any product of doubles underflow.
_SATURATED = 5000.0


class LogitLogistic(NamedTuple):
    """The distribution with log odds `sign·m` and temperature `t`."""

    m: Array
    sign: Array
    t: Array

    def mean(self) -> Array:
        rate, c = self._rate_and_c()
        least = sigmoid(-c) + tanh(c / 2) / 2 * _expectation(_transition, rate, c)
        return where(self.sign < 0, least, 1 - least)

    def variance(self) -> Array:
        return square(self.stddev())

    def stddev(self) -> Array:
        rate, c = self._rate_and_c()
        second, _ = self._central(2)
        # Taking the reciprocal turns an underflow into an infinity, which forces a recomputation in
        # extended range.
        return (
            where(self.t < _LOW_TEMPERATURE, 1.0, rate * _logistic_density(c))
            * second
            * sqrt(1 / second)
        )

    def skewness(self) -> Array:
        second, third = self._central(3)
        inverse = 1 / second
        skewness = self._unless_saturated(-self.sign * third * (inverse * sqrt(inverse)))
        return skewness + with_partials(
            0.0, (self.t, lambda: where(self.t < _TINY_TEMPERATURE, nan, 0.0))
        )

    def excess_kurtosis(self) -> Array:
        second, fourth = self._central(4)
        return self._unless_saturated(fourth * square(1 / second) - 3)

    def entropy(self) -> Array:
        t, is_low = self.t, self.t < _LOW_TEMPERATURE
        rate, c = self._rate_and_c(ceiling=inf)
        loss = _expectation(_entropy_loss, rate, c, where(is_low, t - 1, (1 - t) / t))
        return -log(t) - where(is_low, (loss + 2) / t - 2, loss)

    def peak(self) -> Array:
        """The mode, for t > 1."""

        def newton_step(y: Array, m: Array, t: Array) -> tuple[Array, Mask]:
            step = -_peak_residual(y, m, t) / _peak_derivative(y, t)
            return step, abs(step) <= 1e-10 * np.minimum(y, 1)

        m, t = where(self.m > _SATURATED * self.t, _SATURATED * self.t, self.m), self.t
        plain_m, plain_t = narrow(primal(m)), narrow(primal(t))
        # The residual is convex, so Newton's method converges monotonically from an upper bound.
        highest = (plain_m + log1p(2 / (plain_t - 1))) / plain_t
        start = np.minimum(highest, plain_m / _peak_derivative(0.0, plain_t))
        y = solve(newton_step, start, -inf, inf, plain_m, plain_t)
        return sigmoid(
            self.sign * implicit(y, _peak_residual(y, m, t), _peak_derivative(y, primal(t)))
        )

    def _rate_and_c(self, ceiling: float = _SATURATED) -> tuple[Array, Array]:
        """The rate and c of the module's docstring, with c capped at `ceiling`."""
        m, _, t = self
        c = where(t < _LOW_TEMPERATURE, m, m / t)
        # Taking the minimum keeps the result a `Wide` number if c is one. `ceiling` alone would
        # not.
        return where(t < _LOW_TEMPERATURE, t, 1 / t), where(
            c < ceiling, c, np.minimum(primal(c), ceiling)
        )

    def _central(self, order: int) -> Any:
        """The second central moment and that of `order`, for the sign -1."""
        return branch(
            self.t < _LOW_TEMPERATURE,
            _low_temperature_moments,
            _scaled_moments,
            *self._rate_and_c(),
            order,
        )

    def _unless_saturated(self, statistic: Array) -> Array:
        return where(self._rate_and_c()[1] < _SATURATED, statistic, nan)


def _scaled_moments(rate: Array, c: Array, order: int) -> tuple[Array, Array]:
    """Central moments from the even and odd parts of X - median, in units of dX/dL at L = 0."""

    def power(size: Array, a: Array, c: Array, shift: Array, order: int) -> Array:
        odd = size * sinhc(a) / (1 + _cosh_ratio(a, c))
        even = odd * tanh(a / 2) * tanh(c / 2) - shift
        e, o = square(even), square(odd)
        if order % 2:
            return even if order == 1 else even * (e + 3 * o)
        return e + o if order == 2 else e * (e + 6 * o) + o * o

    shift = _expectation(power, rate, c, 0.0, 1)
    second = _expectation(power, rate, c, shift, 2)
    return second, second if order == 2 else _expectation(power, rate, c, shift, order)


def _low_temperature_moments(t: Array, c: Array, order: int) -> tuple[Array, Array]:
    """The moments of a Bernoulli with the same mean, corrected for X's mass inside (0, 1)."""

    def even_density(_: Array, a: Array, c: Array) -> Array:
        ratio, density = _cosh_ratio(a, c), _logistic_density(c)
        return (density + ratio * (0.5 - density)) / square(1 + ratio)

    def odd_part(size: Array, a: Array, c: Array) -> Array:
        return tanh(size / 2) * sinh(a) / square(1 + _cosh_ratio(a, c))

    def weighted_density(size: Array, a: Array, c: Array) -> Array:
        return sigmoid_derivative(size) * even_density(size, a, c)

    transition = _expectation(_transition, t, c)
    bernoulli_variance = (
        _logistic_density(c) + square(tanh(c / 2)) * transition * (2 - transition) / 4
    )
    bernoulli_skew = tanh(c / 2) * (1 - transition)
    between = t * _expectation(even_density, t, c)
    if order == 2:
        return bernoulli_variance - between, bernoulli_variance - between
    odd_term = t * _logistic_density(c) * tanh(c / 2) * _expectation(odd_part, t, c)
    if order == 3:
        return bernoulli_variance - between, bernoulli_skew * (
            bernoulli_variance - 1.5 * between
        ) + odd_term / 2
    fourth = (bernoulli_variance - 2 * between) * (
        1 - 3 * bernoulli_variance
    ) + bernoulli_skew * odd_term
    return bernoulli_variance - between, fourth + t * _expectation(weighted_density, t, c)


def _entropy_loss(size: Array, a: Array, c: Array, rate_less_one: Array) -> Array:
    """log((cosh a + cosh c) / (cosh |L| + 1)), without cancellation when a is close to |L|."""
    x, y, stretch = primal(a), primal(c), size * primal(rate_less_one)
    at_zero = stretch + 2 * log1p(sigmoid(-size) * expm1(-stretch))
    loss = at_zero + softplus(y - x + 2 * log(-expm1(-y) * sigmoid(x)))
    return with_partials(loss, (a, lambda: _sinh_fraction(x, y)), (c, lambda: _sinh_fraction(y, x)))


def _sinh_fraction(a: Array, c: Array) -> Array:
    """sinh a / (cosh a + cosh c)."""
    return -expm1(-2 * a) * sigmoid(a - c) * sigmoid(a + c)


def _cosh_ratio(a: Array, c: Array) -> Array:
    """(cosh a - 1) / (cosh c + 1), which crosses 1 near a = c."""
    return square(sinh(a / 2) / cosh(c / 2))


def _transition(_: Array, a: Array, c: Array) -> Array:
    """A smooth step from 0 to 1, centred near a = c."""
    ratio = _cosh_ratio(a, c)
    return ratio / (1 + ratio)


def _logistic_density(c: Array) -> Array:
    """The standard logistic density at c."""
    return square(0.5 / cosh(c / 2))


def _expectation(function: Callable[..., Array], rate: Array, c: Array, *arguments: Any) -> Array:
    """E[function(|L|, a, c, *arguments)], in three pieces that each start at 0 or at a = c."""

    def weighted(size: Array, rate: Array, *rest: Any) -> Array:
        return 2 * sigmoid_derivative(size) * function(size, rate * size, *rest)

    def pieces(s: Array, split: Array, *rest: Any) -> Array:
        jacobian = split / (2 * _INTEGRATION_LIMIT)
        inner = weighted(s * jacobian, *rest) + weighted(split - s * jacobian, *rest)
        return jacobian * inner + weighted(split + s, *rest)

    split = np.minimum(primal(c) / primal(rate), 5 * _SATURATED)
    return integrate(pieces, 0.0, _INTEGRATION_LIMIT, split, rate, c, *arguments)


def _peak_residual(y: Array, m: Array, t: Array) -> Array:
    """An increasing function of y that is 0 at the logit of the mode."""
    k = (t - 1) / (t + 1)
    near = log1p(2 * k * sinh(np.minimum(y, 1.0)) / (1 + k * exp(-y)))
    return (t - 1) * y - m + where(y < 1, near, softplus(log(k) + y) - softplus(log(k) - y))


def _peak_derivative(y: Array, t: Array) -> Array:
    log_k = log((t - 1) / (t + 1))
    return t - 1 + sigmoid(log_k + y) + sigmoid(log_k - y)
