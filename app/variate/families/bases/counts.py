"""What the Poisson, binomial and negative binomial families share.

These form Panjer's (1981) class: P(k) / P(k - 1) = (first + step·(k - 1)) / k. They also share one
expansion about the normal distribution in 1/n, where n is the binomial's number of trials, minus
the negative binomial's number of failures, and infinite for the Poisson.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np

from variate.families.bases.discrete import Discrete
from variate.numerics.arithmetic.array import Array, Mask, is_traced
from variate.numerics.arithmetic.branching import branch, iterate, patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, log, sqrt, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import least_integer
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_quantile

# A bound on the absolute error of a CDF that is a running sum of masses, or is SciPy's.
_CDF_ERROR = 2.0**-38
# SciPy's CDF is used in a quantile search only below this variance.
_MAX_SCIPY_VARIANCE = 1e5
_TERMS_PER_ROUND = 8
_MAX_QUANTILE_TERMS = 512
# Above this variance the Cornish-Fisher expansion is as accurate as the CDF, so draws use it alone.
_HUGE_VARIANCE = 1e9

# Once the variance and |n| reach this, the entropy is the normal's plus an asymptotic series. Row j
# holds the terms of total degree j in 1/variance and 1/n, ordered by the power of 1/n.
LARGE_VARIANCE = 100
_ENTROPY_SERIES = (
    (-1/12, 1/3),
    (-1/24, 1/6, -1/12),
    (-19/360, 17/60, -1/3, 1/90),
    (-9/80, 23/30, -22/15, 2/3, 1/120),
    (-863/2520, 715/252, -949/126, 41/6, -4/3, -1/210),
    (-1375/1008, 373/28, -3803/84, 3932/63, -181/6, 8/3, -1/252),
    (-33953/5040, 27289/360, -4712/15, 8761/15, -2352/5, 3871/30, -16/3, 1/210),
)  # fmt: skip
# An expectation stops summing once the masses are falling and are below this.
_NEGLIGIBLE = 2.0**-72
_MAX_TERMS = 2000


class Recurrence(NamedTuple):
    """log P(0), and the coefficients of P(k) / P(k - 1) = (first + step·(k - 1)) / k."""

    log_start: Array
    first: Array
    step: Array

    def ratio(self, k: Array) -> Array:
        """The mass at `k` over that at `k - 1`."""
        return (self.first + self.step * (k - 1)) * (1 / k)


class Count(Discrete):
    """A count whose quantiles, draws and entropy follow from its recurrence and its moments."""

    @abstractmethod
    def recurrence(self) -> Recurrence: ...

    @abstractmethod
    def third_over_second_moment(self) -> Array:
        """The third central moment divided by the variance."""

    @abstractmethod
    def inverse_trials(self) -> Array:
        """1/n, with n as the module's docstring defines it."""

    @abstractmethod
    def rough_cdf(self, k: Array) -> tuple[Array, Array]:
        """SciPy's CDF, and a bound on its error beyond `_CDF_ERROR`. For small variances only."""

    def skewness(self) -> Array:
        return where(self.is_degenerate(), nan, self.third_over_second_moment() / self.stddev())

    def excess_kurtosis(self) -> Array:
        return where(self.is_degenerate(), nan, 1 / self.variance() - 6 * self.inverse_trials())

    def regular_entropy(self) -> Array:
        family = type(self)
        return branch(
            self.variance() < LARGE_VARIANCE,
            family.summed_entropy,
            family._asymptotic_entropy,
            self,
        )

    def summed_entropy(self) -> Array:
        return self.expectation(lambda k, log_mass: -log_mass)

    def _asymptotic_entropy(self) -> Array:
        inverse, total = 1 / self.variance(), 0.0
        for row in reversed(_ENTROPY_SERIES):
            total = (total + polynomial(self.inverse_trials() / inverse, row)) * inverse
        return LOG_SQRT_2PI + 0.5 - 0.5 * log(inverse) + total

    def expectation(self, function: Callable[..., Array], *arguments: Array) -> Array:
        """E[function(k, log P(k), *arguments)], summed from 0. The mass must lie at small k."""

        def add(k: Array, total: Array, mass: Array, masses: Recurrence, rest: Any) -> Any:
            total = total + where(mass > 0, mass * function(k, log(mass), *rest), 0.0)
            ratio = masses.ratio(k + 1)
            done = (ratio < 1) & (mass * ratio <= _NEGLIGIBLE * np.minimum(primal(masses.first), 1))
            return total, done, (k + 1, total, mass * ratio, masses, rest)

        masses = self.recurrence()
        start = exp(masses.log_start)
        total = start * function(0, masses.log_start, *arguments)
        return iterate(add, 1, total, start * masses.first, masses, arguments, limit=_MAX_TERMS)

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        family = type(self)
        x, margin = branch(
            self.is_cheap_to_sum(),
            family.quantile_by_summation,
            family.quantile_by_expansion,
            self,
            level,
            upper,
        )
        return x, margin

    def is_cheap_to_sum(self) -> Mask:
        """Where summing the masses finds a quantile faster than the expansion does."""
        return self.variance() < 8

    def quantile_by_summation(self, level: Array, upper: bool) -> tuple[Array, Array]:
        return walk(self.recurrence(), 1 - level if upper else level)

    def quantile_by_expansion(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """The Cornish-Fisher (1937) expansion, and a generous empirical bound on its error."""
        w = normal_quantile(level)
        moment_ratio, stddev = (
            np.maximum(abs(self.third_over_second_moment()), 1.0),
            sqrt(self.variance()),
        )
        x, size, skew = (
            self._cornish_fisher(-w if upper else w, stddev),
            abs(w),
            moment_ratio / stddev,
        )
        truncation = 0.007 * moment_ratio * skew * square(skew) * (6 + size * square(square(size)))
        of_tail = (stddev + moment_ratio * size) * (2.0**-42 + 2.0**-51 / (1 - level))
        return x, truncation + of_tail + 2.0**-50 * abs(x)

    def _cornish_fisher(self, w: Array, stddev: Array) -> Array:
        """The real x, corrected for continuity, at which the CDF equals Φ(w)."""
        moment_ratio, w2, inverse = self.third_over_second_moment(), square(w), 1 / stddev
        pq = 0.25 - 0.25 * square(moment_ratio)
        third = w * (pq * (7 / 36) - 1 / 36 - (pq * (1 / 36) + 1 / 72) * w2)
        fourth = moment_ratio * (2 + pq) * polynomial(w2, (-16 / 1620, 7 / 1620, 3 / 1620))
        corrections = moment_ratio * (w2 - 1) * (1 / 6) - 0.5 + (third + fourth * inverse) * inverse
        return self.mean() + (stddev * w + corrections)

    def quantile_by_search(self, guess: Array, stride: Array, level: Array, upper: bool) -> Array:
        # Few elements get here, and on a short array one call of SciPy's CDF is much faster than
        # the many NumPy passes of ours. Ours decides only where SciPy's is too close to call.
        def surplus(k: Array, family: Self, probability: Array) -> Array:
            cdf, error = map(narrow, family.rough_cdf(k))
            return where(abs(cdf - probability) > _CDF_ERROR + error, cdf - probability, nan)

        def by_scipy(family: Self, guess: Array, stride: Array, probability: Array) -> Array:
            return least_integer(
                surplus, guess, stride, *family.support_ends(), family, probability
            )

        if is_traced(guess, level):
            # In a compiled loop our own CDF is the faster.
            return super().quantile_by_search(guess, stride, level, upper)
        small_variance = self.variance() < _MAX_SCIPY_VARIANCE
        k = patch(
            guess * nan,
            small_variance,
            by_scipy,
            self,
            guess,
            stride,
            1 - level if upper else level,
        )
        return patch(k, np.isnan(k), Discrete.quantile_by_search, self, guess, stride, level, upper)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        def by_expansion(family: Self, uniforms: Sequence[Array]) -> Array:
            x = family._cornish_fisher(normal_quantile(uniforms[0]), sqrt(family.variance()))
            return np.ceil(narrow(x))

        return branch(
            self.variance() > _HUGE_VARIANCE, by_expansion, Discrete.sample, self, uniforms
        )


def walk(masses: Recurrence, probability: Array) -> tuple[Array, Array]:
    """The lower quantile and its margin, as in `approximate_quantile`, by summing masses from 0."""

    def advance(start: Array, remaining: Array, mass: Array, masses: Recurrence) -> Any:
        surely_short = maybe_short = 0.0
        for k in (start + j for j in range(_TERMS_PER_ROUND)):
            remaining = remaining - mass
            surely_short = surely_short + (remaining > _CDF_ERROR)
            maybe_short = maybe_short + (remaining > -_CDF_ERROR)
            mass = mass * masses.ratio(k + 1)
        unfinished = remaining > _CDF_ERROR
        # Return k - ½ when the quantile is certainly k. A whole number lies within the margin of a
        # step, which makes the caller check it against the exact CDF.
        x = (start - 0.5) + surely_short + 0.5 * ((maybe_short > surely_short) | unfinished)
        return x, ~unfinished | (k + 1 == _MAX_QUANTILE_TERMS), (k + 1, remaining, mass, masses)

    masses = Recurrence(*map(narrow, masses))
    start, masses = exp(masses.log_start), masses._replace(log_start=None)
    return iterate(advance, 0, probability, start, masses, limit=_MAX_QUANTILE_TERMS), 0.25
