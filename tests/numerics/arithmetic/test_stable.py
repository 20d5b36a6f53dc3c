"""The stable forms and their derivatives against their textbook forms in mpmath."""

from math import inf

import numpy as np
import pytest
from mpmath import mp

from variate.numerics.arithmetic import stable
from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.extended_range import with_extended_range

SIZES = [1e-140, 1e-9, 0.015, 0.016, 0.39, 0.41, 0.66, 0.67, 1 - 1e-9]
ABOVE_MINUS_ONE = [*SIZES, *(-size for size in SIZES), 30.0, 700.0]
REAL = [*ABOVE_MINUS_ONE, 0.0, -30.0, -700.0]


def derivatives_of(function, *arguments):
    """The value, then the derivative in each argument."""

    def kernel(block):
        result = function(*(Dual(x, {name: ONE}) for name, x in block.items()))
        return [result.value, *(result.tangents[name] for name in block)]

    return with_extended_range(
        kernel, {str(i): np.array(x, float) for i, x in enumerate(arguments)}
    )


@pytest.mark.parametrize(
    ("function", "textbook", "points"),
    [
        (stable.arctan, mp.atan, [*REAL, 1e150]),
        (stable.sigmoid, lambda x: 1 / (1 + mp.exp(-x)), REAL),
        (stable.softplus, lambda x: mp.log(1 + mp.exp(x)), [*REAL, 1e5]),
        (stable.log_sigmoid, lambda x: -mp.log(1 + mp.exp(-x)), [*REAL, -1e5]),
        (stable.logit, lambda p: mp.log(p / (1 - p)), [*SIZES, 0.5 - 1e-13]),
        (stable.log1pmx, lambda x: mp.log(1 + x) - x, ABOVE_MINUS_ONE),
        (stable.exprel, lambda x: mp.expm1(x) / x if x else mp.one, [*REAL, 712.0]),
        (stable.log1prel, lambda x: mp.log1p(x) / x if x else mp.one, [*ABOVE_MINUS_ONE, 0.0]),
    ],
)
def test_values_and_derivatives(function, textbook, points):
    values, derivatives = derivatives_of(function, points)
    with mp.workdps(400):
        want_values = [float(textbook(mp.mpf(x))) for x in points]
        want_derivatives = [float(mp.diff(textbook, mp.mpf(x))) for x in points]
    assert values == pytest.approx(want_values, rel=1e-15, abs=0)
    assert derivatives == pytest.approx(want_derivatives, rel=1e-13, abs=0)


def test_log_add_exp_takes_infinities():
    value, first, second = derivatives_of(stable.log_add_exp, [-inf, -inf, 1e3], [-inf, 2, 1e3])
    assert value.tolist() == [-inf, 2, 1e3 + np.log(2)]
    assert first.tolist() == [0.5, 0, 0.5]
    assert second.tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize(("function", "zero"), [(stable.xlogy, 0), (stable.xlog1py, -1)])
def test_a_factor_of_zero_beats_an_infinite_logarithm(function, zero):
    value, in_x, in_y = derivatives_of(function, [0, 3], [zero, zero + 2])
    assert value == pytest.approx([0, 3 * np.log(2)])
    assert in_x == pytest.approx([-inf, np.log(2)])
    assert in_y.tolist() == [0, 1.5]
