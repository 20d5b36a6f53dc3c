"""The tangent of a share of a right angle, with all its digits up to the pole."""

from math import pi

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import square
from variate.numerics.arithmetic.stable import polynomial

# The ninth convergent of Lambert's continued fraction. Up to π/4 it is exact in doubles, and it
# is quicker than `np.tan`.
_SINE = [34459425, -4729725, 135135, -990, 1]
_COSINE = [34459425, -16216200, 945945, -13860, 45]


def tangent(share: Array, rest: Array) -> Array:
    """tan(share·π/2) for constants that add up to 1. Only the lesser need be exact."""
    angle = np.minimum(share, rest) * (pi / 2)
    squared = square(angle)
    sine, cosine = angle * polynomial(squared, _SINE), polynomial(squared, _COSINE)
    flat = share < rest
    return where(flat, sine, cosine) / where(flat, cosine, sine)
