from collections.abc import Sequence
from math import nan
from typing import Self

import numpy as np

from variate.core.constraints import unit_interval_above_0
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.chance import logits_parameter, probs_parameter, trial_divergence
from variate.families.bases.discrete import Discrete
from variate.families.bases.tail_areas import Centred
from variate.families.bases.trials import Trials
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, sqrt, square
from variate.numerics.arithmetic.wide import narrow


class Geometric(Family):
    """The number of failures before the first success.

    The mass is p·(1 - p)^k at k = 0, 1, 2, …

    >>> waiting = Geometric(probs=0.25)
    >>> print(waiting.mean, waiting.cdf(2), waiting.icdf(0.578125))
    3.0 0.578125 2.0
    """

    probs: Parameter = probs_parameter(
        unit_interval_above_0, "the chance of a success", example=0.3
    )
    logits: Parameter = logits_parameter(example=-0.8)
    scipy = Equivalent("geom", p="probs", loc="-1")
    in_torch = True


@Geometric.implemented_by
class GeometricFormulas(Trials, Discrete, Centred):
    bounds = Bounds(lower=0)

    def is_degenerate(self) -> Mask:
        return self.is_trial_certain()

    def mean(self) -> Array:
        return self.q / self.p

    def variance(self) -> Array:
        return self.q / square(self.p)

    def regular_stddev(self) -> Array:
        return self.sqrt_of_variance(self.variance(), lambda at: at.log_q - 2 * at.log_p)

    def skewness(self) -> Array:
        return sqrt(4 + self._inverse_variance())

    def excess_kurtosis(self) -> Array:
        return 6 + self._inverse_variance()

    def mode(self) -> Array:
        return 0.0

    def regular_entropy(self) -> Array:
        entropy = -self.log_p - self.mean() * self.log_q
        return patch(entropy, self._is_p_negligible(), lambda x: 1 - x, self.logits)

    def log_prob(self, k: Array) -> Array:
        return self.log_p + k * self.log_q

    def prob(self, k: Array) -> Array:
        return self.round_to_dyadic(self.p * exp(k * self.log_q), k + 1)

    def cdf(self, k: Array) -> Array:
        return self.round_to_dyadic(where(k == 0, self.p, -expm1(self.log_sf(k))), k + 1)

    def sf(self, k: Array) -> Array:
        return self.round_to_dyadic(where(k == 0, self.q, exp(self.log_sf(k))), k + 1)

    def log_cdf(self, k: Array) -> Array:
        log_cdf = log1mexp(self.log_sf(k))
        return patch(log_cdf, self._is_p_negligible(), lambda x, k: x + log1p(k), self.logits, k)

    def log_sf(self, k: Array) -> Array:
        return (k + 1) * self.log_q

    def approximate_quantile(self, level: Array, upper: bool) -> tuple[Array, Array]:
        trials = (log(level) if upper else log1p(-level)) / self.log_q
        rounding = -(2.0**-50) * (1 if upper else level / (1 - level)) / self.log_q
        # At least one trial is needed, so keep the ceiling from falling below 0.
        return np.maximum(trials - 1, -0.5), 2.0**-48 * trials + rounding

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return np.floor(narrow(log(uniforms[0]) / self.log_q))

    def _is_p_negligible(self) -> Mask:
        """Where p is so small that k·p is negligible for every double k."""
        return self.logits is not None and self.logits < -800

    def _inverse_variance(self) -> Array:
        return where(self.is_degenerate(), nan, square(self.p) / self.q)

    def centred_partial_mean(self, k: Array) -> Array:
        return (k + 1) * self.at_point("sf", k)

    def divergence(self, q: Self) -> Array:
        return trial_divergence(self, q) / self.p

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"probs": 1 / (1 + data.mean())}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        return [[self.q]]
