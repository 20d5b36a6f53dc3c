"""The complement of Owen's (1956) T function, which keeps its digits where Φ(-h) - 2T cancels.

K(h, a) = Φ(-h) - 2·T(h, a) = (1/π)·∫ exp(-h²·(1 + t²)/2) / (1 + t²) dt, from a to ∞. It is twice
the normal mass of the wedge x > h, y > a·x, whose corner lies at the distance r = h·√(1 + a²).
"""

from math import pi

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.elementary import exp, sqrt, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.mills import positive_mills_ratio
from variate.numerics.special.normal import SQRT_2PI, central_share

# Below this height a·h of the corner, the subtraction of T loses less than eight bits.
_HIGH_CORNER = 2.5
# T's integrand is even, so half of a Gauss-Legendre rule on [-1, 1] is enough.
_LEGENDRE = [
    (float(x * x), float(w)) for x, w in zip(*special.roots_legendre(24), strict=True) if x > 0
]
_LAGUERRE = [
    (2 * float(s), float(w)) for s, w in zip(*special.roots_laguerre(28), strict=True) if w > 1e-18
]


@subroutine
def scaled_wedge(h: Array, a: Array) -> Array:
    """π·K(h, a)·exp(r²/2), for constants h, a ≥ 0.

    >>> print(round(scaled_wedge(np.float64(0), np.float64(1)) / pi, 12))
    0.25
    """
    return branch(a * h < _HIGH_CORNER, _by_subtraction, _from_corner, h, a)


def _by_subtraction(h: Array, a: Array) -> Array:
    """For a > 1 this uses K(h, a) + K(a·h, 1/a) = 2·Φ(-h)·Φ(-a·h), so that T has a short range."""
    is_steep, k = a > 1, a * h
    far, near = np.maximum(h, k), narrow(np.minimum(h, k))
    ratio = where(is_steep, 1 / np.maximum(a, 1.0), a)
    decay, squared, total = -0.5 * square(near), square(narrow(ratio)), 0.0
    for node, weight in _LEGENDRE:
        total = total + weight * exp(decay * node) / (1 + squared * node)
    owen, tail = ratio * total, positive_mills_ratio(far) * (pi / SQRT_2PI)
    difference = branch(
        is_steep,
        lambda t, tail, h: t - tail * central_share(h),
        lambda t, tail, _: tail - t,
        owen,
        tail,
        h,
    )
    return difference * exp(-decay)


def _from_corner(h: Array, a: Array) -> Array:
    """Gauss-Laguerre quadrature in s = h²·(t² - a²)/2."""
    squared_radius = square(h) + square(a * h)
    per_radius, per_height, total = narrow(1 / squared_radius), narrow(1 / square(a * h)), 0.0
    for node, weight in _LAGUERRE:
        total = total + weight / ((1 + node * per_radius) * sqrt(1 + node * per_height))
    return total / (a * squared_radius)
