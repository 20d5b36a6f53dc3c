"""The moments of θ and of cos θ under a von Mises distribution about 0."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import square
from variate.numerics.arithmetic.stable import polynomial, rational
from variate.numerics.special.noncentral_gamma import bessel_series

_LARGE, _TERMS = 25.0, 24
# Numerators and denominators in κ, fitted by least squares to 4e-15 on [0, ∞). The Fourier series
# of these moments would cancel by a factor of κ³.
_ANGLE_VARIANCE = (
    (3.289868133696453, -0.44003997725130034, 0.33564269051992723, 0.027295985502034735,
     0.013964537057992653, 0.002379676347549975, 0.00045290860573507415, 6.932905642311591e-05,
     9.539825448379398e-06, 1.1609386821102971e-06, 1.2593093849110674e-07, 1.2400641771368627e-08,
     1.038537903838122e-09, 9.33862542681553e-11, 4.172005229597236e-12, 6.00215764658252e-13,
     -2.5543436929726213e-15, 2.1693787708888305e-15),
    (1.0, 0.47417098781886496, 0.35228909459569485, 0.13127032540697642, 0.04209866850819395,
     0.010608316977064368, 0.0022541427227716518, 0.000408632883587264, 6.436869647416051e-05,
     8.909381701771594e-06, 1.093894210400485e-06, 1.193768366202453e-07, 1.1851613405367463e-08,
     9.90349013898373e-10, 9.112412582523866e-11, 3.871648062749963e-12, 6.008602010345772e-13,
     -3.639033078420105e-15, 2.169378770888831e-15),
)  # fmt: skip
_ANGLE_KURTOSIS = (
    (-1.2000000000000004, 1.5192366588336694, -0.5786081727723089, 0.19519343824013682,
     -0.03999997567141473, 0.006179792216798088, -0.0005643886440551915, 5.076912653719663e-05,
     -1.4904168464487175e-06, 2.3310662657178985e-07, 1.4268636265443033e-08, 1.401242362367226e-09,
     3.6697488688147346e-10, -3.750479122020603e-11, 1.4644498447497147e-11, -2.073266348625951e-12,
     2.7920202053241197e-13, -2.3256518615116022e-14, 1.5389539194142426e-15, -5.94968169816374e-17,
     1.510794855029909e-18),
    (1.0, -0.63400794689287, 0.34266823347086706, -0.09010144663845573, 0.022568701311055546,
     -0.0024812170917693894, 0.0004330645501369325, 2.6369507155000827e-06, 5.343620952916796e-06,
     6.009717768423171e-07, 9.552671692880428e-08, 1.430786229999426e-08, 6.002147805786564e-10,
     4.291999281962319e-10, -6.490070693901566e-11, 1.849641720120658e-11, -2.606440420415165e-12,
     3.2392023085828306e-13, -2.6262990097686673e-14, 1.6559961100495318e-15,
     -6.251840669171328e-17, 1.5107948550299106e-18),
)  # fmt: skip


def _asymptotic_series() -> list[float]:
    """κ·(1 - A) in powers of 1/κ, from the Riccati equation A′ = 1 - A/κ - A²."""
    series = [0.5]
    for n in range(_TERMS - 1):
        convolution = sum(a * b for a, b in zip(series, reversed(series), strict=True))
        series.append((n * series[-1] + convolution) / 2)
    return series


_SHORTFALL = _asymptotic_series()
_VARIANCE = [n * coefficient for n, coefficient in enumerate(_SHORTFALL, 1)]


def angle_variance(kappa: Array) -> Array:
    """The variance of θ on [-π, π]."""
    return rational(kappa, *_ANGLE_VARIANCE)


def angle_excess_kurtosis(kappa: Array) -> Array:
    return rational(kappa, *_ANGLE_KURTOSIS)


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
