from math import inf, pi

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate.algorithms.integration.driver import integrate
from variate.algorithms.integration.evaluator import Term
from variate.core.support import Breakpoints, Centre, Point
from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.elementary import exp, kinked_abs, log


def total(function, lower, upper, *arguments):
    def terms(x, *arguments):
        return [Term(function(x.rounded(), *arguments))]

    known = Breakpoints([Centre(Point(1.0), 1.0)], [Point(lower), Point(upper)])
    return integrate(terms, Point(lower), Point(upper), known, *arguments)[0]


@pytest.mark.parametrize(
    ("function", "lower", "upper", "want"),
    [
        (np.sin, 0.0, pi, 2),
        (log, 0.0, 1.0, -1),
        (lambda x: exp(-0.9999 * log(x)), 0.0, 1.0, 1 / (1 - 0.9999)),
        (lambda x: exp(-1.001 * log(x)), 1.0, inf, 1 / (1.001 - 1)),
        (lambda x: 1 / (x * log(x) * log(x) * log(x)), np.e, inf, 0.5),
        (lambda x: exp(-x), 0.0, 1e300, 1),
        (lambda x: 1 / (1 + x * x), -inf, inf, pi),
    ],
)
def test_known_integrals(function, lower, upper, want):
    assert total(function, lower, upper) == pytest.approx(want, rel=1e-11)


@pytest.mark.parametrize("function", [lambda x: 1 / x, lambda x: np.sin(1e6 * x) / (x * x)])
def test_what_does_not_converge_is_nan(function):
    assert np.isnan(total(function, 1.0, inf))


def test_a_kink_is_found_wherever_it_lies():
    kinks = np.append(np.random.default_rng(0).uniform(0, 3, 500), 1 + np.geomspace(1e-9, 0.1, 30))
    found = total(lambda x, at: kinked_abs(x - at), 0.0, 3.0, Dual(kinks, {"at": ONE}))
    assert_allclose(found.value, (kinks**2 + (3 - kinks) ** 2) / 2, rtol=1e-10)
    assert_allclose(found.tangents["at"], 2 * kinks - 3, atol=1e-9)


def test_derivatives_in_arguments_and_limits():
    lower, upper = Dual(0.5, {"lower": ONE}), Dual(np.array([3.0, inf]), {"upper": ONE})
    found = total(lambda x, rate: exp(-rate * x), lower, upper, Dual(2.0, {"rate": ONE})).tangents
    assert_allclose(found["rate"], [1.75 * np.exp(-6) - 0.5 / np.e, -0.5 / np.e], rtol=1e-13)
    assert_allclose(found["lower"], -1 / np.e, rtol=1e-13)
    assert_allclose(found["upper"], [np.exp(-6), 0], rtol=1e-13)


def test_an_element_has_the_same_bits_alone_in_a_block_and_with_derivatives():
    def decay(x, rate):
        return exp(-rate * x)

    rates = np.geomspace(1e-9, 1e9, 700)
    block = total(decay, 0.0, inf, Dual(rates, {"rate": ONE}))
    assert_allclose(block.value, 1 / rates, rtol=1e-13)
    assert_array_equal(block.value[::50], [total(decay, 0.0, inf, rate) for rate in rates[::50]])
