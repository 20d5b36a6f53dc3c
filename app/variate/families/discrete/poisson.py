from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy import special

from variate.core.constraints import non_negative
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.counts import Count, Recurrence
from variate.families.bases.tail_areas import Centred
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.factorials import FEW, whole_factorial_excess
from variate.numerics.special.gamma import deviance
from variate.numerics.special.incomplete_gamma import (
    gamma_cdf,
    gamma_log_cdf,
    gamma_log_sf,
    gamma_sf,
)


class Poisson(Count, Centred):
    """The number of independent events in a fixed span.

    The mass is rate^k·exp(-rate) / k! at k = 0, 1, 2, …

    >>> arrivals = Poisson(rate=4)
    >>> print(arrivals.prob(2).round(4), arrivals.icdf(0.99), arrivals.log_sf(1000).round(2))
    0.1465 9.0 -4535.35
    """

    rate = Parameter(non_negative, "the expected number of events", example=4)
    bounds = Bounds(lower=0)
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 20, "prob": 25, "cdf": 150, "sf": 150, "log_cdf": 150, "log_sf": 150,
        "icdf": 300, "isf": 300, "median": 300, "sample": 60, "entropy": 2000,
    }  # fmt: skip

    def _is_certain(self) -> Mask:
        return self.rate == 0

    def _mean(self) -> Array:
        return self.rate

    _variance = _mean

    def _mode(self) -> Array:
        return np.maximum(np.ceil(narrow(primal(self.rate))) - 1, 0.0)

    def _log_prob(self, k: Array) -> Array:
        return _log_mass(k, self.rate)

    def _cdf(self, k: Array) -> Array:
        return gamma_sf(k + 1, self.rate)

    def _sf(self, k: Array) -> Array:
        return gamma_cdf(k + 1, self.rate)

    def _log_cdf(self, k: Array) -> Array:
        return gamma_log_sf(k + 1, self.rate)

    def _log_sf(self, k: Array) -> Array:
        return gamma_log_cdf(k + 1, self.rate)

    def _rough_cdf(self, k: Array) -> tuple[Array, Array]:
        return special.gammaincc(k + 1, self.rate), 0.0

    def _recurrence(self) -> Recurrence:
        return Recurrence(-self.rate, self.rate, 0.0)

    def _tilt(self) -> Array:
        return 1.0

    def _inverse_trials(self) -> Array:
        return 0.0

    def _imbalance(self, k: Array) -> Array:
        return self.rate * self._at_point("prob", k)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(rate=data.mean())


@primitive(lambda y, k, rate: 0.0, lambda y, k, rate: (k - rate) / rate)
def _log_mass(k: Array, rate: Array) -> Array:
    def textbook(k: Array, rate: Array) -> Array:
        return k * log(np.maximum(k, 1.0) / rate) + (rate - k)

    return -branch(k <= FEW, textbook, deviance, k, rate) - whole_factorial_excess(k)
