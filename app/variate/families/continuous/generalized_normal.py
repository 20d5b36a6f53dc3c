from collections.abc import Sequence
from math import nan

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
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import (
    LOG_2,
    exp,
    expm1,
    log,
    log1p,
    log_ratio,
    side,
    square,
)
from variate.numerics.special.gamma import digamma, log_gamma, log_gamma_1p, trigamma
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_forward import log_gamma_forward
from variate.numerics.special.gamma_quantile import POWER_LAW, gamma_isf
from variate.numerics.special.incomplete_gamma import gamma_log_sf


class GeneralizedNormal(Family):
    """The exponential power distribution: Laplace's at power 1, normal at 2, uniform in the limit.

    With z = (x - loc) / scale, the density is exp(-|z|^power) / (2·scale·Γ(1 + 1/power)).

    >>> print(GeneralizedNormal(0, 1, [1, 2, 1e6]).cdf(0.5).round(4))
    [0.6967 0.7602 0.75  ]
    """

    loc: Parameter = Parameter(real, "the centre", example=0, unit="scale")
    scale: Parameter = Parameter(
        positive, "the distance at which the density has fallen by e", example=1
    )
    power: Parameter = Parameter(
        positive,
        "the shape: smaller makes a sharper peak and heavier tails",
        example=2.5,
        if_unbounded="These data are as flat as uniform ones: fit uniform",
    )
    scipy = Equivalent("gennorm", beta="power", loc="loc", scale="scale")


@GeneralizedNormal.implemented_by
class GeneralizedNormalFormulas(DerivedContinuous, Located, Centred):
    scale: Array
    power: Array
    uniforms_per_draw = GAMMA_UNIFORMS
    costs = (
        dict.fromkeys(["log_prob", "draw", "variance", "entropy"], 60)
        | dict.fromkeys(["direct_tail", "excess_kurtosis"], 150)
        | dict.fromkeys(["icdf", "isf"], 500)
    )

    def mean(self) -> Array:
        return self.loc

    mode = median = mean

    def variance(self) -> Array:
        a = 1 / self.power
        return square(self.scale) / 3 * exp(log_gamma_1p(3 * a) - log_gamma_1p(a))

    def skewness(self) -> Array:
        return 0.0

    def excess_kurtosis(self) -> Array:
        a = 1 / self.power
        return 1.8 * expm1(square(2 * a) * log_gamma_forward(2, 1 + a, 2 * a)) - 1.2

    def entropy(self) -> Array:
        return 1 / self.power + self._log_normaliser()

    def _log_normaliser(self) -> Array:
        return log(2 * self.scale) + log_gamma_1p(1 / self.power)

    def log_prob(self, x: Array) -> Array:
        # At loc itself the derivative is 0: the mean of both sides, if there is a kink or a cusp.
        decay = where(x == self.loc, 0.0, exp(self.power * self._log_distance(x)))
        return -decay - self._log_normaliser()

    def _log_distance(self, x: Array) -> Array:
        gap = x - self.loc
        return log_ratio(side(gap) * gap, self.scale)

    def direct_tail(self, x: Array) -> LogTail:
        return LogTail(self._log_share_beyond(x, 0) - LOG_2, x > self.loc)

    def centred_partial_mean(self, x: Array) -> Array:
        a = 1 / self.power
        log_mean = log_gamma_1p(2 * a) - log_gamma_1p(a)
        return 0.25 * self.scale * exp(log_mean + self._log_share_beyond(x, 1))

    def _log_share_beyond(self, x: Array, order: int) -> Array:
        """The logarithm of the share of E[|Z|^order] that lies further from loc than `x` does."""

        def flat(a: Array, z: Array, _: Array) -> Array:
            return log1p(-(square(z) if order else z) * exp(-log_gamma_1p(a)))

        gap, t = x - self.loc, self.power * self._log_distance(x)
        z = where(gap > 0, 1.0, -1.0) * gap / self.scale
        # Near loc the density is flat, and |z|^power may underflow although |z| does not.
        shape = (order + 1) / self.power
        return branch(t < POWER_LAW, flat, lambda a, _, t: gamma_log_sf(a, exp(t)), shape, z, t)

    def icdf(self, p: Array) -> Array:
        return self.loc + self.scale * self._standard_icdf(p)

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * self._standard_icdf(q)

    def _standard_icdf(self, p: Array) -> Array:
        a, sign = 1 / self.power, side(p - 0.5)
        outside = (1 + sign) - 2 * sign * p
        # The distance if the density were flat, which it is to double precision near loc.
        flat = sign * (2 * p - 1) * exp(log_gamma_1p(a))
        is_flat = log(primal(flat)) < POWER_LAW * primal(a)
        return sign * patch(flat, ~is_flat, lambda a, q: exp(a * gamma_isf(a, q).log()), a, outside)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        # It is uniform within a random half-width. A gamma draw of a shape above 1 leaves its last
        # uniform unused.
        a = 1 / self.power
        half_width = exp(a * log(gamma_draw(1 + a, uniforms).factor))
        return self.scale * half_width * (2 * uniforms[-1] - 1)

    def kinks(self) -> list[Array]:
        return [self.loc]

    def sharp_points(self) -> list[Centre]:
        width = self.scale / np.maximum(self.power, 1.0)
        return [Centre(Point(self.loc, sign * self.scale), width) for sign in (-1.0, 1.0)]

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        loc = fixed["loc"] if "loc" in fixed else data.near(0.5)
        size = data.mean(lambda x, loc: abs(x - loc), loc)
        # A rough inverse of the ratio of the first two absolute moments, which is ¾ in the limit.
        ratio = np.minimum(square(size / data.deviation(loc)), 0.73)
        power = fixed.get("power", np.maximum(np.sqrt(0.6 * ratio / (0.75 - ratio)), 0.3))

        def at(loc: Array, power: Array) -> dict[str, Array]:
            moment = data.mean(lambda x, loc, size, p: (abs(x - loc) / size) ** p, loc, size, power)
            return {"loc": loc, "scale": size * (power * moment) ** (1 / power), "power": power}

        def cusps() -> list[dict[str, Array]]:
            return [at(loc, 0.75), *(at(data.near(x), 0.5) for x in (0.1, 0.3, 0.5, 0.7, 0.9))]

        return Estimate(at(loc, power), others=cusps)

    def fisher_information(self) -> list[list[Array]]:
        """The information on loc is infinite for a power of ½ or less."""
        a = 1 / self.power
        in_loc = exp(log_gamma(where(a < 2, 2 - a, nan)) - log_gamma_1p(a)) / a
        psi = digamma(1 + a)
        in_power = a * (psi * (psi + 2) + (1 + a) * trigamma(1 + a))
        return [[in_loc, 0, 0], [0, self.power, -1 - psi], [0, -1 - psi, in_power]]
