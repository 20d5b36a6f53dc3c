"""Inputs of the kinds that other libraries get wrong. The answers are mpmath's, at 150 digits."""

from math import inf

import numpy as np
import pytest

from variate import Laplace, Pareto

VALUES = [
    (Pareto(3.5, 2.25), "log_prob", 1.75, -inf),
    (Pareto(6.0, 1.5), "prob", 0.75, 0.0),
    (Pareto(2.5, 1.25), "cdf", -4.0, 0.0),
    (Pareto(0.7, 5.5), "prob", 0.7, 7.857142857142858),
    (Pareto(7.3, 1.9), "log_prob", 7.3, -1.3460204619819507),
    (Pareto(0.4, 3.5), "sf", 700000000000.0, 1.410479666040265e-43),
    (Pareto(2.2, 4.5), "isf", 3e-60, 37130352192797.78),
    (Pareto(0.7, 2.5), "log_cdf", 0.700000000003, -25.25942826585181),
    (Pareto(0.7, 2.5), "log_sf", 0.700000000003, -1.0714445204055962e-11),
    (Pareto(1e-150, 0.5), "isf", 1e-200, 1.0000000000000001e250),
    (Pareto(1.25, 6.0), "log_cdf", 40000000.0, -9.313225746154785e-46),
    (Pareto(2.0, 45.0), "log_prob", 3000000000000.0, -1286.5648509964783),
    (Pareto(3e-120, 4.0), "prob", 5e-90, 1.0368e-31),
    (Pareto(1e-250, 0.25), "log_prob", 1e120, -490.6856266223546),
    (Pareto(1e-220, 3.0), "prob", 1e-130, 2.999999999999999e-140),
    (Pareto(0.125, 0.75), "log_prob", 0.2, 0.9692531180480177),
    (Pareto(4.5, 1.75), "entropy", None, 2.5158901802694227),
    (Pareto(3.5, 4.25), "mean", None, 4.576923076923077),
    (Pareto(2.0, 0.8), "mean", None, inf),
    (Pareto(1.5, 3.125), "skewness", None, 39.6),
    (Pareto(1.5, 4.25), "excess_kurtosis", None, 304.16470588235296),
    (Laplace(-2.0, 3.0), "isf", 4e-70, 475.3045449037101),
    (Laplace(2.0, 0.5), "cdf", -28.0, 4.37825538134826e-27),
    (Laplace(3.0, 2.0), "log_cdf", -2500.0, -1252.19314718056),
    (Laplace(-1.0, 0.25), "log_sf", 640.0, -2564.69314718056),
    (Laplace(0.5, 1.5), "log_sf", -70.0, -1.9369988143435934e-21),
    (Laplace(4.0, 0.125), "log_prob", 150.0, -1166.6137056388802),
    (Laplace(-3.0, 2.5), "icdf", 0.15, -6.00993201081484),
    (Laplace(-3.0, 2.5), "icdf", 0.93, 1.9152821409320837),
    (Laplace(-1.25e308, 1e308), "cdf", 1.5e308, 0.9680360693966462),
    (Laplace(-1.25e308, 1e308), "log_prob", 1.5e308, -712.639355822726),
]
DERIVATIVES = [
    (Pareto(1.75, 2.5), "log_prob", 6.0, "alpha", -0.8321436812926323),
    (Pareto(2.0, 45.0), "log_sf", 3000000000000.0, "alpha", -28.03648622403671),
    (Laplace(1.5, 2.0), "cdf", 1.5, "value", 0.25),
    (Laplace(1.5, 2.0), "cdf", 1.5, "loc", -0.25),
    (Laplace(0.0, 1.0), "cdf", 900.0, "scale", 0.0),
    (Laplace(0.0, 1.0), "cdf", -55.0, "value", 6.497907125037516e-25),
]


@pytest.mark.parametrize(("distribution", "operation", "value", "want"), VALUES, ids=str)
def test_value(distribution, operation, value, want):
    got = distribution.evaluate([operation], value)[operation]
    assert got == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "wrt", "want"), DERIVATIVES, ids=str
)
def test_derivative(distribution, operation, value, wrt, want):
    got = distribution.gradient(operation, value).gradient[wrt]
    assert got == pytest.approx(want, rel=1e-10, abs=0)


@pytest.mark.parametrize("distribution", [Pareto(2, 3), Laplace(1, 4)], ids=str)
def test_a_draw_is_the_quantile_of_its_uniform(distribution):
    words = np.random.PCG64DXSM(11).random_raw(200_003)[3:]
    uniforms = ((words >> np.uint64(12)) + 0.5) / 2**52
    draws = distribution.sample(200_000, seed=11, offset=3)
    np.testing.assert_array_equal(draws, distribution.icdf(uniforms))


def test_the_derivative_of_a_moment_that_diverges_is_nan():
    result, gradient = Pareto(1, [1, 2]).gradient("mean")
    np.testing.assert_array_equal(result, [inf, 2])
    np.testing.assert_array_equal(list(gradient.values()), [[np.nan, 2], [np.nan, -1]])


def test_a_kink_has_the_mean_of_its_two_derivatives():
    assert Laplace(3, 2).gradient("log_prob", 3).gradient == {"loc": 0, "scale": -0.5, "value": 0}
