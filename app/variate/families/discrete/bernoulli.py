from collections.abc import Sequence
from math import nan

from variate.core.constraints import unit_interval
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Parameter
from variate.core.estimate import Estimate, Fixed, Solution
from variate.families.bases.chance import logits_parameter
from variate.families.bases.discrete import Discrete
from variate.families.bases.trials import Trials
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.stable import log_sigmoid, sigmoid


class Bernoulli(Trials, Discrete):
    """One trial: 1 for a success and 0 for a failure.

    The mass is p at 1 and 1 - p at 0.

    >>> Bernoulli(probs=0.25).prob([0, 0.5, 1])
    array([0.75, 0.  , 0.25])
    >>> print(Bernoulli(logits=-800).log_prob(1))
    -800.0
    """

    probs = Parameter(unit_interval, "the chance of a 1", example=0.3)
    logits = logits_parameter(example=-0.8)
    bounds = Bounds(0, 1)

    def _is_certain(self) -> Mask:
        return self._is_foregone()

    def _mean(self) -> Array:
        return self._p

    def _variance(self) -> Array:
        return self._spread

    def _uncertain_stddev(self) -> Array:
        return self._root(self._spread, lambda at: at._log_p + at._log_q)

    def _skewness(self) -> Array:
        return where(self._is_certain(), nan, self._lead / self._stddev())

    def _excess_kurtosis(self) -> Array:
        return where(self._is_certain(), nan, 1 / self._spread - 6)

    def _mode(self) -> Array:
        return where(self._lead < 0, 1.0, 0.0)

    _median = _mode

    def _uncertain_entropy(self) -> Array:
        at = self._without_slopes()
        entropy = -(at._p * at._log_p + at._q * at._log_q)
        return with_value(self._p * -primal(self._log_odds), entropy)

    def _log_prob(self, k: Array) -> Array:
        if self.logits is None:
            return where(k == 1, self._log_p, self._log_q)
        return log_sigmoid(self.logits * (2 * k - 1))

    def _prob(self, k: Array) -> Array:
        if self.logits is None:
            return (1 - k) + self.probs * (2 * k - 1)
        return sigmoid(self.logits * (2 * k - 1))

    def _cdf(self, k: Array) -> Array:
        return self._q

    def _sf(self, k: Array) -> Array:
        return self._p

    def _log_cdf(self, k: Array) -> Array:
        return self._log_q

    def _log_sf(self, k: Array) -> Array:
        return self._log_p

    def _estimate(self, level: Array, upper: bool) -> tuple[Array, Array]:
        return (level < self._p if upper else level > self._q) * 1.0, 0.0

    def _quantile(self, level: Array, upper: bool) -> Array:
        return self._estimate(level, upper)[0]

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        return self._icdf(uniforms[0])

    def _layer(self, start: Array, stop: Array) -> Array:
        return self._p * (stop - start)

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        return Solution(probs=data.mean())
