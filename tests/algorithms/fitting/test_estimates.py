"""Fits whose answers are known, and data at the limits of what can be fitted."""

import threading

import numpy as np
import pytest
from mpmath import mp

from variate import (
    AsymmetricLaplace,
    Beta,
    Cauchy,
    ContinuousBernoulli,
    Exponential,
    Gamma,
    GeneralizedExtremeValue,
    GeneralizedPareto,
    Gumbel,
    InvalidInput,
    Laplace,
    Logistic,
    Lomax,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    Uniform,
    Weibull,
)
from variate.core import dataset as sample
from variate.runtime.stopping import Stopped, stoppable

EVENLY = (np.arange(300) + 0.5) / 300


@pytest.mark.parametrize(
    ("value", "weights", "loc", "scale"),
    [
        ([1, 2, 4, 9], None, 3, 2.5),
        ([1, 2, 4], [1, 1, 2], 3, 1.25),
        ([1, 2, 4], [0.1, 0.2, 0.3], 3, 7 / 6),
        ([1, 2, 3, 4], [1, 1, 0, 3], 4, 1),
    ],
)
def test_laplace_takes_the_weighted_median_or_the_midpoint_of_a_tie(value, weights, loc, scale):
    assert Laplace.fit(value, weights=weights).parameters == pytest.approx(
        {"loc": loc, "scale": scale}, rel=1e-15
    )


def test_laplace_censored_above_its_median_keeps_that_median():
    fit = Laplace.fit([1, 2, 4, 9, 10, 11], censored=[0, 0, 0, 0, 1, 1])
    assert fit.parameters == pytest.approx({"loc": 6.5, "scale": 23 / 4}, rel=1e-12)


def test_laplace_mostly_censored_has_its_centre_beyond_the_data():
    rows = {"value": [1, 2, 3, 3], "censored": [0, 0, 0, 1], "weights": [1, 1, 1, 20]}
    fit = Laplace.fit(**rows)
    assert fit.parameters["loc"] > 3
    derivatives = fit.distribution.gradient("log_likelihood", **rows).gradient
    assert list(derivatives.values()) == pytest.approx([0, 0], abs=1e-10)


def test_the_asymmetric_laplace_finds_the_best_of_its_many_maxima():
    value = AsymmetricLaplace(0, 1, 1.5).sample(80, seed=4)
    inner = np.sort(value)[1:-1]
    best = max(AsymmetricLaplace.fit(value, fixed={"loc": x}).log_likelihood for x in inner)
    assert AsymmetricLaplace.fit(value).log_likelihood == pytest.approx(best, rel=1e-14)


def test_paretos_scale_is_the_least_uncensored_value_of_positive_weight():
    fit = Pareto.fit(
        [0.1, 0.5, 1.7, 3, 8],
        weights=[0, 1, 1, 2, 1],
        censored=[0, 1, 0, 0, 1],
        truncated_below=[-np.inf, 0, 1, 2, 2],
    )
    alpha = 3 / (2 * np.log(3 / 2) + np.log(8 / 2))
    assert fit.parameters == {"scale": 1.7, "alpha": pytest.approx(alpha, rel=1e-12)}
    assert fit.standard_error == {"scale": None, "alpha": pytest.approx(alpha / 3**0.5, rel=1e-9)}


def test_the_exponential_rate_is_events_over_exposure():
    fit = Exponential.fit([2, 5, 7, 9], censored=[0, 1, 0, 1], truncated_below=[1, 0, 4, 0])
    assert fit.parameters["rate"] == pytest.approx(2 / 18, rel=1e-12)


@pytest.mark.parametrize(("censored_at", "high"), [(1, 10), (9, 12), (15, 20)])
def test_censoring_may_draw_a_uniforms_end_away_from_the_data(censored_at, high):
    fit = Uniform.fit([0, 4, 10, censored_at], censored=[0, 0, 0, 1])
    assert fit.parameters == pytest.approx({"low": 0, "high": high}, rel=1e-12)
    assert (fit.standard_error["high"] is None) == (high == 10)


def test_a_poisson_count_seen_only_above_zero():
    rate = Poisson.fit([1, 2, 3], weights=[5, 3, 1], truncated_below=0).parameters["rate"]
    assert rate / -np.expm1(-rate) == pytest.approx(14 / 9, rel=1e-12)


@pytest.mark.parametrize(("shape", "accuracy"), [(0.01, 1e-8), (3, 1e-8), (1e3, 1e-8), (1e7, 2e-5)])
def test_gamma_has_its_digits_at_any_shape(shape, accuracy):
    value = Gamma(shape, 1).icdf(EVENLY[5:])
    fit = Gamma.fit(value)
    with mp.workdps(50):
        gap = mp.log(mp.fsum(value) / len(value)) - mp.fsum(map(mp.log, value)) / len(value)
        a = mp.findroot(lambda a: mp.log(a) - mp.psi(0, a) - gap, fit.parameters["concentration"])
        error = mp.sqrt(a / (len(value) * (a * mp.psi(1, a) - 1)))
    assert fit.parameters["concentration"] == pytest.approx(float(a), rel=1e-10)
    assert fit.standard_error["concentration"] == pytest.approx(float(error), rel=accuracy)


