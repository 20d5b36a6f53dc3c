"""Ends, means and cuts that a transform rounds together."""

from math import exp, expm1, inf, log

import numpy as np
import pytest

from variate import (
    Affine,
    Beta,
    Exp,
    Gamma,
    Gumbel,
    Logistic,
    LogNormal,
    Mixture,
    Normal,
    Sigmoid,
    Softplus,
    Tanh,
    Transformed,
    Truncated,
    Uniform,
    Weibull,
    kl_divergence,
)

CURVES = pytest.mark.parametrize("curve", [Exp(), Sigmoid(), Tanh(), Softplus()], ids=repr)


@CURVES
@pytest.mark.parametrize("after", [[], [Affine(0.1, -0.7)]], ids=len)
def test_mass_past_an_end_that_rounds_onto_a_limit_makes_the_divergence_infinite(curve, after):
    end = np.array([50, 1e3, 1e6, 1e20])
    p = Transformed(Normal(0, 1), [curve, *after])
    for base in (Truncated(Logistic(0, 1), lower=-end), Truncated(Logistic(0, 1), upper=end)):
        q = Transformed(base, [Affine(0, 1), curve, *after])
        assert (kl_divergence(p, q) == inf).all()


@CURVES
def test_two_ends_on_one_limit_keep_their_order(curve):
    def cut_at(end, *steps):
        return Transformed(Truncated(Normal(0, 1), -end, end), [*steps, curve])

    found = kl_divergence(cut_at(np.array([999, 2000, 2001])), cut_at(1000, Affine(0, 2)))
    np.testing.assert_allclose(found, [log(2) - 3 / 8, log(2) - 3 / 8, inf], rtol=1e-9)


@CURVES
def test_a_gap_that_rounds_away_makes_the_divergence_infinite(curve):
    halves = Truncated(Normal(0, 1), upper=-2000), Truncated(Normal(0, 1), lower=[-1000, -3000])
    q = Mixture([(1, Transformed(half, curve)) for half in halves])
    found = kl_divergence(Transformed(Normal(0, 1), curve), q)
    np.testing.assert_allclose(found, [inf, log(2)], rtol=1e-9)


def test_a_plain_family_reaches_past_a_rounded_end():
    pairs = [
        (LogNormal(0, 1), Transformed(Truncated(Normal(0, 1), lower=-1000), Exp())),
        (Beta(2, 2), Transformed(Truncated(Logistic(0, 1), upper=40), Sigmoid())),
        (Uniform(1, 2), Transformed(Uniform(1e-20, 1), Affine(1, 1))),
    ]
    for p, q in pairs:
        assert kl_divergence(p, q) == inf
        assert 0 <= kl_divergence(q, p) < inf


@pytest.mark.parametrize(("loc", "scale"), [(20, 1), (-100, 0.5), (30, 1e-3)])
def test_a_mixture_of_saturated_components_keeps_the_distance_between_them(loc, scale):
    locs = loc, loc + np.sign(loc)
    mixture = Mixture([(1, Transformed(Normal(x, scale), Tanh())) for x in locs])
    # The distance from the limit is log-normal.
    mean = 2 * exp(-2 * abs(loc) + 2 * scale**2)
    want = mean**2 * (expm1(4 * scale**2) * (1 + exp(-4)) / 2 + expm1(-2) ** 2 / 4)
    variance, gradient = mixture.gradient("variance")
    shift = sum(gradient[f"components.{n}.distribution.base.loc"] for n in (0, 1))
    np.testing.assert_allclose([variance, shift], [want, -4 * np.sign(loc) * want], rtol=1e-9)


@pytest.mark.parametrize("piled", [Beta(2, 0.02), Transformed(Gamma(0.03, 1), Affine(0, -1))])
def test_a_shortfall_moves_with_the_mass_above_a_quantile_next_to_a_pole(piled):
    mixture = Mixture([(1, Transformed(piled, Affine(0.1, 0.7))), (1, Uniform(2, 3))])
    name = "components.0.distribution.transforms.0.loc"
    found = mixture.gradient("expected_shortfall", 0.25, wrt=[name]).gradient[name]
    assert found == pytest.approx(1 / 3, rel=1e-10)


@pytest.mark.parametrize(("concentration", "lower"), [(1, 1e9), (5, 1e3)])
def test_a_weibull_cut_far_out_is_exponential(concentration, lower):
    far, rate = (
        Truncated(Weibull(1, concentration), lower),
        concentration * lower ** (concentration - 1),
    )
    np.testing.assert_allclose([far.stddev, far.entropy()], [1 / rate, 1 - log(rate)], rtol=1e-9)


def test_a_gumbel_cut_within_an_ulp_of_its_mass_is_exponential():
    far = Truncated(Gumbel(0, 1), upper=-40)
    np.testing.assert_allclose([far.stddev, far.entropy()], [exp(-40), -39], rtol=1e-9)


def test_the_exponential_of_narrow_components_keeps_the_distance_between_them():
    parts = Normal(0, 1e-12), Normal(2e-12, 1e-12)
    outside = Transformed(Mixture([(1, part) for part in parts]), Exp())
    inside = Mixture([(1, Transformed(part, Exp())) for part in parts])
    np.testing.assert_allclose([outside.variance, inside.variance], 2e-24, rtol=1e-9)


@pytest.mark.parametrize(
    ("base", "bound", "points"),
    [
        (Transformed(Truncated(Normal(-1000, 1000), -1000), Exp()), {"lower": 0}, [1e-9, 1, 1e9]),
        (Transformed(Truncated(Normal(50, 50), upper=50), Sigmoid()), {"upper": 1}, [0.1, 0.9]),
    ],
)
def test_a_bound_on_a_limit_does_not_undo_an_inner_one(base, bound, points):
    outer = Truncated(base, **bound)
    for operation in ("log_prob", "cdf", "sf"):
        got, want = (getattr(d, operation)(points) for d in (outer, base))
        np.testing.assert_allclose(got, want, rtol=1e-12)
    np.testing.assert_allclose(outer.icdf(base.cdf(points)), points, rtol=1e-9)


def test_draws_with_a_bound_on_a_limit_are_pinned():
    outer = Truncated(Transformed(Truncated(Normal(-1000, 1000), -1000), Exp()), 0)
    assert outer.sample(2, seed=2, offset=1).tolist() == [0.04591661748993294, 2.296810240399819e71]
