"""The standard normal distribution: its density, tails and quantiles, with their derivatives."""

import math

from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import polynomial

SQRT_2PI = math.sqrt(2 * math.pi)
LOG_SQRT_2PI = math.log(2 * math.pi) / 2
SQRT_HALF = math.sqrt(0.5)

# Beyond this many standard deviations, Mills' ratio is 1/z to double precision.
_MILLS_ASYMPTOTE = 1e8
# SciPy takes only doubles, so a probability below this is passed to it as a logarithm.
_NEAR_UNDERFLOW = 1e-300

# For |z| up to this, NumPy evaluates a rational function in half the time that SciPy's Φ takes. It
# is (Φ(z) - ½) / z in powers of z², fitted by least squares to a relative error of 1e-16.
_CENTRAL_Z = 2.5
_NUMERATOR = (
    0.39894228040143265, 0.03315678384471802, 0.004711650007790923, 0.00017475249292150114,
    7.798247385886077e-06, 1.2305368868868233e-07, 7.237474997056325e-10,
)  # fmt: skip
_DENOMINATOR = (
    1.0, 0.24977839854765885, 0.02844008822103729, 0.0019097847555504248,
    8.087880077473e-05, 2.0871502925333853e-06, 2.637093188360325e-08,
)  # fmt: skip
# Likewise for |q| up to this: Φ⁻¹(½ + q) / q as a rational function of (15/32)² - q².
_CENTRAL_MASS = 15 / 32
_QUANTILE_NUMERATOR = (
    3.973827983832856, 410.5702756025935, 16739.959708649585, 344644.058148688, 3820105.3544801604,
    22621822.711543713, 67295630.27027002, 88203935.51660904, 38684632.94253436, 2504660.420709244,
)  # fmt: skip
_QUANTILE_DENOMINATOR = (
    1.0, 109.17918382434591, 4757.568238449873, 106282.20337967796, 1305180.1828811725,
    8821295.087969355, 31326324.42593297, 52836419.198439576, 34718659.49379149, 5558331.540768271,
)  # fmt: skip


@primitive(lambda y, z: -z * y)
def normal_density(z: Array) -> Array:
    """φ(z)."""
    return exp(-0.5 * z * z) / SQRT_2PI


@primitive(lambda y, z: -z)
def normal_log_density(z: Array) -> Array:
    """log φ(z)."""
    return -0.5 * z * z - LOG_SQRT_2PI


@primitive(lambda y, z: normal_density(z))
def normal_cdf(z: Array) -> Array:
    """Φ(z). It is 0 below 1e-310 even in extended range, so use `normal_log_cdf` there."""
    return patch(0.5 + _central_mass(z), z * z > _CENTRAL_Z**2, special.ndtr, z)


@primitive(lambda y, z: 2 * normal_density(z))
def central_share(z: Array) -> Array:
    """Φ(z) - Φ(-z)."""
    return patch(2 * _central_mass(z), z * z > _CENTRAL_Z**2, special.erf, SQRT_HALF * z)


@primitive(lambda z, p: 0.5 / normal_density(z))
def central_quantile(p: Array) -> Array:
    """The z with Φ(z) - Φ(-z) = p."""
    far = p > 2 * _CENTRAL_MASS
    return patch(_rational_quantile(0.5 * p), far, lambda p: -special.ndtri(0.5 - 0.5 * p), p)


@primitive(lambda y, z: _density_over_cdf(z, y))
def normal_log_cdf(z: Array) -> Array:
    """log Φ(z)."""
    return special.log_ndtr(z)


@primitive(lambda z, p: 1 / normal_density(z))
def normal_quantile(p: Array) -> Array:
    """The z with Φ(z) = p."""
    q = p - 0.5
    return patch(_rational_quantile(q), abs(q) > _CENTRAL_MASS, _tail_quantile, p)


@primitive(lambda z, log_p: 1 / _density_over_cdf(z, log_p))
def normal_quantile_from_log(log_p: Array) -> Array:
    """The z with log Φ(z) = log_p."""
    z = special.ndtri_exp(log_p)
    # Past underflow SciPy keeps only 12 digits, and one Newton step restores the rest.
    inexact = (log_p < math.log(_NEAR_UNDERFLOW)) & (z > -_MILLS_ASYMPTOTE)
    return patch(z, inexact, _newton_step, z, log_p)


def _central_mass(z: Array) -> Array:
    squared = z * z
    return z * polynomial(squared, _NUMERATOR) / polynomial(squared, _DENOMINATOR)


@fused
def _rational_quantile(q: Array) -> Array:
    r = _CENTRAL_MASS**2 - q * q
    return q * polynomial(r, _QUANTILE_NUMERATOR) / polynomial(r, _QUANTILE_DENOMINATOR)


def _tail_quantile(p: Array) -> Array:
    return patch(
        special.ndtri(p), p < _NEAR_UNDERFLOW, lambda p: normal_quantile_from_log(log(p)), p
    )


def _newton_step(z: Array, log_p: Array) -> Array:
    return z - (normal_log_cdf(z) - log_p) * _mills_ratio(-z)


def _density_over_cdf(z: Array, log_cdf: Array) -> Array:
    return branch(
        z < -5,
        lambda z, _: 1 / _mills_ratio(-z),
        lambda z, log_cdf: exp(-0.5 * z * z - log_cdf) / SQRT_2PI,
        z,
        log_cdf,
    )


def _mills_ratio(z: Array) -> Array:
    """Φ(-z) / φ(z)."""
    return patch(
        SQRT_2PI / 2 * special.erfcx(SQRT_HALF * z), z > _MILLS_ASYMPTOTE, lambda z: 1 / z, z
    )
