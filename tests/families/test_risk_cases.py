"""Layers and shortfalls where the textbook's forms fail."""

from math import inf, log

import numpy as np
import pytest
from mpmath import mp

import variate as d
from tests.oracles import ORACLES
from tests.oracles.risk import faults

NUDGES = [-1e-3, -1e-9, -(2.0**-52), 0, 2.0**-52, 1e-9, 1e-3]


def layer_faults(family, parameters, layers, rtol=1e-9):
    return [
        fault
        for a, b in layers
        for fault in faults(
            ORACLES[family], parameters, "layer_mean", rtol, attachment=a, exhaustion=b
        )
    ]


@pytest.mark.parametrize("nudge", NUDGES)
def test_a_layer_is_smooth_through_a_tail_index_of_1(nudge):
    alpha = 1 + nudge
    with mp.workdps(60):
        k = mp.mpf(alpha)
        want = [mp.quad(lambda t, n=n: (-t) ** n * mp.exp((1 - k) * t), [0, 20]) for n in (0, 1)]
    top = np.exp(20.0)
    for distribution, shift in [(d.Pareto(1, alpha), 0), (d.Lomax(1, alpha), 1)]:
        result, gradient = distribution.gradient("layer_mean", 1 - shift, top - shift)
        assert [result, gradient["alpha"]] == pytest.approx(want, rel=1e-13)


@pytest.mark.parametrize("xi", [-1e-9, 0, 1e-300, 1e-4, 1 - 1e-9, 1, 3, -0.45, -2])
def test_the_generalized_pareto_is_smooth_in_its_shape(xi):
    parameters = {"loc": 10.0, "scale": 8.0, "concentration": xi}
    layers = [(9.0, 10 + 1e-7), (11.0, 13.5), (13.0, inf if xi < 0.5 else 1e3)]
    assert layer_faults("generalized_pareto", parameters, layers, 1e-12) == []


@pytest.mark.parametrize(
    ("family", "parameters", "a", "b", "rtol"),
    [
        ("pareto", {"scale": 1e-200, "alpha": 0.9}, 1e150, 1.000000001e150, 1e-12),
        ("pareto", {"scale": 1e150, "alpha": 8}, 1e200, inf, 1e-12),
        ("lomax", {"scale": 3, "alpha": 2}, 0, 1e-12, 1e-12),
        ("laplace", {"loc": 1, "scale": 2}, -900, -800, 1e-12),
        ("laplace", {"loc": 1, "scale": 2}, 1 - 1e-9, 1 + 1e-9, 1e-12),
        ("asymmetric_laplace", {"loc": 0, "scale": 1, "asymmetry": 1e4}, -1e-3, -1e-5, 1e-12),
        ("normal", {"loc": 1e9, "scale": 1}, 1e9 + 1, 1e9 + 1.0001, 1e-9),
        ("normal", {"loc": 0, "scale": 1}, 36, inf, 1e-9),
        ("log_normal", {"loc": 0, "scale": 12}, 1, 100, 1e-9),
        ("log_normal", {"loc": 100, "scale": 4}, 1e111, inf, 1e-9),
        ("student_t", {"df": 1 + 1e-9, "loc": 0, "scale": 1}, -3, 20, 1e-9),
        ("cauchy", {"loc": 0, "scale": 1}, 2, 1e12, 1e-9),
        ("generalized_extreme_value", {"loc": 0, "scale": 1, "concentration": 0}, 1, inf, 1e-9),
        ("beta", {"concentration1": 2, "concentration0": 0.5}, 1 - 1e-7, 2, 1e-9),
        ("poisson", {"rate": 1e4}, 12_500.5, inf, 1e-9),
        ("discrete_laplace", {"scale": 1e9}, -300.5, 400, 1e-9),
    ],
)
def test_thin_layers_and_far_tails(family, parameters, a, b, rtol):
    assert layer_faults(family, parameters, [(a, b)], rtol) == []


@pytest.mark.parametrize(
    ("family", "parameters", "level"),
    [
        ("normal", {"loc": 0, "scale": 1}, 1e-200),
        ("laplace", {"loc": 0, "scale": 1}, 1e-200),
        ("asymmetric_laplace", {"loc": 1, "scale": 2, "asymmetry": 3}, 0.7),
        ("asymmetric_laplace", {"loc": 0, "scale": 1, "asymmetry": 1e6}, 1 - 1e-9),
        ("logistic", {"loc": 0, "scale": 1}, 1e-20),
        ("student_t", {"df": 3, "loc": 0, "scale": 1}, 1e-30),
        ("student_t", {"df": 3, "loc": 1e12, "scale": 1}, 0.9),
        ("gumbel", {"loc": 1e9, "scale": 1}, 0.2),
        ("gamma", {"concentration": 3, "rate": 2}, 0.2),
        ("beta", {"concentration1": 2, "concentration0": 0.5}, 1 - 1e-9),
        ("poisson", {"rate": 4}, 0.2),
        ("binomial", {"total_count": 7, "probs": 0.93}, 1 - 1e-9),
    ],
)
def test_shortfalls_whose_quantile_is_remote_or_blurred(family, parameters, level):
    assert faults(ORACLES[family], parameters, "expected_shortfall", value=level) == []


