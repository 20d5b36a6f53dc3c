"""Mills' ratio M(z) = Φ(-z) / φ(z), and the normal hazard 1/M, for any real z.

They come from the rest g of Laplace's continued fraction, 1/M = z + 1/(z + g) (DLMF 7.9.1). So the
mean excess h = 1/M - z and its derivative h·(h - g) need no subtraction of nearly equal numbers.
"""

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, log, log1p, square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.normal import LOG_SQRT_2PI, SQRT_2PI

# g on [0, ∞), fitted by least squares to a relative error of 2e-18.
_NUMERATOR = (
    1.2533141373155003, 1.701615130100839, 1.179143132115641, 0.5398831666856034,
    0.17954897003324322, 0.04526093085910472, 0.008797188461244559, 0.0013175829709771152,
    0.00014929431139296267, 1.2245662986315306e-05, 6.601505130087334e-07, 1.801540220787965e-08,
)  # fmt: skip
_DENOMINATOR = (
    1.0, 1.700147425026249, 1.4522477330253523, 0.8137337161132403, 0.3305767659885155,
    0.10211014944684192, 0.024534338751882087, 0.004618574794436636, 0.0006770518875569081,
    7.563738146598075e-05, 6.149854596469517e-06, 3.3007525650436667e-07, 9.007701103939824e-09,
)  # fmt: skip
# Beyond this, g is 2/z to double precision.
_ASYMPTOTE = 1e9


def positive_mills_ratio(z: Array) -> Array:
    """M(z) for a constant z ≥ 0.

    >>> print(positive_mills_ratio(np.array([0.0, 100.0])).round(9))
    [1.25331414 0.009999  ]
    """
    return 1 / (z + 1 / (z + _rest(z)))


def _hazard_derivative(hazard: Array, z: Array) -> Array:
    return hazard * mean_excess(z)


@primitive(_hazard_derivative)
def normal_hazard(z: Array) -> Array:
    """φ(z) / Φ(-z)."""
    return branch(z < 0, _hazard_below, lambda z: z + 1 / (z + _rest(z)), z)


def _mean_excess_derivative(h: Array, z: Array) -> Array:
    return branch(
        z < 0, lambda h, z: h * _hazard_below(z) - 1, lambda h, z: h * (h - _rest(z)), h, z
    )


@primitive(_mean_excess_derivative)
def mean_excess(z: Array) -> Array:
    """E[Z - z | Z > z], which is the hazard less z."""
    return branch(z < 0, lambda z: _hazard_below(z) - z, lambda z: 1 / (z + _rest(z)), z)


@primitive(lambda y, z: -mean_excess(z))
def log_mills_ratio(z: Array) -> Array:
    """log M(z)."""
    return branch(
        z < 0,
        lambda z: 0.5 * square(z) + LOG_SQRT_2PI + _log_sf_below(z),
        lambda z: log(positive_mills_ratio(z)),
        z,
    )


@primitive(lambda y, z: -normal_hazard(z))
def normal_log_sf(z: Array) -> Array:
    """log Φ(-z), in arithmetic that a compiled loop does a vector at a time."""

    def above(z: Array) -> Array:
        return log(positive_mills_ratio(z)) - (0.5 * square(z) + LOG_SQRT_2PI)

    return branch(z < 0, _log_sf_below, above, z)


def _rest(z: Array) -> Array:
    bounded = narrow(np.minimum(z, _ASYMPTOTE))
    rest = polynomial(bounded, _NUMERATOR) / polynomial(bounded, _DENOMINATOR)
    return rest * (_ASYMPTOTE / np.maximum(z, _ASYMPTOTE))


def _log_sf_below(z: Array) -> Array:
    return log1p(exp(-0.5 * square(z)) * positive_mills_ratio(-z) * (-1 / SQRT_2PI))


def _hazard_below(z: Array) -> Array:
    density = exp(-0.5 * square(z)) * (1 / SQRT_2PI)
    return density / (1 - density * positive_mills_ratio(-z))
