from collections.abc import Sequence
from math import nan

import numpy as np

from variate.core.constraints import unit_interval_above_0
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.chance import logits_parameter
from variate.families.bases.discrete import Discrete
from variate.families.bases.tail_areas import Centred
from variate.families.bases.trials import Trials
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1mexp, log1p, sqrt, square
from variate.numerics.arithmetic.wide import narrow


class Geometric(Trials, Discrete, Centred):
    """The number of failures before the first success.

    The mass is p·(1 - p)^k at k = 0, 1, 2, …

    >>> waiting = Geometric(probs=0.25)
    >>> print(waiting.mean, waiting.cdf(2), waiting.icdf(0.578125))
    3.0 0.578125 2.0
    """

    probs = Parameter(unit_interval_above_0, "the chance of a success", example=0.3)
    logits = logits_parameter(example=-0.8)
    bounds = Bounds(lower=0)

    def _is_certain(self) -> Mask:
        return self._is_foregone()

    def _mean(self) -> Array:
        return self._q / self._p

    def _variance(self) -> Array:
        return self._q / square(self._p)

    def _uncertain_stddev(self) -> Array:
        return self._root(self._variance(), lambda at: at._log_q - 2 * at._log_p)

    def _skewness(self) -> Array:
        return sqrt(4 + self._inverse_variance())

    def _excess_kurtosis(self) -> Array:
        return 6 + self._inverse_variance()

    def _mode(self) -> Array:
        return 0.0

    def _uncertain_entropy(self) -> Array:
        entropy = -self._log_p - self._mean() * self._log_q
        return patch(entropy, self._is_hopeless(), lambda x: 1 - x, self.logits)

    def _log_prob(self, k: Array) -> Array:
        return self._log_p + k * self._log_q

    def _prob(self, k: Array) -> Array:
        return self._exactly(self._p * exp(k * self._log_q), k + 1)

    def _cdf(self, k: Array) -> Array:
        return self._exactly(where(k == 0, self._p, -expm1(self._log_sf(k))), k + 1)

    def _sf(self, k: Array) -> Array:
        return self._exactly(where(k == 0, self._q, exp(self._log_sf(k))), k + 1)

    def _log_cdf(self, k: Array) -> Array:
        log_cdf = log1mexp(self._log_sf(k))
        return patch(log_cdf, self._is_hopeless(), lambda x, k: x + log1p(k), self.logits, k)

    def _log_sf(self, k: Array) -> Array:
        return (k + 1) * self._log_q

    def _estimate(self, level: Array, upper: bool) -> tuple[Array, Array]:
        trials = (log(level) if upper else log1p(-level)) / self._log_q
        rounding = -(2.0**-50) * (1 if upper else level / (1 - level)) / self._log_q
        # More than no trials, however few.
        return np.maximum(trials - 1, -0.5), 2.0**-48 * trials + rounding

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        return np.floor(narrow(log(uniforms[0]) / self._log_q))

    def _is_hopeless(self) -> Mask:
        """Where no number of trials that a double can hold makes a success likely."""
        return self.logits is not None and self.logits < -800

    def _inverse_variance(self) -> Array:
        return where(self._is_certain(), nan, square(self._p) / self._q)

    def _imbalance(self, k: Array) -> Array:
        return (k + 1) * self._at_point("sf", k)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(probs=1 / (1 + data.mean()))
