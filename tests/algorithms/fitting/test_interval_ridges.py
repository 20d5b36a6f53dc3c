"""Profiles that pass a corner or a second ridge, or that run towards a limiting family."""

from math import inf

import numpy as np
import pytest
from scipy import optimize, stats

from tests.algorithms.fitting.rivals import make_case
from variate import (
    Burr,
    Distribution,
    Exponential,
    ExponentiallyModifiedNormal,
    GeneralizedGamma,
    GeneralizedPareto,
    JohnsonSu,
    Laplace,
    Mixture,
    NoncentralChi2,
    NormalInverseGaussian,
    Pert,
    Rayleigh,
    Rice,
    SkewNormal,
    Triangular,
)

DROP = stats.chi2.ppf(0.95, 1) / 2
EDGE_DROP = stats.chi2.ppf(0.95, 2) / 2
SKEWED = Exponential(1).sample(40, seed=1)


def fitted(distribution, seed):
    value = distribution.sample(40, seed=seed)
    return value, type(distribution).fit(value, confidence=0.95)


def drop(fit, log_density, *start):
    """How far below the fit scipy's best likelihood is, over the arguments of `log_density`."""
    options = {"xatol": 1e-7, "fatol": 1e-9}
    best = optimize.minimize(
        lambda z: -log_density(*z).sum(), start, method="Nelder-Mead", options=options
    )
    return fit.log_likelihood + best.fun


def test_a_profile_does_not_stay_on_a_lower_ridge():
    value, fit = fitted(SkewNormal(1, 2, 3), seed=5)
    scale = fit.interval["scale"][0]
    fall = drop(fit, lambda loc, a: stats.skewnorm.logpdf(value, a, loc, scale), 1, 3)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_profile_does_not_stay_on_a_plateau():
    value, fit = fitted(NoncentralChi2(3, 5), seed=5)
    end = fit.interval["noncentrality"][1]
    fall = drop(fit, lambda log_df: stats.ncx2.logpdf(value, np.exp(log_df), end), 0)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_peak_takes_the_lower_end_with_it_past_the_data():
    value, fit = fitted(Triangular(2, 5, 14), seed=4)
    peak = fit.interval["peak"][0]
    assert peak < value.min()
    fall = drop(fit, lambda width: stats.triang.logpdf(value, 0, peak, width), 13)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_an_estimate_in_a_corner_has_intervals():
    fit = Pert.fit(SKEWED, confidence=0.95)
    assert fit.at_bound == ["peak"]
    least, (low, upper_low) = SKEWED.min(), fit.interval["low"]
    assert low < least == upper_low
    fall = drop(fit, lambda width: stats.beta.logpdf(SKEWED, 1, 5, low, width), 9)
    assert fall == pytest.approx(EDGE_DROP, abs=1e-4)
    for high in fit.interval["high"]:
        fall = fit.log_likelihood - stats.beta.logpdf(SKEWED, 1, 5, least, high - least).sum()
        assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_ridge_towards_a_limiting_family_has_no_end():
    value, fit = fitted(Burr(2, 3, 2.5), seed=4)
    assert drop(fit, lambda c, s: stats.weibull_min.logpdf(value, c, 0, s), 2, 2) < DROP
    assert fit.interval["scale"][1] == fit.interval["alpha"][1] == inf


def test_a_profile_follows_a_limiting_family():
    value, fit = fitted(JohnsonSu(1, 2, -1, 1.5), seed=4)
    assert fit.interval["gamma"][0] == -inf
    loc = fit.interval["loc"][0]
    fall = drop(fit, lambda s, scale: stats.lognorm.logpdf(value, s, loc, scale), 0.3, 9)
    assert fall == pytest.approx(DROP, abs=1e-3)


@pytest.mark.parametrize("unit", [1, 1e-14, 1e14])
def test_a_maximum_on_a_very_flat_end_of_a_range_is_found(unit):
    value = unit * SKEWED
    fit = Rice.fit(value, confidence=0.95)
    assert (fit.parameters["distance"], fit.at_bound) == (0, ["distance"])
    assert fit.log_likelihood == pytest.approx(Rayleigh.fit(value).log_likelihood, rel=1e-12)
    lower, upper = fit.interval["distance"]
    fall = drop(fit, lambda s: stats.rice.logpdf(value, upper / unit / s, 0, unit * s), 1)
    assert (lower, fall) == (0, pytest.approx(DROP, abs=1e-4))


