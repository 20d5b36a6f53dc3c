"""The modified Bessel function K₁ at y > 0, scaled to be 1 at 0 and to grow only as √y."""

from math import factorial

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt, square
from variate.numerics.arithmetic.stable import polynomial, rational

# Below 1, the series in y²/4 of DLMF 10.31.1 and 10.31.2.
_TERMS = range(9)
_DIGAMMA = [sum(1 / k for k in range(1, n + 1)) - float(np.euler_gamma) for n in range(10)]
_I0 = [1 / factorial(n) ** 2 for n in _TERMS]
_I1 = [_I0[n] / (n + 1) for n in _TERMS]
_K0 = [_I0[n] * _DIGAMMA[n] for n in _TERMS]
_K1 = [_I1[n] * (_DIGAMMA[n] + _DIGAMMA[n + 1]) / 2 for n in _TERMS]
# From 1 on, numerators and denominators in 1/y of √y·exp(y)·K₁ and of y·(1 - K₀/K₁). They are
# fitted by least squares, to relative errors of 9e-17 and 2e-16.
_SCALED = (
    (1.2533141373155003, 18.3905151548095, 100.41051985680787, 262.12542678738083,
     350.9445548367054, 240.51187820681008, 79.16564861080927, 10.609590123914014,
     0.3732157794928099),
    (1.0, 14.298508107233651, 74.87125049571472, 182.64217944883066, 218.9744392708968,
     125.29565848081592, 30.616019665200405, 2.4488244329576228, 0.02724644121434176),
)  # fmt: skip
_SHORTFALL = (
    (0.49999999999999994, 8.379669227723483, 51.98552991894975, 151.74172725758962,
     219.31327214053357, 151.50840433941082, 44.06116913111627, 3.862439980653409,
     0.00288846483404456),
    (1.0, 17.5093384554468, 116.35306367953143, 378.60062342819566, 650.8604694192638,
     595.9087059648868, 278.0648171109402, 58.580849564726726, 4.025129720158745),
)  # fmt: skip


@primitive(lambda scaled, y: scaled * k_ratio_shortfall(y))
def scaled_k1(y: Array) -> Array:
    """y·exp(y)·K₁(y).

    >>> print(scaled_k1(np.array([0.5, 2.0])).round(9))
    [1.36550485 2.06695369]
    """
    return branch(
        y < 1,
        lambda y: exp(y) * (1 + _k1_excess(y)),
        lambda y: sqrt(y) * rational(1 / y, *_SCALED),
        y,
    )


@primitive(lambda _, y: -_k_ratio(y))
def log_k1_near_zero(y: Array) -> Array:
    """log(y·K₁(y)), for y < 1."""
    return log1p(_k1_excess(y))


def k_ratio_shortfall(y: Array) -> Array:
    """1 - K₀(y) / K₁(y), which is the derivative of log `scaled_k1`. It is differentiable too."""
    return branch(y < 1, lambda y: 1 - _k_ratio(y), lambda y: rational(1 / y, *_SHORTFALL) / y, y)


def _k1_excess(y: Array) -> Array:
    """y·K₁(y) - 1."""
    quarter = 0.25 * square(y)
    return 2 * quarter * (log(0.5 * y) * polynomial(quarter, _I1) - polynomial(quarter, _K1))


def _k_ratio(y: Array) -> Array:
    quarter = 0.25 * square(y)
    k0 = polynomial(quarter, _K0) - log(0.5 * y) * polynomial(quarter, _I0)
    return y * k0 / (1 + _k1_excess(y))
