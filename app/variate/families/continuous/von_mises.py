from collections.abc import Callable, Mapping, Sequence
from math import factorial, inf, pi
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from variate.core.boundaries import OUTSIDE, extend_to_boundary
from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.core.operations import DENSITIES
from variate.core.support import Bounds, Support
from variate.families.bases.continuous import Located
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, log, side, sqrt, square
from variate.numerics.arithmetic.stable import arctan, polynomial
from variate.numerics.arithmetic.tangent import tangent
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.bregman import bregman_from_curvature
from variate.numerics.special.noncentral_gamma import noncentral_log_density
from variate.numerics.special.normal import normal_quantile
from variate.numerics.special.resultant import angle_excess_kurtosis, angle_variance, cosine_moments

# What π exceeds its nearest double by.
_PI_ERROR = 1.2246467991473532e-16
# Within this share of the width from an end, the density is constant.
_LOG_LEVEL_REACH = -20.0
_LINE = Support(np.float64(-inf), np.float64(inf))
_RULE = [(float(x), float(w)) for x, w in zip(*special.roots_sh_legendre(28), strict=True)]
# sin(t) / t in t², up to a right angle.
_SINE = [(-1) ** n / factorial(2 * n + 1) for n in range(11)]
# An integral stops where the log density has fallen by this much.
_NEGLIGIBLE_FALL = 36.0
# Each attempt at a draw succeeds at least 65% of the time. After the last, the quantile is used.
_ATTEMPTS = 4


class VonMises(Family):
    """The bell curve of an angle, in radians.

    The density is exp(concentration·cos(x - loc)) / (2π·I₀(concentration)). Densities, fits and
    the divergence between two of these take any angle modulo 2π, and so do the densities and
    fits of a mixture of nothing but these. Everything else, other compositions included, treats it
    as a number in [loc - π, loc + π].

    >>> print(VonMises(0, 800).prob(0.1).round(9), VonMises(0.25, 2).log_prob(6).round(9))
    0.207327254 -0.939485774
    """

    loc: Parameter = Parameter(real, "the mean direction", example=0)
    concentration: Parameter = Parameter(
        positive,
        "about the reciprocal of the variance, when it is large",
        example=2,
        if_vanishing="These angles favour no direction: fit uniform",
    )
    scipy = Equivalent("vonmises", kappa="concentration", loc="loc")


