from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import non_negative, positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Straightening
from variate.core.support import Bounds
from variate.families.bases.counts import Recurrence, walk
from variate.families.bases.derived.common import LogTail, costing
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import LOG_2, exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import least_integer
from variate.numerics.special.beta import share
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.incomplete_gamma import gamma_sf
from variate.numerics.special.marcum import (
    log_quantile_near_zero,
    noncentral_quantile_guess,
    noncentral_tail,
)
from variate.numerics.special.noncentral_gamma import noncentral_log_density, noncentral_score
from variate.numerics.special.normal import normal_quantile

_LOG_TINY = -100.0
# A Poisson quantile with a smaller mean than this is found by adding masses from 0.
_SHORT_WALK = 64


class NoncentralChi2(Family):
    """The sum of squares of `df` normal variables of variance 1, whose means need not be 0.

    It is a χ² variable whose degrees of freedom are df plus twice a Poisson count with the mean
    noncentrality / 2. Its upper tail is the power of a χ² test.

    >>> print(NoncentralChi2(1, 7.85).sf(3.841).round(3))
    0.8
    """

    df: Parameter = Parameter(positive, "the degrees of freedom", example=3)
    noncentrality: Parameter = Parameter(non_negative, "the sum of the squared means", example=4)
    scipy = Equivalent("ncx2", df="df", nc="noncentrality")


@NoncentralChi2.implemented_by
class NoncentralChi2Formulas(DerivedContinuous):
    df: Array
    noncentrality: Array
    bounds = Bounds(lower=0)
    # The data tell the mean far better than how the two parameters share it.
    straightening = Straightening(
        lambda df, shift: [df + shift, shift / df],
        lambda mean, odds: [mean / (1 + odds), mean * share(odds, 1.0)],
    )
    uniforms_per_draw = 1 + GAMMA_UNIFORMS
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 60,
        "score": 130,
        "direct_tail": 250,
        "draw": 80,
    }

    def mean(self) -> Array:
        return self.df + self.noncentrality

    def variance(self) -> Array:
        return 2 * (self.df + 2 * self.noncentrality)

    def skewness(self) -> Array:
        return _skewness(self.df, self.noncentrality)

    def excess_kurtosis(self) -> Array:
        return _excess_kurtosis(self.df, self.noncentrality)

    @costing(score=30)
    def mode(self) -> Array:
        # Below two degrees of freedom the density is infinite at 0, whatever other peak it has.
        is_zero = (self.df < 2) | (self.df == 2) & (self.noncentrality <= 2)
        return branch(is_zero, lambda _: 0.0, DerivedContinuous.mode, self)

    def log_prob(self, x: Array) -> Array:
        return noncentral_log_density(0.5 * self.df, 0.5 * self.noncentrality, 0.5 * x) - LOG_2

    def score(self, x: Array) -> Array:
        return 0.5 * noncentral_score(0.5 * self.df, 0.5 * self.noncentrality, 0.5 * x)

    def direct_tail(self, x: Array) -> LogTail:
        return LogTail(*noncentral_tail(0.5 * self.df, 0.5 * self.noncentrality, 0.5 * x))

    @costing(log_cdf=6, log_prob=6)
    def icdf(self, p: Array) -> Array:
        return self._inverse(p, log, DerivedContinuous.icdf)

    @costing(icdf=1)
    def isf(self, q: Array) -> Array:
        return self._inverse(q, lambda q: log1p(-q), DerivedContinuous.isf)

    def _inverse(
        self, level: Array, log_cdf: Callable[[Array], Array], search: Callable[..., Array]
    ) -> Array:
        """A root near 0 has a closed form, which keeps its derivatives even if it underflows."""

        def log_root(self: Self, level: Array) -> Array:
            return log_quantile_near_zero(0.5 * self.df, 0.5 * self.noncentrality, log_cdf(level))

        log_y = log_root(self.detached(), primal(level))
        is_tiny = (log_y < _LOG_TINY) & (level > 0) & (level < 1)
        return branch(is_tiny, lambda *at: 2 * exp(log_root(*at)), search, self, level)

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        return 2 * noncentral_quantile_guess(0.5 * self.df, 0.5 * self.noncentrality, level, upper)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        """One normal variable carries all the noncentrality, if there is a whole one to spare."""

        def by_normal(df: Array, shift: Array, u: Array) -> tuple[Array, Array]:
            return 0.5 * (df - 1), square(normal_quantile(u) + sqrt(shift))

        def by_count(df: Array, shift: Array, u: Array) -> tuple[Array, Array]:
            return 0.5 * df + _poisson_quantile(narrow(0.5 * shift), u), 0.0

        df = self.df
        shape, rest = branch(df > 1, by_normal, by_count, df, self.noncentrality, uniforms[0])
        return rest + 2 * gamma_draw(shape, uniforms[1:]).value()

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments, kept away from the ends of both ranges."""
        mean = data.mean()
        shift = np.clip(0.5 * square(data.deviation(mean)) - mean, 0.05 * mean, 0.95 * mean)
        return Estimate({"df": mean - shift, "noncentrality": shift})


def _poisson_quantile(rate: Array, u: Array) -> Array:
    def by_walk(rate: Array, u: Array) -> Array:
        return np.ceil(walk(Recurrence(-rate, rate, 0.0), u)[0]) + 0.0

    def surplus(k: Array, rate: Array, u: Array) -> Array:
        return narrow(gamma_sf(k + 1, rate) - u)

    def by_search(rate: Array, u: Array) -> Array:
        z = normal_quantile(u)
        guess = np.ceil(narrow(rate + z * sqrt(rate) + (square(z) - 4) / 6))
        return least_integer(surplus, guess, 1.0, 0.0, np.inf, rate, u)

    return branch(rate < _SHORT_WALK, by_walk, by_search, rate, u)


# Skewness and kurtosis are level at a noncentrality of 0, where the chain rule would cancel.


@primitive(
    lambda y, df, shift: -0.5 * y * (df + 5 * shift) / (df + 3 * shift) / (df + 2 * shift),
    lambda y, df, shift: -3 * y * shift / (df + 3 * shift) / (df + 2 * shift),
)
def _skewness(df: Array, shift: Array) -> Array:
    return (df + 3 * shift) / (df + 2 * shift) * sqrt(8 / (df + 2 * shift))


@primitive(
    lambda y, df, shift: -y * (df + 6 * shift) / (df + 4 * shift) / (df + 2 * shift),
    lambda y, df, shift: -8 * y * shift / (df + 4 * shift) / (df + 2 * shift),
)
def _excess_kurtosis(df: Array, shift: Array) -> Array:
    return 12 * (df + 4 * shift) / square(df + 2 * shift)
