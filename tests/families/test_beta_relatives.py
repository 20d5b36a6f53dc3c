"""Beta, Student's t and F, where other libraries have gone wrong and at awkward parameters."""

import sys
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from variate.families.continuous.beta import Beta
from variate.families.continuous.fisher_snedecor import FisherSnedecor
from variate.families.continuous.student_t import StudentT

LARGEST = sys.float_info.max


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "want"),
    [
        (Beta(3.5, 1), "log_prob", 1.0, 1.252762968495368),
        (Beta(1, 4), "prob", 0.0, 4.0),
        (Beta(900, 2700), "prob", 0.26, 20.96770056853529),
        (Beta(2, 60), "log_sf", 0.75, -79.34902027070434),
        (Beta(3, 5e11), "entropy", None, -25.090295425013593),
        (StudentT(750, 0, 1), "prob", 0.5, 0.3518966773847389),
        (StudentT(3.5, 0, 1), "icdf", 2e-280, -9.67215991453663e79),
        (StudentT(6e15, 0, 1), "icdf", 0.9, 1.2815515655446008),
        (StudentT(1e308, 0, 1), "icdf", 0.9, 1.2815515655446004),
        (StudentT(7, 1, 4.5), "entropy", None, 3.0704556584938794),
        (FisherSnedecor(260, 340), "prob", 1.125, 1.819979459471038),
        (FisherSnedecor(2, 9), "prob", 0.0, 1.0),
    ],
)
def test_known_values(distribution, operation, value, want):
    got = distribution.evaluate([operation], value)[operation]
    assert got == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "wrt", "want"),
    [
        (Beta(1, 2.5), "log_prob", 0.3, "concentration1", 0.47639950122084),
        (Beta(1, 2.5), "log_prob", 0.0, "value", -1.5),
        (Beta(1, 2.5), "cdf", 0.0, "value", 2.5),
        (Beta(3.5, 1), "sf", 1.0, "value", -3.5),
        (Beta(1, 2.5), "icdf", 0.0, "value", 0.4),
        (FisherSnedecor(2, 8), "cdf", 0.0, "value", 1.0),
        (FisherSnedecor(2, 8), "log_prob", 0.0, "value", -1.25),
        (StudentT(1, 3, 2), "cdf", 3.0, "value", 0.5 / np.pi),
        (StudentT(1, 3, 2), "icdf", 0.5, "value", 2 * np.pi),
    ],
)
def test_known_derivatives(distribution, operation, value, wrt, want):
    assert distribution.gradient(operation, value).gradient[wrt] == pytest.approx(want, rel=1e-10)


def test_the_mode_of_a_beta_with_no_peak_inside():
    shapes = [(0.5, 0.5), (0.5, 1), (1, 0.5), (1, 1), (1, 3), (3, 1), (3, 0.5)]
    assert_array_equal(Beta(*np.transpose(shapes)).mode, [0, 0, 1, nan, 0, 1, 1])


@pytest.mark.parametrize(
    ("distribution", "cuts"),
    [
        (Beta(4e-4, 4e-4), [1e-300, 1e-20, 0.4, 0.6, 1 - 1e-9]),
        (Beta(0.03, 1e6), [1e-100, 1e-20, 1e-8, 1e-6]),
        (Beta(3e14, 3e14), [0.5 - 4e-8, 0.5 - 1e-8, 0.5, 0.5 + 2e-8]),
        (StudentT(2e-3, 0, 1), [-LARGEST, -1e100, -1, 0, 1, 1e100, LARGEST]),
        (StudentT(6e15, 0, 1), [-3, -1, 0, 0.5, 2]),
        (FisherSnedecor(2e-3, 2e-3), [1e-300, 1e-10, 1, 1e100, LARGEST]),
    ],
    ids=repr,
)
def test_draws_fit_at_awkward_parameters(distribution, cuts):
    """The last cell of a heavy tail holds the infinite draws, so their share is tested too."""
    draws = distribution.sample(100_000, seed=8)
    observed = np.bincount(np.searchsorted(cuts, draws), minlength=len(cuts) + 1)
    expected = np.diff(distribution.cdf([-inf, *cuts, inf])) * draws.size
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def test_a_beta_with_tiny_shapes_has_little_in_the_middle():
    assert np.diff(Beta(4e-4, 4e-4).cdf([0.4, 0.6])) == pytest.approx(0.00016, rel=0.02)


@pytest.mark.parametrize(
    "distribution", [Beta(1e-3, 2e-3), FisherSnedecor(2e-3, 1e-3), StudentT(1e-3, 0, 1)], ids=repr
)
def test_draws_beyond_the_doubles_still_have_derivatives(distribution):
    _, derivatives = distribution.gradient("sample", 2000, seed=9)
    assert not np.isnan(list(derivatives.values())).any()


@pytest.mark.parametrize("family", [Beta, FisherSnedecor])
def test_quantiles_are_found_at_any_shapes(family):
    generator = np.random.default_rng(10)
    distribution = family(*10 ** generator.uniform(-140, 140, (2, 1000)))
    level = generator.uniform(1e-3, 1, 1000) ** generator.choice([1, 100], 1000)
    x = distribution.icdf(level)
    below = distribution.log_cdf(np.minimum(x, LARGEST) * (1 - 1e-12) - 1e-320)
    above = distribution.log_cdf(x * (1 + 1e-12) + 1e-320)
    assert (below <= np.log(level) * (1 - 1e-13)).all()
    assert (above >= np.log(level) * (1 + 1e-13)).all()


def test_shapes_too_far_apart_have_no_quantile():
    assert np.isnan(Beta(1e200, 1e-150).icdf(1e-200))


def test_t_nears_the_normal_as_the_inverse_of_its_degrees():
    df, z = 1e100, np.array([-30, -2.5, -0.1, 1.0])
    cdf, derivatives = StudentT(df, 0, 1).gradient("cdf", z)
    assert_allclose(cdf, stats.norm.cdf(z), rtol=1e-12)
    assert_allclose(derivatives["df"], stats.norm.pdf(z) * (z**3 + z) / (4 * df**2), rtol=1e-10)
