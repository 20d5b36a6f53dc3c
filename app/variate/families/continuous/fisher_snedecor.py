from collections.abc import Sequence
from math import inf, nan

import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix, positive_or
from variate.core.support import Bounds
from variate.families.bases.continuous import Continuous
from variate.families.bases.tail_areas import Centred
from variate.families.continuous.beta import BetaFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import chain, primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, kinked_abs, log, log1p, sqrt, square
from variate.numerics.arithmetic.stable import xlogy
from variate.numerics.special.beta import LARGE_SHAPE, BetaPoint, log_beta, log_odds_entropy, share
from variate.numerics.special.beta_quantile import (
    ODDS_UNIFORMS,
    beta_quantile,
    odds_draw,
    with_beta_quantile_derivatives,
)
from variate.numerics.special.gamma import digamma_less_log
from variate.numerics.special.incomplete_beta import beta_cdf, beta_log_cdf, beta_log_sf, beta_sf

_MOST_PLAIN_SHAPES = 1e3


class FisherSnedecor(Family):
    """The F distribution: a ratio of two chi-square variables, each over its degrees of freedom.

    The density is proportional to x^(df1/2-1) / (df2 + df1·x)^((df1+df2)/2) on [0, ∞).

    >>> print(FisherSnedecor(4, 6).cdf(1.5).round(9), FisherSnedecor(3, 20).isf(0.05).round(3))
    0.6875 3.098
    """

    df1: Parameter = Parameter(
        positive,
        "the numerator's degrees of freedom",
        example=5,
        if_unbounded="These data keep as clear of 0 as inverse gamma ones: fit inverse_gamma",
    )
    df2: Parameter = Parameter(
        positive,
        "the denominator's degrees of freedom",
        example=12,
        if_unbounded="This tail is no heavier than a gamma distribution's: fit gamma",
    )
    scipy = Equivalent("f", dfn="df1", dfd="df2")
    in_torch = True


@FisherSnedecor.implemented_by
class FisherSnedecorFormulas(Continuous, Centred):
    df1: Array
    df2: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = ODDS_UNIFORMS
    costs = BetaFormulas.costs

    @property
    def shapes(self) -> tuple[Array, Array]:
        """The shapes of the beta variable df1·x / (df1·x + df2)."""
        return 0.5 * self.df1, 0.5 * self.df2

    # Each moment is a limit plus a remainder. Otherwise its derivatives cancel at large df.

    def mean(self) -> Array:
        return where(self.df2 > 2, 1 + 2 / (self.df2 - 2), inf)

    def variance(self) -> Array:
        excess = self.df2 - 4
        spread = 1 / excess + (1 + 2 / excess) / self.df1
        return where(excess > 0, 2 * square(self.mean()) * spread, inf)

    def skewness(self) -> Array:
        df1, rest, excess = self.df1, self.df2 - 2, self.df2 - 6
        spread = (4 / rest + share(rest, df1) / df1) * (1 + 2 / excess) * (1 + 4 / excess)
        return where(excess > 0, sqrt(8 * spread), nan)

    def excess_kurtosis(self) -> Array:
        df1, df2 = self.df1, self.df2
        from_df1 = (1 + 2 / (df2 - 6)) * (1 + 6 / (df2 - 8)) * share(df2 - 2, df1) / df1
        return where(df2 > 8, 12 * ((5 + 8 / (df2 - 6)) / (df2 - 8) + from_df1), nan)

    def mode(self) -> Array:
        return share(kinked_abs(self.df1 - 2) + (self.df1 - 2), 4) * share(self.df2, 2)

    def entropy(self) -> Array:
        a, b = self.shapes
        return log_odds_entropy(a, b) + digamma_less_log(a) - digamma_less_log(b)

    def log_prob(self, x: Array) -> Array:
        a, b = map(primal, self.shapes)
        r = primal(x)
        value = branch(a < LARGE_SHAPE, _log_prob_by_powers, _log_prob_by_kernel, a, b, r)
        if tangents(self.df1) or tangents(self.df2):
            value = self.beta_point(r).with_kernel_derivatives(value)
        if tangents(x):
            value = value + chain(0.0, [(x, ((a - 1) / r - (a + a / b)) / (1 + a / b * r))])
        return value

    def cdf(self, x: Array) -> Array:
        return beta_cdf(self.beta_point(x))

    def sf(self, x: Array) -> Array:
        return beta_sf(self.beta_point(x))

    def log_cdf(self, x: Array) -> Array:
        return beta_log_cdf(self.beta_point(x))

    def log_sf(self, x: Array) -> Array:
        return beta_log_sf(self.beta_point(x))

    def icdf(self, p: Array) -> Array:
        return exp(beta_quantile(*self.shapes, p, 1 - p, relative=True))

    def isf(self, q: Array) -> Array:
        return exp(beta_quantile(*self.shapes, 1 - q, q, relative=True))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        a, b = self.shapes
        odds = odds_draw(a, b, uniforms)
        ratio = odds._replace(factor=odds.factor * (primal(b) / primal(a)))
        if not (tangents(a) or tangents(b)):
            return ratio.value()
        return with_value(
            exp(with_beta_quantile_derivatives(a, b, ratio.log(), relative=True)), ratio.value()
        )

    def beta_point(self, x: Array) -> BetaPoint:
        return BetaPoint.at_ratio(*self.shapes, x)

    def centred_partial_mean(self, x: Array) -> Array:
        return 2 * x * (self.mean() / self.df1 + x / (self.df2 - 2)) * self.prob(x)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def terms(x: Array, ratio: Array) -> Array:
            odds = ratio * x
            return log1p(odds), (share := odds / (1 + odds)), share / (1 + odds)

        def equations(df1: Array, df2: Array) -> tuple[list[Array], Matrix]:
            a, b = df1 / 2, df2 / 2
            log_rest, share, variance = data.mean(terms, a / b)
            psi_a, psi_b, psi = map(special.psi, (a, b, a + b))
            of_a, of_b, of_sum = (special.zeta(2, x) for x in (a, b, a + b))
            # The digamma functions cancel for large shapes, which are left to the search.
            psi = where(a + b < _MOST_PLAIN_SHAPES, psi, np.nan)
            tilt, shared = a - (a + b) * share, (a + b) * variance
            in_a = a * (mean_log + log(a / b) - log_rest - psi_a + psi) + tilt
            in_b = b * (psi - psi_b - log_rest) - tilt
            a_a = a * a * (of_a - of_sum) + shared - 2 * a * (1 - share) + tilt
            b_b = b * b * (of_b - of_sum) + shared - 2 * b * share - tilt
            cross = b * share + a * (1 - share) - shared - a * b * of_sum
            return [in_a, in_b], [[a_a, cross], [cross, b_b]]

        mean_log = data.mean(log)
        spread = positive_or(np.log(data.near(0.75) / data.near(0.25)), 1.0)
        df = (3 + 7 / spread) / spread
        return Estimate({"df1": df, "df2": df}, equations=equations)


def _log_prob_by_powers(a: Array, b: Array, x: Array) -> Array:
    return xlogy(a - 1, x) - (a + b) * log1p(a / b * x) + (a * log(a / b) - log_beta(a, b))


def _log_prob_by_kernel(a: Array, b: Array, x: Array) -> Array:
    return BetaPoint.at_ratio(a, b, x).log_kernel() - log(x)