def test_a_profile_does_not_stay_on_the_end_of_a_range():
    value = Rice(2, 1.5).sample((16, 50), seed=11)[14]
    fit = Rice.fit(value, confidence=0.95)
    end = fit.interval["scale"][1]
    fall = drop(fit, lambda b: stats.rice.logpdf(value, abs(b), 0, end), 1)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_goal_that_led_to_a_lower_ridge_is_tried_again():
    value = SkewNormal(1, 2, 3).sample((16, 50), seed=11)[4]
    fit = SkewNormal.fit(value, confidence=0.95)
    scale = fit.interval["scale"][0]
    fall = drop(fit, lambda loc, a: stats.skewnorm.logpdf(value, a, loc, scale), 1, 3)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_weight_on_its_bound_mirrors_the_other_weight():
    value = np.r_[Rice(5, 1).sample(200, seed=1), Rayleigh(1).sample(30, seed=2)]
    start = Mixture([(0.6, Rice(4, 1)), (0.4, Rayleigh(1.5))])
    bounds = {"components.1.weight": [0.2, 0.5]}
    fit = Distribution.fit(value, start=start, bounds=bounds, confidence=0.95)
    first, second = (np.array(fit.interval[f"components.{n}.weight"]) for n in (0, 1))
    assert second == pytest.approx(1 - first[::-1], abs=1e-6)
    assert second[1] < 0.25


def seeded(family, seed, kind="plain"):
    rows = make_case(family, kind, 50, (0, 1), seed).rows
    return rows["value"], family.fit(**rows, confidence=0.95)


def test_a_profile_goes_on_along_a_limit_that_takes_over():
    value, fit = seeded(ExponentiallyModifiedNormal, 10)
    limit = stats.expon.logpdf(value, value.min(), 1 / fit.interval["rate"][0]).sum()
    assert fit.log_likelihood - limit == pytest.approx(DROP, abs=1e-4)


def test_a_profile_goes_on_along_another_kink_that_takes_over():
    value, fit = seeded(Triangular, 12)
    low = fit.interval["low"][1]
    peak, high = value[:, None, None], value.max() + np.linspace(0.001, 0.5, 500)[:, None]
    density = stats.triang.logpdf(value, (peak - low) / (high - low), low, high - low)
    assert fit.log_likelihood - density.sum(2).max() == pytest.approx(DROP, abs=1e-3)


def test_a_profile_leaves_a_maximum_on_the_end_of_a_range():
    value, fit = seeded(Rice, 29)
    assert fit.at_bound == ["distance"]
    end = fit.interval["scale"][0]
    fall = drop(fit, lambda b: stats.rice.logpdf(value, abs(b), 0, end), 1)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_profile_reaches_a_limit_at_the_end_of_a_curved_ridge():
    value, fit = seeded(NormalInverseGaussian, 22)
    loc = fit.interval["loc"][0]
    fall = drop(fit, lambda mu, scale: stats.invgauss.logpdf(value, mu, loc, scale), 1e-3, 2e4)
    assert fall == pytest.approx(DROP, abs=1e-4)


def test_a_ridge_that_leaves_the_range_of_doubles_has_no_end():
    value, fit = seeded(GeneralizedGamma, 40)
    assert drop(fit, lambda s, scale: stats.lognorm.logpdf(value, s, 0, scale), 1, 1) < DROP
    assert (fit.interval["power"][0], fit.interval["concentration"][1]) == (0, inf)


def test_a_location_that_truncation_hides_has_no_end():
    _, fit = seeded(Laplace, 5, "below")
    assert fit.interval["loc"][0] == -inf


def test_a_profile_finds_the_plateau_beyond_a_truncation():
    # Once loc is below the limit, a lower one is exactly made up for by a greater scale.
    _, fit = seeded(GeneralizedPareto, 3, "below")
    assert fit.parameters["concentration"] < 0
    assert fit.interval["scale"][1] == inf
