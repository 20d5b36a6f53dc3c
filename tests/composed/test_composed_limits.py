"""Compositions whose mass is piled on an end, far out, heavy-tailed or far from 0."""

from math import inf

import numpy as np
import pytest
from mpmath import mp

from tests.oracles.composed import built, mixture, plain, transformed, truncated


def normal(loc=0.0, scale=1.0):
    return plain("normal", loc=loc, scale=scale)


def beta(a, b):
    return plain("beta", concentration1=a, concentration0=b)


def moments(value, density, cuts):
    """The mean, variance and skewness of `value(x)` under an unnormalised density."""

    def integral(function):
        return mp.quad(lambda x: function(x) * density(x), cuts)

    mass = integral(lambda x: 1)
    mean = integral(value) / mass
    unit = mp.sqrt(abs(value(mp.mpf(cuts[1])) - mean))
    second, third = (
        integral(lambda x, n=n: ((value(x) - mean) / unit) ** n) / mass for n in (2, 3)
    )
    return mean, second * unit**2, third / second**1.5


def beyond(z):
    """Those of a standard normal's excess over z."""
    return moments(lambda t: t / z, lambda t: mp.exp(-t - (t / z) ** 2 / 2), [0, 1, 10, 100])


def assert_moments(spec, want, rel=1e-11):
    got = built(spec).evaluate(["mean", "variance", "skewness"])
    assert list(got.values()) == pytest.approx(list(map(float, want)), rel=rel, abs=0)


@pytest.mark.parametrize("z", [300, 2e4, 3e9])
def test_a_normal_cut_far_out_keeps_its_moments(z):
    with mp.workdps(25):
        mean, variance, skewness = beyond(mp.mpf(z))
    assert_moments(truncated(normal(2 * z, 2.0), upper=0.0), [-2 * mean, 4 * variance, -skewness])


def test_any_family_cut_far_out_keeps_its_moments():
    start = 2e8
    with mp.workdps(25):
        mean, *rest = moments(
            lambda t: t, lambda t: (1 + t / start) ** 2 * mp.exp(-t), [0, 1, 10, 100]
        )
    gamma = plain("gamma", concentration=3.0, rate=1.0)
    assert_moments(truncated(gamma, lower=start), [start + mean, *rest])


def test_the_skewness_far_out_has_its_small_derivative():
    with mp.workdps(30):
        want = (beyond(1500 + mp.mpf("1e-3"))[2] - beyond(1500 - mp.mpf("1e-3"))[2]) * 500
    gradient = built(truncated(normal(), lower=1500.0)).gradient("skewness").gradient
    assert [gradient["lower"], -gradient["base.loc"]] == pytest.approx([float(want)] * 2, rel=1e-7)


@pytest.mark.parametrize("family", ["normal", "gumbel", "laplace"])
def test_a_timestamp_for_a_location_costs_no_digits(family):
    def window(loc):
        return built(truncated(plain(family, loc=loc, scale=4.0), lower=loc - 3, upper=loc + 9))

    outputs = ["variance", "skewness", "excess_kurtosis", "entropy"]
    assert window(1.8e12).evaluate(outputs) == pytest.approx(window(0).evaluate(outputs), rel=1e-12)


@pytest.mark.parametrize(
    ("step", "function", "loc", "scale"),
    [
        ("tanh", mp.tanh, 12.0, 0.3),
        ("sigmoid", mp.sigmoid, 40.0, 1.0),
        ("tanh", mp.tanh, 2.0, 1000.0),
        ("softplus", lambda x: mp.log1p(mp.exp(x)), -50.0, 2000.0),
    ],
)
def test_a_saturated_or_wide_base_keeps_its_moments(step, function, loc, scale):
    knee = [(x - loc) / scale for x in (-40, -4, 0, 4, 40) if abs(x - loc) < 12 * scale]
    with mp.workdps(38):
        cuts = sorted({-13, -4, 0, 4, 13, *knee})
        want = moments(lambda z: function(loc + scale * z), mp.npdf, cuts)
    assert_moments(transformed(normal(loc, scale), step), want, rel=1e-10)


def test_a_narrow_base_keeps_its_variance_and_its_derivative():
    result, gradient = built(transformed(normal(0.75, 1e-10), "exp")).gradient("variance")
    want = np.exp(1.5) * 1e-20
    assert [result, gradient["base.loc"]] == pytest.approx([want, 2 * want], rel=1e-12, abs=0)


@pytest.mark.parametrize("alpha", [2.02, 2.0001])
def test_a_variance_that_only_just_exists(alpha):
    power_law = plain("pareto", scale=3.0, alpha=alpha)
    want = built(power_law).gradient("variance")
    for spec, path in [
        (truncated(power_law | {"scale": 1.0}, lower=3.0), "base.alpha"),
        (transformed(plain("exponential", rate=alpha), (np.log(3), 1.0), "exp"), "base.rate"),
    ]:
        result, gradient = built(spec).gradient("variance")
        assert [result, gradient[path]] == pytest.approx([want[0], want[1]["alpha"]], rel=1e-10)


def test_a_pole_away_from_zero_has_its_moments():
    spec = transformed(plain("uniform", low=2.0, high=3.0), (-2.0, 1.0), -0.75)
    assert built(spec).evaluate(["mean", "variance"]) == pytest.approx({"mean": 4, "variance": inf})


