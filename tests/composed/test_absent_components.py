"""Derivatives in a weight of 0, whose component reaches outside the support or far into a tail."""

from math import exp, inf

import numpy as np
import pytest

from variate import (
    Affine,
    Binomial,
    Mixture,
    Normal,
    Pareto,
    Poisson,
    Sigmoid,
    Transformed,
    Truncated,
    Uniform,
)

WEIGHT = "components.1.weight"
CONTINUOUS = Uniform(0, 1), Uniform(-1, 2)
DISCRETE = Binomial(total_count=3, probs=0.5), Transformed(Poisson(4), Affine(-2, 1))
OUTER = {
    "plain": ("", lambda m: m),
    "truncated": ("base.", lambda m: Truncated(m, -1, 5 if m.discrete else 1.5)),
    "shifted": ("base.", lambda m: Transformed(m, Affine(1, 2))),
    "reversed": ("base.", lambda m: Transformed(m, Affine(1, -2))),
    "squashed": ("base.", lambda m: Transformed(m, Sigmoid())),
}
POINTS = [-2, -0.3, 0.25, 0.8, 1.2, 4]
CALLS = [
    *((name, POINTS) for name in ("cdf", "sf", "prob")),
    ("layer_mean", [-3, -0.3, 0.25, 1.1, -2], [inf, 1.2, 0.8, 4.5, -0.2]),
    ("expected_shortfall", 0.3),
]


def with_absent(present, absent):
    return Mixture([(1, present), (0, absent)])


@pytest.mark.parametrize(
    ("parts", "outer"),
    [*((CONTINUOUS, name) for name in OUTER), *((DISCRETE, name) for name in list(OUTER)[:-1])],
)
def test_derivatives_are_the_one_sided_differences(parts, outer):
    (path, wrap), step = OUTER[outer], 1e-6
    nearby = [wrap(Mixture([(1, parts[0]), (n * step, parts[1])])) for n in range(3)]
    for operation, *arguments in CALLS:
        at, near, far = (getattr(d, operation)(*arguments) for d in nearby)
        result, gradient = nearby[0].gradient(operation, *arguments, wrt=[path + WEIGHT])
        np.testing.assert_allclose(result, at, rtol=1e-12, err_msg=operation)
        want = (4 * near - 3 * at - far) / (2 * step)
        np.testing.assert_allclose(gradient[path + WEIGHT], want, atol=1e-7, err_msg=operation)


def test_a_far_component_counts_in_the_entropy_and_the_divergence():
    mixture = with_absent(Normal(0, 1), Normal(50, 1))
    assert mixture.gradient("entropy").gradient[WEIGHT] == pytest.approx(1250, rel=1e-9)
    gradient = Normal(1, 1).gradient("kl_divergence", mixture).gradient
    assert gradient["q." + WEIGHT] == pytest.approx(1 - exp(50), rel=1e-9)


def test_an_infinite_mean_gives_only_its_own_weight_an_infinite_derivative():
    mean, gradient = with_absent(Normal(0, 1), Pareto(1, 0.5)).gradient("mean")
    assert (mean, gradient[WEIGHT], gradient["components.0.weight"]) == (0, inf, 0)
    assert gradient["components.0.distribution.loc"] == 1


def test_the_entropy_has_no_derivative_in_a_weight_that_would_widen_the_support():
    entropy, gradient = with_absent(Uniform(0, 2), Uniform(0, [1, 3])).gradient("entropy")
    np.testing.assert_allclose(entropy, np.log(2))
    np.testing.assert_allclose(gradient[WEIGHT], [0, np.nan], atol=1e-12)
