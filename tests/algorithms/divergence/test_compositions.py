"""Truncated, transformed and mixed distributions on either side."""

from math import inf

import numpy as np
import pytest
from mpmath import mp

from tests.oracles.composed import built, derivative, exact, mixture, plain, transformed, truncated
from variate import kl_divergence

NORMAL = plain("normal", loc=0, scale=1)
MOVED = plain("normal", loc=1, scale=2)
CAUCHY = plain("cauchy", loc=0, scale=1)
POISSON = plain("poisson", rate=4)
APART = mixture((1, plain("uniform", low=0, high=1)), (2, plain("uniform", low=2, high=3)))


def by_definition(request):
    p, q = exact(request["p"]), exact(request["q"])
    p.cuts = [*p.cuts, *q.cuts]
    return p.expect(lambda x: p.log_prob(x) - q.log_prob(x))


@pytest.mark.parametrize(
    ("p", "q", "name"),
    [
        (truncated(NORMAL, lower=40, upper=42), MOVED, "p.lower"),
        (truncated(NORMAL, lower=-1, upper=2), truncated(MOVED, upper=3), "q.upper"),
        (APART, plain("laplace", loc=0.3, scale=1), "p.components.0.distribution.high"),
        (
            truncated(NORMAL, lower=-1, upper=4),
            mixture((1, APART), (1, MOVED)),
            "q.components.0.distribution.components.1.distribution.low",
        ),
        (transformed(APART, (1, -2)), NORMAL, "p.transforms.0.scale"),
        (
            transformed(truncated(NORMAL, lower=-1, upper=1), (1, 2)),
            transformed(MOVED, (1, 2)),
            "q.transforms.0.scale",
        ),
        (mixture((1, plain("poisson", rate=0.1)), (3, POISSON)), POISSON, "p.components.0.weight"),
        (truncated(POISSON, lower=1), plain("geometric", probs=0.3), "p.base.rate"),
    ],
)
def test_a_value_and_a_derivative_follow_the_definition(p, q, name):
    result, gradient = built(p).gradient("kl_divergence", built(q), wrt=[name])
    request = {"p": p, "q": q}
    with mp.workdps(22):
        truth = float(by_definition(request)), float(derivative(by_definition, request, name))
    assert (result, gradient[name]) == pytest.approx(truth, rel=1e-10)


def test_the_same_transforms_change_nothing():
    other = CAUCHY | {"loc": 2}
    p, q = (built(transformed(base, (1, 2), "exp", "exp")) for base in (CAUCHY, other))
    assert kl_divergence(p, q) == kl_divergence(built(CAUCHY), built(other))


def test_near_mixtures_keep_their_digits():
    step = 2.0**-40
    p, q = (built(mixture((1, NORMAL), (1, NORMAL | {"loc": x}))) for x in (100, 100 + step))
    assert kl_divergence(p, q) == pytest.approx(step**2 / 4, rel=1e-9, abs=0)


def test_a_far_narrow_component_counts():
    q = mixture((1, NORMAL), (1e-6, plain("normal", loc=1e6, scale=1e-3)))
    assert kl_divergence(built(NORMAL), built(q)) == pytest.approx(np.log1p(1e-6), rel=1e-9, abs=0)


def test_a_long_sum_over_every_other_integer_is_right():
    p, q = built(transformed(POISSON | {"rate": 1e4}, (0, 2))), built(POISSON | {"rate": 3e4})
    k = np.arange(18_000, 22_000, 2)
    result, gradient = p.gradient("kl_divergence", q)
    assert result == pytest.approx(p.prob(k) @ (p.log_prob(k) - q.log_prob(k)), rel=1e-11)
    assert gradient["q.rate"] == pytest.approx(1 / 3, rel=1e-11)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (NORMAL, truncated(NORMAL, lower=-500)),
        (plain("uniform", low=0, high=3), APART),
        (POISSON, truncated(POISSON, lower=1)),
        (POISSON, transformed(POISSON, (0, 2))),
        (mixture((1, NORMAL), (1e-30, CAUCHY)), NORMAL),
        (truncated(CAUCHY, lower=0), plain("exponential", rate=1)),
        (transformed(plain("laplace", loc=0, scale=1), "exp"), plain("exponential", rate=1)),
    ],
)
def test_a_gap_or_a_heavy_tail_is_infinite(p, q):
    assert kl_divergence(built(p), built(q)) == inf
