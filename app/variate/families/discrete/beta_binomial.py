from collections.abc import Mapping, Sequence
from math import nan
from typing import ClassVar, Self

import numpy as np

from variate.core.constraints import non_negative_integer, positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.derived.recurrent import MAX_WALK, Recurrent
from variate.families.bases.tail_areas import Centred
from variate.families.discrete.binomial import BinomialFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.arithmetic.elementary import sqrt, square
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.beta import log_peak, share
from variate.numerics.special.beta_quantile import ODDS_UNIFORMS, odds_draw
from variate.numerics.special.contingency import table_deviance
from variate.numerics.special.factorials import whole_factorial_excess
from variate.numerics.special.gamma_differences import digamma_difference

_NO_EXCESS = "These counts vary no more than a binomial's do: fit a binomial"


class BetaBinomial(Family):
    """The number of successes in trials that share one chance, which is itself beta distributed.

    The mass is C(n, k)·B(k + a, n - k + b) / B(a, b) at k = 0, …, n, where n is `total_count`, a is
    `concentration1` and b is `concentration0`.

    >>> print(BetaBinomial(9, 1, 1).prob(4).round(9), BetaBinomial(200, 2.5, 60).mean)
    0.1 8.0
    """

    total_count: Parameter = Parameter(non_negative_integer, "the number of trials", example=20)
    concentration1: Parameter = Parameter(
        positive, "the weight toward success", example=2, if_unbounded=_NO_EXCESS
    )
    concentration0: Parameter = Parameter(
        positive, "the weight toward failure", example=3, if_unbounded=_NO_EXCESS
    )
    scipy = Equivalent("betabinom", n="total_count", a="concentration1", b="concentration0")


@BetaBinomial.implemented_by
class BetaBinomialFormulas(Recurrent, Centred):
    total_count: Array
    concentration1: Array
    concentration0: Array
    bounds = Bounds(0, "total_count")
    uniforms_per_draw = 1 + ODDS_UNIFORMS
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 100,
        "direct_tail": 1000,
        "sample": 300,
        "mode": 10,
    }

    @property
    def nab(self) -> tuple[Array, Array, Array]:
        return self.total_count, self.concentration1, self.concentration0

    def is_degenerate(self) -> Mask:
        return self.total_count == 0

    def mean(self) -> Array:
        n, a, b = self.nab
        return n * share(a, b)

    def variance(self) -> Array:
        n, a, b = self.nab
        return n * _trial_variance(a, b) * (1 + (n - 1) / (a + b + 1))

    def skewness(self) -> Array:
        n, a, b = self.nab
        lean = (share(b, a) - share(a, b)) * (1 + 2 * (n - 1) / (a + b + 2))
        return where(n > 0, lean / sqrt(self.variance()), nan)

    def excess_kurtosis(self) -> Array:
        n, a, b = self.nab
        s, m = a + b, n - 1
        # Each factor is 1 for a single trial, and tends to 1 in the binomial limit.
        first = 1 + 6 * m * (s + n + 1) / (s + 2) / (s + 3)
        second = 1 + m * (5 * s + 6) * (s + n + 1) / (s + 1) / (s + 2) / (s + 3)
        return where(n > 0, (first - 6 * _trial_variance(a, b) * second) / self.variance(), nan)

    def mode(self) -> Array:
        n, a, b = map(narrow, self.detached().nab)
        bend = (a - 1) + (b - 1)
        peak = np.minimum(np.maximum(np.ceil((n * (a - 1) - (b - 1)) / bend), 0.0), n)
        return where(bend > 0, peak, where(a > b, n, 0.0))

    def log_mass(self, k: Array) -> Array:
        n, a, b = self.nab
        return _log_mass(k, n - k, a, b)

    def mass_ratio(self, k: Array) -> tuple[Array, Array]:
        n, a, b = self.nab
        return (n - k) * (k + a), (k + 1) * ((n - k - 1) + b)

    def keeps_falling(self, upward: Mask) -> Mask:
        return where(upward, primal(self.concentration0), primal(self.concentration1)) >= 1

    def sample(self, uniforms: Sequence[Array]) -> Array:
        def by_chance(plain: Self, uniforms: Sequence[Array]) -> Array:
            n, a, b = plain.nab
            logits = odds_draw(a, b, uniforms[1:]).log()
            return BinomialFormulas(total_count=n, logits=logits).sample(uniforms)

        is_short = self.total_count <= MAX_WALK
        return branch(is_short, Recurrent.sample, by_chance, self.detached(), uniforms)

    def centred_partial_mean(self, k: Array) -> Array:
        n, a, b = self.nab
        return (n - k) * (k + a) / (a + b) * self.at_point("prob", k)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments, through the correlation between two trials."""
        n, mean = fixed["total_count"], data.mean()
        p = mean / n
        inflation = square(data.deviation(mean)) / (mean * (1 - p))
        weight = 1 / np.clip((inflation - 1) / np.maximum(n - 1, 1), 1e-3 / n, 0.99) - 1
        return Estimate({"concentration1": weight * p, "concentration0": weight * (1 - p)})


def _trial_variance(a: Array, b: Array) -> Array:
    return share(a, b) * share(b, a)


def _score(k: Array, rest: Array, a: Array, b: Array) -> Array:
    """ψ(a + k) - ψ(a) - ψ(a + b + k + rest) + ψ(a + b), in the pairs that cancel less."""
    less, more = np.minimum(k, b), np.maximum(k, b)
    return digamma_difference(a, less) - digamma_difference(a + more, less + rest)


@primitive(
    lambda *_: 0.0,
    lambda *_: 0.0,
    lambda y, k, rest, a, b: _score(k, rest, a, b),
    lambda y, k, rest, a, b: _score(rest, k, b, a),
)
def _log_mass(k: Array, rest: Array, a: Array, b: Array) -> Array:
    """Likelihood times prior over posterior, each at the posterior's mean, as a deviance."""
    ways = whole_factorial_excess(k + rest) - whole_factorial_excess(k)
    ways = ways - whole_factorial_excess(rest)
    return ways + (log_peak(a, b) - log_peak(a + k, b + rest)) - table_deviance(k, rest, a, b)
