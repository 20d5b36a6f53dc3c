"""Every family's likelihood is the sum of its rows, and its fit is the maximum of that."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracles.cases import for_each_family
from tests.profiles import is_thorough
from variate import InvalidInput

ROWS = 1000
EDGES = {"pareto": {"scale"}, "generalized_pareto": {"loc"}, "uniform": {"low", "high"}}
# How a parameter changes when the data are rescaled, for those that do change.
POWERS = {"loc": 1, "scale": 1, "low": 1, "high": 1, "rate": -1}
UNITLESS = {"beta", "chi2", "continuous_bernoulli", "fisher_snedecor", "kumaraswamy"}
UNITLESS |= {"relaxed_bernoulli", "log_normal"}


def truth_of(oracle):
    family = oracle.family
    parameters = {name: p.example for name, p in family.parameters.items() if not p.instead_of}
    whole = {
        name: x for name, x in parameters.items() if family.parameters[name].constraint.integer
    }
    return family(**parameters), parameters, whole


def is_kink(distribution, name):
    """Whether the density has a kink at this parameter."""
    family = type(distribution)
    parameters = {key: getattr(distribution, key) for key in distribution.batch.inputs}
    formulas = family.formulas(**{key: np.array(x) for key, x in parameters.items()})
    return any(kink is formulas.block[name] for kink in formulas.kinks())


def errors_of(fit):
    return {name: error for name, error in fit.standard_error.items() if error is not None}


def observed(truth, kind):
    """Draws, and the fields that say how they were seen."""
    value = truth.sample(ROWS, seed=11)
    if kind == "plain":
        return {"value": value}
    limits = truth.isf(np.linspace(0.01, 0.25, ROWS))
    floors = np.where(np.arange(ROWS) % 3, -np.inf, truth.icdf(0.2) - truth.discrete)
    seen = value > floors
    censored = (value >= limits) & (limits > truth.support.lower)
    fields = {
        "value": np.where(censored, limits, value),
        "weights": 0.25 + np.arange(ROWS) % 4 / 2,
        "censored": censored,
        "truncated_below": floors,
    }
    return {name: x[seen] for name, x in fields.items()}


@for_each_family()
def test_the_likelihood_and_its_gradient_are_the_sums_of_their_rows(oracle):
    truth, _, _ = truth_of(oracle)
    rows = observed(truth, "partial")
    value, wrt = rows["value"], truth.batch.formulas.differentiable()
    exact, at_least, seen = (
        np.array([result, *gradient.values()])
        for result, gradient in (
            truth.gradient("log_prob", value, wrt=wrt),
            truth.gradient("log_sf", value - truth.discrete, wrt=wrt),
            truth.gradient("log_sf", rows["truncated_below"], wrt=wrt),
        )
    )
    want = (np.where(rows["censored"], at_least, exact) - seen) @ rows["weights"]
    result, gradient = truth.gradient("log_likelihood", **rows)
    assert list(gradient) == wrt
    assert result == truth.log_likelihood(**rows)
    assert_allclose([result, *gradient.values()], want, rtol=1e-11)


@for_each_family()
def test_a_large_grid_agrees_with_its_rows(oracle):
    truth, parameters, whole = truth_of(oracle)
    # Expensive families take long to compile, and a grid of 3 sets is summed by NumPy.
    sets = 3 if truth.batch.formulas.cost("log_prob") > 10 and not is_thorough() else 300
    nudges = np.linspace(0.999, 1, sets)[:, None]
    batch = {
        k: x if k in whole else x / nudges if k == "high" else x * nudges
        for k, x in parameters.items()
    }
    if whole == parameters:
        batch = {k: np.full_like(nudges, x) for k, x in whole.items()}
    value = truth.sample(1031, seed=2)
    result, gradient = oracle.family(**batch).gradient("log_likelihood", value)
    last = oracle.family(**parameters).gradient("log_prob", value)
    assert_allclose(result[-1], last.result.sum(), rtol=1e-13)
    for name, derivatives in gradient.items():
        assert derivatives.shape == (sets, 1)
        assert_allclose(derivatives[-1, 0], last.gradient[name].sum(), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("kind", ["plain", "partial"])
@for_each_family(core=True)
def test_a_fit_is_a_maximum_near_the_truth(oracle, kind):
    truth, parameters, whole = truth_of(oracle)
    rows = observed(truth, kind)
    fit = oracle.family.fit(**rows, fixed=whole)
    assert_is_maximum(fit, rows)
    assert fit.log_likelihood >= truth.log_likelihood(**rows)
    assert fit.parameters.keys() == parameters.keys()
    for name, error in fit.standard_error.items():
        if error is None:
            assert name in EDGES[truth.family]
        else:
            assert abs(fit.parameters[name] - parameters[name]) < 5 * error


@for_each_family()
def test_each_parameter_can_be_fixed(oracle):
    truth, parameters, whole = truth_of(oracle)
    rows = observed(truth, "plain")
    for name, number in parameters.items():
        fit = oracle.family.fit(**rows, fixed=whole | {name: number})
        assert fit.parameters[name] == number
        assert fit.standard_error.keys() == parameters.keys() - whole.keys() - {name}
        # Scored alike, as the estimate may be the truth, and the order of a sum affects rounding.
        assert fit.distribution.log_likelihood(**rows) >= truth.log_likelihood(**rows)
        assert_is_maximum(fit, rows)


@for_each_family()
def test_the_covariance_inverts_the_information(oracle):
    truth, _, whole = truth_of(oracle)
    value = truth.sample(ROWS, seed=11)
    fit = oracle.family.fit(value, fixed=whole)
    names = list(errors_of(fit))
    covariance = np.array([[fit.covariance[a][b] for b in names] for a in names])
    if any(is_kink(truth, name) for name in names):
        grid = fit.distribution.icdf((np.arange(400_000) + 0.5) / 400_000)
        grid = grid if oracle.family.formulas.provides("fisher_information") else value
        scores = np.array([*fit.distribution.gradient("log_prob", grid, wrt=names)[1].values()])
        information, tolerance = scores @ scores.T / len(grid) * ROWS, 2e-3
    else:

        def score(name, step):
            moved = fit.parameters | {name: fit.parameters[name] + step}
            derivatives = (
                oracle.family(**moved).gradient("log_likelihood", value, wrt=names).gradient
            )
            return np.array([*derivatives.values()])

        steps = {name: 1e-5 * fit.standard_error[name] for name in names}
        information = [(score(k, -h) - score(k, h)) / (2 * h) for k, h in steps.items()]
        tolerance = 1e-6
    if names:
        errors = np.sqrt(covariance.diagonal())
        scaled = (np.linalg.inv(information) - covariance) / np.outer(errors, errors)
        assert_allclose(scaled, 0, atol=tolerance)
    else:
        assert fit.standard_error.keys() == EDGES.get(truth.family, set())


@pytest.mark.parametrize("kind", ["plain", "partial"])
@for_each_family()
def test_integer_weights_equal_repeated_rows(oracle, kind):
    truth, _, whole = truth_of(oracle)
    rows = {name: x for name, x in observed(truth, kind).items() if name != "weights"}
    weights = np.arange(len(rows["value"])) % 4
    weighted = oracle.family.fit(**rows, weights=weights, fixed=whole)
    repeated = oracle.family.fit(**{k: np.repeat(x, weights) for k, x in rows.items()}, fixed=whole)
    assert weighted.n == repeated.n
    assert weighted.parameters == pytest.approx(repeated.parameters, rel=1e-9)
    assert errors_of(weighted) == pytest.approx(errors_of(repeated), rel=1e-7)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood, rel=1e-12)


@for_each_family(discrete=False)
def test_rescaling_the_data_rescales_the_fit(oracle):
    truth, _, _ = truth_of(oracle)
    value = truth.sample(ROWS, seed=11)
    fit = oracle.family.fit(value)
    powers = POWERS | oracle.unit_powers | ({"rate": 1} if truth.family == "inverse_gamma" else {})
    for unit in (1.0,) if truth.family in UNITLESS or oracle.is_unitless else (1e-9, 1e9, 1e-150):
        # Nor does the order of the rows matter.
        scaled = oracle.family.fit(value[::-1] * unit)
        for got, want, tolerance in (
            (scaled.parameters, fit.parameters, 1e-9),
            (errors_of(scaled), errors_of(fit), 1e-7),
        ):
            back = {name: x / unit ** powers.get(name, 0) for name, x in got.items()}
            assert back == pytest.approx(want, rel=tolerance)


@for_each_family()
def test_data_that_cannot_be_fitted_are_refused_with_the_reason(oracle):
    truth, parameters, whole = truth_of(oracle)
    lower, upper, _ = oracle.family.formulas.bounds
    usual = float(truth.median)
    cases = [([], "empty"), ([usual, np.inf], "finite")]
    if len(parameters) - len(whole) > 1:
        cases.append(([usual] * 3, "keeps rising" if truth.discrete else "constant"))
    outside = [usual + 0.5] * truth.discrete + [-1] * (lower == 0) + [2] * (upper == 1)
    for value, reason in cases + [([usual, x], "outside the support") for x in outside]:
        with pytest.raises(InvalidInput, match=reason):
            oracle.family.fit(value, fixed=whole)


def assert_is_maximum(fit, rows):
    """No small step in a parameter gains anything, and a smooth one has derivative 0."""
    best, gradient = fit.distribution.gradient("log_likelihood", **rows)
    assert best == pytest.approx(fit.log_likelihood, rel=1e-13)
    for name, error in fit.standard_error.items():
        moved = fit.parameters[name] + np.array([[-1e-3], [1e-3]]) * (error or 1)
        beside = type(fit.distribution)(**fit.parameters | {name: moved})
        assert np.all(beside.log_likelihood(**rows) <= best + 1e-10)
        if error and not is_kink(fit.distribution, name):
            assert abs(gradient[name] * error) < 1e-8
