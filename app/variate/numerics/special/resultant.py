"""The mean and the variance of cos θ under a von Mises distribution about 0."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import square
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.special.noncentral_gamma import bessel_series

_LARGE, _TERMS = 25.0, 24


def _asymptotic_series() -> list[float]:
    """κ·(1 - A) in powers of 1/κ, from the Riccati equation A′ = 1 - A/κ - A²."""
    series = [0.5]
    for n in range(_TERMS - 1):
        convolution = sum(a * b for a, b in zip(series, reversed(series), strict=True))
        series.append((n * series[-1] + convolution) / 2)
    return series


_SHORTFALL = _asymptotic_series()
_VARIANCE = [n * coefficient for n, coefficient in enumerate(_SHORTFALL, 1)]


def cosine_moments(kappa: Array) -> tuple[Array, Array, Array]:
    """The mean A = I₁(κ) / I₀(κ), then 1 - A, and the variance A′. All are differentiable."""

    def large(kappa: Array) -> tuple[Array, Array, Array]:
        inverse = 1 / kappa
        shortfall = inverse * polynomial(inverse, _SHORTFALL)
        return 1 - shortfall, shortfall, square(inverse) * polynomial(inverse, _VARIANCE)

    def small(kappa: Array) -> tuple[Array, Array, Array]:
        product = square(0.5 * kappa)
        rate = 0.5 * (1 + bessel_series(2.0, product)) / (1 + bessel_series(1.0, product))
        mean = kappa * rate
        return mean, 1 - mean, (1 - mean) * (1 + mean) - rate

    mean, shortfall, variance = branch(kappa >= _LARGE, large, small, kappa)
    return mean, shortfall, variance
