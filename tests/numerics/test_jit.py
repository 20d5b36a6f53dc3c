import gc

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_array_equal

from variate.numerics.arithmetic.branching import branch
from variate.numerics.jit import exponentials
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.ufuncs import as_ufunc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RNG = np.random.default_rng(0)
NAMES = ["exp", "expm1", "log", "log1p"]
SAMPLES = np.concatenate(
    [
        RNG.uniform(-1, 2, 1000),
        RNG.uniform(-745, 709, 500),
        np.exp(RNG.uniform(-744, 709, 500)),
        -np.exp(RNG.uniform(-60, 0, 500)),
    ]
)


@pytest.mark.parametrize("name", NAMES)
def test_exponentials_are_within_two_ulps(name):
    usable = SAMPLES[np.isfinite(getattr(np, name)(SAMPLES))]
    with mp.workdps(40):
        errors = [
            abs(getattr(mp, name)(x) - got) / np.spacing(abs(got))
            for x, got in zip(usable, getattr(exponentials, name)(usable), strict=True)
        ]
    assert max(errors) < 2


@pytest.mark.parametrize("name", NAMES)
def test_special_cases_are_numpys(name):
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -1.7e308, 1e-300, -746])
    got, want = getattr(exponentials, name)(special), getattr(np, name)(special)
    assert_array_equal(got, want)
    assert_array_equal(1 / got, 1 / want)


@pytest.mark.parametrize("name", NAMES)
def test_vectors_and_single_elements_agree(name):
    function = getattr(exponentials, name)
    assert_array_equal(function(SAMPLES[::3]), function(SAMPLES)[::3])


@pytest.mark.parametrize("x", [800.0, -720.0, -800.0])
def test_leaving_the_range_raises_the_processors_flag(x):
    with np.errstate(all="raise"), pytest.raises(FloatingPointError, match="flow"):
        exponentials.exp(np.full(100, x))


def test_what_cannot_be_traced_is_deferred():
    trace = Trace()
    x = trace.input()
    result = branch(x < 2, lambda x: x * np.float64(3), np.sort, x)
    loop = as_ufunc(trace.program([result, trace.deferred]), "tripled")
    gc.collect()
    tripled, deferred = loop(np.arange(40.0), np.array(trace.scalars))
    assert_array_equal(tripled[:2], [0, 3])
    assert_array_equal(deferred, np.arange(40) >= 2)
