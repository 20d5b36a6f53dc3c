import math
from collections.abc import Sequence
from math import inf, nan

import numpy as np
from scipy import special

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.univariate import SpecialCases
from variate.families.bases.continuous import Located
from variate.families.bases.tail_areas import Centred
from variate.families.continuous.cauchy import CauchyFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive, tangents, with_value
from variate.numerics.arithmetic.elementary import LOG_2, exp, expm1, log, log1p, side, sqrt, square
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import log1pmx, polynomial
from variate.numerics.special.beta import BetaPoint
from variate.numerics.special.beta_quantile import beta_quantile, with_beta_quantile_derivatives
from variate.numerics.special.gamma_differences import digamma_excess, log_gamma_excess
from variate.numerics.special.incomplete_beta import beta_log_sf, beta_sf
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_quantile

# Above these degrees of freedom the quantiles are the normal's, and their derivative underflows.
_NORMAL_DF = 1e200
# Above these the likelihood equations cancel, and a fit is left to the search.
_MOST_PLAIN_DF = 200


class StudentT(Family):
    """A bell with power-law tails: Cauchy's at one degree of freedom, and normal in the limit.

    With z = (x - loc) / scale, the density is proportional to (1 + z²/df)^(-(df+1)/2).

    >>> print(StudentT(10, 0, 1).isf(0.025).round(3), StudentT(1, 0, 1).cdf(1).round(9))
    2.228 0.75
    """

    df: Parameter = Parameter(
        positive,
        "the degrees of freedom: fewer make heavier tails",
        example=5,
        if_unbounded="These tails are no heavier than a normal distribution's: fit normal",
    )
    loc: Parameter = Parameter(real, "the centre", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the width", example=2)
    scipy = Equivalent("t", df="df", loc="loc", scale="scale")
    in_torch = True


@StudentT.implemented_by
class StudentTFormulas(Located, Centred):
    df: Array
    scale: Array
    uniforms_per_draw = 2
    costs = (
        dict.fromkeys(["log_prob", "prob"], 60)
        | {"sample": 50}
        | dict.fromkeys(["cdf", "sf", "log_cdf", "log_sf", "entropy"], 200)
        | dict.fromkeys(["icdf", "isf"], 500)
    )

    def mean(self) -> Array:
        return where(self.df > 1, self.loc, nan)

    def mode(self) -> Array:
        return self.loc

    median = mode

    def variance(self) -> Array:
        variance = square(self.scale) * (1 + 2 / (self.df - 2))
        return where(self.df > 2, variance, where(self.df > 1, inf, nan))

    def skewness(self) -> Array:
        return where(self.df > 3, 0.0, nan)

    def excess_kurtosis(self) -> Array:
        return where(self.df > 4, 6 / (self.df - 4), nan)

    def entropy(self) -> Array:
        # (df + 1)/2·(ψ((df + 1)/2) - ψ(df/2)), written as its limit ½ plus terms that tend to 0.
        df = self.df
        remainder = df * log1pmx(1 / df) + log1p(1 / df) + (df + 1) * digamma_excess(0.5 * df, 0.5)
        return 0.5 + 0.5 * remainder + (log(self.scale) - _log_peak_density(df))

    def log_prob(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return _log_decay(self.df, z) + (_log_peak_density(self.df) - log(self.scale))

    def cdf(self, x: Array) -> Array:
        return _standard_cdf(self.df, (x - self.loc) / self.scale)

    def sf(self, x: Array) -> Array:
        return _standard_cdf(self.df, (self.loc - x) / self.scale)

    def log_cdf(self, x: Array) -> Array:
        return _standard_log_cdf(self.df, (x - self.loc) / self.scale)

    def log_sf(self, x: Array) -> Array:
        return _standard_log_cdf(self.df, (self.loc - x) / self.scale)

    def icdf(self, p: Array) -> Array:
        return self.loc + self.scale * _standard_icdf(self.df, p)

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * _standard_icdf(self.df, q)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        # Bailey (1994): one coordinate of a bivariate t, whose radius has a closed-form quantile.
        df = primal(self.df)
        power = log(uniforms[0]) * (-2 / df)
        sine = np.sin(math.pi * (uniforms[1] - 0.5))
        z = sqrt(df * expm1(power)) * sine
        if tangents(self.df):
            log_square = log(df * square(sine)) + _log_expm1(power)
            log_square = with_beta_quantile_derivatives(
                0.5, 0.5 * self.df, log_square, relative=True
            )
            z = with_value(0.5 * z * log_square, z)
        return self.loc + self.scale * z

    def centred_partial_mean(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return square(self.scale) * (1 + (1 + square(z)) / (self.df - 1)) * self.prob(x)

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {CauchyFormulas: lambda d: cls(**d.block, df=np.float64(1))}

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def equations(df: Array, loc: Array, scale: Array) -> tuple[list[Array], Matrix]:
            logs, share, spread, pull, damped = data.mean(_fit_terms, df, loc, scale)
            a, more = 0.5 * where(df < _MOST_PLAIN_DF, df, nan), df + 1
            first = a * (special.psi(a + 0.5) - special.psi(a))
            second = a * a * (special.zeta(2, a + 0.5) - special.zeta(2, a))
            score = [first - 0.5 - a * logs + 0.5 * more * share, more * pull, more * share - 1]
            in_df = a * logs - df * share + 0.5 * more * spread - first - second
            df_loc, df_scale = more * damped - df * pull, more * spread - df * share
            loc_scale = 2 * more * damped
            return score, [
                [in_df, df_loc, df_scale],
                [df_loc, more / df * (1 - share - 2 * spread), loc_scale],
                [df_scale, loc_scale, 2 * more * spread],
            ]

        def others() -> list[dict[str, Array]]:
            # Heavy tails around one cluster of the values, and light tails around all of them.
            mean = data.mean()
            light = {"df": 30.0, "loc": mean, "scale": data.deviation(mean)}
            return [{"df": 0.6, "loc": median, "scale": scale / 4}, light]

        median, scale = data.near(0.5), data.spread() / 1.5
        start = {"df": np.float64(4), "loc": median, "scale": scale}
        return Estimate(start, equations=equations, others=others)


@fused
def _fit_terms(x: Array, df: Array, loc: Array, scale: Array) -> tuple[Array, ...]:
    """The terms whose means make up the likelihood equations."""
    z = (x - loc) / scale
    weight = 1 / (1 + (odds := z * (reduced := z / df)))
    share, pull = odds * weight, reduced * weight
    return log1p(odds), share, share * weight, pull, pull * weight


def _log_peak_density(df: Array) -> Array:
    return log_gamma_excess(0.5 * df, 0.5) - LOG_SQRT_2PI


def _log_decay_derivative(_: Array, df: Array, z: Array) -> Array:
    odds = square(z) / df
    x = odds / (1 + odds)
    remainder = patch(log1pmx(-x), odds > 1, lambda x, odds: x - log1p(odds), x, odds)
    return 0.5 * (remainder + x / df)


@primitive(_log_decay_derivative, lambda y, df, z: -(df + 1) * z / (df + square(z)))
def _log_decay(df: Array, z: Array) -> Array:
    return -0.5 * (df + 1) * log1p(square(z) / df)


def _squared(df: Array, z: Array) -> BetaPoint:
    """z² as a point of the F distribution with 1 and df degrees of freedom."""
    return BetaPoint.at_ratio(np.float64(0.5), 0.5 * df, square(z))


def _standard_cdf(df: Array, z: Array) -> Array:
    half = 0.5 * side(z)
    cdf = (0.5 + half) - half * beta_sf(_squared(df, z))
    # Going through z² loses the derivative at z = 0, so use the tangent line there.
    return patch(cdf, z == 0, lambda df, z: 0.5 + z * exp(_log_peak_density(df)), df, z)


def _standard_log_cdf(df: Array, z: Array) -> Array:
    return branch(
        z < 0,
        lambda df, z: beta_log_sf(_squared(df, z)) - LOG_2,
        lambda df, z: log1p(-_standard_cdf(df, -z)),
        df,
        z,
    )


def _standard_icdf(df: Array, p: Array) -> Array:
    df = where(df < _NORMAL_DF, df, _NORMAL_DF)
    sign = side(p - 0.5)
    tail = (0.5 + 0.5 * sign) - sign * p
    guess = _log_square_guess(primal(df), primal(tail))
    log_square = beta_quantile(
        np.float64(0.5), 0.5 * df, 1 - 2 * tail, 2 * tail, relative=True, guess=guess
    )
    z = sign * exp(0.5 * log_square)
    return patch(z, p == 0.5, lambda df, p: (p - 0.5) / exp(_log_peak_density(df)), df, p)


def _log_square_guess(df: Array, tail: Array) -> Array:
    """A first guess at log z² from Hill's (1970) expansion, truncated where it would diverge."""
    z_squared, reduced = square(normal_quantile(tail)), np.maximum(df - 0.5, 0.5 * df)
    order = 1 / (48 * square(reduced))
    first = order * (z_squared + 3)
    second = square(order) * polynomial(z_squared, [94.5, 36, 6.3, 0.4])
    shrinkage = 1 - where(second < 0.5 * first, first - second, 0.0)
    return log(df) + _log_expm1(z_squared * square(shrinkage) / reduced)


def _log_expm1(x: Array) -> Array:
    return x + log(-expm1(-x))
