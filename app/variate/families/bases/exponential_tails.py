"""Layers and shortfalls of tails that decay exponentially in x or in log x."""

from math import factorial, inf
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import expm1
from variate.numerics.arithmetic.stable import NEAR_ZERO, exprel, polynomial

SHORT_EXCESS = 2.0**-8
# The Taylor coefficients of (1 - exprel(-t)) / t.
_MEAN_DECAY_SERIES = [(-1) ** n / factorial(n + 2) for n in range(7)]
# A tail below this loses six bits or more if it is computed as 1 minus the other tail.
_SMALL_TAIL = 2.0**-6


def decay_area(rate: Array, span: Array) -> Array:
    """The integral of exp(-rate·t) from 0 to `span`. It is smooth in the rate through 0."""

    def long(rate: Array, span: Array) -> Array:
        return where(span == inf, 1.0, -expm1(-rate * span)) / rate

    return branch(rate * span > 1, long, lambda rate, span: span * exprel(-rate * span), rate, span)


def mean_over_short_excess(z: Array, xi: Array) -> Array:
    """The mean of (1 + ξ·t)^(-1/ξ) over (0, z) by its Taylor series.

    It needs (1 + |ξ|)·z below `SHORT_EXCESS`. The closed form gives as good a value there, but its
    derivatives cancel.
    """
    total = 1.0
    for n in reversed(range(7)):
        total = 1 - total * z * (1 + n * xi if n else 1.0) / (n + 2)
    return total


def two_sided_layer(family: Any, start: Array, stop: Array, left: Array, right: Array) -> Array:
    """The layer of a Laplace-like family, whose tails have the scales `left` and `right`."""

    def without_cancellation(width: Array, left: Array, above: Array, below: Array) -> Array:
        t = width / left
        fall = where(t < NEAR_ZERO, t * polynomial(t, _MEAN_DECAY_SERIES), 1 - exprel(-t))
        return width * (above + below * fall)

    peak = np.minimum(np.maximum(primal(family.loc), start), stop)
    width, above, below = peak - start, family.sf(peak), family.cdf(peak)
    before = width - below * decay_area(1 / left, width)
    constants = map(primal, (width, left, above, below))
    value = patch_rare(
        primal(before), (above < _SMALL_TAIL) & (width > 0), without_cancellation, *constants
    )
    return with_value(before, value) + above * decay_area(1 / right, stop - peak)


def two_sided_shortfall(quantile: Array, level: Array, left: Array, right: Array) -> Array:
    """The shortfall of a Laplace-like family. It and `quantile` are measured from `loc`."""
    # Below the mode, subtract the part of the mean that lies below the quantile.
    before = (right - left + level * (left - quantile)) / (1 - level)
    return where(quantile < 0, before, quantile + right)
