"""Profile likelihood intervals, and the statistics for choosing a family."""

import numpy as np
import pytest
from scipy import optimize, stats

from tests.algorithms.fitting.rivals import make_case
from tests.algorithms.fitting.test_sweep import FITTED
from tests.profiles import is_thorough
from variate import (
    FAMILIES,
    Beta,
    Binomial,
    Gamma,
    GeneralizedPareto,
    InvalidInput,
    InverseGamma,
    Laplace,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    Truncated,
    Uniform,
    Weibull,
)

DROP = stats.chi2.ppf(0.95, 1) / 2
EDGE_DROP = stats.chi2.ppf(0.95, 2) / 2


NARROW = [
    (Gamma, 7.3, 1e-6),
    (Gamma, 1e18, 1e-12),
    (Beta, 0.3, 1e-8),
    (InverseGamma, 1e-3, 1e-10),
    (NegativeBinomial, 4e12, 1e-6),
]


@pytest.mark.parametrize(
    ("family", "mean", "variation", "is_censored"),
    [
        (*case, is_censored)
        for case in NARROW
        for is_censored in (False, True)
        if is_thorough() or not is_censored or case == NARROW[0]
    ],
)
def test_a_narrow_fit_has_the_intervals_of_its_normal_limit(family, mean, variation, is_censored):
    z = Normal(0, 1).sample(40, seed=1)
    value = mean * (1 + variation * z)
    value = value.round() if family.discrete else value
    options = {"censored": is_censored & (z > 0.8), "confidence": 0.95, "quantiles": [0.9]}
    fit, limit = family.fit(value, **options), Normal.fit(value, **options)
    scale = limit.parameters["scale"]
    for field, (got,) in fit.quantiles.items():
        assert got == pytest.approx(limit.quantiles[field][0], rel=0, abs=2e-3 * scale)
    # The shapes go as 1 / variance.
    for name, shape in ({} if family.discrete else fit.parameters).items():
        ratios = np.square(scale / np.array(limit.interval["scale"][::-1]))
        assert fit.interval[name] == pytest.approx(shape * ratios, rel=1e-3)
        error = 2 * limit.standard_error["scale"] / scale
        assert fit.standard_error[name] == pytest.approx(shape * error, rel=5e-3)


@pytest.mark.parametrize(
    "family",
    [x for x in FITTED if not all(each.constraint.integer for each in x.parameters.values())],
    ids=lambda family: family.family,
)
def test_a_fit_held_at_an_end_has_lost_the_critical_likelihood(family):
    _, _, fixed, rows = make_case(family, "plain", 300, (0, 1), 5)
    fit = family.fit(**rows, fixed=fixed, confidence=0.95)
    for name, ends in fit.interval.items():
        assert ends[0] <= fit.parameters[name] <= ends[1]
        for end in set(ends) - {fit.parameters[name], np.inf}:
            held = family.fit(**rows, fixed=fixed | {name: end})
            drop = EDGE_DROP if fit.standard_error[name] is None else DROP
            assert fit.log_likelihood - held.log_likelihood == pytest.approx(drop, abs=1e-5)


def test_a_normal_mean_has_its_closed_form():
    value = Normal(1e6, 1e-3).sample(12, seed=1)
    fit = Normal.fit(value, confidence=0.95, quantiles=[0.5])
    half = value.std() * np.sqrt(np.expm1(2 * DROP / 12))
    for ends in (fit.interval["loc"], fit.quantiles["lower"] + fit.quantiles["upper"]):
        assert np.array(ends) - value.mean() == pytest.approx([-half, half], rel=1e-5)
    assert fit.quantiles["standard_error"] == pytest.approx([fit.standard_error["loc"]])


