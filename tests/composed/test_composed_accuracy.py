"""Values and gradients of compositions against mpmath."""

from functools import cache
from math import inf

import numpy as np
import pytest
from mpmath import mp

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
from tests.profiles import is_thorough
from variate.core.operations import POINTS

PARETO = plain("pareto", scale=1.0, alpha=6.0)

CASES = {
    "far tail": truncated(NORMAL, lower=40.0, upper=inf),
    "far left window": truncated(NORMAL, lower=-50.0, upper=-45.0),
    "around a kink": truncated(LAPLACE, lower=-1.0, upper=7.0),
    "from zero": truncated(plain("logistic", loc=1.0, scale=2.0), lower=0.0),
    "singular end": truncated(plain("weibull", scale=2.0, concentration=0.5), upper=3.0),
    "idle bound": truncated(PARETO, lower=0.5, upper=9.0),
    "decreasing": transformed(PARETO, (3.0, -2.0)),
    "reciprocal": transformed(plain("weibull", scale=2.0, concentration=7.0), -1.25),
    "squashed": transformed(NORMAL, (0.3, 0.7), "tanh", (1.0, 2.0)),
    "sigmoid": transformed(LAPLACE, (0.1, 0.2), "sigmoid"),
    "softplus": transformed(plain("gumbel", loc=-1.0, scale=2.0), "softplus"),
    "body and tail": mixture((3.0, LAPLACE), (1.0, PARETO)),
    "far apart": mixture((0.3, NORMAL), (0.7, plain("normal", loc=12.0, scale=0.1))),
    "nested": truncated(
        mixture(
            (1.0, transformed(truncated(LAPLACE, upper=2.0), "exp")),
            (2.0, mixture((1.0, PARETO), (0.5, plain("exponential", rate=2.0)))),
        ),
        lower=0.25,
        upper=20.0,
    ),
    "no zeros": truncated(POISSON, lower=1.0),
    "counts far out": truncated(POISSON, lower=99.5, upper=130.0),
    "counts reversed": truncated(transformed(POISSON, (4.0, -2.0)), lower=-9.0, upper=1.0),
    "two counts": mixture((1.0, POISSON), (2.0, plain("geometric", probs=0.4))),
}
LEVELS = [1e-200, 1e-20, 1e-5, 0.02, 0.35, 0.5, 0.9, 1 - 1e-7]
STATISTICS = ["mean", "variance", "skewness", "excess_kurtosis", "entropy"]

for_each_case = for_each(
    "spec",
    CASES,
    expensive=("far left window", "from zero", "idle bound", "far apart", "body and tail"),
)


def remembering(spec):
    """An oracle that works out the density at each node once, for all its integrals."""
    oracle = exact(spec)
    oracle.prob = cache(oracle.prob)
    return oracle


def inputs_of(spec, gradient):
    """The paths of the derivatives to check. One in an infinite bound must be 0."""
    if spec.get("upper") == inf:
        assert np.all(gradient.pop("upper") == 0)
    return list(gradient)


@for_each_case
def test_points(spec):
    distribution = built(spec)
    lower, upper, _ = distribution.support
    points = np.unique([*distribution.icdf([1e-4, 0.3]), *distribution.isf([1e-60, 1e-4, 0.2])])
    if not distribution.discrete:
        points = points[(points - lower > 1e-7 * abs(points)) & (upper - points > 1e-7)]
    assert len(points) >= 3
    with mp.workdps(250):
        for operation in POINTS:
            result, gradient = distribution.gradient(operation, points)
            assert np.array_equal(result, distribution.evaluate([operation], points)[operation])

            def function(request, operation=operation):
                return getattr(exact(request), operation)(mp.mpf(request["value"]))

            paths = inputs_of(spec, gradient)
            for index, x in enumerate(points.tolist()):
                request = spec | {"value": x}
                want = function(request)
                assert result[index] == pytest.approx(float(want), rel=1e-12, abs=0), (operation, x)
                derivatives = [
                    float(derivative(function, request, path)) for path in paths if want > -inf
                ]
                floor = 1e-14 * max(map(abs, derivatives), default=0) + 1e-150
                got = [gradient[path][index] for path in paths if want > -inf]
                assert got == pytest.approx(derivatives, rel=1e-10, abs=floor), (
                    operation,
                    x,
                    paths,
                )


@for_each_case
@pytest.mark.parametrize(("operation", "tail"), [("icdf", "cdf"), ("isf", "sf")])
def test_quantiles(spec, operation, tail):
    distribution, sign = built(spec), 1 if tail == "cdf" else -1
    result, gradient = distribution.gradient(operation, LEVELS)
    assert np.array_equal(result, getattr(distribution, operation)(LEVELS))
    paths = [path for path in inputs_of(spec, gradient) if path != "value"]
    with mp.workdps(260):
        oracle = exact(spec)
        for index, (level, x) in enumerate(zip(LEVELS, map(mp.mpf, result), strict=True)):
            margin = 1e-12 * abs(x) + 1e-320
            short, enough = (x - 1, x) if distribution.discrete else (x - margin, x + margin)
            assert sign * (getattr(oracle, tail)(short) - level) < 0, level
            assert sign * (getattr(oracle, tail)(enough) - level) >= 0, level
            if distribution.discrete:
                assert not any(derivatives[index] for derivatives in gradient.values())
            elif min(abs(x - end) for end in oracle.ends) > 1e-6 * abs(x) + 1e-60:
                rate, at = sign * oracle.prob(x), lambda r, x=x: getattr(exact(r), tail)(x)
                want = [float(-derivative(at, spec, path) / rate) for path in paths]
                got = [gradient[path][index] for path in paths]
                assert got == pytest.approx(want, rel=1e-10, abs=1e-14 * max(map(abs, want))), level
                assert gradient["value"][index] == pytest.approx(float(1 / rate), rel=1e-9)


@for_each_case
def test_statistics(spec):
    results = built(spec).evaluate(STATISTICS)
    with mp.workdps(20):
        oracle = remembering(spec)
        want = {name: float(getattr(oracle, name)()) for name in STATISTICS}
    assert results == pytest.approx(want, rel=1e-9, abs=1e-13)


@for_each("spec", CASES, expensive=CASES.keys() - {"around a kink", "no zeros"})
def test_derivatives_of_statistics(spec):
    oracles = {}

    def function(request, statistic):
        return getattr(oracles.setdefault(repr(request), remembering(request)), statistic)()

    # Nodes are doubles: four ulps of one, in deviations, bound the error of a derivative.
    mean, variance = built(spec).evaluate(["mean", "variance"]).values()
    floor = max(1e-11, 4 * 2.0**-52 * abs(mean) / variance)
    # The far tails need more digits, and only the thorough profile has those.
    with mp.workdps(30 if is_thorough() else 21):
        for statistic in STATISTICS:
            gradient = built(spec).gradient(statistic).gradient
            for path in inputs_of(spec, gradient):
                want = float(derivative(lambda r, s=statistic: function(r, s), spec, path))
                assert gradient[path] == pytest.approx(want, rel=1e-9, abs=floor), (statistic, path)
