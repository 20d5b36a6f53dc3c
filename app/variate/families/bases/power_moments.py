"""The moments of Y = exp(b·Z), from the cumulant function K(b) = log E[Y].

Central moments cancel down to order b^r as b nears 0. There they are built from the forward
differences of K instead, which a family can give without cancellation.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cache

from variate.families.bases.continuous import Continuous
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import exp, expm1, side, sqrt, square
from variate.numerics.arithmetic.stable import exprel, polynomial

# The series converges to double precision with this many terms per order, provided that 8·|b| is
# within the radius of convergence of K.
_TERMS_PER_ORDER = 12
# From this second difference on, central moments lose little by subtraction.
_NARROW_DIFFERENCE = 0.25


class PowerMoments(Continuous):
    """A family that is an increasing linear function of (Y - 1) / b."""

    costs = dict.fromkeys(("mean", "variance", "stddev", "skewness", "excess_kurtosis"), 200)

    @abstractmethod
    def exponent(self) -> Array:
        """The exponent b in Y = exp(b·Z)."""

    @abstractmethod
    def is_narrow(self) -> Mask:
        """Where |b| is small enough for `forward_difference`. Elsewhere `log_moment` is used."""

    @abstractmethod
    def forward_difference(self, order: int) -> Array:
        """The forward difference of K at 0 with step b, divided by b^order."""

    @abstractmethod
    def log_moment(self, order: int) -> Array:
        """K(order·b) - order·K(b)."""

    def relative_variance(self) -> Array:
        """Var[Y] / (b·E[Y])²."""

        def wide(self: PowerMoments) -> Array:
            return expm1(self.log_moment(2)) / square(self.exponent())

        return branch(self.is_narrow(), lambda self: self.expm1_difference(2)[1], wide, self)

    def skewness_from_cumulants(self) -> Array:
        """The skewness, where it exists."""

        def narrow(self: PowerMoments) -> Array:
            (u, second), (_, third) = self.expm1_difference(2), self.expm1_difference(3)
            lead = self.exponent() * (3 + u) * second
            return (lead + _integer_power(1 + u, 3) * third / second) / sqrt(second)

        def wide(self: PowerMoments) -> Array:
            second, third = self.log_moment(2), self.log_moment(3)
            central = 2 * expm1(-third) - 3 * expm1(second - third)
            spread = -expm1(-second)
            return (
                side(self.exponent()) * exp(third - 1.5 * second) * central / spread / sqrt(spread)
            )

        return branch(self.is_narrow(), narrow, wide, self)

    def kurtosis_from_cumulants(self) -> Array:
        """The excess kurtosis, where it exists."""

        def narrow(self: PowerMoments) -> Array:
            (u, second), (v, third), (_, fourth) = map(self.expm1_difference, (2, 3, 4))
            cube = _integer_power(1 + u, 3)
            skew = self.exponent() * cube * third / second
            mixed = skew * (4 * polynomial(u, [3, 3, 1]) + skew * polynomial(v, [6, 4, 1]))
            lead = square(cube * square(1 + v) / second) * fourth
            return lead + mixed + polynomial(u, [0, 16, 15, 6, 1])

        def wide(self: PowerMoments) -> Array:
            second, third, fourth = map(self.log_moment, (2, 3, 4))
            central = 6 * expm1(second - fourth) - 4 * expm1(third - fourth) - 3 * expm1(-fourth)
            return exp(fourth - 2 * second) * central / square(expm1(-second)) - 3

        return branch(self.is_narrow(), narrow, wide, self)

    def expm1_difference(self, order: int) -> tuple[Array, Array]:
        """exp(D) - 1 for the forward difference D of this order, and that divided by b^order."""
        scaled, unit = self.forward_difference(order), _integer_power(self.exponent(), order)
        scaled = scaled * exprel(scaled * unit)
        return scaled * unit, scaled


class ExactDifferences(PowerMoments):
    """A family whose `forward_difference` is accurate for a step of any size."""

    def is_narrow(self) -> Mask:
        return self.log_moment(2) < _NARROW_DIFFERENCE

    def log_moment(self, order: int) -> Array:
        return sum(
            math.comb(order, n) * self.forward_difference(n) * _integer_power(self.exponent(), n)
            for n in range(2, order + 1)
        )

    def relative_variance(self) -> Array:
        return self.expm1_difference(2)[1]


@cache
def difference_series(taylor: Callable[[int], float], order: int) -> list[float]:
    """The series of `forward_difference`, from the Taylor coefficient of K at each power."""
    weights = [(-1) ** (order - j) * math.comb(order, j) for j in range(order + 1)]
    return [
        taylor(power) * sum(weight * j**power for j, weight in enumerate(weights))
        for power in range(order, _TERMS_PER_ORDER * (order + 1))
    ]


def _integer_power(x: Array, order: int) -> Array:
    return math.prod([x] * order)
