"""The normal's relatives and the families on [0, 1], where other libraries have gone wrong."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate import InvalidInput
from variate.core.operations import POINTS
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli
from variate.families.continuous.half_normal import HalfNormal
from variate.families.continuous.kumaraswamy import Kumaraswamy
from variate.families.continuous.log_normal import LogNormal
from variate.families.continuous.normal import Normal
from variate.families.continuous.relaxed_bernoulli import RelaxedBernoulli


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "want"),
    [
        (Normal(2, 1.5), "cdf", -19, 7.7935368191928e-45),
        (Normal(0.25, 0.5), "cdf", 6.75, 1),
        (Normal(1, 2), "log_cdf", 12.5, -4.462172463857103e-09),
        (Normal(1.1e308, 9e307), "cdf", -1.2e308, 0.005300921784243289),
        (LogNormal(0, 0.25), "sf", 45, 1.1767272459800148e-52),
        (HalfNormal(2), "cdf", 5e-19, 1.9947114020071634e-19),
        (HalfNormal(2), "cdf", -1, 0),
        (Kumaraswamy(2.5, 4), "mode", None, 0.48835934193058694),
        (Kumaraswamy(1, 4), "prob", 0, 4),
        (Kumaraswamy(4, 1), "prob", 1, 4),
        (ContinuousBernoulli(probs=0.5), "cdf", 0.25, 0.25),
        (RelaxedBernoulli(0.5, logits=1e9), "mean", None, 1),
        (RelaxedBernoulli(3, logits=-1e300), "variance", None, 0),
        (RelaxedBernoulli(0.1, logits=-1e6), "variance", None, 0),
        # Times √b, this is all but Rayleigh's distribution.
        (Kumaraswamy(2, 1e100), "stddev", None, 1e-50 * (1 - np.pi / 4) ** 0.5),
    ],
)
def test_values(distribution, operation, value, want):
    got = distribution.evaluate([operation], value)[operation]
    assert got == pytest.approx(want, rel=1e-12, abs=0)


def test_the_derivative_of_a_log_cdf_outlives_the_cdf():
    derivative = Normal(0, 1).gradient("log_cdf", -65).gradient["value"]
    assert derivative == pytest.approx(65.01537734132991, rel=1e-13)


def test_a_wide_log_normal_still_vanishes_at_zero():
    wide = LogNormal(0, 500)
    assert list(wide.evaluate(POINTS, 0).values()) == [-inf, 0, 0, 1, -inf, 0]
    assert_array_equal(list(wide.gradient("cdf", 0).gradient.values()), 0)


@pytest.mark.parametrize("probs", [0, 1])
def test_a_sure_chance_has_no_density(probs):
    with pytest.raises(InvalidInput, match="probs must be greater than 0 and less than 1"):
        ContinuousBernoulli(probs=probs)


def test_past_their_limits_the_relaxed_moments_are_nan():
    assert np.isnan(RelaxedBernoulli(3, logits=1e5).skewness)
    result, derivatives = RelaxedBernoulli(1e-9, probs=0.2).gradient("skewness")
    assert result == pytest.approx(1.5, rel=1e-12)
    assert np.isnan(derivatives["temperature"])


@pytest.mark.parametrize(
    ("distribution", "cuts"),
    [
        (LogNormal(0, 400), [1e-300, 1e-30, 1e200, 1.7e308]),
        (Kumaraswamy(1e-3, 1e-3), [1e-300, 1e-30, 0.5, 1 - 1e-12]),
        (Kumaraswamy(1e6, 1e6), [1 - 2e-5, 1 - 1.4e-5, 1 - 1.3e-5]),
        (RelaxedBernoulli(1e-3, probs=0.3), [1e-300, 0.01, 0.99]),
        (ContinuousBernoulli(logits=-1e200), [1e-203, 1e-200, 5e-200]),
        (ContinuousBernoulli(logits=1e4), [1 - 5e-4, 1 - 1e-4, 1 - 1e-6]),
    ],
)
def test_draws_fit_at_awkward_parameters(distribution, cuts):
    count = 50_000
    shares = (distribution.sample((count, 1), seed=8) <= cuts).mean(axis=0)
    want = distribution.cdf(cuts)
    assert_allclose((shares - want) / np.sqrt(want * (1 - want) / count), 0, atol=4)
