"""What the Poisson, binomial and negative binomial families share.

In all three, the mass at k over that at k - 1 is (first + step·(k - 1)) / k. With n trials of the
binomial, -n failures of the negative binomial or infinitely many of the Poisson, they also have
one expansion about the normal distribution.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np

from variate.families.bases.discrete import Discrete
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, iterate, patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, log, sqrt, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import least_integer
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_quantile

# A running sum of masses is nearer to the truth than this.
_ROUGH = 2.0**-38
_MODEST_VARIANCE = 1e5
_STEPS_A_ROUND = 8
_LONGEST_WALK = 512
# From this variance on, the expansion of the quantile is as exact as the CDF.
_VAST = 1e9

# From this variance and this |n| on, the entropy is that of the normal distribution plus a series.
# Row j has the coefficients of its terms of degree j in 1/variance and 1/n, by the power of 1/n.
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
_NEGLIGIBLE = 2.0**-72
_MOST_TERMS = 2000


class Recurrence(NamedTuple):
    """The logarithm of the mass at 0, and how each later mass follows from the one before."""

    log_start: Array
    first: Array
    step: Array

    def ratio(self, k: int) -> Array:
        """The mass at `k` over that at `k - 1`."""
        return (self.first + self.step * (k - 1)) * (1 / k)


class Count(Discrete):
    """A count whose quantiles, draws and entropy follow from its recurrence and its moments."""

    @abstractmethod
    def recurrence(self) -> Recurrence: ...

    @abstractmethod
    def third_over_second_moment(self) -> Array:
        """The third central moment over the variance."""

    @abstractmethod
    def inverse_trials(self) -> Array:
        """1/n."""

    @abstractmethod
    def rough_cdf(self, k: Array) -> tuple[Array, Array]:
        """SciPy's CDF at a modest variance, and how much more than `_ROUGH` it may be off."""

    def skewness(self) -> Array:
        return where(self.is_degenerate(), nan, self.third_over_second_moment() / self.stddev())

    def excess_kurtosis(self) -> Array:
        return where(self.is_degenerate(), nan, 1 / self.variance() - 6 * self.inverse_trials())

    def regular_entropy(self) -> Array:
        family = type(self)
        return branch(
            self.variance() < LARGE_VARIANCE, family.summed_entropy, family._broad_entropy, self
        )

    def summed_entropy(self) -> Array:
        return self.expectation(lambda k, log_mass: -log_mass)

    def _broad_entropy(self) -> Array:
        inverse, total = 1 / self.variance(), 0.0
        for row in reversed(_ENTROPY_SERIES):
            total = (total + polynomial(self.inverse_trials() / inverse, row)) * inverse
        return LOG_SQRT_2PI + 0.5 - 0.5 * log(inverse) + total

    def expectation(self, function: Callable[..., Array], *arguments: Array) -> Array:
        """The mean of `function(k, log mass, *arguments)`, for a count that is seldom large."""

        def add(k: int, total: Array, mass: Array, masses: Recurrence, rest: Any) -> Any:
            total = total + where(mass > 0, mass * function(k, log(mass), *rest), 0.0)
            ratio = masses.ratio(k + 1)
            done = (ratio < 1) & (mass * ratio <= _NEGLIGIBLE * np.minimum(primal(masses.first), 1))
            return total, done, (k + 1, total, mass * ratio, masses, rest)

        masses = self.recurrence()
        start = exp(masses.log_start)
        total = start * function(0, masses.log_start, *arguments)
        return iterate(add, 1, total, start * masses.first, masses, arguments, limit=_MOST_TERMS)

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
        """Where adding up the masses beats the expansion."""
        return self.variance() < 8

    def quantile_by_summation(self, level: Array, upper: bool) -> tuple[Array, Array]:
        return walk(self.recurrence(), 1 - level if upper else level)

    def quantile_by_expansion(self, level: Array, upper: bool) -> tuple[Array, Array]:
        """Cornish and Fisher's expansion. The bound on its error is empirical, and ample."""
        w = normal_quantile(level)
        tilt, stddev = np.maximum(abs(self.third_over_second_moment()), 1.0), sqrt(self.variance())
        x, size, lean = self._at_score(-w if upper else w, stddev), abs(w), tilt / stddev
        truncation = 0.007 * tilt * lean * square(lean) * (6 + size * square(square(size)))
        of_tail = (stddev + tilt * size) * (2.0**-42 + 2.0**-51 / (1 - level))
        return x, truncation + of_tail + 2.0**-50 * abs(x)

    def _at_score(self, w: Array, stddev: Array) -> Array:
        """The real x whose CDF is that of the standard normal at w."""
        tilt, w2, inverse = self.third_over_second_moment(), square(w), 1 / stddev
        pq = 0.25 - 0.25 * square(tilt)
        third = w * (pq * (7 / 36) - 1 / 36 - (pq * (1 / 36) + 1 / 72) * w2)
        fourth = tilt * (2 + pq) * polynomial(w2, (-16 / 1620, 7 / 1620, 3 / 1620))
        corrections = tilt * (w2 - 1) * (1 / 6) - 0.5 + (third + fourth * inverse) * inverse
        return self.mean() + (stddev * w + corrections)

    def quantile_by_search(self, guess: Array, stride: Array, level: Array, upper: bool) -> Array:
        # Usually a few elements get here, and they take one call far better than many passes.
        def surplus(k: Array, family: Self, share: Array) -> Array:
            cdf, error = map(narrow, family.rough_cdf(k))
            return where(abs(cdf - share) > _ROUGH + error, cdf - share, nan)

        def roughly(family: Self, guess: Array, stride: Array, share: Array) -> Array:
            return least_integer(surplus, guess, stride, *family.support_ends(), family, share)

        modest = self.variance() < _MODEST_VARIANCE
        k = patch(guess * nan, modest, roughly, self, guess, stride, 1 - level if upper else level)
        return patch(k, np.isnan(k), Discrete.quantile_by_search, self, guess, stride, level, upper)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        def by_expansion(family: Self, uniforms: Sequence[Array]) -> Array:
            x = family._at_score(normal_quantile(uniforms[0]), sqrt(family.variance()))
            return np.ceil(narrow(x))

        return branch(self.variance() > _VAST, by_expansion, Discrete.sample, self, uniforms)


def walk(masses: Recurrence, share: Array) -> tuple[Array, Array]:
    """An estimate of the lower quantile at `share`, by adding up the masses from 0."""

    def advance(start: int, lacking: Array, mass: Array, masses: Recurrence) -> Any:
        surely_short = maybe_short = np.uint8(0)
        for k in range(start, start + _STEPS_A_ROUND):
            lacking = lacking - mass
            surely_short = surely_short + (lacking > _ROUGH).view(np.uint8)
            maybe_short = maybe_short + (lacking > -_ROUGH).view(np.uint8)
            mass = mass * masses.ratio(k + 1)
        going = lacking > _ROUGH
        # A whole number stands for doubt, and a half for none.
        x = (start - 0.5) + surely_short + 0.5 * ((maybe_short > surely_short) | going)
        return x, ~going | (k + 1 == _LONGEST_WALK), (k + 1, lacking, mass, masses)

    masses = Recurrence(*map(narrow, masses))
    start, masses = exp(masses.log_start), masses._replace(log_start=None)
    return iterate(advance, 0, share, start, masses, limit=_LONGEST_WALK), 0.25
