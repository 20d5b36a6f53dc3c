from collections.abc import Sequence
from math import pi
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
from variate.numerics.arithmetic.elementary import LOG_2, exp, log, side, sqrt, square
from variate.numerics.arithmetic.stable import lean, polynomial
from variate.numerics.special.mills import normal_hazard, normal_log_sf, positive_mills_ratio
from variate.numerics.special.normal import (
    SQRT_2PI,
    central_share,
    normal_log_density,
    normal_quantile,
)
from variate.numerics.special.owen import scaled_wedge

# The mean of a half-normal variable.
_HALF_MEAN = (2 / pi) ** 0.5
# From here on, the tail on the long side is the smaller one or is not much above ½.
_LONG_TAIL_FROM = 0.5
# Below this slant the median is too near loc for the tail to resolve it, and comes from a series.
_SLIGHT = 2.0**-8
_MEDIAN_SERIES = (1.0, -(1 + 2 / pi) / 3, 1 / 5 + 1 / (3 * pi) + 16 / (15 * pi**2))


class SkewNormal(Family):
    """Azzalini's bell curve that leans to one side: normal at slant 0, half-normal in the limit.

    With z = (x - loc) / scale, the density is 2·φ(z)·Φ(slant·z) / scale.

    >>> print(SkewNormal(0, 1, 1).cdf(0).round(9), SkewNormal(0, 1, 5).log_cdf(-30).round(2))
    0.25 -11712.81
    """

    loc: Parameter = Parameter(
        real, "the location, which is the mean at slant 0", example=0, unit="scale"
    )
    scale: Parameter = Parameter(positive, "the scale of the longer tail", example=1)
    slant: Parameter = Parameter(
        real,
        "positive for a longer right tail",
        example=3,
        if_unbounded="These data lean as far as a half-normal does: fix the slant",
    )
    scipy = Equivalent("skewnorm", a="slant", loc="loc", scale="scale")


@SkewNormal.implemented_by
class SkewNormalFormulas(DerivedContinuous, Located):
    scale: Array
    slant: Array
    uniforms_per_draw = 2
    costs = dict.fromkeys(["log_prob", "score", "draw"], 30) | {"direct_tail": 80, "median": 700}

    def mean(self) -> Array:
        return self.loc + self.scale * (_HALF_MEAN * lean(self.slant))

    def variance(self) -> Array:
        return square(self.scale) * (1 - 2 / pi + 2 / pi / (1 + square(self.slant)))

    def skewness(self) -> Array:
        ratio = self._mean_over_stddev()
        return (2 - pi / 2) * ratio * square(ratio)

    def excess_kurtosis(self) -> Array:
        return 2 * (pi - 3) * square(square(self._mean_over_stddev()))

    def median(self) -> Array:
        def by_series(self: Self) -> Array:
            a = self.slant
            return self.loc + self.scale * (_HALF_MEAN * a * polynomial(square(a), _MEDIAN_SERIES))

        return branch(abs(primal(self.slant)) < _SLIGHT, by_series, DerivedContinuous.median, self)

    def _mean_over_stddev(self) -> Array:
        return (2 / (pi - 2)) ** 0.5 * lean(self.slant * (1 - 2 / pi) ** 0.5)

    def log_prob(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return normal_log_density(z) + normal_log_sf(-self.slant * z) + (LOG_2 - log(self.scale))

    def score(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return (self.slant * normal_hazard(-self.slant * z) - z) / self.scale

    def direct_tail(self, x: Array) -> LogTail:
        # A negative slant mirrors the distribution.
        sign = side(self.slant)
        z, a = sign * (x - self.loc) / self.scale, sign * self.slant
        is_long = z > _LONG_TAIL_FROM
        wedge = scaled_wedge(abs(primal(z)), primal(a))
        log_tail, in_z, in_slant = branch(
            z > 0, _past_peak, _short_tail, primal(z), primal(a), wedge
        )
        log_tail = with_partials(log_tail, (z, lambda: in_z), (a, lambda: in_slant))
        return LogTail(log_tail, is_long != (sign < 0))

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        sign, a = side(self.slant), abs(self.slant)
        # The mass below loc is about this. Beyond it, a tail is nearly a normal one.
        below = 1 / (2 + pi * a)
        is_long = upper != (sign < 0)
        is_short = ~is_long & (level < below)
        share = where(is_long, level / (2 - 2 * below), 0.5 * (1 - level) / (1 - below))
        z = normal_quantile(where(is_short, 0.5 * level / below, share))
        return sign * self.scale * where(is_short, z / sqrt(1 + square(a)), -z)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        half, other = abs(normal_quantile(uniforms[0])), normal_quantile(uniforms[1])
        return self.scale * ((self.slant * half + other) / sqrt(1 + square(self.slant)))

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(self.loc), self.scale / (1 + abs(self.slant)))]

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments. The likelihood is level at slant 0, so it starts off that."""
        mean = data.mean()
        stddev = data.deviation(mean)
        skewness = data.mean(lambda x, c, unit: (z := (x - c) / unit) * square(z), mean, stddev)
        ratio = np.cbrt(np.clip(abs(skewness), 0.02, 0.95) / (2 - pi / 2))
        tilt = side(skewness) * ratio / sqrt(1 + square(ratio)) / _HALF_MEAN
        slant = fixed.get("slant", tilt / sqrt(1 - square(tilt)))

        def matched(slant: Array) -> dict[str, Array]:
            shift = _HALF_MEAN * lean(slant)
            scale = stddev / sqrt(1 - square(shift))
            return {"loc": mean - scale * shift, "scale": scale, "slant": slant}

        return Estimate(matched(slant), others=lambda: [matched(-slant)])


def _short_tail(z: Array, a: Array, wedge: Array) -> tuple[Array, Array, Array]:
    """The logarithm of the lower tail at z ≤ 0, and its derivatives in z and in the slant a ≥ 0."""
    spread = 1 + square(a)
    log_tail = log(wedge * (1 / pi)) - 0.5 * square(z) * spread
    return log_tail, positive_mills_ratio(abs(a * z)) / wedge, -1 / (spread * wedge)


def _past_peak(z: Array, a: Array, wedge: Array) -> tuple[Array, Array, Array]:
    """The same at z > 0, where it is the upper tail from `_LONG_TAIL_FROM` on."""
    # Each term here is over exp(-z²/2).
    decay = exp(-0.5 * square(a * z)) * (1 / pi)
    density = 2 / SQRT_2PI - decay * positive_mills_ratio(a * z)
    tail = branch(
        z > _LONG_TAIL_FROM,
        lambda z, mass: positive_mills_ratio(z) * (2 / SQRT_2PI) - mass,
        lambda z, mass: central_share(z) * exp(0.5 * square(z)) + mass,
        z,
        decay * wedge,
    )
    rate = where(z > _LONG_TAIL_FROM, -1.0, 1.0) / tail
    return log(tail) - 0.5 * square(z), rate * density, -rate * decay / (1 + square(a))
