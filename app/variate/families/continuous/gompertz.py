from typing import Self

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.derived.common import costing
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.bases.standardised import Standardised
from variate.families.continuous.exponential import EXPONENTIAL
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import expm1, kinked_abs, log, log1p, square
from variate.numerics.special.exponential_integral import mean_log_shifted, scaled_exp1


class Gompertz(Family):
    """A lifetime whose hazard grows exponentially with age.

    The upper tail is exp(-concentration·(exp(rate·x) - 1)) on [0, ∞).

    >>> print(Gompertz(1, 1).mean.round(4), Gompertz(1, 1).icdf(1e-100))
    0.5963 1e-100
    """

    concentration: Parameter = Parameter(
        positive,
        "the hazard at age 0, over the rate",
        example=0.2,
        if_unbounded="The hazard of these data does not rise: fit exponential or weibull",
    )
    rate: Parameter = Parameter(positive, "the growth rate of the hazard", example=1)
    scipy = Equivalent("gompertz", c="concentration", loc="0", scale="1/rate")


@Gompertz.implemented_by
class GompertzFormulas(Standardised, DerivedContinuous):
    concentration: Array
    rate: Array
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    costs = dict.fromkeys(["mean", "entropy"], 50)

    def mean(self) -> Array:
        return scaled_exp1(self.concentration) / self.rate

    # These are integrals. At rate 1 they carry no rounding error into their derivatives in it.

    @costing(expectation=2)
    def variance(self) -> Array:
        return DerivedContinuous.variance(self._standard()) / square(self.rate)

    @costing(expectation=3)
    def skewness(self) -> Array:
        return DerivedContinuous.skewness(self._standard())

    @costing(expectation=3)
    def excess_kurtosis(self) -> Array:
        return DerivedContinuous.excess_kurtosis(self._standard())

    def _standard(self) -> Self:
        return self.bind({**self.block, "rate": np.float64(1)})

    def mode(self) -> Array:
        age = -log(self.concentration)
        return (age + kinked_abs(age)) / (2 * self.rate)

    def entropy(self) -> Array:
        return 1 - log(self.rate) - mean_log_shifted(self.concentration)

    def log_prob(self, x: Array) -> Array:
        return _log_density(self.concentration, self.rate * x) + log(self.rate)

    def standardise(self, x: Array) -> Array:
        return self.concentration * expm1(self.rate * x)

    def restore(self, z: Array) -> Array:
        return log1p(z / self.concentration) / self.rate

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        # The bound keeps the exponential of the greatest value within range.
        rate = np.minimum(1 / data.deviation(data.mean()), 500 / data.greatest)
        rate = fixed.get("rate", rate)
        concentration = 1 / data.mean(lambda x, rate: expm1(rate * x), rate)
        return Estimate({"concentration": concentration, "rate": rate}, is_exact="rate" in fixed)


@primitive(lambda y, c, t: 1 / c - expm1(t), lambda y, c, t: (1 - c) - c * expm1(t))
def _log_density(c: Array, t: Array) -> Array:
    return log(c) + t - c * expm1(t)
