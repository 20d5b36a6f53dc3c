from collections.abc import Mapping, Sequence
from math import inf, nan, pi
from typing import ClassVar, NamedTuple, Self

import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.support import Centre, Point
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.symmetric import Skewed
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import tangents
from variate.numerics.arithmetic.elementary import exp, expm1, side, sqrt, square
from variate.numerics.arithmetic.fused import LEAST_BLOCK
from variate.numerics.arithmetic.hyperbolic import sinh
from variate.numerics.arithmetic.stable import lean, polynomial
from variate.numerics.special.beta import share
from variate.numerics.special.gamma import trigamma
from variate.numerics.special.gamma_differences import log_gamma_excess
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import rough_log_quantile
from variate.numerics.special.noncentral_t import (
    noncentral_t_fit_terms,
    noncentral_t_log_density,
    noncentral_t_score,
    noncentral_t_tail,
)
from variate.numerics.special.normal import central_share, normal_quantile

# Γ((n + 1)/2)² / (Γ(n/2)²·n/2) is 1 - 1/(2n) + 1/(8n²), plus 1/n³ times this series in 1/n. It
# follows from DLMF 5.11.8, and is exact to a double from n = 20 on.
_SERIES_FROM = 20.0
_GAMMA_RATIO_REST = (
    0.0625, -0.0390625, -0.08984375, 0.0517578125, 0.28955078125, -0.157623291015625,
    -1.6803436279296875, 0.8840293884277344, 15.47474479675293, -7.986408472061157,
    -207.99213635921478, 106.19711962342262, 3846.2218387275934, -1951.6320688114502,
    -93691.58591924305, 47359.416156083054, 2908200.6665565507, -1466391.1523417113,
    -112062401.63133824, 56408237.55221614, 5248781065.980259,
)  # fmt: skip
# With more degrees of freedom, the information on them is the difference of nearly equal terms.
_MOST_PLAIN_DF = 1e3


class NoncentralT(Family):
    """The t statistic when the true mean is not 0. Its tails are the power of a t test.

    It is (Z + noncentrality) / √(V / df), for a standard normal Z and a χ² variable V.

    >>> print(NoncentralT(18, 2.25).sf(2.101).round(3), NoncentralT(1000, 23).log_cdf(-1).round(2))
    0.567 -291.95
    """

    df: Parameter = Parameter(
        positive,
        "the degrees of freedom: fewer make heavier tails",
        example=8,
        if_unbounded="These data spread no more than a normal of scale 1: fit normal",
    )
    noncentrality: Parameter = Parameter(real, "the mean of the numerator", example=2)
    scipy = Equivalent("nct", df="df", nc="noncentrality")


class _Spread(NamedTuple):
    """Of W = 1 / √(V / df), scaled so that its square has mean 1. It needs df > 2."""

    variance: Array
    # The third central moment over the mean, and its excess over 5 / (4·(df - 3)²).
    third: Array
    third_excess: Array

    @classmethod
    def of(cls, df: Array) -> Self:
        def by_series(n: Array, u: Array) -> tuple[Array, Array, Array]:
            v = 1 / n
            rest = v * square(v) * polynomial(v, _GAMMA_RATIO_REST)
            excess = square(u) * v * (0.25 * v - 1.5) + 2 * rest
            return v * (0.5 - 0.125 * v) - rest, 1.25 * square(u) + excess, excess

        def directly(n: Array, u: Array) -> tuple[Array, Array, Array]:
            variance = -expm1(2 * log_gamma_excess(0.5 * n, 0.5))
            return variance, u - 2 * variance, u - 2 * variance - 1.25 * square(u)

        n = where(df > 2, df - 2, 2.0)
        return cls(*branch(n >= _SERIES_FROM, by_series, directly, n, 1 / (df - 3)))


