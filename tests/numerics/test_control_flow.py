"""Loops, subroutines and calls of other ufuncs in compiled code."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

from variate.numerics.arithmetic.branching import branch, iterate, patch, patch_rare, where
from variate.numerics.arithmetic.dual import ONE, Dual, primal
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.tracing import scalar_operands
from variate.numerics.jit.ufuncs import as_ufunc

# More than one buffer, and no whole number of vectors.
X = np.random.default_rng(0).permutation(np.arange(1.0, 334))


def compiled(function, inputs=1, steady_inputs=0):
    """A function of the same arguments, which also returns the mask of deferred elements."""
    trace = Trace()
    trace.steady_inputs = steady_inputs
    program = trace.program([*function(*(trace.input() for _ in range(inputs))), trace.deferred])
    loop, scalars = as_ufunc(program, "tested"), scalar_operands(program, trace.scalars)
    return lambda *arguments, **options: loop(*arguments, *scalars, **options)


def assert_same(function, *arguments, **options):
    *results, deferred = compiled(function, len(arguments), **options)(*arguments)
    assert not deferred.any()
    assert_array_equal(results, np.broadcast_arrays(*function(*arguments)))
    return results


def collatz_steps(n, limit=200):
    def step(n, steps):
        following = where(n / 2 == np.floor(n / 2), n / 2, 3 * n + 1)
        return steps + 0 * n, n == 1, (following, steps + 1)

    return iterate(step, n, 0, limit=limit)


def test_each_element_leaves_a_loop_in_its_own_round():
    (steps,) = assert_same(lambda n: [collatz_steps(n)], X)
    assert steps[X == 27] == 111


@pytest.mark.parametrize("limit", [111, 112])
def test_an_element_that_meets_the_limit_is_nan(limit):
    (steps,) = assert_same(lambda n: [collatz_steps(n, limit)], X)
    assert np.isnan(steps[X == 27]) == (limit == 111)


def test_loops_nest_under_branches_and_use_scalars():
    def outer(n, total, factor):
        total = total + patch(n, n > 100, subroutine(collatz_steps), n) * factor
        return total, n < 20, (np.floor(n / 3), total, factor)

    def looped(n):
        return iterate(outer, n, 0.0, np.float64(1.5), limit=9)

    assert_same(lambda n: [branch(n < 300, looped, log, n)], X)


def test_a_loop_carries_derivatives():
    def step(total, term, k, x):
        term = term * x / k
        return total + term, primal(term) < 1e-17, (total + term, term, k + 1, x)

    def series(x):
        total = iterate(step, 1.0, 1.0, 1, Dual(x, {"x": ONE}), limit=99)
        return total.value, total.tangents["x"]

    assert_same(series, X / 100)


def test_what_a_later_round_defers_is_deferred():
    def step(n):
        return patch_rare(n, n == 5, np.sort, n), n < 8, (n - 7,)

    _, deferred = compiled(lambda n: [iterate(step, n, limit=99)])(X)
    assert_array_equal(deferred, X % 7 == 5)


@pytest.mark.parametrize(
    "ufunc", [np.sin, np.tanh, special.ndtri, special.psi, special.gammaincinv, special.betainc]
)
def test_another_ufunc_keeps_its_bits(ufunc):
    arguments = [X / 7, X / 11, X / 400][-ufunc.nin :]
    assert_same(lambda *xs: [patch(xs[0], xs[-1] < 0.3, ufunc, *xs)], *arguments)


@pytest.mark.parametrize("ufunc", [np.tanh, special.ndtr])
@pytest.mark.parametrize("x", [800.0, -800.0])
def test_another_ufunc_does_not_hide_an_overflow(ufunc, x):
    with np.errstate(all="raise"), pytest.raises(FloatingPointError, match="flow"):
        compiled(lambda x: [ufunc(exp(x))])(x)


def test_the_exact_limits_of_exp_raise_no_flag():
    with np.errstate(over="raise", under="raise"):
        assert_array_equal(exp(np.array([-np.inf, np.inf])), [0, np.inf])


@pytest.mark.parametrize("a", [np.float64(2.5), X[::-1], X[:5, None]], ids=["one", "each", "rows"])
def test_work_on_steady_inputs_is_right_whether_or_not_they_repeat(a):
    def function(a, x):
        return [log(a) * x + special.psi(a), where(a > 3, exp(-a / 9), log(a)) + 0 * x]

    assert_same(function, a, X, steady_inputs=1)


def test_strided_results_are_written_in_place():
    numbers, flags = np.zeros((333, 2)), np.ones((333, 3), bool)
    compiled(lambda x: [x + 1])(X[::-1], out=(numbers[:, 1], flags[:, 1]))
    assert_array_equal(numbers, np.c_[0 * X, X[::-1] + 1])
    assert_array_equal(flags, [[True, False, True]] * 333)
