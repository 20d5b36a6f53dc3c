"""Quantiles of a family that is symmetric when one of its parameters is 0."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from variate.families.bases.derived.common import costing
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp

# Within this share of the peak's width the density is level to 1e-10. Beyond it, a tail's rounding
# error moves a quantile by less than 1e-9 of itself.
_CENTRAL = 4e-6


class Skewed(DerivedContinuous):
    """A tail near ½ cannot resolve a quantile next to the centre, so the density gives that."""

    @abstractmethod
    def asymmetry(self) -> Array:
        """Roughly the median's distance from the centre, in widths of the peak."""

    @abstractmethod
    def mass_past_half(self) -> Array:
        """The mass above the centre, less ½, for a slight asymmetry. Any `loc` is 0."""

    def central_mass(self) -> Array:
        """Roughly the mass within the peak's width."""
        return 0.4

    @costing(log_cdf=5, log_prob=5)
    def icdf(self, p: Array) -> Array:
        return self._level(p, 1.0, DerivedContinuous.icdf)

    @costing(icdf=1)
    def isf(self, q: Array) -> Array:
        return self._level(q, -1.0, DerivedContinuous.isf)

    def _level(self, level: Array, direction: float, search: Callable[..., Array]) -> Array:
        def by_tangent(self: Self, level: Array) -> Array:
            origin, centred = self.centred()
            mass = direction * (level - 0.5) + centred.mass_past_half()
            # The density halfway to the root gives the derivatives their next order.
            first = mass * exp(-centred.log_prob(np.float64(0)))
            return origin + mass * exp(-centred.log_prob(0.5 * first))

        plain = self.detached()
        is_near = abs(primal(level) - 0.5) < _CENTRAL * plain.central_mass()
        return branch(is_near & (plain.asymmetry() < _CENTRAL), by_tangent, search, self, level)
