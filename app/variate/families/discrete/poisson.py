from collections.abc import Mapping
from math import inf
from typing import ClassVar, Self

import numpy as np
from scipy import special

from variate.core.constraints import non_negative
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.core.univariate import Method, Univariate
from variate.families.bases.counts import Count, Recurrence
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.factorials import SMALL_COUNT, whole_factorial_excess
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.incomplete_gamma import (
    gamma_cdf,
    gamma_log_cdf,
    gamma_log_sf,
    gamma_sf,
)


class Poisson(Family):
    """The number of independent events in a fixed span.

    The mass is rate^k·exp(-rate) / k! at k = 0, 1, 2, …

    >>> arrivals = Poisson(rate=4)
    >>> print(arrivals.prob(2).round(4), arrivals.icdf(0.99), arrivals.log_sf(1000).round(2))
    0.1465 9.0 -4535.35
    """

    rate: Parameter = Parameter(non_negative, "the expected number of events", example=4)
    scipy = Equivalent("poisson", mu="rate")
    in_torch = True


@Poisson.implemented_by
class PoissonFormulas(Count, Centred):
    rate: Array
    bounds = Bounds(lower=0)
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 20, "prob": 25, "cdf": 150, "sf": 150, "log_cdf": 150, "log_sf": 150,
        "icdf": 300, "isf": 300, "median": 300, "sample": 60, "entropy": 2000,
    }  # fmt: skip

    def is_degenerate(self) -> Mask:
        return self.rate == 0

    def mean(self) -> Array:
        return self.rate

    variance = mean

    def mode(self) -> Array:
        return np.maximum(np.ceil(narrow(primal(self.rate))) - 1, 0.0)

    def log_prob(self, k: Array) -> Array:
        return _log_mass(k, self.rate)

    def cdf(self, k: Array) -> Array:
        return gamma_sf(k + 1, self.rate)

    def sf(self, k: Array) -> Array:
        return gamma_cdf(k + 1, self.rate)

    def log_cdf(self, k: Array) -> Array:
        return gamma_log_sf(k + 1, self.rate)

    def log_sf(self, k: Array) -> Array:
        return gamma_log_cdf(k + 1, self.rate)

    def rough_cdf(self, k: Array) -> tuple[Array, Array]:
        return special.gammaincc(k + 1, self.rate), 0.0

    def recurrence(self) -> Recurrence:
        return Recurrence(-self.rate, self.rate, 0.0)

    def third_over_second_moment(self) -> Array:
        return 1.0

    def inverse_trials(self) -> Array:
        return 0.0

    def centred_partial_mean(self, k: Array) -> Array:
        return self.rate * self.at_point("prob", k)

    def divergence(self, q: Self) -> Array:
        return deviance(self.rate, q.rate)

    def divergence_to(self, q: Univariate) -> Method | None:
        return Method(_divergence_to_bounded) if q.bounds.upper != inf else None

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"rate": data.mean()}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[self.rate]]


@primitive(lambda y, k, rate: 0.0, lambda y, k, rate: (k - rate) / rate)
def _log_mass(k: Array, rate: Array) -> Array:
    """The log mass as a deviance and a Stirling remainder, which do not cancel (Loader, 2000)."""

    def textbook(k: Array, rate: Array) -> Array:
        return k * log(np.maximum(k, 1.0) / rate) + (rate - k)

    return -branch(k <= SMALL_COUNT, textbook, deviance, k, rate) - whole_factorial_excess(k)


def _divergence_to_bounded(p: PoissonFormulas, q: Univariate) -> Array:
    at_zero = with_partials(0.0, (p.rate, lambda: inf)) - q.at_point("log_prob", np.float64(0))
    return where(p.rate > 0, inf, at_zero)
