"""Pairs with shared ends, sharp turns, lattices, and mass beyond the range of doubles."""

from math import inf

import numpy as np
import pytest
from mpmath import mp

import variate as v


def assert_is(got, want):
    assert got == pytest.approx(float(want), rel=1e-10)


def test_a_log_density_of_zero_on_a_shared_end_is_no_divergence():
    mean = mp.sqrt(2 / mp.pi)
    p = v.Truncated(v.Transformed(v.Normal(0, 1), v.Affine(1, 1)), lower=1)
    q = v.Truncated(v.Exponential(1), lower=1)
    assert_is(v.kl_divergence(p, q), mp.log(mean) - 0.5 + mean)


@pytest.mark.parametrize("shape", [0.003, -0.002])
def test_a_closed_form_that_cancels_falls_back_on_quadrature(shape):
    p = v.GeneralizedPareto(0, 2, shape)
    assert_is(v.kl_divergence(p, v.Exponential(0.5)), shape**2 / (1 - shape))


@pytest.mark.parametrize("step", [2, 5, 12, 100])
def test_counts_that_are_heaped_on_a_lattice(step):
    p = v.Geometric(0.002)
    q = v.Mixture([(4, p), (1, v.Transformed(v.Geometric(0.002 * step), v.Affine(0, step)))])
    k = np.arange(30_000)
    assert_is(v.kl_divergence(p, q), p.prob(k) @ (p.log_prob(k) - q.log_prob(k)))
    assert_is(q.entropy(), -q.prob(k) @ q.log_prob(k))


def test_a_sharp_turn_between_narrow_components():
    def log_q(x):
        return mp.log((mp.npdf(x, -2, 0.05) + 3 * mp.npdf(x, 3, 0.05)) / 4)

    turn = 0.5 - mp.log(3) / 2000
    cuts = [-14, -4, *(turn + x for x in (-0.5, -0.03, -0.003, 0, 0.003, 0.03, 0.5)), 4, 14]
    want = -mp.quad(lambda x: mp.npdf(x) * log_q(x), cuts) - mp.log(2 * mp.pi * mp.e) / 2
    q = v.Mixture([(1, v.Normal(-2, 0.05)), (3, v.Normal(3, 0.05))])
    assert_is(v.kl_divergence(v.Normal(0, 1), q), want)


@pytest.mark.parametrize("shape", [2e-3, 1e-5])
def test_a_vague_gamma(shape):
    a = mp.mpf(shape)
    mean = mp.digamma(a) - mp.log(a)
    entropy = a - mp.log(a) + mp.loggamma(a) + (1 - a) * mp.digamma(a)
    cross = mean + mp.log(2 * mp.sqrt(2 * mp.pi)) + (mp.psi(1, a) + mean**2) / 8
    assert_is(v.kl_divergence(v.Gamma(shape, shape), v.LogNormal(0, 2)), cross - entropy)


@pytest.mark.parametrize("df", [1.5, 2, 2.2, 3, 7])
def test_a_power_tail_under_an_exponential(df):
    base = v.StudentT(df, 0, 1)
    found = v.kl_divergence(v.Transformed(base, v.Exp()), v.LogNormal(1, 2))
    assert_is(found, inf if df <= 2 else v.kl_divergence(base, v.Normal(1, 2)))


def test_a_pole_under_a_non_affine_transform():
    p, q = v.Beta(0.2, 0.3), v.Normal(0, 1)
    mapped = v.Mixture([(1, v.Transformed(p, v.Exp()))])
    assert_is(v.kl_divergence(mapped, v.LogNormal(0, 1)), v.kl_divergence(p, q))


def test_ends_that_a_transform_squeezes_against_its_limit():
    p = v.Uniform(20, 35)
    mapped = v.Transformed(p, v.Sigmoid())
    assert_is(v.kl_divergence(mapped, v.Uniform(0, 1)), v.kl_divergence(p, v.Logistic(0, 1)))


@pytest.mark.parametrize("loc", [1e6, 1.7e9])
def test_ends_that_a_large_location_rounds(loc):
    p, q = v.Truncated(v.Normal(0, 0.1), 0.013, 0.3), v.Cauchy(0, 1e6)
    moved = v.kl_divergence(v.Transformed(p, v.Affine(loc, 1)), v.Cauchy(loc, 1e6))
    assert moved == pytest.approx(v.kl_divergence(p, q), rel=1e-12)


@pytest.mark.parametrize("loc", [25, 70])
def test_a_peak_within_an_ulp_of_a_limit_that_is_then_rounded(loc):
    p, q = v.Transformed(v.Normal(loc, 3), v.Sigmoid()), v.Normal(1 - 2**-50, 1)
    moved = (v.Transformed(v.Mixture([(1, d)]), v.Affine(1, 0.2)) for d in (p, q))
    assert_is(
        v.Mixture([(1, next(moved))]).kl_divergence(next(moved)), -p.entropy() - q.log_prob(1)
    )


def test_mass_on_a_lattice_outside_the_other_support_is_infinite():
    p = v.Mixture([(3, v.Geometric(0.1)), (1, v.DiscreteLaplace(10))])
    p, q = (v.Transformed(d, v.Affine(-3, 10)) for d in (p, v.Geometric(0.01)))
    assert v.kl_divergence(v.Truncated(p, lower=-inf), q) == inf