@VonMises.implemented_by
class VonMisesFormulas(DerivedContinuous, Located):
    concentration: Array
    bounds = Bounds(text="[loc - π, loc + π]")
    is_periodic = True
    uniforms_per_draw = 2 * _ATTEMPTS + 1
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 40,
        "direct_tail": 250,
        "draw": 80,
        "entropy": 100,
        "icdf": 1200,
        "isf": 1200,
    }

    def support(self) -> Support:
        return Support(self.loc - pi, self.loc + pi)

    def at_observation(self, operation: str, x: Array) -> Array:
        if operation not in DENSITIES:
            return self.at_point(operation, x)
        formula = getattr(type(self), operation)
        return extend_to_boundary(formula, self, x, _LINE, OUTSIDE[operation])

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        """An end of the support is a rounded sum, so it may be a little over π from loc."""
        angle = (anchor - self.loc) + offset
        log_prob = self.centred()[1].at_observation("log_prob", angle)
        return where(abs(primal(angle)) <= pi * (1 + 2.0**-50), log_prob, -inf)

    def mean(self) -> Array:
        return self.loc

    median = mode = mean

    def variance(self) -> Array:
        return angle_variance(self.concentration)

    def skewness(self) -> Array:
        return 0.0

    def excess_kurtosis(self) -> Array:
        return angle_excess_kurtosis(self.concentration)

    def entropy(self) -> Array:
        kappa = primal(self.concentration)
        _, shortfall, variance = cosine_moments(kappa)
        entropy = kappa * shortfall - self.detached()._log_peak()
        return with_partials(entropy, (self.concentration, lambda: -kappa * variance))

    def rough_bulk(self) -> tuple[Array, Array]:
        return 0 * self.concentration, 1 / sqrt(self.concentration + 0.3)

    def _log_peak(self) -> Array:
        half = 0.5 * self.concentration
        return -noncentral_log_density(np.float64(1), half, half) - log(2 * pi)

    def log_prob(self, x: Array) -> Array:
        return self._log_peak() - self.concentration * _versine(x - self.loc)

    def direct_tail(self, x: Array) -> LogTail:
        sign, kappa = side(x - self.loc), self.concentration
        turn = sign * (x - self.loc)
        angle = np.minimum(narrow(primal(turn)), pi)
        rest = (pi - angle) + _PI_ERROR
        sine, cosine = _sine(0.5 * angle), _sine(0.5 * rest)
        # Where sin²(t/2) has risen by this much, the density has become negligible.
        rise = 0.5 * _NEGLIGIBLE_FALL / primal(kappa)
        spare = np.maximum(square(cosine) - rise, 0.0)
        length = 2 * arctan(rise / (sqrt((square(sine) + rise) * spare) + sine * cosine))
        # Near the centre the arc runs from there to the point, and elsewhere from the point on.
        is_central = angle < 0.5 * self.detached().rough_bulk()[1]
        start = where(is_central, 0.0, sine), where(is_central, 1.0, cosine)
        area = _arc(kappa, *start, where(is_central, angle, where(spare > 0, length, rest)))

        def from_centre(log_peak: Array, fall: Array, area: Array) -> tuple[Array, Array]:
            tail = 0.5 - exp(log_peak) * area
            return log(tail), primal(exp(log_peak - fall) / tail)

        def to_end(log_peak: Array, fall: Array, area: Array) -> tuple[Array, Array]:
            return log_peak - fall + log(area), 1 / primal(area)

        parts = self._log_peak(), 2 * kappa * square(sine), area
        log_tail, hazard = branch(is_central, from_centre, to_end, *parts)
        return LogTail(log_tail + with_partials(0.0, (turn, lambda: -hazard)), sign > 0)

    def icdf(self, p: Array) -> Array:
        return self._angle(p, -1.0, DerivedContinuous.icdf)

    def isf(self, q: Array) -> Array:
        return self._angle(q, 1.0, DerivedContinuous.isf)

    def _angle(self, level: Array, direction: float, search: Callable[..., Array]) -> Array:
        """Next to an end, a root rounded to a double would not have the quantile's derivatives."""

        def from_end(self: Self, level: Array) -> Array:
            is_far = level > 0.5
            gap = where(is_far, 1 - level, level) * exp(-self._log_trough())
            return self.loc + where(is_far, -direction, direction) * (pi - gap)

        plain, share = self.detached(), np.minimum(primal(level), 1 - primal(level))
        log_gap = log(share / plain.rough_bulk()[1]) - plain._log_trough()
        return branch(log_gap < _LOG_LEVEL_REACH, from_end, search, self, level)

    def _log_trough(self) -> Array:
        return self._log_peak() - 2 * self.concentration

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        """sin(x/2) is nearly normal, and near the end the density is nearly constant."""
        width = self.rough_bulk()[1]
        sine = np.minimum(-0.5 * width * normal_quantile(level), 0.999)
        by_bell = 2 * arctan(sine / sqrt(1 - square(sine)))
        gap = exp(np.minimum(log(level) - self._log_trough(), 2.0))
        angle = where(gap < 0.5 * width, pi - np.maximum(gap, 2.0**-50), by_bell)
        return where(upper, angle, -angle)

    def draw(self, uniforms: Sequence[Array]) -> Array:
        """Rejection from a wrapped Cauchy (Best and Fisher, 1979), in tangents of half angles."""

        def attempt(self: Self, uniforms: Any) -> Array:
            if len(uniforms) == 1:
                return self.icdf(uniforms[0])
            proposal, test, *spare = uniforms
            kappa, share = self.concentration, 2 * np.minimum(proposal, 1 - proposal)
            b, cauchy = 1 / (2 * kappa + sqrt(4 * square(kappa) + 1)), tangent(1 - share, share)
            c = 0.5 * (1 + b) * (1 + square(cauchy)) / (1 + b * square(cauchy))
            angle = side(proposal - 0.5) * 2 * arctan(sqrt(b) * cauchy)
            return patch(angle, test > c * exp(1 - c), attempt, self, spare)

        return attempt(self, list(uniforms))

    def divergence(self, q: Self) -> Array:
        """The Bregman divergence of log I₀, plus the cost of turning from one loc to the other."""

        def near(p: Self, q: Self, step: Array, _: Array) -> Array:
            return bregman_from_curvature(lambda at: cosine_moments(at)[2], p.concentration, step)

        def apart(p: Self, q: Self, step: Array, shortfall: Array) -> Array:
            return (p._log_peak() - q._log_peak()) + shortfall * step

        mean, shortfall, _ = cosine_moments(self.concentration)
        step = q.concentration - self.concentration
        is_near = abs(primal(step)) < 0.1 * np.maximum(primal(self.concentration), 2.0)
        of_turn = mean * q.concentration * _versine(q.loc - self.loc)
        return branch(is_near, near, apart, self, q, step, shortfall) + of_turn

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The mean direction, and Banerjee's (2005) concentration from the resultant's length."""

        def equations(mu: Array, kappa: Array) -> tuple[list[Array], Matrix]:
            _, shortfall, variance = cosine_moments(kappa)
            # A free loc stays at the mean direction, where its score is 0.
            score = [0 * mu, kappa * (shortfall - spread)]
            return score, [[kappa * (1 - spread), 0.0], [0.0, kappa * (kappa * variance)]]

        loc = fixed["loc"] if "loc" in fixed else np.arctan2(data.mean(np.sin), data.mean(np.cos))
        spread = data.mean(lambda x, loc: _versine(x - loc), loc)
        bounded = np.minimum(spread, 0.999)
        squared_rest = bounded * (2 - bounded)
        concentration = (1 - bounded) * (1 + squared_rest) / squared_rest
        return Estimate({"loc": loc, "concentration": concentration}, equations=equations)


@primitive(lambda y, angle: np.sin(angle))
def _versine(angle: Array) -> Array:
    """1 - cos(angle)."""
    return 2 * square(np.sin(0.5 * angle))


def _sine(angle: Array) -> Array:
    return angle * polynomial(square(angle), _SINE)


def _arc(kappa: Array, sine: Array, cosine: Array, length: Array) -> Array:
    """The integral of the density over an arc, relative to the density at its start.

    `sine` and `cosine` are those of half the start. Only `kappa` has derivatives.
    """
    area = moment = 0.0
    height, reach = 2 * sine * cosine, (cosine - sine) * (cosine + sine)
    plain, half = narrow(primal(kappa)), narrow(0.5 * length)
    for node, weight in _RULE:
        s = _sine(node * half)
        # cos(start) - cos(start + 2·t) is 2·sin(t)·sin(start + t).
        fall = 2 * s * (height * sqrt(1 - s * s) + reach * s)
        term = weight * exp(-plain * fall)
        area, moment = area + term, moment + term * fall
    return with_partials(area * length, (kappa, lambda: -moment * length))