def test_a_far_quantile_of_a_heavy_tail():
    value = GeneralizedPareto(0, 7, 0.5).sample(60, seed=3)
    fit = GeneralizedPareto.fit(value, fixed={"loc": 0}, confidence=0.95, quantiles=[0.9995])

    def profile(quantile):
        def loss(shape):
            scale = quantile * shape / (0.0005**-shape - 1)
            return -stats.genpareto.logpdf(value, shape, 0, scale).sum()

        return -optimize.minimize_scalar(loss, bounds=(0.01, 3), options={"xatol": 1e-9}).fun

    (result,), (error,), (lower,), (upper,) = fit.quantiles.values()
    assert result - 1.96 * error < 0 < lower
    assert [profile(lower), profile(upper)] == pytest.approx([fit.log_likelihood - DROP] * 2)


def test_an_end_that_the_data_do_not_bound_is_the_end_of_the_range():
    value = StudentT(8, 0, 1).icdf((np.arange(60) + 0.5) / 60) * np.linspace(-1.2, 1.2, 60) ** 2
    light = StudentT(4, 0, 1).icdf((np.arange(30) + 0.5) / 30)
    assert StudentT.fit(value, confidence=0.95).interval["df"][1] < 10
    assert StudentT.fit(light, confidence=0.95).interval["df"][1] == np.inf
    assert StudentT.fit(light, confidence=0.95, bounds={"df": [3, 20]}).interval["df"] == (3, 20)


def test_an_estimate_on_an_end_of_its_range():
    none = Binomial.fit([0], fixed={"total_count": 100}, confidence=0.95)
    every = Binomial.fit([100], fixed={"total_count": 100}, confidence=0.95)
    assert none.interval["probs"] == pytest.approx((0, -np.expm1(-DROP / 100)), rel=1e-6)
    assert every.interval["probs"] == pytest.approx((np.exp(-DROP / 100), 1), rel=1e-6)


def test_a_quantile_of_counts_that_are_all_0():
    fit = Poisson.fit([0] * 5, confidence=0.95, quantiles=[0.9, 0.99])
    assert fit.quantiles["upper"] == stats.poisson.ppf([0.9, 0.99], DROP / 5).tolist()


@pytest.mark.parametrize("limit", [None, 9])
def test_a_quantile_near_the_edge_is_as_uncertain_as_the_edge(limit):
    value = Truncated(Pareto(1, 1.5), upper=9).sample(50, seed=2)
    fit = Pareto.fit(value, truncated_above=limit, confidence=0.95, quantiles=[1e-5])
    assert fit.quantiles["lower"][0] == pytest.approx(fit.interval["scale"][0], rel=1e-4)


def test_a_discrete_quantile_has_whole_ends():
    fit = Poisson.fit([3, 7, 4, 6], confidence=0.95, quantiles=[0.1, 0.99])
    rates = np.array([[5], *np.reshape(fit.interval["rate"], (2, 1))])
    got = [fit.quantiles[name] for name in ("result", "lower", "upper")]
    assert got == Poisson(rates).icdf([0.1, 0.99]).tolist()


@pytest.mark.parametrize(
    ("truth", "size", "fixed", "censored_from"),
    [
        (Gamma(2, 3), 40, (), 1),
        (Weibull(5, 1.5), 60, (), 0.6),
        (GeneralizedPareto(0, 7, 0.5), 100, ("loc",), 1),
        (Pareto(1, 2), 30, ("scale",), 1),
        (Pareto(1, 2), 60, (), 1),
        (Uniform(0, 1), 60, (), 1),
        *[(Laplace(0, 1), 50, (), 1)] * is_thorough(),
    ],
)
def test_intervals_cover_the_truth(truth, size, fixed, censored_from):
    trials = 4000 if is_thorough() else 400
    value, limit = truth.sample((trials, size), seed=7), truth.icdf(censored_from)
    fits = type(truth).fit(
        np.minimum(value, limit),
        censored=value > limit,
        fixed={name: truth.parameter(name) for name in fixed},
        confidence=0.95,
        quantiles=[0.99],
    )
    assert fits.errors == []
    checks = [(truth.parameter(name), *ends) for name, ends in fits.interval.items()]
    checks.append((truth.icdf(0.99), fits.quantiles["lower"], fits.quantiles["upper"]))
    for true, lower, upper in checks:
        coverage = np.mean((lower <= true) & (true <= upper))
        # Three standard errors of the simulation, and 1% for the small samples.
        assert abs(coverage - 0.95) < 3 * (0.95 * 0.05 / trials) ** 0.5 + 0.01


