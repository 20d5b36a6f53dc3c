from math import inf, nan

import numpy as np

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.support import Bounds
from variate.core.univariate import SpecialCases, Univariate
from variate.families.bases.exponential_tails import (
    SHORT_EXCESS,
    decay_area,
    mean_over_short_excess,
)
from variate.families.bases.generalized import Generalized
from variate.families.continuous.exponential import EXPONENTIAL, ExponentialFormulas
from variate.families.continuous.lomax import LomaxFormulas
from variate.families.continuous.pareto import ParetoFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import log, sqrt, square
from variate.numerics.arithmetic.stable import log1prel, polynomial


class GeneralizedPareto(Family):
    """The excess over a high threshold.

    With ξ the concentration and z = (x - loc) / scale, the upper tail is (1 + ξ·z)^(-1/ξ) from
    loc on. At ξ = 0 it is exp(-z).

    >>> print(GeneralizedPareto(0, 1, 0.5).sf(2), GeneralizedPareto(0, 1, -0.25).support.upper)
    0.25 4.0
    """

    loc: Parameter = Parameter(
        real, "the threshold: the smallest possible value", example=0, unit="scale"
    )
    scale: Parameter = Parameter(
        positive, "the reciprocal of the density at the threshold", example=1
    )
    concentration: Parameter = Parameter(
        real,
        "the shape ξ: positive for a heavy tail, negative for a bounded one",
        example=0.2,
        fit_floor=-1,
    )
    scipy = Equivalent("genpareto", c="concentration", loc="loc", scale="scale")
    in_torch = True


@GeneralizedPareto.implemented_by
class GeneralizedParetoFormulas(Generalized):
    bounds = Bounds(
        "loc", text="[loc, ∞), or [loc, loc - scale / concentration] if concentration < 0"
    )
    law = EXPONENTIAL
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        xi = self.concentration
        return where(xi < 1, self.loc + self.scale / (1 - xi), inf)

    def variance(self) -> Array:
        xi = self.concentration
        return where(xi < 0.5, square(self.scale / (1 - xi)) / (1 - 2 * xi), inf)

    def skewness(self) -> Array:
        xi, margin = self.concentration, self.moment_margin(3)
        return where(margin > 0, 2 * (1 + xi) * sqrt(1 - 2 * xi) / margin, nan)

    def excess_kurtosis(self) -> Array:
        xi, margin = self.concentration, self.moment_margin(4)
        kurtosis = 3 * (1 - 2 * xi) * polynomial(xi, [3, 1, 2]) / (self.moment_margin(3) * margin)
        return where(margin > 0, kurtosis - 3, nan)

    def mode(self) -> Array:
        xi = self.concentration
        return where(xi > -1, self.loc, where(xi < -1, self.endpoint(), nan))

    def entropy(self) -> Array:
        return log(self.scale) + (self.concentration + 1)

    @staticmethod
    def tilted_log_prob(h: Array, tilt: Array) -> Array:
        return h * (-1 - tilt)

    def layer(self, start: Array, stop: Array) -> Array:
        def far_from_end(self: GeneralizedParetoFormulas, start: Array, stop: Array) -> Array:
            xi, width = self.concentration, stop - start
            z = width / self.local_scale(start)
            mean = decay_area(1 - xi, z * log1prel(xi * z)) / z
            mean = patch(
                mean, (1 + abs(primal(xi))) * z < SHORT_EXCESS, mean_over_short_excess, z, xi
            )
            return self.sf(start) * width * mean

        def near_end(self: GeneralizedParetoFormulas, start: Array, stop: Array) -> Array:
            before, after = (self.sf(x) * self.local_scale(x) for x in (start, stop))
            after = where(stop < self.support().upper, after, 0.0)
            return (before - after) / (1 - self.concentration)

        plain = self.detached()
        is_near_end = plain.concentration * (stop - start) < -0.5 * plain.local_scale(start)
        return branch(is_near_end | (stop == inf), near_end, far_from_end, self, start, stop)

    def shortfall(self, level: Array) -> Array:
        xi = self.concentration
        excess = type(self)(loc=0.0, scale=self.scale, concentration=xi).icdf(level)
        return self.loc + (self.scale + excess) / (1 - xi)

    @classmethod
    def special_cases(cls) -> SpecialCases:
        def power_law(loc: Array, d: LomaxFormulas | ParetoFormulas) -> Univariate:
            return cls(loc=loc, scale=d.scale / d.alpha, concentration=1 / d.alpha)

        zero = np.float64(0)
        return {
            ExponentialFormulas: lambda d: cls(loc=zero, scale=1 / d.rate, concentration=zero),
            LomaxFormulas: lambda d: power_law(zero, d),
            ParetoFormulas: lambda d: power_law(d.scale, d),
        }
