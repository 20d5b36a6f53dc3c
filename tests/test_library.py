"""The library's interface, as a user meets it."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from variate import Distribution, InvalidInput, Laplace, Pareto


def test_a_family_has_a_plain_signature():
    assert str(inspect.signature(Pareto)) == "(scale, alpha, validate_args=None)"
    assert isinstance(Laplace(scale=2, loc=1), Distribution)
    with pytest.raises(TypeError, match="alpha"):
        Pareto(1)


def test_shapes_and_parameters():
    pareto = Pareto([[1], [2]], np.array([3, 4, 5], np.int8))
    assert pareto.batch_shape == (2, 3)
    assert pareto.alpha.dtype == np.float64
    assert pareto.rsample((4, 5)).shape == (4, 5, 2, 3)
    assert_array_equal(pareto.support.lower, [[1, 1, 1], [2, 2, 2]])
    assert_array_equal(pareto.support.contains(1.5), [[True] * 3, [False] * 3])
    assert isinstance(Pareto(1, 2).mean, float)


def test_results_do_not_share_memory_with_inputs():
    loc = np.zeros(3)
    Laplace(loc, 1).mean[:] = 7
    assert_array_equal(loc, 0)


def test_a_distribution_and_its_errors_can_be_pickled():
    assert pickle.loads(pickle.dumps(Laplace([0, 1], 2))).cdf(1)[1] == 0.5
    error = InvalidInput(("alpha", 1), "is bad")
    assert str(pickle.loads(pickle.dumps(error))) == "alpha[1] is bad"


def test_the_callers_floating_point_settings_do_not_matter():
    with np.errstate(all="raise"):
        assert_array_equal(Laplace(0, 1).cdf([-1e4, 0, np.inf]), [0, 0.5, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pareto(1, [2, 0]), r"alpha\[1\] must be greater than 0"),
        (lambda: Pareto("1", 2), "scale must be a real number"),
        (lambda: Pareto(1j, 2), "scale must be a real number"),
        (lambda: Pareto(None, 2), "scale is required"),
        (lambda: Pareto([[1], [1, 2]], 2), "rectangular"),
        (lambda: Pareto([1, 2], [1, 2, 3]), "does not broadcast"),
        (lambda: Pareto(1, 2).icdf(1.5), "between 0 and 1"),
        (lambda: Pareto(1, 2).sample((-1,)), r"sample_shape\[0\]"),
        (lambda: Pareto(1, 2).sample(seed=2**53), "seed"),
        (lambda: Pareto(1, 2).gradient("cdff", 1), "did you mean cdf"),
        (lambda: Pareto(1, 2).gradient("cdf"), "value is required"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()
