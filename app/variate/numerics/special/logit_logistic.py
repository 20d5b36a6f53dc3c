"""The statistics of X = sigmoid((±m + L) / t) for a standard logistic L. None has a closed form.

Each is an integral over |L| of a function of a = rate·|L| and c, with the two signs of L combined
by hand. That leaves nothing to cancel when m is near 0 or the distribution is narrow.

Ordinarily the rate is 1 / t and c is m / t. When t is cold that would make a sharp step, so the
integrals run over the logit of X instead, where the rate is t and c is m.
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

_COLD = 0.5
# Below this t, the slope of the skewness in t is lost in the rounding of far larger terms.
_FROZEN = 1e-5
# The logistic has 1e-26 of its mass past this.
_FADED = 60.0
# The sigmoid of a logit past this is 0 or 1 in any product of doubles.
_SATURATED = 5000.0


class LogitLogistic(NamedTuple):
    """The distribution with log odds `sign·m` and temperature `t`."""

    m: Array
    sign: Array
    t: Array

    def mean(self) -> Array:
        rate, c = self._frame()
        least = sigmoid(-c) + tanh(c / 2) / 2 * _expectation(_beyond_turn, rate, c)
        return where(self.sign < 0, least, 1 - least)

    def variance(self) -> Array:
        return square(self.stddev())

    def stddev(self) -> Array:
        rate, c = self._frame()
        second, _ = self._central(2)
        # Through its reciprocal, a moment that underflows gets a second, wide run.
        return where(self.t < _COLD, 1.0, rate * _bell(c)) * second * sqrt(1 / second)

    def skewness(self) -> Array:
        second, third = self._central(3)
        inverse = 1 / second
        skewness = self._unless_saturated(-self.sign * third * (inverse * sqrt(inverse)))
        return skewness + with_partials(0.0, (self.t, lambda: where(self.t < _FROZEN, nan, 0.0)))

    def excess_kurtosis(self) -> Array:
        second, fourth = self._central(4)
        return self._unless_saturated(fourth * square(1 / second) - 3)

    def entropy(self) -> Array:
        t, cold = self.t, self.t < _COLD
        rate, c = self._frame(ceiling=inf)
        loss = _expectation(_entropy_loss, rate, c, where(cold, t - 1, (1 - t) / t))
        return -log(t) - where(cold, (loss + 2) / t - 2, loss)

    def peak(self) -> Array:
        """The mode, for t > 1."""

        def correct(y: Array, m: Array, t: Array) -> tuple[Array, Mask]:
            step = -_peak_residual(y, m, t) / _peak_derivative(y, t)
            return step, abs(step) <= 1e-10 * np.minimum(y, 1)

        m, t = where(self.m > _SATURATED * self.t, _SATURATED * self.t, self.m), self.t
        plain_m, plain_t = narrow(primal(m)), narrow(primal(t))
        # The residual is convex, so Newton's method falls steadily from either upper bound.
        highest = (plain_m + log1p(2 / (plain_t - 1))) / plain_t
        start = np.minimum(highest, plain_m / _peak_derivative(0.0, plain_t))
        y = solve(correct, start, -inf, inf, plain_m, plain_t)
        return sigmoid(
            self.sign * implicit(y, _peak_residual(y, m, t), _peak_derivative(y, primal(t)))
        )

    def _frame(self, ceiling: float = _SATURATED) -> tuple[Array, Array]:
        """The rate and c."""
        m, _, t = self
        c = where(t < _COLD, m, m / t)
        # The minimum stays wide where c is, which the bare ceiling would not.
        return where(t < _COLD, t, 1 / t), where(c < ceiling, c, np.minimum(primal(c), ceiling))

    def _central(self, order: int) -> Any:
        """The second central moment and that of `order`, for the sign -1."""
        return branch(self.t < _COLD, _cold_moments, _scaled_moments, *self._frame(), order)

    def _unless_saturated(self, statistic: Array) -> Array:
        return where(self._frame()[1] < _SATURATED, statistic, nan)


def _scaled_moments(rate: Array, c: Array, order: int) -> tuple[Array, Array]:
    """From the even and odd parts of X - median in L, in units of its slope at L = 0."""

    def power(size: Array, a: Array, c: Array, shift: Array, order: int) -> Array:
        odd = size * sinhc(a) / (1 + _turn(a, c))
        even = odd * tanh(a / 2) * tanh(c / 2) - shift
        e, o = square(even), square(odd)
        if order % 2:
            return even if order == 1 else even * (e + 3 * o)
        return e + o if order == 2 else e * (e + 6 * o) + o * o

    shift = _expectation(power, rate, c, 0.0, 1)
    second = _expectation(power, rate, c, shift, 2)
    return second, second if order == 2 else _expectation(power, rate, c, shift, order)


def _cold_moments(t: Array, c: Array, order: int) -> tuple[Array, Array]:
    """Those of a coin flip with the same mean, less what X has between 0 and 1."""

    def even_density(_: Array, a: Array, c: Array) -> Array:
        turn, bell = _turn(a, c), _bell(c)
        return (bell + turn * (0.5 - bell)) / square(1 + turn)

    def lopsided(size: Array, a: Array, c: Array) -> Array:
        return tanh(size / 2) * sinh(a) / square(1 + _turn(a, c))

    def doubly_between(size: Array, a: Array, c: Array) -> Array:
        return sigmoid_derivative(size) * even_density(size, a, c)

    beyond = _expectation(_beyond_turn, t, c)
    coin = _bell(c) + square(tanh(c / 2)) * beyond * (2 - beyond) / 4
    lean = tanh(c / 2) * (1 - beyond)
    between = t * _expectation(even_density, t, c)
    if order == 2:
        return coin - between, coin - between
    aside = t * _bell(c) * tanh(c / 2) * _expectation(lopsided, t, c)
    if order == 3:
        return coin - between, lean * (coin - 1.5 * between) + aside / 2
    fourth = (coin - 2 * between) * (1 - 3 * coin) + lean * aside
    return coin - between, fourth + t * _expectation(doubly_between, t, c)


def _entropy_loss(size: Array, a: Array, c: Array, rate_less_one: Array) -> Array:
    """log((cosh a + cosh c) / (cosh |L| + 1)), with all its digits when a is close to |L|."""
    x, y, stretch = primal(a), primal(c), size * primal(rate_less_one)
    at_zero = stretch + 2 * log1p(sigmoid(-size) * expm1(-stretch))
    loss = at_zero + softplus(y - x + 2 * log(-expm1(-y) * sigmoid(x)))
    return with_partials(loss, (a, lambda: _sinh_share(x, y)), (c, lambda: _sinh_share(y, x)))


def _sinh_share(a: Array, c: Array) -> Array:
    """sinh a / (cosh a + cosh c)."""
    return -expm1(-2 * a) * sigmoid(a - c) * sigmoid(a + c)


def _turn(a: Array, c: Array) -> Array:
    """(cosh a - 1) / (cosh c + 1), which passes 1 about where a passes c."""
    return square(sinh(a / 2) / cosh(c / 2))


def _beyond_turn(_: Array, a: Array, c: Array) -> Array:
    turn = _turn(a, c)
    return turn / (1 + turn)


def _bell(c: Array) -> Array:
    """The logistic density."""
    return square(0.5 / cosh(c / 2))


def _expectation(function: Callable[..., Array], rate: Array, c: Array, *arguments: Any) -> Array:
    """The mean of `function(|L|, a, c, *arguments)`, in three pieces that end at 0 or a = c."""

    def weighted(size: Array, rate: Array, *rest: Any) -> Array:
        return 2 * sigmoid_derivative(size) * function(size, rate * size, *rest)

    def pieces(s: Array, split: Array, *rest: Any) -> Array:
        squeeze = split / (2 * _FADED)
        inner = weighted(s * squeeze, *rest) + weighted(split - s * squeeze, *rest)
        return squeeze * inner + weighted(split + s, *rest)

    split = np.minimum(primal(c) / primal(rate), 5 * _SATURATED)
    return integrate(pieces, 0.0, _FADED, split, rate, c, *arguments)


def _peak_residual(y: Array, m: Array, t: Array) -> Array:
    """Rises through 0 at the logit of the mode."""
    k = (t - 1) / (t + 1)
    near = log1p(2 * k * sinh(np.minimum(y, 1.0)) / (1 + k * exp(-y)))
    return (t - 1) * y - m + where(y < 1, near, softplus(log(k) + y) - softplus(log(k) - y))


def _peak_derivative(y: Array, t: Array) -> Array:
    log_k = log((t - 1) / (t + 1))
    return t - 1 + sigmoid(log_k + y) + sigmoid(log_k - y)
