"""The tangent of a fraction of a right angle, accurate all the way to the pole."""

from math import pi

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import square
from variate.numerics.arithmetic.stable import polynomial

# The ninth convergent of Lambert's continued fraction (DLMF 4.25.1). Up to π/4 it is accurate to
# double precision, and it is faster than `np.tan`.
_SINE = [34459425, -4729725, 135135, -990, 1]
_COSINE = [34459425, -16216200, 945945, -13860, 45]


def tangent(share: Array, rest: Array) -> Array:
    """tan(share·π/2), for constants with share + rest = 1. Only the smaller need be exact."""
    angle = np.minimum(share, rest) * (pi / 2)
    squared = square(angle)
    sine, cosine = angle * polynomial(squared, _SINE), polynomial(squared, _COSINE)
    is_small = share < rest
    return where(is_small, sine, cosine) / where(is_small, cosine, sine)
