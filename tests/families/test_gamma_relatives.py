"""The gamma, chi-square and inverse gamma families where other libraries fail."""

import sys
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.oracles.gamma import GammaOracle
from tests.oracles.standard import shortfalls
from variate.core.operations import POINTS, QUANTILES
from variate.families.continuous.chi2 import Chi2
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.inverse_gamma import InverseGamma


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "want"),
    [
        (Gamma(1, 4), "prob", 0, 4),
        (Gamma(1, 1), "log_prob", 1e-30, -1e-30),
        (Gamma(2.5, 2.0**1000), "prob", 1e12, 0),
        (Gamma(3e14, 2), "entropy", None, 17.3931931479371),
        (Gamma(350, 1), "log_cdf", 2.5, -1385.9158432717938),
        (Chi2(2), "prob", 0, 0.5),
        (InverseGamma(4e11, 3), "entropy", None, -37.55454475420714),
        (InverseGamma(2.5, 1.5), "log_prob", 0, -inf),
    ],
)
def test_values(distribution, operation, value, want):
    assert_allclose(distribution.evaluate([operation], value)[operation], want, rtol=1e-12)


@pytest.mark.parametrize(
    ("distribution", "value", "wrt", "want"),
    [(Gamma(180, 2), 97, "concentration", -0.017070507776163705), (Gamma(1, 2), 0, "value", 2)],
)
def test_derivatives_of_the_cdf(distribution, value, wrt, want):
    assert_allclose(distribution.gradient("cdf", value).gradient[wrt], want, rtol=1e-10)


@pytest.mark.parametrize("shape", [0.999, 1.0, 2.95, 11.999, 12.0, 499.0])
def test_each_expansion_holds_up_to_its_border(shape):
    borders = [6, 2.2 + 1.3 * shape] if shape < 12 else [0.31 * shape, 2.35 * shape]
    points = np.outer(borders, [1 - 1e-9, 1 + 1e-9]).ravel()
    parameters = {"concentration": shape, "rate": 1.0}
    assert shortfalls(GammaOracle, "cdf", parameters, points) == []
    assert shortfalls(GammaOracle, "sf", parameters, points) == []


@pytest.mark.parametrize("family", [Gamma, InverseGamma])
def test_no_shape_is_too_small_or_too_large_for_an_answer(family):
    shapes = [5e-324, *np.logspace(-300, 300, 41), 1.7e308]
    distribution = family(np.array(shapes)[:, None], 1)
    for operation in QUANTILES + POINTS:
        result = getattr(distribution, operation)([1e-300, 1e-20, 0.3, 0.9])
        assert not np.isnan(result).any()


@pytest.mark.parametrize("shape", [0.03, 0.999, 1.0, 1e6, 3e14])
def test_draws_fit_at_awkward_shapes(shape):
    distribution = Gamma(shape, 1)
    levels = distribution.cdf(distribution.sample(300_000, seed=6))
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("distribution", "cut"),
    [
        (Gamma(0.03, 1), 1e-100),
        (Gamma(1e-3, 1e-300), 1e-300),
        (InverseGamma(1e-3, 1e-300), sys.float_info.max),
    ],
)
def test_a_small_shape_puts_the_right_share_past_a_far_cut(distribution, cut):
    draws = distribution.sample(200_000, seed=7)
    assert stats.binomtest(np.sum(draws <= cut), draws.size, distribution.cdf(cut)).pvalue > 1e-3


@pytest.mark.parametrize("shape", [0.01, 1e6])
def test_derivatives_of_draws_are_those_of_their_quantiles(shape):
    distribution = Gamma(shape, 1e-200)
    draws, derivatives = distribution.gradient("rsample", 100, seed=8)
    of_quantiles = distribution.gradient("icdf", distribution.cdf(draws)).gradient
    assert_allclose(derivatives["concentration"], of_quantiles["concentration"], rtol=1e-10)