@pytest.mark.parametrize(
    "distribution",
    [
        d.Pareto(1, 1.0001),
        d.GeneralizedPareto(0, 1, 0.9999),
        d.GeneralizedExtremeValue(0, 1, 0.9999),
        d.LogLogistic(1, 1.0001),
        d.InverseGamma(1.0001, 2),
        d.FisherSnedecor(3, 2.0002),
        d.StudentT(1.0001, 0, 1),
    ],
    ids=repr,
)
def test_a_tail_that_barely_converges(distribution):
    """So far out it is a pure power, whose shortfall is a fixed multiple of its quantile."""
    index = 1 / 0.9999 if "generalized" in distribution.family else 1.0001
    ratio = distribution.expected_shortfall(1 - 2**-50) / distribution.isf(2**-50)
    assert ratio == pytest.approx(index / (index - 1), rel=1e-9)


@pytest.mark.parametrize(
    "family",
    [
        "pareto",
        "lomax",
        "generalized_pareto",
        "exponential",
        "laplace",
        "asymmetric_laplace",
        "uniform",
    ],
)
def test_closed_forms_have_twelve_digits(family):
    oracle = ORACLES[family]
    parameters = oracle.typical[0]
    a, b = oracle.family(**parameters).icdf([0.02, 0.9]).tolist()
    assert layer_faults(family, parameters, [(a, b), (b, b + 1e-11)], 1e-12) == []
    assert faults(oracle, parameters, "expected_shortfall", 1e-12, value=0.4) == []


def test_what_diverges_is_infinite_and_has_no_derivatives():
    result, gradient = d.Pareto(2, [0.9, 1]).gradient("expected_shortfall", 0.5)
    assert result.tolist() == [inf, inf]
    assert np.isnan(list(gradient.values())).all()
    assert d.Pareto(2, 1).layer_mean(4, [12, inf]) == pytest.approx([2 * log(3), inf], rel=1e-15)


@pytest.mark.parametrize("chance", [1e-7, 1e-13, 1e-19])
def test_a_thin_layer_of_very_many_steps(chance):
    start, count = np.floor(1 / chance), np.floor(1e-4 / chance)
    fall = np.log1p(-chance)
    want = np.exp((start + 1) * fall) * -np.expm1(((start + count) - start) * fall) / chance
    assert d.Geometric(chance).layer_mean(start, start + count) == pytest.approx(want, rel=1e-10)


def test_derivatives_on_a_step_are_the_mean_of_both_sides():
    result, gradient = d.Bernoulli(0.25).gradient("expected_shortfall", 0.75)
    assert (result, gradient) == (1, {"probs": 2, "value": 2})
    _, gradient = d.Bernoulli(0.25).gradient("layer_mean", 0, 1)
    assert gradient == {"probs": 1, "attachment": -0.625, "exhaustion": 0.125}


def test_a_certain_count_has_the_derivatives_of_leaving_it():
    assert d.Poisson(0).gradient("expected_shortfall", 0.75) == (0, {"rate": 4, "value": 0})
    result, gradient = d.Poisson(0).gradient("layer_mean", 0.5, 3, wrt="rate")
    assert (result, gradient) == (0, {"rate": 0.5})


def test_derivatives_at_the_ends_of_the_levels_are_the_limits_from_inside():
    result, gradient = d.Uniform(1, 5).gradient("expected_shortfall", [0, 1])
    assert result.tolist() == [3, 5]
    assert {name: derivative.tolist() for name, derivative in gradient.items()} == {
        "low": [0.5, 0], "high": [0.5, 1], "value": [2, 2],
    }  # fmt: skip


def test_bad_arguments_are_named_or_else_nan():
    with pytest.raises(d.InvalidInput, match=r"exhaustion.*1.*must not be less than attachment"):
        d.Normal(0, 1).layer_mean(1, [2, 0])
    with pytest.raises(d.InvalidInput, match="between 0 and 1"):
        d.Normal(0, 1).expected_shortfall(1.5)
    lenient = d.Exponential(1, validate_args=False)
    np.testing.assert_equal(lenient.layer_mean(0, [inf, -1]), [1, np.nan])
    np.testing.assert_equal(lenient.expected_shortfall([0, -1]), [1, np.nan])


def test_a_shortfall_from_a_remote_quantile_mirrors_the_upper_one():
    returns, level = d.NormalInverseGaussian(0, 1, 1e-6, 0), 2.0**-30
    upper = returns.expected_shortfall(1 - level)
    assert returns.expected_shortfall(level) == pytest.approx(upper * level / (1 - level), rel=1e-9)
