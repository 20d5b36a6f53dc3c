from math import inf, nan, pi

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate.families.continuous.pareto import ParetoFormulas
from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.quadrature import integrate


@pytest.fixture(autouse=True)
def _as_in_a_kernel():
    with np.errstate(all="ignore"):
        yield


def decay(x, rate):
    return exp(-rate * x)


@pytest.mark.parametrize(
    ("integrand", "lower", "upper", "want"),
    [
        (np.sin, 0.0, pi, 2),
        (np.sin, pi, 0.0, -2),
        (np.log, 0.0, 1.0, -1),
        (np.log, 0.0, 0.0, 0),
        (lambda x: x**-0.9, 0.0, 1.0, 10),
        (lambda x: (-x) ** -0.9, -1.0, 0.0, 10),
        (lambda x: x**-1.1, 1.0, inf, 10),
        (np.exp, -inf, 0.0, 1),
        (lambda x: np.exp(-x), 0.0, 1e200, 1),
        (lambda x: 1 / (1 + (x - 1) ** 2), -inf, inf, pi),
        (lambda x: 3.0, 1.0, 5.0, 12),
    ],
)
def test_known_integrals(integrand, lower, upper, want):
    assert integrate(integrand, lower, upper) == pytest.approx(want, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("integrand", "lower", "upper"),
    [
        (lambda x: 1 / x, 1.0, inf),
        (lambda x: x**-1.001, 1.0, inf),
        (lambda x: 1 / x, 0.0, inf),
        (lambda x: (1 - x) ** -0.5, 0.0, 1.0),
        (lambda x: abs(x - 0.3), 0.0, 1.0),
        (lambda x: np.sin(1e6 * x), 0.0, 1.0),
        (np.exp, 0.0, nan),
    ],
)
def test_what_cannot_be_reached_is_nan(integrand, lower, upper):
    assert np.isnan(integrate(integrand, lower, upper))


def test_derivatives_in_arguments_and_limits():
    lower, upper = Dual(1.0, {"lower": ONE}), Dual(np.array([100.0, inf]), {"upper": ONE})
    derivatives = integrate(decay, lower, upper, Dual(2.0, {"rate": ONE})).tangents
    assert_allclose(derivatives["rate"], -0.75 * np.exp(-2), rtol=1e-14)
    assert_allclose(derivatives["lower"], -np.exp(-2), rtol=1e-14)
    assert_allclose(derivatives["upper"], [np.exp(-200), 0], rtol=1e-14)


def test_a_derivative_that_diverges_spares_the_value():
    result = integrate(lambda x, shift: log(x + shift), 0.0, 1.0, Dual(0.0, {"shift": ONE}))
    assert result.value == pytest.approx(-1, rel=1e-14)
    assert np.isnan(result.tangents["shift"])


def test_an_element_is_the_same_alone_in_a_block_and_with_derivatives():
    rates = np.geomspace(1e-9, 1e9, 700)
    block = integrate(decay, 0.0, inf, Dual(rates, {"rate": ONE}))
    assert_allclose(block.value, 1 / rates, rtol=1e-14)
    assert_array_equal(block.value[::50], [integrate(decay, 0.0, inf, r) for r in rates[::50]])


def test_a_family_may_be_an_argument():
    scale, alpha = np.array([1e-20, 3.0]), np.array([1.5, 40.0])
    family = ParetoFormulas(scale=scale, alpha=alpha)
    result = integrate(lambda x, family: family.sf(x), scale, inf, family, scale=scale)
    assert_allclose(result, scale / (alpha - 1), rtol=1e-13)


def test_wide_numbers_keep_their_range():
    result = integrate(lambda x, shift: exp(shift - x), 0.0, inf, Wide(np.array([-900.0, 900.0])))
    assert_allclose(narrow(log(result)), [-900, 900], rtol=1e-14)
