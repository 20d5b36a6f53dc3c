"""The noncentral t and F and the normal inverse Gaussian: limits, and faults reported elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracles import ORACLES
from tests.oracles.standard import shortfalls
from tests.profiles import is_thorough
from variate import (
    Cauchy,
    FisherSnedecor,
    InvalidInput,
    NoncentralChi2,
    NoncentralF,
    NoncentralT,
    Normal,
    NormalInverseGaussian,
    StudentT,
)

# Each is a kind of fault that was reported in SciPy, Boost or R.
REPORTED = [
    # The tail beyond 0 cancels to noise, or to a negative number.
    ("noncentral_t", (8, 8.25), "prob", -9.0),
    ("noncentral_t", (8, 8.25), "cdf", -9.0),
    ("noncentral_t", (1000, 23), "cdf", -1.0),
    # A Poisson weight underflows, or a hypergeometric function overflows.
    ("noncentral_t", (24, 45), "prob", 40.0),
    ("noncentral_t", (5, 40), "cdf", 38.0),
    ("noncentral_t", (3000, 3), "cdf", 0.1),
    # With no noncentrality the upper tail was negative. Shapes that sum to 1 or 2 divided by 0.
    ("noncentral_f", (1, 7, 0), "sf", 5.6),
    ("noncentral_f", (1, 1, 1), "prob", 1.5),
    ("noncentral_f", (2, 2, 1), "cdf", 1.5),
    # The sum stopped too soon.
    ("noncentral_f", (6, 33, 30.4), "sf", 20.0),
    ("noncentral_f", (3, 10, 3000), "log_cdf", 2.0),
    # Quadrature missed the peak, and the density overflowed.
    ("normal_inverse_gaussian", (0, 1, 0.1, 0.09), "log_cdf", 1500.0),
    ("normal_inverse_gaussian", (0, 10, 1e4, 50), "log_cdf", 0.145),
    ("normal_inverse_gaussian", (0, 1, 1.4e6, 1e6), "prob", 1.0),
]


@pytest.mark.parametrize(("name", "numbers", "operation", "x"), REPORTED)
def test_reported_faults(name, numbers, operation, x):
    oracle = ORACLES[name]
    parameters = dict(zip(oracle.family.parameters, map(float, numbers), strict=True))
    assert shortfalls(oracle, operation, parameters, [x]) == []


@pytest.mark.parametrize(
    ("wide", "limit"),
    [
        (NoncentralT(4.5, 0), StudentT(4.5, 0, 1)),
        (NoncentralT(1e30, -3), Normal(-3, 1)),
        (NoncentralF(3, 9, 0), FisherSnedecor(3, 9)),
        (NoncentralF(1, 1e30, 700), NoncentralChi2(1, 700)),
        (NormalInverseGaussian(1, 1e15, 1e15, 0), Normal(1, 1)),
    ],
    ids=repr,
)
def test_limits(wide, limit):
    levels = [1e-100, 1e-9, 0.3, 0.5 + 2**-40, 0.9]
    assert_allclose(wide.icdf(levels), limit.icdf(levels), rtol=1e-11)
    assert_allclose(wide.isf(levels), limit.isf(levels), rtol=1e-11)
    assert_allclose([wide.mean, wide.variance], [limit.mean, limit.variance], rtol=1e-12)


def test_a_slight_tailweight_leaves_a_cauchy():
    x, outputs = [-1e9, -2, 0.5, 1e9], ["log_prob", "cdf", "sf"]
    got = NormalInverseGaussian(0, 2, 1e-30, 0).evaluate(outputs, x)
    assert_allclose([*got.values()], [*Cauchy(0, 2).evaluate(outputs, x).values()], rtol=1e-12)


@pytest.mark.parametrize("shift", [1e8, 1e20, *[1e60] * is_thorough()])
def test_a_huge_noncentrality_leaves_only_the_denominator(shift):
    # Each variable is then the shift over a chi variable, or the square of that.
    x, denominator = np.array([0.2, 1.1, 1e3]), NoncentralChi2(7, 0)
    want, gradient = denominator.gradient("cdf", 7 / x**2)
    for distribution, point, power in [
        (NoncentralT(7, shift), x * shift, 2),
        (NoncentralF(1, 7, shift**2), (x * shift) ** 2, 1),
    ]:
        got, derivatives = distribution.gradient("sf", point)
        assert_allclose(got, want, rtol=1e-12)
        in_log = derivatives["noncentrality"] * distribution.noncentrality
        assert_allclose(in_log[1:], (power * 7 / x**2 * gradient["value"])[1:], rtol=1e-9)


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_the_mode_follows_any_unit(unit):
    scaled = NormalInverseGaussian(0, 2 * unit, 1.5 / unit, 0.5 / unit)
    assert scaled.mode / unit == pytest.approx(NormalInverseGaussian(0, 2, 1.5, 0.5).mode, 1e-13)


def test_the_short_tail_is_a_power_law_in_the_limit():
    # With this shift it begins only at a probability of 1e-33.
    gradient = NoncentralT(3, -12).gradient("icdf", 1).gradient
    assert gradient == {"df": -np.inf, "noncentrality": np.inf, "value": np.inf}


def test_the_slant_stays_within_the_tailweight():
    with pytest.raises(InvalidInput, match=r"slant\[1\] must be smaller than tailweight"):
        NormalInverseGaussian(0, 1, 2, [1.9, -2])


def test_a_quantile_that_underflows_keeps_its_derivative_in_the_level():
    # The CDF is proportional to x^(3/4), so the quantile here is about 1e-400.
    want = FisherSnedecor(1.5, 9).gradient("icdf", 1e-300).gradient["value"]
    result, gradient = NoncentralF(1.5, 9, 0).gradient("icdf", 1e-300)
    assert result == 0
    assert 0 < gradient["value"] == pytest.approx(want, rel=1e-10, abs=0)
