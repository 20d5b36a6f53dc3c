"""Data that have a maximum, though it is far away, flat, one of several, or on a boundary."""

import numpy as np
import pytest
from scipy import optimize, stats

from tests.algorithms.fitting.rivals import make_case
from variate import (
    AsymmetricLaplace,
    Bernoulli,
    Beta,
    Binomial,
    Cauchy,
    Exponential,
    ExponentiallyModifiedNormal,
    Gamma,
    GeneralizedExtremeValue,
    Geometric,
    Gumbel,
    InvalidInput,
    JohnsonSu,
    Laplace,
    Logistic,
    LogNormal,
    Lomax,
    NegativeBinomial,
    NoncentralT,
    Normal,
    NormalInverseGaussian,
    Poisson,
    Skellam,
    SkewNormal,
    StudentT,
    Triangular,
    TwoPieceStudentT,
    Uniform,
    VonMises,
    Weibull,
)
from variate.core.univariate import Univariate


def assert_stationary(fit, rows):
    gradient = fit.distribution.gradient("log_likelihood", **rows).gradient
    for name, error in fit.standard_error.items():
        assert abs(gradient[name] * error) < 1e-5


@pytest.mark.parametrize("survivors", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("family", [Normal, Logistic, Gumbel, Cauchy, Laplace, Weibull, LogNormal])
def test_a_few_failures_among_many_survivors(family, survivors):
    rows = {"value": [95, 410, 530, 880, 1000], "censored": [0, 0, 0, 0, 1]}
    rows["weights"] = [1, 1, 1, 1, survivors]
    fit = family.fit(**rows)
    assert fit.distribution.cdf(1000) * survivors == pytest.approx(4, rel=0.01)
    assert_stationary(fit, rows)


@pytest.mark.parametrize("size", [10, 30, 300])
def test_students_t_with_a_third_of_the_rows_far_away(size):
    value = np.random.default_rng(size).normal(size=(20, size))
    value[:, : size // 3] += np.linspace(25, 200, 20)[:, None]
    fits = StudentT.fit(value)
    assert fits.errors == []
    assert (fits.parameters["df"] < 1.5).all()
    assert (fits.log_likelihood > Normal.fit(value).log_likelihood).all()


def test_a_truncated_normal_has_a_maximum_just_when_it_is_lighter_than_an_exponential():
    excess = np.random.default_rng(3).exponential(size=(60, 25))
    variation = excess.std(1) / excess.mean(1)
    fits = Normal.fit(2 + excess, truncated_below=2)
    assert [index for (index,), _ in fits.errors] == np.flatnonzero(variation > 1).tolist()
    assert fits.parameters["loc"].min() < -20


def test_a_gamma_on_tightly_clustered_data():
    value = 1e4 + np.array([-1.1, -0.3, 0.2, 0.4, 1.5])
    fit = Gamma.fit(value)
    shape = fit.parameters["concentration"]
    assert shape == pytest.approx(value.mean() ** 2 / value.var(), rel=1e-3)
    assert fit.standard_error["concentration"] == pytest.approx(shape * (2 / 5) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("spread", [1e-6, 1e-7, 1e-9])
def test_a_beta_on_tightly_clustered_data(spread):
    value = 0.3 + spread * np.array([-1.1, -0.3, 0.2, 0.4, 1.5])
    fitted = Beta.fit(value).distribution
    assert fitted.mean == pytest.approx(value.mean(), abs=1e-5 * spread)
    assert fitted.stddev == pytest.approx(value.std(), rel=1e-5)


def test_a_negative_binomial_on_large_counts():
    value = 1e6 + np.array([-2100, -1300, -400, 150, 900, 1200, 1900])
    fit = NegativeBinomial.fit(value)
    assert fit.distribution.variance == pytest.approx(value.var(), rel=1e-2)
    assert_stationary(fit, {"value": value})


@pytest.mark.parametrize("seed", range(3))
def test_an_extreme_value_shape_near_4(seed):
    value = GeneralizedExtremeValue(50, 15, 4).sample(60, seed=seed)
    fit = GeneralizedExtremeValue.fit(value)
    assert abs(fit.parameters["concentration"] - 4) < 3 * fit.standard_error["concentration"]
    assert_stationary(fit, {"value": value})


def test_symmetric_data_that_start_in_a_trough():
    fit = Cauchy.fit([-3, 3], fixed={"scale": 1})
    assert abs(fit.parameters["loc"]) == pytest.approx(8**0.5, rel=1e-10)


@pytest.mark.parametrize(
    ("family", "value", "options", "want", "at_bound"),
    [
        (Binomial, [12], {"fixed": {"total_count": 40}}, 0.3, []),
        (Binomial, [0, 0], {"fixed": {"total_count": [5, 9]}}, 0, ["probs"]),
        (Binomial, [2, 9, 21], {"fixed": {"total_count": [10, 40, 78]}}, 0.25, []),
        (Bernoulli, [1, 1], {}, 1, ["probs"]),
        (Geometric, [0, 0], {}, 1, ["probs"]),
        (Poisson, [4, 4, 4], {}, 4, []),
        (Poisson, [0, 0, 0], {}, 0, ["rate"]),
        (Poisson, [0, 0], {"value_upper": [0, 3]}, 0, ["rate"]),
        (Exponential, [50] * 4, {"censored": [0, 1, 1, 1]}, 1 / 200, []),
        (Exponential, [1, 2], {"censored": 1, "bounds": {"rate": [0.1, 9]}}, 0.1, ["rate"]),
        (Normal, [3, 3], {"fixed": {"loc": 1}}, 2, []),
    ],
)
def test_constant_data_that_have_an_estimate(family, value, options, want, at_bound):
    fit = family.fit(value, **options)
    ((name, error),) = fit.standard_error.items()
    assert fit.parameters[name] == pytest.approx(want, rel=1e-12)
    assert (fit.at_bound, error is None) == (at_bound, bool(at_bound))


def test_constant_data_are_refused_even_if_their_mean_rounds():
    with pytest.raises(InvalidInput, match="constant"):
        Normal.fit([0.1] * 3)


def test_a_cauchy_with_a_fixed_scale_takes_its_highest_peak():
    value = Cauchy(0, 2).sample((100, 9), seed=1)
    grid = (value[:, :, None] + np.linspace(-0.4, 0.4, 41)).reshape(100, -1, 1)
    best = Cauchy(grid, 0.2).log_likelihood(value[:, None]).max(1)
    assert (Cauchy.fit(value, fixed={"scale": 0.2}).log_likelihood >= best - 1e-12).all()


@pytest.mark.parametrize("size", [40, 150])
@pytest.mark.parametrize("truth", [Laplace(0, 1), AsymmetricLaplace(0, 1, 0.7)])
def test_a_truncated_laplace_relative_takes_its_best_kink(truth, size):
    family = type(truth)
    for seed in range(3):
        value = truth.icdf(np.random.default_rng(seed).uniform(0.1, 1, size))
        rows = {"truncated_below": truth.icdf(0.1)}
        at_each = family.fit(np.tile(value, (size, 1)), fixed={"loc": value[:, None]}, **rows)
        assert family.fit(value, **rows).log_likelihood >= at_each.log_likelihood.max() - 1e-10


def test_a_censored_laplace_beyond_its_data_has_the_observed_information():
    fit = Laplace.fit([2, 7, 7, 7, 7], censored=[0, 1, 1, 1, 1])
    loc, scale = fit.parameters.values()
    # One failure tells the scale as one exponential value does.
    assert (scale, fit.standard_error["scale"]) == pytest.approx((5, 5))
    assert loc == pytest.approx(7 + 5 * np.log(2.5))
    assert 3 < fit.standard_error["loc"] < 10


def test_intervals_and_two_sided_truncation_agree_with_scipy():
    def minus_log_likelihood(x):
        law = stats.lognorm(np.exp(x[1]), scale=np.exp(x[0]))
        return -np.log((law.cdf(value + 1) - law.cdf(value)) / law.cdf(9)).sum()

    value = np.floor(LogNormal(0.6, 1).sample(80, seed=2))
    value = value[value < 9]
    best = optimize.minimize(minus_log_likelihood, [0, 0], method="BFGS")
    fit = LogNormal.fit(value, value_upper=value + 1, truncated_above=9)
    assert value.min() == 0
    assert fit.log_likelihood == pytest.approx(-best.fun, rel=1e-10)
    assert fit.parameters["loc"] == pytest.approx(best.x[0], rel=1e-4)


def test_an_estimate_stops_on_its_bound():
    value = np.linspace(-1, 1, 30)
    fit = StudentT.fit(value, bounds={"df": [2, 50], "scale": [None, 9]})
    held = StudentT.fit(value, fixed={"df": 50})
    assert fit.at_bound == ["df"]
    assert fit.parameters == pytest.approx(held.parameters, abs=1e-10)
    assert fit.standard_error == pytest.approx(held.standard_error | {"df": None})


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
@pytest.mark.parametrize("family", [Gamma, Gumbel, Weibull, StudentT, Laplace])
def test_a_family_needs_no_estimate_of_its_own(family, unit, monkeypatch):
    value = unit * family(**family.declaration.example).sample(200, seed=1)
    want = family.fit(value).parameters
    monkeypatch.setattr(family.formulas, "estimate", vars(Univariate)["estimate"])
    # Bounds make a new template, which sees that the family has no estimate.
    got = family.fit(value, bounds={next(iter(want)): [None, None]}).parameters
    assert got == pytest.approx(want, rel=1e-8)


@pytest.mark.parametrize("family", [Normal, Laplace, StudentT])
def test_a_large_data_set_lands_where_its_weighted_rows_do(family):
    value = StudentT(3, 0, 1).sample(101, seed=1)
    rows = (
        {"value": np.minimum(value, 1), "censored": value > 1}
        if family is not StudentT
        else {"value": value}
    )
    order = np.random.default_rng(1).permutation(101 * 2700) % 101
    large = family.fit(**{name: x[order] for name, x in rows.items()})
    small = family.fit(**rows, weights=2700)
    assert large.parameters == pytest.approx(small.parameters, rel=1e-9)
    assert large.standard_error == pytest.approx(small.standard_error, rel=1e-6)


def test_both_ends_of_a_uniform_on_binned_data():
    # Each outer bin is filled to the density of the inner ones.
    fit = Uniform.fit([0, 1, 2, 3], value_upper=[1, 2, 3, 4], weights=[2, 8, 8, 4])
    assert fit.parameters == pytest.approx({"low": 0.75, "high": 3.5}, rel=1e-10)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("kind", "slant"), [("left", -0.6), ("survivors", 10)])
def test_an_inflection_is_not_taken_for_a_peak(kind, slant, order):
    rows = make_case(SkewNormal, kind, 69, (0, 1), 1).rows
    rows = {name: x[::order] for name, x in rows.items()}
    fit = SkewNormal.fit(**rows)
    assert fit.log_likelihood >= SkewNormal.fit(**rows, fixed={"slant": slant}).log_likelihood
    assert_stationary(fit, rows)


def test_a_triangle_whose_peak_is_on_the_least_value():
    value = Triangular(0, 0, 1).sample(12, seed=3)
    fit = Triangular.fit(value)
    assert fit.parameters["low"] == fit.parameters["peak"] == value.min()
    assert (fit.at_bound, fit.standard_error["low"]) == (["peak"], None)


def test_binned_directions_are_arcs_on_any_turn():
    angles = VonMises(0.2, 1.5).sample(200, seed=1)
    width = np.pi / 8
    first = np.floor(angles / width) * width
    fit = VonMises.fit(first % (2 * np.pi), value_upper=first % (2 * np.pi) + width)
    law = stats.vonmises(fit.parameters["concentration"], fit.parameters["loc"])
    assert fit.log_likelihood == pytest.approx(
        np.log(law.cdf(first + width) - law.cdf(first)).sum()
    )
    assert fit.parameters == pytest.approx(VonMises.fit(angles).parameters, abs=0.05)


@pytest.mark.parametrize("turns", [-1, 1])
def test_censored_directions_stay_on_their_own_turn(turns):
    angles = VonMises(2, 4).sample(40, seed=1)
    value, censored = np.minimum(angles, 2.3), angles > 2.3
    want = VonMises.fit(value, censored=censored)
    fit = VonMises.fit(value + 2 * np.pi * turns, censored=censored)
    assert fit.parameters["loc"] == pytest.approx(want.parameters["loc"] + 2 * np.pi * turns)
    assert fit.log_likelihood == pytest.approx(want.log_likelihood)


@pytest.mark.parametrize(
    ("family", "value", "advice"),
    [
        (VonMises, np.arange(8) * np.pi / 4, "fit uniform"),
        (Skellam, [1, 2, 1, 2, 3, 2], "fit poisson,"),
        (Skellam, [-1, -2, -1, -2, -3, -2], "fit poisson to their negatives"),
        (ExponentiallyModifiedNormal, Exponential(1).sample(40, seed=1), "shifted exponential"),
        (JohnsonSu, JohnsonSu(1, 2, -1, 1.5).sample(30, seed=1), "shifted log_normal"),
        (TwoPieceStudentT, TwoPieceStudentT(4.5, 0.1, 2, 1.5).sample(30, seed=2), "fix the skew"),
    ],
)
def test_a_vanishing_parameter_names_its_limit(family, value, advice):
    with pytest.raises(InvalidInput, match=f"falls towards 0.*{advice}"):
        family.fit(value)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_fixed_scale_is_made_up_for_by_the_skew(sign):
    value = sign * TwoPieceStudentT(4.5, 0.1, 2, 1.5).sample((16, 50), seed=11)[4]
    fit = TwoPieceStudentT.fit(value, fixed={"scale": 0.693})
    rival = TwoPieceStudentT(7.27, -2.2 * sign, 0.693, 7.0**sign)
    assert fit.log_likelihood >= rival.log_likelihood(value)


def test_a_fixed_scale_that_is_far_too_small_leads_to_the_highest_peak():
    value = TwoPieceStudentT(3, 0, 1, 1.5).sample(400, seed=0)
    fit = TwoPieceStudentT.fit(value, fixed={"scale": 0.05})
    # Nelder and Mead's method ends here from the best of 22 starts.
    rival = TwoPieceStudentT(1.097, -1.427, 0.05, 35.491)
    assert fit.log_likelihood >= rival.log_likelihood(value)


def test_a_fixed_scale_that_is_too_small_does_not_hide_a_higher_limit():
    value = TwoPieceStudentT(30, 0, 1, 0.6).sample(400, seed=14)
    with pytest.raises(InvalidInput, match="keeps rising as df grows"):
        TwoPieceStudentT.fit(value, fixed={"scale": 0.2})


@pytest.mark.parametrize(
    ("truth", "runaway"), [(NoncentralT(8, 2), "df"), (Lomax(1, 5), "alpha")], ids=["t", "lomax"]
)
def test_no_point_of_a_plateau_passes_for_a_peak(truth, runaway):
    """In a large batch some searches stop where the curvature is only rounding error."""
    fits = type(truth).fit(truth.sample((300, 15), seed=1))
    assert 20 < len(fits.errors) < 200
    assert fits.parameters[runaway].max() < 1e8


def test_a_limit_at_the_end_of_a_curved_ridge_beats_a_lower_peak():
    value = NormalInverseGaussian(0, 1, 1.5, 1.2).sample(20, seed=3, offset=215 * 20)
    # The peak has a log likelihood of -23.2.
    assert stats.invgauss(0.8418, -0.7307, 1.6007).logpdf(value).sum() > -23
    with pytest.raises(InvalidInput, match="shifted inverse_gaussian"):
        NormalInverseGaussian.fit(value)
