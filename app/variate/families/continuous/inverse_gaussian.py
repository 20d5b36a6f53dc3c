from collections.abc import Sequence
from math import pi

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import (
    LOG_2,
    log,
    sqrt,
    square,
)
from variate.numerics.special.exponential_integral import mean_log_shifted
from variate.numerics.special.mills import (
    mean_excess,
    normal_hazard,
)
from variate.numerics.special.normal import LOG_SQRT_2PI, normal_quantile
from variate.numerics.special.tilted import tilted_tail


class InverseGaussian(Family):
    """Wald's distribution: the time at which a drifting Brownian motion first reaches a level.

    With μ for loc and λ for the concentration, the density is √(λ / (2π·x³))·exp(-λ·(x - μ)² /
    (2μ²·x)) on [0, ∞).

    >>> print(InverseGaussian(2, 5).variance, InverseGaussian(1, 1000).cdf(1).round(6))
    1.6 0.506306
    """

    loc: Parameter = Parameter(positive, "the mean", example=1)
    concentration: Parameter = Parameter(
        positive, "the shape λ, in the units of the mean: larger is nearer to normal", example=3
    )
    scipy = Equivalent("invgauss", mu="loc/concentration", loc="0", scale="concentration")


@InverseGaussian.implemented_by
class InverseGaussianFormulas(DerivedContinuous):
    loc: Array
    concentration: Array
    bounds = Bounds(lower=0)
    uniforms_per_draw = 2
    costs = dict.fromkeys(["direct_tail", "entropy"], 60) | {"draw": 20, "mode": 10}

    def mean(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return square(self.loc) * (self.loc / self.concentration)

    def skewness(self) -> Array:
        return 3 * sqrt(self.loc / self.concentration)

    def excess_kurtosis(self) -> Array:
        return 15 * self.loc / self.concentration

    def mode(self) -> Array:
        pull = 1.5 / self.concentration
        return 1 / (sqrt(square(1 / self.loc) + square(pull)) + pull)

    def entropy(self) -> Array:
        mean_log = mean_log_shifted(2 * self.concentration / self.loc)
        return log(self.concentration) - 1.5 * mean_log + (LOG_SQRT_2PI + 0.5 + 1.5 * LOG_2)

    def log_prob(self, x: Array) -> Array:
        precision = self.concentration / x
        exponent = precision * square(_relative_gap(x, self.loc))
        return 0.5 * (log(precision / square(x)) - exponent) - LOG_SQRT_2PI

    def direct_tail(self, x: Array) -> LogTail:
        point, mean, shape = map(primal, (x, self.loc, self.concentration))
        root = sqrt(shape / point)
        a, d = root * ((point - mean) / mean), 2 * root
        tail = tilted_tail(a, d)
        log_tail = with_partials(
            tail.log,
            (x, lambda: -tail.ratio * root / point * normal_hazard(a + d)),
            (self.loc, lambda: tail.ratio * 2 * shape / square(mean)),
            (self.concentration, lambda: tail.ratio * root / shape * (mean_excess(a + d) - a)),
        )
        return LogTail(log_tail, tail.is_difference)

    def rough_bulk(self) -> tuple[Array, Array]:
        middle = 1 / (1 / self.loc + 0.5 / self.concentration)
        return middle, middle / sqrt(1 + self.concentration / self.loc)

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        z = where(upper, -1.0, 1.0) * normal_quantile(level)
        a = z - 1 / (1 + sqrt(square(z) + 4 * self.concentration / self.loc))
        ratio = self._ratio_at(a)
        x = self.loc * where(a > 0, ratio, 1 / ratio)
        # Without drift the wait is longer, and its upper tail is a power law.
        return where(upper, np.minimum(x, self.concentration * (2 / pi) / square(level)), x)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        # Michael, Schucany and Haas (1976): choose between the two points with one chi-square.
        ratio = self._ratio_at(normal_quantile(uniforms[0]))
        return self.loc * where(uniforms[1] * (1 + ratio) < 1, ratio, 1 / ratio)

    def _ratio_at(self, z: Array) -> Array:
        """The greater x / loc at which the density's exponent is -z²/2. The other is 1 over it."""
        y = square(z) * (0.5 * self.loc / self.concentration)
        return 1 + y + sqrt(y * (y + 2))

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.mean()
        spread = data.mean(lambda x, loc: (x - loc) / x * ((x - loc) / loc), loc)
        return Estimate({"loc": loc, "concentration": loc / spread}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[self.concentration / self.loc, 0], [0, 0.5]]


@primitive(lambda y, x, mean: 1 / mean, lambda y, x, mean: -x / square(mean))
def _relative_gap(x: Array, mean: Array) -> Array:
    return (x - mean) / mean
