"""The tails that the inverse Gaussian and the exponentially modified normal share.

With Mills' ratio M, d > 0 and b = a + d, they are Φ(-a) - E and Φ(a) + E, where E = φ(a)·M(b). The
first is Φ(-a)·(1 - exp(-L)), where L = log M(a) - log M(b) is the integral of the mean excess from
a to b. In that form nothing overflows or cancels.
"""

from typing import NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.elementary import exp, expm1, log, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.special.mills import mean_excess, positive_mills_ratio
from variate.numerics.special.normal import SQRT_2PI

# Over a range shorter than this share of max(a, 1), L is a three-point Gauss-Legendre sum.
_SHORT = 2.0**-6
_NODE = 0.15**0.5
# For a ≤ 0, the sum is the tail to compute once L is above this.
_LONG = 0.5


class TiltedTail(NamedTuple):
    """One tail's logarithm, and E divided by that tail. The ratio is negative for the sum."""

    log: Array
    ratio: Array

    @property
    def is_difference(self) -> Mask:
        return ~np.signbit(self.ratio)


@subroutine
def tilted_tail(a: Array, d: Array) -> TiltedTail:
    """For constants. The difference's derivative is -d·E in a, and E times the mean excess in d."""
    b = a + d
    at_a, at_b = positive_mills_ratio(abs(a)), positive_mills_ratio(abs(b))
    # Below 0, M(t) is exp(t²/2) times √(2π)·Φ(-t). Keep those exponents apart.
    tame_a, tame_b = _tame(a, at_a), _tame(b, at_b)
    exponent = where(b < 0, -d * (a + 0.5 * d), 0.5 * square(np.minimum(a, 0.0)))
    area = exponent + log(tame_a / tame_b)
    area = patch(area, d < _SHORT * np.maximum(a, 1.0), _by_quadrature, a, d)

    def difference(a: Array, area: Array, tame: Array, *_: Array) -> TiltedTail:
        share = -expm1(-area)
        log_tail = log(tame * share / SQRT_2PI) - 0.5 * square(np.maximum(a, 0.0))
        return TiltedTail(log_tail, exp(-area) / share)

    def total(
        a: Array, area: Array, tame: Array, b: Array, mills: Array, tame_b: Array
    ) -> TiltedTail:
        # Φ(a) / E, which is M(-a) / M(b). The sum takes its exponent from the larger term.
        odds = mills / tame_b * exp(-0.5 * square(np.minimum(b, 0.0)))
        factor = (1 + odds) * where(odds > 1, mills, tame) / np.maximum(odds, 1.0)
        exponent = where(odds > 1, 0.5 * square(a), area)
        return TiltedTail(log(factor / SQRT_2PI) - exponent, -1 / (1 + odds))

    is_difference = (a > 0) | (area < _LONG)
    tail: TiltedTail = branch(is_difference, difference, total, a, area, tame_a, b, at_a, tame_b)
    return tail


def _tame(t: Array, mills: Array) -> Array:
    return patch(mills, t < 0, lambda t, mills: SQRT_2PI - exp(-0.5 * square(t)) * mills, t, mills)


def _by_quadrature(a: Array, d: Array) -> Array:
    middle = a + 0.5 * d
    sides = mean_excess(middle - _NODE * d) + mean_excess(middle + _NODE * d)
    return d * (5 / 18 * sides + 4 / 9 * mean_excess(middle))