def test_an_entropy_near_zero():
    ramps = mixture((1, beta(3, 1)), (1, beta(2, 2)), (1, beta(1, 3)))
    assert abs(built(ramps).entropy()) < 1e-14
    assert abs(built(truncated(normal(0.0, 1e5), lower=0.0, upper=1.0)).entropy()) < 1e-14


@pytest.mark.parametrize("base", [beta(0.1, 0.1), transformed(normal(0.0, 40.0), "sigmoid")])
@pytest.mark.parametrize(("loc", "scale"), [(1.0, 0.2), (10.0, 0.1), (0.3, -0.7)])
def test_tail_risk_moves_with_a_shift_where_mass_is_piled_on_an_end(base, loc, scale):
    distribution, wrt = built(transformed(base, (loc, scale))), "transforms.0.loc"
    shortfall = distribution.gradient("expected_shortfall", [0.001, 0.5, 0.999], wrt=wrt)
    assert shortfall.gradient[wrt] == pytest.approx(1, rel=1e-9)
    layer = distribution.gradient("layer_mean", [-5, loc + scale / 2], inf, wrt=wrt)
    assert layer.gradient[wrt] == pytest.approx([1, 0.5], rel=1e-9)


@pytest.mark.parametrize(
    ("spec", "same", "paths"),
    [
        (
            transformed(plain("pareto", scale=1.0, alpha=2.0), -1.0),
            beta(2.0, 1.0),
            {"base.alpha": "concentration1"},
        ),
        (
            transformed(plain("logistic", loc=0.0, scale=1.0), "exp"),
            plain("lomax", scale=1.0, alpha=1.0),
            {"base.loc": "scale"},
        ),
        (
            transformed(plain("gumbel", loc=0.0, scale=1.0), (0.0, -1.0), "exp"),
            plain("exponential", rate=1.0),
            {"base.loc": "rate"},
        ),
    ],
)
@pytest.mark.parametrize("operation", ["prob", "log_prob", "cdf", "log_sf"])
def test_on_the_image_of_an_infinite_end_derivatives_are_limits(spec, same, paths, operation):
    got, want = (built(x).gradient(operation, 0.0) for x in (spec, same))
    assert got.result == pytest.approx(want.result, abs=1e-13)
    for path, name in (paths | {"value": "value"}).items():
        assert got.gradient[path] == pytest.approx(want.gradient[name], rel=1e-10), path


def test_a_quantile_that_rounds_onto_a_components_end_moves_with_it():
    piled = transformed(plain("gamma", concentration=0.02, rate=1.0), (2.0, 1.0))
    distribution = built(mixture((1, piled), (1, normal(2.0))))
    result, gradient = distribution.gradient("icdf", [0.3, 0.4])
    assert result == pytest.approx(2, rel=1e-15)
    assert gradient.pop("components.0.distribution.transforms.0.loc") == pytest.approx(1)
    assert abs(np.array(list(gradient.values()))).max() < 1e-11


@pytest.mark.parametrize(("loc", "scale"), [(0.0, 1.4143), (0.0, 1.42), (1e-6, 1.416)])
def test_just_past_the_onset_of_two_peaks_the_mode_is_a_peak(loc, scale):
    def derivative(x):
        return (x - loc) / mp.mpf(scale) ** 2 - mp.tanh(x / 2)

    with mp.workdps(30):
        peak = mp.findroot(derivative, (0.01, 1) if loc else (-1, -0.01), solver="bisect")
    found = built(transformed(normal(loc, scale), "sigmoid")).mode
    assert found == pytest.approx(float(mp.sigmoid(peak)), rel=1e-10)


def test_a_mode_on_a_saturated_end():
    found = built(transformed(plain("uniform", low=-3.0, high=12.0), "tanh")).mode
    assert found == pytest.approx(np.tanh(12), rel=1e-15)


@pytest.mark.parametrize(("step", "mode"), [("softplus", 0), ("exp", 0), ("tanh", 1)])
def test_a_peak_beyond_the_last_double_is_the_end(step, mode):
    assert built(transformed(normal(1.0, 100.0), step)).mode == mode


@pytest.mark.parametrize(
    ("base", "bound", "path", "want"),
    [
        (plain("exponential", rate=0.7), {"lower": 1e13}, "base.rate", -2 / 0.7**3),
        (plain("laplace", loc=0.0, scale=0.7), {"upper": -1e13}, "base.scale", 1.4),
        (plain("half_normal", scale=1.0), {"lower": 1e7}, "base.scale", 4e-14),
    ],
)
def test_the_variance_far_out_has_its_derivative(base, bound, path, want):
    gradient = built(truncated(base, **bound)).gradient("variance").gradient
    assert gradient[path] == pytest.approx(want, rel=1e-11, abs=0)


@pytest.mark.parametrize(("lower", "power"), [(0.0, -0.5), (1e-80, -0.5), (0.0, -0.96875)])
def test_a_bound_on_the_pole_of_a_transform(lower, power):
    want = mp.gamma((1 + power) / 2) / mp.sqrt(mp.pi) * 2 ** (power / 2)
    found = built(transformed(truncated(normal(), lower=lower), power)).mean
    assert found == pytest.approx(float(want), rel=1e-12)


def test_an_idle_bound_takes_nothing_from_a_pole_on_a_rounded_end():
    base = plain("generalized_extreme_value", loc=1.0, scale=0.01, concentration=-2.0)
    found = built(truncated(base, lower=-inf)).layer_mean(0.9, inf)
    assert found == pytest.approx(built(base).layer_mean(0.9, inf), rel=1e-11)
