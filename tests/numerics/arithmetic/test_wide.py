import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_array_equal

from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.jit.exponentials import exp, expm1, log, log1p

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RNG = np.random.default_rng(0)
ORDINARY = np.append(
    RNG.normal(size=500) * 10.0 ** RNG.integers(-3, 3, 500), [0, np.inf, -np.inf, np.nan]
)
EXPONENTS = (-(2**40), -3001, -1060, 1025, 3000, 2**40)
UNARY = [exp, expm1, log, log1p, np.sqrt, np.arctan, np.negative, np.abs, np.isfinite]
BINARY = [np.add, np.subtract, np.multiply, np.divide, np.maximum, np.copysign, np.less, np.equal]


@pytest.mark.parametrize("function", UNARY + BINARY)
def test_in_range_it_rounds_as_doubles_do(function):
    operands = [ORDINARY, ORDINARY[:, None]][: function.nin]
    assert_array_equal(narrow(function(*map(Wide, operands))), function(*operands))


@pytest.mark.parametrize(
    ("name", "mantissa", "exponent"),
    [
        *((name, 0.7, e) for name in ("log", "log1p", "sqrt") for e in EXPONENTS),
        *(
            (name, sign * 0.9, e)
            for name in ("exp", "expm1")
            for sign in (1, -1)
            for e in (-2000, 10, 13)
        ),
    ],
)
def test_out_of_range_it_keeps_its_digits(name, mantissa, exponent):
    got = getattr(np, name)(Wide(mantissa, exponent))
    want = getattr(mp, name)(mp.ldexp(mantissa, exponent))
    assert abs(mp.ldexp(float(got.mantissa), int(got.exponent)) / want - 1) < 1e-15