@NoncentralT.implemented_by
class NoncentralTFormulas(Skewed):
    df: Array
    noncentrality: Array
    uniforms_per_draw = 1 + GAMMA_UNIFORMS
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 200,
        "score": 250,
        "direct_tail": 600,
        "draw": 60,
    }

    def mean(self) -> Array:
        rest = where(self.df > 1, self.df - 1, nan)
        return self.noncentrality * sqrt(1 + 1 / rest) * exp(-log_gamma_excess(0.5 * rest, 0.5))

    # The central moments are sums of the cumulants of W. From raw moments, they would cancel.

    def variance(self) -> Array:
        of_shift = square(self.noncentrality) * _Spread.of(self.df).variance
        variance = (1 + 2 / (self.df - 2)) * (1 + of_shift)
        return where(self.df > 2, variance, where(self.df > 1, inf, nan))

    def skewness(self) -> Array:
        e, third, _ = _Spread.of(self.df)
        of_shift = square(self.noncentrality) * e
        mixed = share(of_shift, 1.0) * third / e + share(1.0, of_shift) * 3 / (self.df - 3)
        skewness = lean(self.noncentrality * sqrt(e)) * sqrt(1 / e - 1) * mixed
        return where(self.df > 3, skewness, nan)

    def excess_kurtosis(self) -> Array:
        e, third, third_excess = _Spread.of(self.df)
        u, w, of_shift = 1 / (self.df - 3), 1 / (self.df - 4), square(self.noncentrality) * e
        fourth = 2 * square(u) * w + third * (u - 1.5 * third) - 2 * third_excess
        p, q = share(of_shift, 1.0), share(1.0, of_shift)
        kurtosis = square(p / e) * fourth + 12 * p * q * u * (1 + w / e) + 6 * w * square(q)
        return where(self.df > 4, kurtosis, nan)

    def log_prob(self, x: Array) -> Array:
        return noncentral_t_log_density(self.df, self.noncentrality, x)

    def score(self, x: Array) -> Array:
        return noncentral_t_score(self.df, self.noncentrality, x)

    def direct_tail(self, x: Array) -> LogTail:
        return LogTail(*noncentral_t_tail(self.df, self.noncentrality, x))

    def at_level(self, operation: str, p: Array) -> Array:
        """Limits at 1 are taken from the other tail at 0.

        Against the shift, the power law may begin nearer to 1 than any double is.
        """

        def mirrored(self: Self, p: Array) -> Array:
            return Skewed.at_level(self, "isf" if operation == "icdf" else "icdf", 1 - p)

        quantile = super().at_level(operation, p)
        return patch_rare(quantile, p == 1, mirrored, self, p) if tangents(quantile) else quantile

    def rough_bulk(self) -> tuple[Array, Array]:
        df, shift = self.df, self.noncentrality
        return shift * sqrt(share(df, 1.0)), sqrt((df + 0.5 * square(shift)) / (df + 1))

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(0 * self.df), sqrt(share(self.df, 1.0)))]

    def asymmetry(self) -> Array:
        return abs(self.noncentrality) / share(self.df, 1.0)

    def central_mass(self) -> Array:
        return 0.4 * share(self.df, 1.0)

    def mass_past_half(self) -> Array:
        return 0.5 * central_share(self.noncentrality)

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        """The normal score is split between numerator and denominator, by their spreads."""
        df, shift = self.df, self.noncentrality
        z = where(upper, -1.0, 1.0) * normal_quantile(level)
        tilt = (shift + z) / sqrt(2 * df)
        of_normal = z / sqrt(1 + square(tilt))
        # A numerator of the wrong sign would be a poor start, whatever the denominator.
        numerator = side(tilt) * np.maximum(side(tilt) * (shift + of_normal), 0.1 * abs(lean(tilt)))
        return numerator * exp(-0.5 * rough_log_quantile(0.5 * df, -tilt * of_normal))

    def curved_step(self, t: Array, step: Array) -> Array:
        """The step is taken in arcsinh t, in which both power tails are straight lines."""
        length = sqrt(1 + square(t))
        half = sinh(0.5 * step / length)
        return 2 * half * (t * half + length * sqrt(1 + square(half)))

    def draw(self, uniforms: Sequence[Array]) -> Array:
        half = 0.5 * self.df
        factor, exponent = gamma_draw(half, uniforms[1:])
        numerator = self.noncentrality + normal_quantile(uniforms[0])
        return numerator * sqrt(half / factor) * exp(-0.5 * exponent)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The mean distance from the median is about √(2/π·(1 + (3 + median²) / (2·df)))."""

        def equations(df: Array, shift: Array) -> tuple[list[Array], Matrix]:
            df = where(df < _MOST_PLAIN_DF, df, nan)
            in_df, in_shift, *lost = data.mean(noncentral_t_fit_terms, df, shift)
            joint, mixed = 0.25 * trigamma(0.5 * df) - 0.5 / df, -df * lost[1]
            return [df * in_df, in_shift], [
                [square(df) * (joint - lost[0]) - df * in_df, mixed],
                [mixed, 1 - lost[2]],
            ]

        median = data.near(0.5)
        excess = pi / 2 * square(data.mean(lambda x, c: abs(x - c), median)) - 1
        df = np.clip(1 + 0.5 * (3 + square(median)) / np.maximum(excess, 0.05), 1.0, 1e6)
        start = {"df": df, "noncentrality": median / (1 + 0.4 / df)}
        # On few rows the equations are not compiled, and the search, which is, is faster.
        if data.size < LEAST_BLOCK:
            return Estimate(start)
        # There is no rival in particular, but the search still looks for one.
        return Estimate(start, equations=equations, others=list)
