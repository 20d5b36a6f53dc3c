"""Compositions that equal a plain family, or each other, in every operation and derivative."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles.cases import for_each_family
from tests.oracles.composed import (
    built,
    for_each,
    mixture,
    plain,
    transformed,
    truncated,
)
from tests.profiles import is_thorough
from variate import Affine, Mixture, Transformed, Truncated
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.runtime.backends import compiled

QUICK_STATISTICS = ("variance", "mode", "entropy")
NORMAL = plain("normal", loc=0.25, scale=0.75)
LEVELS = [1e-250, 1e-9, 0.003, 0.3, 0.5, 0.8, 1 - 1e-9]

# A composition, the family that it equals, and the path of each of that one's parameters.
EQUALS = {
    "log normal": (
        transformed(NORMAL, "exp"),
        NORMAL | {"family": "log_normal"},
        {"loc": "base.loc", "scale": "base.scale"},
    ),
    "pareto": (
        transformed(plain("exponential", rate=4.5), "exp", (0, 3)),
        plain("pareto", scale=3, alpha=4.5),
        {"alpha": "base.rate", "scale": "transforms.1.scale"},
    ),
    "pareto above a floor": (
        truncated(plain("pareto", scale=1, alpha=4.5), lower=1e90),
        plain("pareto", scale=1e90, alpha=4.5),
        {"alpha": "base.alpha", "scale": "lower"},
    ),
    "inverse gamma": (
        transformed(plain("gamma", concentration=5.5, rate=2), -1),
        plain("inverse_gamma", concentration=5.5, rate=2),
        {"concentration": "base.concentration", "rate": "base.rate"},
    ),
    "half normal": (
        truncated(NORMAL | {"loc": 0}, lower=0),
        plain("half_normal", scale=0.75),
        {"scale": "base.scale"},
    ),
    "half cauchy": (
        truncated(plain("cauchy", loc=0, scale=2), lower=0, upper=inf),
        plain("half_cauchy", scale=2),
        {"scale": "base.scale"},
    ),
    "weibull": (
        transformed(plain("exponential", rate=1), 0.25, (0, 3)),
        plain("weibull", scale=3, concentration=4),
        {"scale": "transforms.1.scale"},
    ),
    "uniform": (
        truncated(plain("uniform", low=-1, high=9), lower=0, upper=2),
        plain("uniform", low=0, high=2),
        {"low": "lower", "high": "upper"},
    ),
    "bernoulli": (
        truncated(plain("geometric", probs=0.75), upper=1),
        plain("bernoulli", probs=0.2),
        {},
    ),
}


def assert_same(composed, family, paths, operations, *arguments):
    # What is exactly 0 for the family is the rounding of terms near 1 for the composition.
    tolerance = {"rtol": 1e-9, "atol": 1e-300 if operations is QUANTILES else 1e-12}
    for operation in operations:
        got, want = (d.gradient(operation, *arguments) for d in (composed, family))
        assert_allclose(got.result, want.result, err_msg=operation, **tolerance)
        for name, path in (paths | {"value": "value"}).items():
            if name in want.gradient:
                derivatives = got.gradient[path], want.gradient[name]
                assert_allclose(*derivatives, err_msg=f"{operation} in {path}", **tolerance)


@for_each(
    ("composed", "family", "paths"), EQUALS, expensive=("inverse gamma", "pareto above a floor")
)
def test_a_composition_that_is_a_family_equals_it(composed, family, paths):
    composed, family = built(composed), built(family)
    assert_allclose(composed.support[:2], family.support[:2], rtol=1e-15)
    points = [*family.icdf(LEVELS[2:]), -inf, -1e300, inf, np.nan]
    assert_same(composed, family, paths, POINTS, points)
    assert_same(composed, family, paths, QUANTILES, LEVELS)
    assert_same(composed, family, paths, STATISTICS if is_thorough() else QUICK_STATISTICS)
    for operation in POINTS:
        ends = family.support[:2]
        assert_allclose(getattr(composed, operation)(ends), getattr(family, operation)(ends), 1e-9)
    assert_array_equal(composed.icdf([0, 1]), composed.isf([1, 0]))
    assert_allclose(composed.icdf([0, 1]), family.icdf([0, 1]), rtol=1e-15)


@for_each_family()
def test_a_family_cut_in_two_and_mixed_again_is_itself(oracle):
    for parameters in oracle.typical[: None if is_thorough() else 1]:
        family = oracle.family(**parameters)
        cut = family.icdf(0.3)
        if cut == family.support.upper:
            cut -= 1
        halves = Truncated(family, upper=cut), Truncated(family, lower=cut + family.discrete)
        whole = Mixture(list(zip((family.cdf(cut), family.sf(cut)), halves, strict=True)))
        levels = [1e-30, 0.01, 0.25, 0.6, 1 - 1e-6]
        for operation in QUANTILES:
            want = getattr(family, operation)(levels)
            assert_allclose(getattr(whole, operation)(levels), want, rtol=1e-9, err_msg=operation)
        outputs = [*POINTS, "mean", *["variance", "skewness", "entropy"] * is_thorough()]
        points = family.icdf(levels[1:])
        for name, got in whole.evaluate(outputs, points).items():
            want = family.evaluate([name], points)[name]
            slack = 1e-15 if name in POINTS else 1e-10
            assert_allclose(got, want, rtol=1e-9, atol=slack, err_msg=f"{name} {parameters}")


@for_each_family()
def test_a_family_turned_round_twice_is_itself(oracle):
    family = oracle.family(**oracle.typical[0])
    twice = Transformed(
        Transformed(family, Affine(0, -2)), [Affine(0, -1 if family.discrete else -0.5)]
    )
    if family.discrete:
        twice = Transformed(Transformed(family, Affine(3, -1)), Affine(3, -1))
    paths = {name: f"base.base.{name}" for name in family.parameters}
    steps = family.icdf(LEVELS[2:])
    assert_same(twice, family, paths, POINTS, steps)
    assert_same(twice, family, paths, QUANTILES, [*LEVELS, *family.cdf(steps[:2])])
    assert_same(twice, family, paths, STATISTICS)


@pytest.mark.parametrize(
    "spec",
    [
        truncated(NORMAL, lower=[[-1.0], [0.5], [45.0]]),
        transformed(NORMAL, ([[1.0], [2.0]], [[2.0], [-3.0]]), "softplus"),
        mixture(
            ([[1.0], [0.0]], NORMAL), (2, truncated(plain("pareto", scale=1, alpha=2), upper=7))
        ),
        truncated(
            mixture((1, plain("poisson", rate=[[0.0], [2.0]])), (1, plain("geometric", probs=0.3))),
            upper=9,
        ),
    ],
    ids=["truncated", "transformed", "mixture", "counts"],
)
def test_an_element_depends_neither_on_its_neighbours_nor_on_the_compiler(spec, monkeypatch):
    batch = built(spec)
    points, levels = [-inf, np.nan, -1, 0, 0.5 + 1e-9, 1, 2.5, 7, 45.01], [0, *LEVELS, 1]

    def everything(points, levels):
        results = [*batch.evaluate(POINTS, points).values()]
        for operation, value in [("log_prob", points), ("cdf", points), ("icdf", levels)]:
            result, gradient = batch.gradient(operation, value)
            results += [result, *gradient.values()]
        return np.array(results)

    def always(backend, job, tile, values):
        return compiled.specialised_loop(job.identity, job.kernel, values, wait=True)

    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", lambda *_: None)
    together = everything(points, levels)
    alone = [everything(*pair) for pair in zip(points[::2], levels[::2], strict=True)]
    assert_array_equal(np.concatenate(alone, axis=-1), together[..., ::2])
    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", always)
    assert_array_equal(everything(points, levels), together)
