from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Centre, Point
from variate.families.bases.continuous import Located
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import (
    log,
    log1p,
    sqrt,
    square,
)
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.special.mills import (
    log_mills_ratio,
    mean_excess,
    normal_hazard,
    normal_log_sf,
)
from variate.numerics.special.normal import normal_log_density, normal_quantile
from variate.numerics.special.tilted import tilted_tail

# Once scale·rate passes this, the median and the mode are too near loc for a root finder to give
# all their digits. Times the rate, each is then a series in 1 / (scale·rate)².
_NEARLY_NORMAL = 32
_MEDIAN_SERIES = (
    1.0, -1 / 3, 14 / 15, -491 / 105, 33.448324514991185, -308.18810325476994, 3459.9662007128672,
    -45725.457962690256, 694769.2754218534,
)  # fmt: skip
_MODE_SERIES = (1.0, -1.0, 4.0, -27.0, 248.0, -2830.0, 38232.0, -593859.0, 10401712.0)
# So few rows can have a second peak with a steep left side, whatever their own skewness.
_FEW_ROWS, _STEEP_SKEWNESS = 40, 1.7


class ExponentiallyModifiedNormal(Family):
    """The sum of a normal variable and an exponential one, also called the ex-Gaussian.

    With z = (x - loc) / scale and k = scale·rate, the density is rate·exp(k²/2 - k·z)·Φ(z - k).

    >>> reaction = ExponentiallyModifiedNormal(300, 20, 0.01)
    >>> print(reaction.mean, reaction.log_sf(100_300).round(2))
    400.0 -999.98
    """

    loc: Parameter = Parameter(real, "the mean of the normal part", example=0, unit="scale")
    scale: Parameter = Parameter(
        positive,
        "the standard deviation of the normal part",
        example=1,
        if_vanishing="These data begin as abruptly as exponential ones: fit a shifted exponential",
    )
    rate: Parameter = Parameter(
        positive,
        "the rate of the exponential part",
        example=0.5,
        if_unbounded="These data have no longer a right tail than normal ones: fit normal",
    )
    scipy = Equivalent("exponnorm", K="1/(scale*rate)", loc="loc", scale="scale")


@ExponentiallyModifiedNormal.implemented_by
class ExponentiallyModifiedNormalFormulas(DerivedContinuous, Located):
    scale: Array
    rate: Array
    uniforms_per_draw = 2
    costs = dict.fromkeys(["log_prob", "score", "draw"], 30) | {
        "direct_tail": 60,
        "median": 600,
        "mode": 900,
    }

    def mean(self) -> Array:
        return self.loc + 1 / self.rate

    def variance(self) -> Array:
        return square(self.scale) + square(1 / self.rate)

    def skewness(self) -> Array:
        spread = 1 + square(self.scale * self.rate)
        return 2 / spread / sqrt(spread)

    def excess_kurtosis(self) -> Array:
        return 6 / square(1 + square(self.scale * self.rate))

    def median(self) -> Array:
        return self._near_loc(_MEDIAN_SERIES, DerivedContinuous.median)

    def mode(self) -> Array:
        return self._near_loc(_MODE_SERIES, DerivedContinuous.mode)

    def _near_loc(self, series: Sequence[float], otherwise: Callable[[Self], Array]) -> Array:
        def by_series(self: Self) -> Array:
            return self.loc + polynomial(1 / square(self.scale * self.rate), series) / self.rate

        return branch(self.scale * self.rate > _NEARLY_NORMAL, by_series, otherwise, self)

    def log_prob(self, x: Array) -> Array:
        def exponential(self: Self, gap: Array, z: Array, k: Array) -> Array:
            return log(self.rate) + (0.5 * square(k) - self.rate * gap) + normal_log_sf(k - z)

        def normal(self: Self, _: Array, z: Array, k: Array) -> Array:
            # log(k·M(k - z)) for Mills' ratio M. It tends to 0 as k grows.
            log_factor = branch(
                k > 2 * abs(primal(z)) + 1,
                lambda z, k: -log1p((mean_excess(k - z) - z) / k),
                lambda z, k: log(k) + log_mills_ratio(k - z),
                z,
                k,
            )
            return normal_log_density(z) - log(self.scale) + log_factor

        gap = x - self.loc
        z, k = gap / self.scale, self.scale * self.rate
        return branch(_is_past_normal(z, k), exponential, normal, self, gap, z, k)

    def score(self, x: Array) -> Array:
        return _standard_score((x - self.loc) / self.scale, self.scale * self.rate) / self.scale

    def direct_tail(self, x: Array) -> LogTail:
        gap, scale, rate = x - self.loc, primal(self.scale), primal(self.rate)
        z, k = primal(gap) / scale, scale * rate
        tail = tilted_tail(-z, k)
        log_tail = with_partials(
            tail.log,
            (gap, lambda: tail.ratio * rate),
            (self.scale, lambda: tail.ratio * rate * _standard_score(z, k)),
            (self.rate, lambda: tail.ratio * scale * mean_excess(k - z)),
        )
        return LogTail(log_tail, ~tail.is_difference)

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        normal = self.scale * normal_quantile(level)
        wait = -log(where(upper, level, 1 - level)) / self.rate
        return where(upper, np.maximum(0.8 / self.rate - normal, wait), normal + wait)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        return self.scale * normal_quantile(uniforms[0]) - log(uniforms[1]) / self.rate

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(self.loc), self.scale)]

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments, kept clear of the normal and the exponential limits."""
        mean = data.mean()
        stddev = data.deviation(mean)
        skewness = data.mean(lambda x, c, unit: (z := (x - c) / unit) * square(z), mean, stddev)

        def matched(skewness: Array) -> dict[str, Array]:
            part = np.cbrt(skewness / 2)
            scale = stddev * sqrt(1 - square(part))
            return {"loc": mean - stddev * part, "scale": scale, "rate": 1 / (stddev * part)}

        def steep() -> list[dict[str, Array]]:
            return [matched(np.where(is_few, _STEEP_SKEWNESS, skewness))]

        skewness, is_few = np.clip(skewness, 0.05, 1.8), data.total <= _FEW_ROWS
        return Estimate(matched(skewness), others=steep if np.any(is_few) else None)


def _is_past_normal(z: Array, k: Array) -> Mask:
    """Where the exponential part shapes the density more than the normal part does."""
    return (z > k) | ((k < 1) & (z > -1))


def _standard_score(z: Array, k: Array) -> Array:
    """The derivative of the log density in z. Each of the two equal forms cancels somewhere."""
    return branch(
        _is_past_normal(z, k),
        lambda z, k: normal_hazard(k - z) - k,
        lambda z, k: mean_excess(k - z) - z,
        z,
        k,
    )
