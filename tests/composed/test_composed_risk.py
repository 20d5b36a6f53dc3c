"""Layers and shortfalls of compositions."""

from copy import deepcopy
from functools import reduce
from math import inf

import numpy as np
import pytest
from mpmath import mp

import variate as d
from tests.composed.test_composed_accuracy import CASES
from tests.oracles.composed import built, exact
from tests.profiles import is_thorough

QUICK = ["far tail", "around a kink", "decreasing", "softplus", "body and tail", "counts reversed"]
NAMES = list(CASES) if is_thorough() else QUICK
for_each_case = pytest.mark.parametrize("spec", [CASES[name] for name in NAMES], ids=NAMES)

# Small enough for a difference, whose cancellation the inner precision covers.
STEP = mp.mpf(10) ** -20


def moved(spec, steps):
    spec = deepcopy(spec)
    for path, step in steps.items():
        *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
        reduce(lambda node, key: node[key], keys, spec)[last] += step
    return spec


def paid(spec, a, b, direction):
    """A layer, and its derivative as all the inputs move in one direction."""
    with mp.workdps(45):
        oracle, ahead = exact(spec), exact(moved(spec, {k: STEP * x for k, x in direction.items()}))

    def tail_and_derivative(x):
        with mp.workdps(45):
            tail = oracle.sf(x)
            return mp.mpc(tail, (ahead.sf(x) - tail) / STEP)

    top = min(b, oracle.ends[1])
    if oracle.discrete:
        steps = range(int(mp.floor(a)), int(min(top, a + 70)) + 1)
        return mp.fsum(tail_and_derivative(k) * (min(k + 1, top) - max(k, a)) for k in steps)
    cuts = sorted({a, top, *(x for x in oracle.cuts if a < x < top)})
    with mp.workdps(20):
        size = oracle.sf(a) * min(top - a, 1) * 1e7
        return size * mp.quad(lambda x: tail_and_derivative(x) / size, cuts)


@for_each_case
def test_layers(spec):
    distribution = built(spec)
    low, high, higher = distribution.icdf([0.05, 0.8, 0.999]) + 0.25 * distribution.discrete
    high = min(high, distribution.support.upper - 0.5) if distribution.discrete else high
    for a, b in [(low - 1, higher), (high, inf), (high, high + 1e-8)]:
        result, gradient = distribution.gradient("layer_mean", a, b)
        assert result == distribution.layer_mean(a, b)
        assert gradient.pop("attachment") == -distribution.sf(a)
        assert gradient.pop("exhaustion") == distribution.sf(b)
        # Each derivative has about the same weight in the sum, and no two errors can cancel.
        direction = {
            path: (1 + n / 7) / max(abs(derivative), 1e-3 * result)
            for n, (path, derivative) in enumerate(gradient.items())
        }
        want = complex(paid(spec, a, b, {k: x * min(result, 1) for k, x in direction.items()}))
        assert result == pytest.approx(want.real, rel=1e-9, abs=0), (a, b)
        got = sum(gradient[path] * x for path, x in direction.items())
        assert got == pytest.approx(want.imag / min(result, 1), abs=1e-9), (a, b)


@for_each_case
def test_a_shortfall_is_the_quantile_and_the_layer_above_it(spec):
    distribution, levels = built(spec), np.array([1e-12, 0.35, 0.97])
    x = distribution.icdf(levels)
    result, gradient = distribution.gradient("expected_shortfall", levels)
    layer, derivatives = distribution.gradient("layer_mean", x, inf)
    assert result == pytest.approx(x + layer / (1 - levels), rel=1e-9)
    assert result[0] == pytest.approx(distribution.mean, rel=1e-9, abs=1e-8)
    assert gradient.pop("value") == pytest.approx((result - x) / (1 - levels), rel=1e-8)
    for path, derivative in gradient.items():
        assert derivative == pytest.approx(derivatives[path] / (1 - levels), rel=1e-8, abs=1e-12), (
            path
        )


@pytest.mark.parametrize(
    ("composed", "same"),
    [
        (d.Truncated(d.Pareto(1, 1 + 1e-6), lower=3), d.Pareto(3, 1 + 1e-6)),
        (d.Transformed(d.Pareto(1, 1.001), d.Affine(-1, 1)), d.Lomax(1, 1.001)),
        (d.Transformed(d.Exponential(1.2), d.Exp()), d.Pareto(1, 1.2)),
        (d.Transformed(d.Normal(1, 6), d.Exp()), d.LogNormal(1, 6)),
        (d.Transformed(d.Uniform(0, 1), d.Power(-0.5)), d.Pareto(1, 2)),
        (d.Transformed(d.StudentT(1.5, 0, 1), d.Affine(2, -3)), d.StudentT(1.5, 2, 3)),
        (d.Truncated(d.Cauchy(0, 2), lower=0), d.HalfCauchy(2)),
        (d.Truncated(d.Exponential(2), lower=1e3), d.GeneralizedPareto(1e3, 0.5, 0)),
        (d.Truncated(d.Poisson(1e7), upper=2e7), d.Poisson(1e7)),
        (d.Transformed(d.Binomial(10**6, 0.25), d.Affine(10**6, -1)), d.Binomial(10**6, 0.75)),
        (d.Mixture([(1, d.Normal(0, 1)), (0, d.Cauchy(0, 1))]), d.Normal(0, 1)),
    ],
    ids=repr,
)
def test_a_composition_that_is_a_family(composed, same):
    levels = [0.01, 0.6, 1 - 1e-9]
    a, b = same.icdf(levels)[:, None], same.icdf(levels)[:, None] + [1e-4, 30, inf]
    assert composed.layer_mean(a, b) == pytest.approx(same.layer_mean(a, b), rel=1e-9, abs=0)
    assert composed.expected_shortfall(levels) == pytest.approx(
        same.expected_shortfall(levels), rel=1e-9
    )


@pytest.mark.parametrize(
    "distribution",
    [
        d.Transformed(d.Exponential(1), d.Exp()),
        d.Transformed(d.StudentT(50, 0, 0.01), d.Exp()),
        d.Transformed(d.Uniform(0, 1), d.Power(-1)),
        d.Mixture([(1, d.Normal(0, 1)), (1e-200, d.Pareto(1, 1))]),
        d.Truncated(d.Cauchy(0, 1), lower=5),
    ],
    ids=repr,
)
def test_what_diverges_is_infinite(distribution):
    assert distribution.expected_shortfall(0.5) == distribution.layer_mean(1, inf) == inf
    assert 0 < distribution.layer_mean(1, 10) < 9


def test_a_shortfall_is_finite_where_only_the_lower_tail_diverges():
    levels = np.array([1e-30, 1e-3, 0.9])
    losses = d.Transformed(d.Pareto(1, 1), d.Affine(0, -1))
    assert losses.expected_shortfall(0) == -inf
    want = np.log(levels) / (1 - levels)
    assert losses.expected_shortfall(levels) == pytest.approx(want, rel=1e-9)


def test_multiples_of_a_broad_count():
    count = d.Truncated(d.Poisson(1e5), upper=100_500)
    losses = d.Transformed(count, d.Affine(7, 1000))
    want = 1000 * count.layer_mean(99_000.5, 100_400)
    assert losses.layer_mean(99_000_507, 100_400_007) == pytest.approx(want, rel=1e-12)