@pytest.mark.parametrize("family", [GeneralizedPareto, GeneralizedExtremeValue])
@pytest.mark.parametrize("shape", [-0.8, -0.4, 0, 1, 3])
def test_the_extreme_value_families_have_an_interior_maximum(family, shape):
    value = family(2, 3, shape).icdf(EVENLY)
    fit = family.fit(value)
    assert fit.parameters["concentration"] == pytest.approx(shape, abs=0.05)
    for name, derivative in fit.distribution.gradient("log_likelihood", value).gradient.items():
        assert abs(derivative * (fit.standard_error[name] or 0)) < 1e-7


@pytest.mark.parametrize("family", [Logistic, Cauchy, Gumbel])
def test_data_far_from_the_origin(family):
    value = family(0, 1).icdf(EVENLY) + 2.0**30
    near, far = family.fit(value - 2.0**30), family.fit(value)
    assert far.parameters["scale"] == pytest.approx(near.parameters["scale"], rel=1e-7)
    assert far.standard_error == pytest.approx(near.standard_error, rel=1e-5)


def test_a_chance_too_near_one_comes_back_as_logits():
    fit = ContinuousBernoulli.fit(ContinuousBernoulli(logits=200).icdf(EVENLY))
    assert fit.parameters == {"logits": pytest.approx(200, rel=0.01)}


@pytest.mark.parametrize(
    ("family", "value", "reason"),
    [
        (StudentT, EVENLY, "rising as df grows.*fit normal, or give `bounds` for df"),
        (Lomax, EVENLY, "no maximum.*fit exponential"),
        (NegativeBinomial, [2, 3, 3, 4], "no maximum.*vary no more than a Poisson's"),
        (GeneralizedPareto, [0, 8, 9, 9.5, 10], "no maximum"),
        (Cauchy, [-1, 1], "cannot tell the parameters apart"),
        (Cauchy, [0, 0, 0, 0, 1, 2], "no maximum"),
        (AsymmetricLaplace, [0, 0.1, 0.3, 1, 4], "no maximum"),
        (Weibull, [0, 1, 2], r"value\[0\] is on the end of the support"),
        (Beta, [0.2, 1], r"value\[1\] is on the end of the support"),
    ],
)
def test_a_likelihood_with_no_maximum_is_refused(family, value, reason):
    with pytest.raises(InvalidInput, match=reason):
        family.fit(value)


@pytest.mark.parametrize("family", [Laplace, Normal, Weibull])
def test_one_exact_value_above_all_that_are_censored_is_refused(family):
    with pytest.raises(InvalidInput, match="no maximum"):
        family.fit([1, 2], censored=[1, 0])


@pytest.mark.parametrize("loc", [{}, {"loc": 0}])
def test_fixed_parameters_may_leave_a_row_outside_the_support(loc):
    with pytest.raises(InvalidInput, match="outside the support"):
        GeneralizedPareto.fit([0, 1, 5], fixed={"scale": 1, "concentration": -0.5} | loc)


def test_a_row_of_no_weight_may_be_outside_the_support():
    assert Gamma.fit([-1, 1, 2], weights=[0, 1, 1]).parameters == Gamma.fit([1, 2]).parameters


@pytest.mark.parametrize("weighted", [False, True])
def test_many_rows_are_sorted_and_summed_in_parts(weighted, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_SORT_SIZE", 50_000)
    value = Laplace(1, 2).sample(150_001, seed=5).round(3)
    weights = np.arange(len(value)) % 3 if weighted else None
    rows = np.repeat(value, weights) if weighted else value
    want = {"loc": np.median(rows), "scale": abs(rows - np.median(rows)).mean()}
    assert Laplace.fit(value, weights=weights).parameters == pytest.approx(want, rel=1e-13)


def test_a_large_search_lands_where_the_closed_form_does():
    value = Normal(3, 2).sample(300_000, seed=5)
    searched, closed = Normal.fit(value, truncated_below=-1e3), Normal.fit(value)
    assert searched.parameters == pytest.approx(closed.parameters, rel=1e-12)
    assert searched.standard_error["loc"] == pytest.approx(value.std() / 300_000**0.5, rel=1e-9)


def test_a_search_stops_when_it_is_called_off(monkeypatch):
    signal, estimate = threading.Event(), Cauchy.formulas.estimate
    monkeypatch.setattr(
        Cauchy.formulas, "estimate", staticmethod(lambda *given: signal.set() or estimate(*given))
    )
    with pytest.raises(Stopped):
        stoppable(signal, Cauchy.fit, EVENLY)
