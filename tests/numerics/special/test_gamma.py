"""The gamma function's relatives and their derivatives, against mpmath."""

from itertools import product

import numpy as np
import pytest
from mpmath import mp

from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.extended_range import with_extended_range
from variate.numerics.special.gamma import digamma, log_gamma, log_gamma_1p, trigamma
from variate.numerics.special.gamma_differences import digamma_difference, log_gamma_difference
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.stirling import stirling_derivative, stirling_remainder

SIZES = [1e-305, 1e-9, 0.03, 0.7, 0.9, 1.2, 1.7, 3.3, 9.99, 10.0, 47.5, 3e14, 1e150]
SINGLES = [(x,) for x in SIZES]
STEPS = [*product(SIZES[1:], [1e-30, 1e-3, 0.5, 12.0, 1e17]), (2.5, -0.5), (1e9, -1e9 + 0.25)]
PAIRS = [(k, k * ratio) for k in SIZES for ratio in (1e-3, 0.59, 0.61, 1 + 1e-9, 1.39, 1.41, 50)]

DEFINITIONS = {
    log_gamma: (mp.loggamma, [*SINGLES, (5e-324,), (1e304,)]),
    digamma: (mp.digamma, SINGLES),
    trigamma: (lambda x: mp.psi(1, x), SINGLES),
    log_gamma_1p: (lambda x: mp.loggamma(1 + x), [*SINGLES[1:], (-0.199,), (0.199,), (-0.9,)]),
    stirling_remainder: (
        lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2,
        SINGLES[:-1],
    ),
    stirling_derivative: (lambda x: mp.digamma(x) - mp.log(x) + 0.5 / x, SINGLES[:-1]),
    deviance: (lambda k, m: k * mp.log(k / m) + m - k, PAIRS),
    log_gamma_difference: (lambda x, h: mp.loggamma(x + h) - mp.loggamma(x), STEPS),
    digamma_difference: (lambda x, h: mp.digamma(x + h) - mp.digamma(x), STEPS),
}


@pytest.mark.parametrize("function", DEFINITIONS, ids=lambda function: function.__name__)
def test_values_and_derivatives(function):
    definition, cases = DEFINITIONS[function]

    def kernel(block):
        result = function(*(Dual(x, {axis: ONE}) for axis, x in block.items()))
        return [result.value, *(result.tangents[axis] for axis in block)]

    values, *derivatives = with_extended_range(kernel, dict(enumerate(np.array(cases).T)))
    with mp.workdps(400):
        for row, case in enumerate(cases):
            point = [mp.mpf(x) for x in case]
            want = definition(*point)
            assert values[row] == pytest.approx(float(want), rel=2e-14, abs=1e-320), case
            for axis, x in enumerate(point):
                moved = definition(*point[:axis], x + x * 1e-40, *point[axis + 1 :])
                derivative = float((moved - want) / (x * 1e-40))
                assert derivatives[axis][row] == pytest.approx(derivative, rel=1e-11, abs=1e-320), (
                    case
                )


def test_the_deviance_of_nothing_is_the_mean():
    with np.errstate(all="ignore"):
        assert deviance(0.0, np.array([0.0, 2.5])).tolist() == [0, 2.5]
