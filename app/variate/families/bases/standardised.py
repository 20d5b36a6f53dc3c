"""Families that an increasing map takes to a standard distribution with no parameters."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import ClassVar, NamedTuple

import numpy as np

from variate.core.dataset import Dataset
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.families.bases.continuous import Continuous, Located
from variate.families.bases.standard_scores import StandardScore
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.elementary import exp, log, log1p, log_ratio, sqrt

Function = Callable[[Array], Array]

# Below this z, a log-location-scale density is very nearly a pure power of x.
_FAR_LEFT = -8


class StandardLaw(NamedTuple):
    """A standard distribution. `draw` is a faster `icdf` for uniforms u whose 1 - u is exact."""

    log_prob: Function
    cdf: Function
    sf: Function
    log_cdf: Function
    log_sf: Function
    icdf: Function
    isf: Function
    draw: Function

    @classmethod
    def symmetric(
        cls, log_prob: Function, cdf: Function, log_cdf: Function, icdf: Function, draw: Function
    ) -> "StandardLaw":
        return cls(
            log_prob, cdf, _mirror(cdf), log_cdf, _mirror(log_cdf), icdf, _negate(icdf), draw
        )

    def negated(self) -> "StandardLaw":
        """The law of -Z."""
        points = map(_mirror, (self.log_prob, self.sf, self.cdf, self.log_sf, self.log_cdf))
        quantiles = map(_negate, (self.isf, self.icdf, lambda u: self.draw(1 - u)))
        return StandardLaw(*points, *quantiles)

    def matched(self, median: Array, spread: Array) -> tuple[Array, Array]:
        """The loc and scale that give this median, and this distance between the quartiles."""
        lower, middle, upper = _quartiles(self.icdf)
        scale = spread / (upper - lower)
        return median - scale * middle, scale


class Standardised(Continuous):
    """X such that `standardise(X)` follows `law`. `restore` is the inverse map."""

    law: ClassVar[StandardLaw]
    # With this, a fit solves the likelihood equations instead of searching.
    standard_score: ClassVar[StandardScore | None] = None

    @abstractmethod
    def standardise(self, x: Array) -> Array: ...

    @abstractmethod
    def restore(self, z: Array) -> Array: ...

    def cdf(self, x: Array) -> Array:
        return self.law.cdf(self.standardise(x))

    def sf(self, x: Array) -> Array:
        return self.law.sf(self.standardise(x))

    def log_cdf(self, x: Array) -> Array:
        return self.law.log_cdf(self.standardise(x))

    def log_sf(self, x: Array) -> Array:
        return self.law.log_sf(self.standardise(x))

    def icdf(self, p: Array) -> Array:
        return self.restore(self.law.icdf(p))

    def isf(self, q: Array) -> Array:
        return self.restore(self.law.isf(q))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.restore(self.law.draw(uniforms[0]))


class LocationScale(Standardised, Located):
    """loc + scale·Z."""

    scale: Array

    def standardise(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def restore(self, z: Array) -> Array:
        return self.loc + self.scale * z

    def log_prob(self, x: Array) -> Array:
        return self.law.log_prob(self.standardise(x)) - log(self.scale)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        score = cls.standard_score
        if is_log_concave := bool(score and score.moments):
            assert score
            loc, scale = score.matched(data)
        else:
            loc, scale = cls.law.matched(data.near(0.5), data.spread())
        # With heavy tails and a fixed scale, each cluster of values makes a peak in loc.
        has_one_root = is_log_concave or "scale" not in fixed
        return Estimate(
            {"loc": loc, "scale": scale},
            equations=partial(score.equations, data) if score and has_one_root else None,
            has_one_peak=is_log_concave,
        )


class LogLocationScale(Standardised):
    """scale·exp(Z / concentration), for a law whose density approaches exp(z) on the left."""

    scale: Array
    concentration: Array

    @abstractmethod
    def log_damping(self, z: Array) -> Array:
        """`law.log_prob(z) - z`, which tends to 0 on the left."""

    def standardise(self, x: Array) -> Array:
        return self.concentration * log_ratio(x, self.scale)

    def restore(self, z: Array) -> Array:
        return self.scale * exp(z / self.concentration)

    def log_prob(self, x: Array) -> Array:
        z = self.standardise(x)
        log_prob = self.law.log_prob(z) + log(self.concentration / x)
        # As x nears 0 these two terms cancel if the concentration is about 1.
        cancels = (z < _FAR_LEFT) & (self.concentration > 0.5)
        return patch(log_prob, cancels, LogLocationScale._log_prob_near_zero, self, x)

    def mode_for(self, damping: float) -> Array:
        """The mode, scale·(1 + damping / (k - 1))^(-1/k), where k is the concentration.

        `log_damping(z)` must tend to -`damping`·exp(z) on the left.
        """
        k = self.concentration
        # The mode has a kink at k = 1, where we give the mean of the one-sided derivatives.
        kink = where(k == 1, self.scale * (k - 1) / (2 * damping), 0.0)
        return where(k > 1, self.restore(-log1p(damping / (k - 1))), kink)

    def _log_prob_near_zero(self, x: Array) -> Array:
        k, distance = self.concentration, log_ratio(x, self.scale)
        return log(k / self.scale) + (k - 1) * distance + self.log_damping(k * distance)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        # The logarithms of the values follow a family of location and scale. They are measured
        # from a value in the middle, so that close values keep their digits.
        unit, score = sqrt(data.least) * sqrt(data.greatest), cls.standard_score
        assert score
        logs = data.mapped(log_ratio, unit)

        def equations(scale: Array, k: Array) -> tuple[list[Array], Matrix]:
            (in_loc, in_scale), (top, bottom) = score.equations(logs, log_ratio(scale, unit), 1 / k)
            cross = -k * top[1]
            return [k * in_loc, -in_scale], [[k * k * top[0], cross], [cross, bottom[1]]]

        loc, scale = score.matched(logs)
        parameters = {"scale": unit * exp(loc), "concentration": 1 / scale}
        return Estimate(parameters, equations=equations, has_one_peak=True)


@cache
def _quartiles(icdf: Function) -> Array:
    return tuple(icdf(np.array([0.25, 0.5, 0.75])))


def _mirror(function: Function) -> Function:
    return lambda z: function(-z)


def _negate(function: Function) -> Function:
    return lambda p: -function(p)
