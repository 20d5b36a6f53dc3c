from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.discrete import DerivedDiscrete
from variate.families.bases.tail_areas import Centred
from variate.families.discrete.poisson import PoissonFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import sqrt, square
from variate.numerics.special.marcum import noncentral_tail
from variate.numerics.special.noncentral_gamma import noncentral_log_density


class Skellam(Family):
    """The difference of two independent Poisson counts, such as the goals of two teams.

    The mass is exp(-a - b)·(a/b)^(k/2)·I_k(2·√(a·b)) at every integer k, where a is `rate1`, b is
    `rate2` and I is the modified Bessel function.

    >>> print(Skellam(1, 1).cdf(0).round(6), Skellam(6000, 6000).cdf(0).round(6))
    0.654254 0.501821
    """

    rate1: Parameter = Parameter(
        positive,
        "the mean of the count that is added",
        example=4,
        if_vanishing="These counts need nothing added: fit poisson to their negatives",
    )
    rate2: Parameter = Parameter(
        positive,
        "the mean of the count that is subtracted",
        example=2,
        if_vanishing="These counts need nothing subtracted: fit poisson",
    )
    scipy = Equivalent("skellam", mu1="rate1", mu2="rate2")


@Skellam.implemented_by
class SkellamFormulas(DerivedDiscrete, Centred):
    rate1: Array
    rate2: Array
    uniforms_per_draw = 2
    costs: ClassVar[Mapping[str, int]] = {"log_prob": 60, "direct_tail": 250, "sample": 120}

    def mean(self) -> Array:
        return self.rate1 - self.rate2

    def variance(self) -> Array:
        return self.rate1 + self.rate2

    def skewness(self) -> Array:
        return self.mean() / self.variance() / sqrt(self.variance())

    def excess_kurtosis(self) -> Array:
        return 1 / self.variance()

    def log_prob(self, k: Array) -> Array:
        return noncentral_log_density(abs(k) + 1, *self._against_and_toward(k))

    def direct_tail(self, k: Array) -> LogTail:
        # The tail that leads away from 0 is the lower tail of a noncentral gamma variable.
        log_tail, is_upper = noncentral_tail(where(k < 0, -k, k + 1), *self._against_and_toward(k))
        return LogTail(log_tail, is_upper == (k < 0))

    def _against_and_toward(self, k: Array) -> tuple[Array, Array]:
        """The rate of steps from `k` toward 0, and that of steps from 0 toward `k`."""
        return where(k < 0, self.rate1, self.rate2), where(k < 0, self.rate2, self.rate1)

    approximate_quantile = DerivedDiscrete.expanded_quantile

    def sample(self, uniforms: Sequence[Array]) -> Array:
        added = PoissonFormulas(rate=self.rate1).sample(uniforms[:1])
        return added - PoissonFormulas(rate=self.rate2).sample(uniforms[1:])

    def centred_partial_mean(self, k: Array) -> Array:
        return self.rate1 * self.at_point("prob", k) + self.rate2 * self.at_point("prob", k + 1)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments, kept away from a rate of 0."""
        mean = data.mean()
        smaller = np.maximum(0.5 * (square(data.deviation(mean)) - abs(mean)), 0.05 * abs(mean))
        rates = smaller + np.maximum(mean, 0.0), smaller + np.maximum(-mean, 0.0)
        return Estimate({"rate1": rates[0], "rate2": rates[1]})
