"""Tail risk, divergences and likelihoods of compositions, across kinks and gaps."""

from math import inf, log

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from tests.oracles.composed import (
    LAPLACE,
    NORMAL,
    POISSON,
    built,
    derivative,
    exact,
    for_each,
    mixture,
    plain,
    transformed,
    truncated,
)

PARETO = plain("pareto", scale=1.0, alpha=3.0)
APART = mixture(
    (1.0, plain("uniform", low=0.0, high=1.0)), (2.0, plain("uniform", low=2.0, high=3.5))
)

# A composition, and a layer of it.
LAYERS = {
    "capped": (truncated(PARETO, lower=2.0, upper=30.0), 3.0, 8.0),
    "at the cap": (truncated(PARETO, lower=2.0, upper=30.0), 29.99, 40.0),
    "far tail": (truncated(NORMAL, lower=40.0), 40.01, inf),
    "gap": (APART, 0.5, 3.0),
    "gap, squared": (transformed(APART, 2.0), 0.5, 9.0),
    "kink": (transformed(LAPLACE, (0.0, 0.2), "exp"), 0.5, inf),
    "decreasing": (transformed(PARETO, (4.0, -2.0)), -3.0, 1.0),
    "shifted": (transformed(PARETO, (4.0, 2.0)), 7.0, inf),
    "counts": (
        truncated(mixture((1.0, POISSON), (1.0, transformed(POISSON, (20, -2)))), lower=1.0),
        2.5,
        13.5,
    ),
}


def assert_close_with_derivatives(found, function, request):
    result, gradient = found
    with mp.workdps(21):
        assert result == pytest.approx(float(function(request)), rel=1e-9)
        want = {path: float(derivative(function, request, path)) for path in gradient}
    assert gradient == pytest.approx(want, rel=1e-8, abs=1e-11 * result)


@for_each(("spec", "start", "stop"), LAYERS)
def test_layers_and_shortfalls(spec, start, stop):
    def payout(request, stop=stop):
        oracle = exact(request)
        oracle.cuts = [*oracle.cuts, mp.mpf(start), mp.mpf(stop)]
        return oracle.expect(lambda x: min(max(x, start), stop) - start)

    distribution = built(spec)
    wrt = distribution.batch.formulas.differentiable()
    assert_close_with_derivatives(
        distribution.gradient("layer_mean", start, stop, wrt=wrt), payout, spec
    )
    start = np.floor(start) if distribution.discrete else start
    with mp.workdps(21):
        want = start + payout(spec, inf) / exact(spec).sf(start)
    assert distribution.expected_shortfall(distribution.cdf(start)) == pytest.approx(
        float(want), 1e-9
    )


def test_a_heavy_tail_has_a_finite_layer_and_an_infinite_shortfall():
    heavy = PARETO | {"alpha": 1}
    for spec in (
        truncated(heavy, lower=1),
        transformed(plain("exponential", rate=1), "exp"),
        mixture((1, heavy), (1, heavy)),
    ):
        assert_allclose(built(spec).layer_mean(2, [8, inf]), [log(4), inf], rtol=1e-10)
        assert built(spec).expected_shortfall(0.5) == inf
    assert built(transformed(heavy, (0, -1))).expected_shortfall(0.5) == pytest.approx(-log(4))
    assert built(truncated(heavy | {"alpha": 1.001}, lower=2)).mean == pytest.approx(
        2002, rel=1e-11
    )


PAIRS = {
    "two peaks": (mixture((1.0, NORMAL), (2.0, LAPLACE | {"loc": 9.0})), LAPLACE),
    "within": (
        truncated(LAPLACE, lower=-1.0, upper=3.0),
        mixture((1.0, NORMAL), (1.0, APART)),
    ),
    "gaps": (
        transformed(truncated(APART, lower=0.25, upper=3.0), "exp"),
        transformed(APART, (0.125, 1.0), (-0.125, 1.0), "exp"),
    ),
    "counts": (
        truncated(POISSON, lower=1.0),
        mixture((1.0, POISSON | {"rate": 9.0}), (1.0, POISSON)),
    ),
}


@for_each(("p", "q"), PAIRS, expensive=("two peaks", "within"))
def test_divergences(p, q):
    def divergence(request):
        p, q = exact(request["p"]), exact(request["q"])
        p.cuts = [*p.cuts, *q.cuts]
        return p.expect(lambda x: p.log_prob(x) - q.log_prob(x))

    first = built(p)
    wrt = [
        f"p.{first.batch.formulas.differentiable()[-1]}",
        f"q.{built(q).batch.formulas.differentiable()[-1]}",
    ]
    found = first.gradient("kl_divergence", built(q), wrt=wrt[:1] if p is PAIRS["gaps"][0] else wrt)
    assert_close_with_derivatives(found, divergence, {"p": p, "q": q})


@pytest.mark.parametrize("steps", [["exp"], ["tanh", (0.5, 2)], ["sigmoid"], [(1, -3), "softplus"]])
def test_a_divergence_is_the_same_after_both_are_transformed(steps):
    p, q = NORMAL | {"loc": 2, "scale": 3}, NORMAL | {"scale": 4}
    found = built(transformed(p, *steps)).kl_divergence(built(transformed(q, *steps)))
    assert found == pytest.approx(built(p).kl_divergence(built(q)), rel=1e-9)


@pytest.mark.parametrize(
    ("p", "q", "divergence"),
    [
        (plain("uniform", low=0, high=3), APART, inf),
        (NORMAL, truncated(NORMAL, lower=-50), inf),
        (POISSON, transformed(POISSON, (0, 2)), inf),
        (mixture((1, NORMAL), (1e-9, PARETO | {"alpha": 2})), NORMAL, inf),
        (APART, APART, 0),
        (truncated(NORMAL, lower=0), NORMAL, log(2)),
        (mixture((1, NORMAL), (0, PARETO | {"alpha": 1})), mixture((1, NORMAL)), 0),
    ],
)
def test_divergences_at_the_edges(p, q, divergence):
    assert built(p).kl_divergence(built(q)) == pytest.approx(divergence, rel=1e-10, abs=1e-15)


def test_a_censored_likelihood_and_its_derivatives():
    def likelihood(request):
        oracle = exact(request)
        return (
            oracle.log_prob(mp.mpf(0.5))
            + 2 * oracle.log_sf(mp.mpf(4))
            - 2 * oracle.log_sf(mp.mpf(2))
        )

    spec = mixture((1.0, truncated(LAPLACE | {"loc": 0.0}, upper=3.0)), (2.0, PARETO))
    rows = {"weights": [1, 2], "censored": [0, 1], "truncated_below": [-inf, 2]}
    result, gradient = built(spec).gradient("log_likelihood", [0.5, 4], **rows)
    with mp.workdps(60):
        assert result == pytest.approx(float(likelihood(spec)), rel=1e-13)
        want = {path: float(derivative(likelihood, spec, path)) for path in gradient}
    assert gradient == pytest.approx(want, rel=1e-11)


def test_each_of_a_batch_of_counts_has_its_own_entropy():
    def entropy(rate):
        return built(truncated(plain("poisson", rate=rate), lower=1.0)).entropy()

    assert_allclose(entropy(np.array([2.0, 9.0])), [entropy(2.0), entropy(9.0)], rtol=1e-13)
