"""Points outside the support, and input that is missing or invalid, in every family."""

from math import inf, nan

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_array_equal

from tests.oracles.cases import for_each_family, for_each_parameter_set
from variate import InvalidInput
from variate.core.operations import POINTS, QUANTILES, STATISTICS

BELOW = {"log_prob": -inf, "prob": 0, "cdf": 0, "sf": 1, "log_cdf": -inf, "log_sf": 0}
ABOVE = {"log_prob": -inf, "prob": 0, "cdf": 1, "sf": 0, "log_cdf": 0, "log_sf": -inf}


@for_each_parameter_set("typical", core=True)
def test_support_is_the_true_one(oracle, parameters):
    with mp.workdps(oracle.digits):
        want = [float(end) for end in oracle(**parameters).support()]
    assert list(oracle.family(**parameters).support[:2]) == pytest.approx(want, rel=1e-15)


@for_each_parameter_set("typical", core=True)
def test_outside_the_support_the_answer_is_constant(oracle, parameters):
    distribution = oracle.family(**parameters)
    lower, upper, _ = distribution.support
    for end, outward, answers in [(lower, -inf, BELOW), (upper, inf, ABOVE)]:
        points = [np.nextafter(end, outward), end + np.sign(outward) * 2.5, outward]
        # The density of an angle repeats beyond its support.
        for operation in POINTS[2:] if oracle.family.formulas.is_periodic else POINTS:
            result, gradient = distribution.gradient(operation, [distribution.median, *points])
            assert_array_equal(result[1:], answers[operation])
            assert_array_equal([derivatives[1:] for derivatives in gradient.values()], 0)


@for_each_parameter_set("typical", discrete=False)
def test_the_sign_of_zero_makes_no_difference(oracle, parameters):
    distribution = oracle.family(**parameters)
    for operation in POINTS + QUANTILES:
        result, gradient = distribution.gradient(operation, [0.0, -0.0])
        for positive, negative in (result, *gradient.values()):
            assert_array_equal(negative, positive, operation)


@for_each_family(core=True)
def test_nan_in_gives_nan_out(oracle):
    distribution = oracle.family(**oracle.typical[0])
    for operation in POINTS + QUANTILES:
        result, gradient = distribution.gradient(operation, [nan, 0.25])
        for output in (result, *gradient.values()):
            assert np.isnan(output).tolist() == [True, False]


@for_each_family()
@pytest.mark.parametrize("bad", [nan, inf, -inf])
def test_a_bad_parameter_is_refused_or_gives_nan(oracle, bad):
    good = oracle.typical[0]
    for name, number in good.items():
        parameters = good | {name: [number, bad]}
        with pytest.raises(InvalidInput, match=rf"{name}\[1\] must be"):
            oracle.family(**parameters)
        lenient = oracle.family(**parameters, validate_args=False)
        for outputs in (POINTS + STATISTICS, QUANTILES):
            want = oracle.family(**good).evaluate(outputs, 0.25)
            for output, got in lenient.evaluate(outputs, 0.25).items():
                assert_array_equal(got, [want[output], nan])
        assert np.isnan(lenient.sample()).tolist() == [False, True]


@for_each_family()
def test_a_missing_element_stays_missing(oracle):
    good = oracle.typical[0]
    name, number = next(iter(good.items()))
    distribution = oracle.family(**good | {name: np.ma.masked_invalid([nan, number, number])})
    result = distribution.cdf(np.ma.masked_invalid([0.25, 0.25, nan]))
    assert result.tolist() == [None, oracle.family(**good).cdf(0.25), None]
