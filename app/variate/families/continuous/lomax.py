from math import inf

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix, positive_or
from variate.core.support import Bounds
from variate.families.bases.exponential_tails import (
    SHORT_EXCESS,
    decay_area,
    mean_over_short_excess,
)
from variate.families.bases.standardised import Standardised
from variate.families.continuous.exponential import EXPONENTIAL
from variate.families.continuous.pareto import ParetoFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import expm1, log, log1p
from variate.numerics.arithmetic.fused import fused


class Lomax(Family):
    """A Pareto distribution moved to start at 0.

    The upper tail is (1 + x / scale)^-alpha on [0, ∞).

    >>> print(Lomax(2, 3).mean, Lomax(2, 3).sf(2).round(4))
    1.0 0.125
    """

    scale: Parameter = Parameter(positive, "where the power law sets in", example=1)
    alpha: Parameter = Parameter(
        positive,
        "the tail index: smaller is heavier",
        example=5,
        if_unbounded="This tail is no heavier than an exponential's: fit exponential",
    )
    scipy = Equivalent("lomax", c="alpha", loc="0", scale="scale")


@Lomax.implemented_by
class LomaxFormulas(Standardised):
    scale: Array
    alpha: Array
    bounds = Bounds(lower=0)
    law = EXPONENTIAL
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        return where(self.alpha > 1, self.scale / (self.alpha - 1), inf)

    def variance(self) -> Array:
        return self._pareto().variance()

    def skewness(self) -> Array:
        return self._pareto().skewness()

    def excess_kurtosis(self) -> Array:
        return self._pareto().excess_kurtosis()

    def mode(self) -> Array:
        return 0.0

    def entropy(self) -> Array:
        return self._pareto().entropy()

    def log_prob(self, x: Array) -> Array:
        return log(self._hazard(x)) - self.standardise(x)

    def prob(self, x: Array) -> Array:
        return self._hazard(x) * self.sf(x)

    def standardise(self, x: Array) -> Array:
        return self.alpha * log1p(x / self.scale)

    def restore(self, z: Array) -> Array:
        return self.scale * expm1(z / self.alpha)

    def _hazard(self, x: Array) -> Array:
        return self.alpha / (self.scale + x)

    def _pareto(self) -> ParetoFormulas:
        return ParetoFormulas(scale=self.scale, alpha=self.alpha)

    def layer(self, start: Array, stop: Array) -> Array:
        def long(self: LomaxFormulas, start: Array, width: Array) -> Array:
            length = self.scale + start
            return length * decay_area(self.alpha - 1, log1p(width / length))

        def short(self: LomaxFormulas, start: Array, width: Array) -> Array:
            z = self._hazard(start) * width
            return width * mean_over_short_excess(z, 1 / self.alpha)

        width = stop - start
        is_short = (self.alpha + 1) * width < SHORT_EXCESS * (self.scale + start)
        return self.sf(start) * branch(is_short, short, long, self, start, width)

    def shortfall(self, level: Array) -> Array:
        x = self.icdf(level)
        return x + (self.scale + x) / (self.alpha - 1)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def equations(scale: Array, alpha: Array) -> tuple[list[Array], Matrix]:
            mean_log, share, variance = data.mean(_fit_terms, scale)
            cross = -alpha * share
            score = [(alpha + 1) * share - 1, 1 - alpha * mean_log]
            return score, [[(alpha + 1) * variance, cross], [cross, alpha * mean_log]]

        def at_scale(scale: Array) -> dict[str, Array]:
            return {"scale": scale, "alpha": 1 / data.mean(lambda x, s: log1p(x / s), scale)}

        def others() -> list[dict[str, Array]]:
            # A few values near 0 can make a second peak, at a scale of about their size.
            return list(map(at_scale, (data.least, data.near(0.1), 100 * scale)))

        scale = fixed["scale"] if "scale" in fixed else positive_or(2 * data.near(0.5), data.mean())
        return Estimate(at_scale(scale), "scale" in fixed, equations, others=others)


@fused
def _fit_terms(x: Array, scale: Array) -> tuple[Array, ...]:
    """The terms whose means make up the likelihood equations."""
    weight = 1 / (1 + (z := x / scale))
    return log1p(z), (share := z * weight), share * weight
