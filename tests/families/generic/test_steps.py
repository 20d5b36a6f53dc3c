"""What must hold in any discrete family: its steps, and the points between them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles.cases import LEVELS, for_each_family, for_each_parameter_set
from variate import InvalidInput
from variate.core.operations import POINTS


def integers_through(distribution):
    """Runs of integers of the support, from deep in one tail to deep in the other."""
    centres = np.concatenate([distribution.icdf(LEVELS), distribution.isf(LEVELS)])
    k = np.unique(centres[:, None] + np.arange(-2, 3))
    return k[distribution.support.contains(k) & (abs(k) < 2**52)]


@for_each_parameter_set("typical", "extreme", discrete=True)
def test_quantiles_are_exact_at_a_step_and_just_past_it(oracle, parameters):
    distribution = oracle.family(**parameters)
    k = integers_through(distribution)
    for tail, quantile, onward in [("cdf", "icdf", 1.0), ("sf", "isf", 0.0)]:
        before, at, after = (getattr(distribution, tail)(k + shift) for shift in (-1, 0, 1))
        smaller = np.minimum(at, 1 - at)
        # A step smaller than the tail's own error does not determine an integer.
        height = np.minimum(abs(at - before), abs(after - at))
        clear = (smaller > 1e-300) & (height > 1e-12 * smaller)
        invert = getattr(distribution, quantile)
        assert_array_equal(invert(at[clear]), k[clear])
        past = np.nextafter(at, onward)
        clear &= past != onward
        assert_array_equal(invert(past[clear]), k[clear] + 1)


@for_each_parameter_set("typical", discrete=True)
def test_the_cdf_steps_by_the_mass(oracle, parameters):
    distribution = oracle.family(**parameters)
    k = np.unique(distribution.icdf(np.linspace(0.02, 0.98, 25)))
    assert_allclose(distribution.cdf(k) - distribution.cdf(k - 1), distribution.prob(k), rtol=1e-10)


@for_each_parameter_set("typical", discrete=True)
def test_there_is_no_mass_between_the_integers(oracle, parameters):
    distribution = oracle.family(**parameters)
    k = integers_through(distribution)
    for x in (k + 0.5, np.nextafter(k + 1, k)):
        for operation, nothing in [("prob", 0), ("log_prob", -np.inf)]:
            result, gradient = distribution.gradient(operation, x)
            assert_array_equal(result, nothing)
            assert_array_equal(list(gradient.values()), 0)
        for operation in POINTS[2:]:
            tail = getattr(distribution, operation)
            assert_array_equal(tail(x), tail(k))


@for_each_parameter_set("typical", discrete=True)
def test_quantiles_at_0_and_1_are_the_ends_of_the_support(oracle, parameters):
    distribution = oracle.family(**parameters)
    ends = list(distribution.support[:2])
    assert distribution.icdf([0, 1]).tolist() == distribution.isf([1, 0]).tolist() == ends


@for_each_parameter_set("typical", discrete=True)
def test_tables_change_no_answer(oracle, parameters):
    distribution = oracle.family(**parameters)
    by_row = oracle.family(**{name: np.full(40_000, x) for name, x in parameters.items()})
    k = distribution.sample(40_000, seed=6)
    for operation in POINTS:
        looked_up, computed = (each.gradient(operation, k) for each in (distribution, by_row))
        np.testing.assert_equal(looked_up, computed)
    for tail, quantile in [("cdf", "icdf"), ("sf", "isf")]:
        levels = np.random.default_rng(6).random(k.size)
        levels[:2000] = getattr(distribution, tail)(k[:2000])
        levels[-len(LEVELS) :] = LEVELS
        looked_up, computed = (getattr(each, quantile)(levels) for each in (distribution, by_row))
        assert_array_equal(looked_up, computed)


@for_each_family(discrete=True)
def test_points_and_draws_have_no_derivatives(oracle):
    distribution = oracle.family(**oracle.typical[0])
    with pytest.raises(InvalidInput, match="no derivative exists"):
        distribution.gradient("cdf", 1, wrt=["value"])
    with pytest.raises(InvalidInput, match="is discrete"):
        distribution.gradient("sample")
