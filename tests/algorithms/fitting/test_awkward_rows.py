"""Small, rounded or censored data sets, on which a search is easily led to the wrong place."""

import numpy as np
import pytest
from scipy import optimize, stats

from variate import (
    Affine,
    AsymmetricLaplace,
    Burr,
    Distribution,
    ExponentiallyModifiedNormal,
    FisherSnedecor,
    GeneralizedNormal,
    InvalidInput,
    Normal,
    Pert,
    SkewNormal,
    Transformed,
    Triangular,
    Weibull,
)


def best_of(log_likelihood, start):
    options = {"xatol": 1e-8, "fatol": 1e-12}
    return optimize.minimize(
        lambda x: -log_likelihood(*x), start, method="Nelder-Mead", options=options
    )


def test_a_censored_row_draws_a_corner_beyond_the_data():
    value = np.array([0.2, 0.45, 0.6, 0.68, 0.74, 0.8, 0.83, 0.83, 0.88, 0.9])
    censored = np.array([0, 0, 0, 0, 0, 0, 0, 1, 0, 1], bool)

    def in_corner(low, high):
        rival = stats.beta(5, 1, low, high - low)
        return rival.logpdf(value[~censored]).sum() + rival.logsf(value[censored]).sum()

    fit, best = Pert.fit(value, censored=censored), best_of(in_corner, [-0.5, 1])
    assert list(fit.parameters.values()) == pytest.approx(best.x[[0, 1, 1]], rel=1e-5)
    assert fit.at_bound == ["peak"]

    steps = 1e-4 * np.eye(2)
    curvature = [
        [
            sum(-i * j * in_corner(*best.x + i * a + j * b) for i in (-1, 1) for j in (-1, 1))
            for a in steps
        ]
        for b in steps
    ]
    low, high = np.sqrt(np.linalg.inv(np.array(curvature) / 4e-8).diagonal())
    assert fit.standard_error["peak"] is None
    assert fit.standard_error["low"] == pytest.approx(low, rel=1e-3)
    assert fit.standard_error["high"] == pytest.approx(high, rel=1e-3)


def test_rounded_rows_have_a_corner_between_their_ends():
    value, weights = np.array([2.0, 3, 6, 7, 8]), np.array([3, 5, 2, 1, 1])

    def in_corner(low):
        lower, upper = stats.beta.cdf([value, value + 1], 1, 5, low, 16 - low)
        return weights @ np.log(upper - lower)

    fit = Pert.fit(value, value_upper=value + 1, weights=weights, fixed={"high": 16})
    assert fit.parameters["low"] == pytest.approx(best_of(in_corner, [2.2]).x[0], rel=1e-5)
    assert fit.at_bound == ["peak"]


def test_a_corner_far_from_zero_is_still_a_corner():
    value = np.array([0.5, 0.625, 0.6875, 0.71875, 0.75, 0.765625])
    near, far = Triangular.fit(value), Triangular.fit(value + 1e9)
    assert far.at_bound == near.at_bound == ["peak"]
    assert far.standard_error["low"] == pytest.approx(near.standard_error["low"], rel=1e-3)


def test_a_limit_at_the_first_knot_does_not_hide_a_peak_at_another():
    value = Triangular(0, 0.048, 1).sample(80, seed=317434560)
    value = value[value > 0.086]
    fit = Triangular.fit(value, truncated_below=0.086)
    near = Triangular.fit(value, truncated_below=0.086, bounds={"low": [0, 1]})
    assert fit.log_likelihood >= near.log_likelihood - 1e-9


def test_a_second_peak_with_a_steep_left_side_is_found():
    value = [-2.15, -0.81, -0.66, -0.6, 0.14, 0.32, 1.26, 1.5, 1.71, 1.93, 2.28, 2.78, 3.45, 3.68]
    value += [5.47, 5.52, 7.05, 7.15, 8.14, 8.54, 8.77, 9.1, 9.67, 10.04, 13.86]
    best = best_of(lambda *x: stats.exponnorm.logpdf(value, *x).sum(), [3.5, -0.6, 1.4])
    assert ExponentiallyModifiedNormal.fit(value).log_likelihood == pytest.approx(-best.fun)


def test_a_cusp_beside_tied_values_is_no_fit():
    value = np.array([-36, -11, -4, -2, -1, 0, 1, 4, 7, 20, 48.0])
    weights = [1, 4, 5, 9, 8, 6, 3, 5, 5, 2, 1]
    with pytest.raises(InvalidInput, match=r"tied values.*value_upper"):
        GeneralizedNormal.fit(value, weights=weights)


def test_a_profile_that_runs_into_an_unbounded_likelihood_sets_no_end():
    value = 100 + 5 * np.random.default_rng(2).weibull(1.25, 40)
    free = ["base.scale", "base.concentration", "transforms.0.loc"]
    start = Transformed(Weibull(5, 2), [Affine(99, 1)])
    fit = Distribution.fit(value, start=start, free=free, confidence=0.95)
    least, greatest = fit.interval["transforms.0.loc"]
    assert greatest == value.min()
    assert fit.interval["base.concentration"][0] == 0
    drop = fit.log_likelihood - Weibull.fit(value - least).log_likelihood
    assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


@pytest.mark.parametrize(
    ("family", "value", "advice"),
    [
        (SkewNormal, [-9, -4, -2, -1, -0.5, -0.2], "slant falls. These data lean as far as"),
        (FisherSnedecor, [0.1, 0.4, 0.7, 1, 1.3, 1.6], "fit gamma"),
        (FisherSnedecor, [0.8, 0.9, 1, 1.3, 2, 6], "fit inverse_gamma"),
        (Burr, [1, 1.1, 1.3, 1.7, 3, 9], "fit pareto"),
        (AsymmetricLaplace, [1, 1.1, 1.3, 1.7, 3, 9], "fit a shifted exponential"),
        (AsymmetricLaplace, [-1, -1.1, -1.3, -1.7, -3, -9], "fit a mirrored exponential"),
    ],
)
def test_a_refusal_names_the_limiting_family(family, value, advice):
    with pytest.raises(InvalidInput, match=advice):
        family.fit(value)


def test_bounds_that_meet_point_to_fixed():
    with pytest.raises(InvalidInput, match="give it in `fixed`"):
        Normal.fit([1, 2], bounds={"loc": [1, 1]})