def test_the_statistics_agree_with_scipy():
    value = Gamma(3, 1).sample(70, seed=1)
    fit = Normal.fit(value, diagnostics=True)
    law = stats.norm(*fit.parameters.values())
    known = dict(zip(("loc", "scale"), fit.parameters.values(), strict=True))
    theirs = stats.goodness_of_fit(stats.norm, value, known_params=known, n_mc_samples=1)
    assert fit.ks == pytest.approx(stats.kstest(value, law.cdf).statistic, rel=1e-12)
    assert fit.anderson_darling == pytest.approx(theirs.statistic, rel=1e-10)
    assert fit.bic == pytest.approx(2 * np.log(70) - 2 * law.logpdf(value).sum(), rel=1e-12)


def test_the_statistics_count_weights_and_allow_for_truncation():
    value, weights = np.linspace(1.1, 3.9, 12) ** 2 / 4 + 0.8, np.arange(12) % 3 + 1
    limits = {"truncated_below": 1, "truncated_above": 5, "diagnostics": True}
    fit = Weibull.fit(value, weights=weights, **limits)
    rows = np.repeat(value, weights)
    seen = Truncated(fit.distribution, 1, 5)
    assert fit.ks == pytest.approx(stats.kstest(rows, seen.cdf).statistic)
    assert fit.anderson_darling == pytest.approx(Weibull.fit(rows, **limits).anderson_darling)


@pytest.mark.parametrize(
    ("family", "options", "words"),
    [
        (Normal, {"confidence": 95}, "confidence must be greater than 0 and less than 1"),
        (Normal, {"quantiles": [0.5, 1]}, r"quantiles\[1\] must be"),
        (Normal, {"quantiles": [0.5], "fixed": {"scale": [1, 2, 3]}}, "differs by row"),
        (Normal, {"diagnostics": True, "censored": [0, 0, 1]}, "not censored"),
        (Poisson, {"diagnostics": True}, "continuous"),
        (Normal, {"bounds": {"scale": [2, 1]}}, "bounds.scale must rise"),
        (Normal, {"bounds": {"scal": [1, 2]}}, "did you mean scale"),
        (Normal, {"value_upper": [1, 1, None]}, r"value_upper\[1\] must be at least"),
        (Normal, {"truncated_above": 3}, r"value\[2\] is above its truncated_above"),
    ],
)
def test_what_cannot_be_given_is_refused(family, options, words):
    with pytest.raises(InvalidInput, match=words):
        family.fit([1, 2, 4], **options)


@pytest.mark.parametrize("size", [1e10, 1e12])
def test_a_ridge_that_keeps_a_sum_has_the_errors_and_intervals_of_its_normal_limit(size):
    family = FAMILIES["noncentral_chi2"]
    value = family(size, size).sample(200, seed=1)
    fit = family.fit(value, confidence=0.95)
    # The mean is as good as known, and the noncentrality is half the variance less the mean.
    half = value.var() / 2
    assert fit.standard_error["noncentrality"] == pytest.approx(half * np.sqrt(2 / 200), rel=1e-5)
    ratio = (np.array(fit.interval["noncentrality"]) + value.mean()) / half
    deviance = 200 * (np.log(ratio) + 1 / ratio - 1)
    assert deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_quantile_scales_with_data_whose_square_is_out_of_range(unit):
    family = FAMILIES["gamma"]
    value = family(2, 1).sample(50, seed=1)
    plain, scaled = (family.fit(value * x, confidence=0.95, quantiles=[0.5]) for x in (1, unit))
    for name, numbers in plain.quantiles.items():
        assert scaled.quantiles[name][0] / unit == pytest.approx(numbers[0], rel=1e-6)
