"""The families with elementary CDFs, where other libraries have gone wrong and at their ends."""

from fractions import Fraction
from math import inf

import numpy as np
import pytest
from scipy import stats

from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace
from variate.families.continuous.cauchy import Cauchy
from variate.families.continuous.exponential import Exponential
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValue
from variate.families.continuous.generalized_pareto import GeneralizedPareto
from variate.families.continuous.gumbel import Gumbel
from variate.families.continuous.half_cauchy import HalfCauchy
from variate.families.continuous.log_logistic import LogLogistic
from variate.families.continuous.logistic import Logistic
from variate.families.continuous.lomax import Lomax
from variate.families.continuous.uniform import Uniform
from variate.families.continuous.weibull import Weibull

# A distribution, an operation, its argument, the input to differentiate in, and the answer.
KNOWN = [
    (Exponential(0.25), "log_prob", -3.0, None, -inf),
    (Exponential(8), "log_prob", 0.0, None, 2.0794415416798357),
    (Weibull(3, 1.5), "icdf", 6e-23, None, 4.5978565943613184e-15),
    (Weibull(2.5, 1), "log_prob", 0.0, None, -0.9162907318741551),
    (Cauchy(0, 3), "icdf", 7e-22, None, -1.36418522650196e21),
    (Cauchy(0, 2), "log_prob", -6e200, None, -925.0691388413638),
    (HalfCauchy(1.5), "cdf", -2.0, None, 0.0),
    (Gumbel(2, 0.5), "prob", -450.0, None, 0.0),
    (Logistic(2, 0.5), "log_prob", -600.0, None, -1203.30685281944),
    (Logistic(-1, 2), "log_sf", 130.0, None, -65.5),
    (Logistic(1.5, 3), "log_cdf", -0.75, None, -1.1368710061148999),
    (Lomax(2, 3.5), "isf", 5e-45, None, 9087975284779.541),
    (Lomax(2.5, 3), "log_prob", 4.0, "scale", 0.5846153846153846),
    (GeneralizedPareto(0, 2, 4e-09), "log_prob", 50.0, None, -25.693146030560023),
    (GeneralizedPareto(0, 2, 4e-09), "prob", 3.0, "value", -0.05578253984186857),
    (GeneralizedPareto(0, 0.5, 1.5), "cdf", -3.0, None, 0.0),
    (GeneralizedPareto(0, 1, -0.25), "cdf", 6.0, None, 1.0),
    (GeneralizedExtremeValue(1, 2, 0), "variance", None, None, 6.579736267392906),
    (GeneralizedExtremeValue(1, 2, 2e-05), "skewness", None, None, 1.1396664365651066),
    (GeneralizedExtremeValue(1, 2, 0.375), "sf", 30.0, None, 0.006948761350580424),
    (Uniform(-2, 1.5), "cdf", 4.0, None, 1.0),
    (Weibull(3, 1e6), "icdf", 0, "concentration", 0.0),
    (Weibull(3, 1e-9), "cdf", 0, "concentration", 0.0),
    (Weibull(3, 1 + 1e-9), "prob", 0, "concentration", 0.0),
    (LogLogistic(3, 1e6), "isf", 1, "concentration", 0.0),
    (GeneralizedPareto(0, 2, -1e-3), "icdf", 1, "concentration", 2e6),
    (GeneralizedPareto(1, 4, -1), "prob", 5, None, 0.25),
    (GeneralizedPareto(1, 4, -2), "prob", 3, None, inf),
    (GeneralizedExtremeValue(1, 4, -1), "prob", 5, None, 0.25),
    (GeneralizedExtremeValue(1, 4, 2), "log_prob", -1, None, -inf),
    (GeneralizedExtremeValue(0, 64, 64), "log_prob", -1, None, -inf),
    (GeneralizedExtremeValue(0, 64, 64), "cdf", -1, "value", 0.0),
    (GeneralizedPareto(0, 2.0**1000, -(2.0**20)), "log_prob", 2.0**980, None, inf),
]


@pytest.mark.parametrize(("distribution", "operation", "value", "wrt", "want"), KNOWN, ids=str)
def test_known_answers(distribution, operation, value, wrt, want):
    result, gradient = distribution.gradient(operation, value)
    assert (gradient[wrt] if wrt else result) == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize("family", [GeneralizedPareto, GeneralizedExtremeValue])
@pytest.mark.parametrize("operation", POINTS + QUANTILES + STATISTICS)
def test_values_and_derivatives_are_smooth_through_a_concentration_of_zero(family, operation):
    shapes = [0, 5e-324, -5e-324, 1e-160, -1e-160, 1e-14, -1e-14]
    result, gradient = family(-1, 2, shapes).gradient(operation, 0.3)
    for output in (result, *gradient.values()):
        assert output == pytest.approx(output[0], rel=1e-12, abs=1e-13)


def test_a_tail_keeps_its_digits_next_to_an_end_that_is_not_a_double():
    distribution = GeneralizedPareto(-3, 1, -0.3)
    x = np.nextafter(distribution.support.upper, 0)
    margin = float(1 + Fraction(-0.3) * (Fraction(x) + 3))
    assert distribution.sf(x) == pytest.approx(margin ** (1 / 0.3), rel=1e-13, abs=0)


@pytest.mark.parametrize(
    "distribution",
    [
        AsymmetricLaplace(0, 1, 0.02),
        GeneralizedExtremeValue(1, 8, 8),
        GeneralizedPareto(0, 1, 30),
        GeneralizedPareto(-1, 5, -5),
        LogLogistic(1, 0.03),
        Lomax(1, 0.03),
        Uniform(-1.7e308, 1.7e308),
        Weibull(1, 0.03),
        Weibull(1, 1e9),
    ],
    ids=str,
)
def test_draws_fit_at_awkward_parameters(distribution):
    levels = distribution.cdf(distribution.sample(50_000, seed=6))
    assert stats.kstest(levels, "uniform").pvalue > 1e-4


def test_a_draw_is_infinite_only_past_the_largest_double():
    heavy, shrunk = (LogLogistic(scale, 1e-3).sample(2000, seed=7) for scale in (1, 1e-300))
    log_draws = Logistic(0, 1e3).sample(2000, seed=7)
    limit = np.log(np.finfo(float).max)
    assert np.isinf(heavy).tolist() == (log_draws > limit).tolist()
    assert np.isinf(shrunk).tolist() == (log_draws + np.log(1e-300) > limit).tolist()
