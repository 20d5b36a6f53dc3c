"""Every family's layers and shortfalls: against mpmath, on their edges, and in batches."""

from math import inf, nan

import numpy as np
import pytest

from tests.oracles import ORACLES
from tests.oracles.cases import for_each_family
from tests.oracles.risk import faults
from tests.profiles import is_thorough
from variate.numerics.arithmetic import fused
from variate.numerics.jit import tracing
from variate.runtime.backends import compiled


def layers(distribution):
    """Across the bulk, unlimited and thin. Thoroughly, also far into each tail."""
    least, low = distribution.icdf([1e-12, 0.3])
    high, higher, remote, farthest = distribution.isf([0.3, 0.01, 1e-12, 1e-200])
    width, shift = max(high - low, distribution.discrete), 0.25 * distribution.discrete
    found = [
        (low, higher + shift),
        (high + shift, inf),
        (higher + shift, higher + shift + 1e-8 * width),
    ]
    found = found if is_thorough() else found[:: 1 if distribution.discrete else 2]
    if is_thorough() or distribution.discrete:
        found += [(least - width, low - width / 4), (remote, remote + width), (farthest, inf)]
    lower, upper, _ = distribution.support
    # Nearer to an end than this, one ulp of the attachment matters.
    top = upper - 1e-6 * abs(upper) if upper < inf else inf
    return [(float(a), float(b)) for a, b in found if a < min(b, top) and b != lower]


def parameter_sets(oracle):
    return oracle.typical if is_thorough() else oracle.typical[:1]


@for_each_family()
def test_layers(oracle):
    found = [
        fault
        for parameters in parameter_sets(oracle)
        for a, b in layers(oracle.family(**parameters))
        for fault in faults(oracle, parameters, "layer_mean", attachment=a, exhaustion=b)
    ]
    assert found == []


@for_each_family()
def test_shortfalls(oracle):
    found = [
        fault
        for parameters in parameter_sets(oracle)
        for level in ([1e-9, 0.21, 0.93, 1 - 1e-9] if is_thorough() else [0.93])
        for fault in faults(oracle, parameters, "expected_shortfall", value=level)
    ]
    assert found == []


@for_each_family()
def test_a_layer_on_its_edges(oracle):
    distribution = oracle.family(**oracle.typical[0])
    middle, (lower, upper, _) = distribution.median, distribution.support
    empty = distribution.layer_mean([-inf, middle, upper, inf], [-inf, middle, inf, inf])
    assert empty.tolist() == [0, 0, 0, 0]
    assert distribution.layer_mean(-inf, [middle, inf]).tolist() == [inf, inf]
    assert np.isnan(distribution.layer_mean([nan, middle], [middle, nan])).all()
    if lower > -inf:
        assert distribution.layer_mean(lower - 3, lower - 1) == pytest.approx(2)
        whole = distribution.layer_mean(lower - 1, inf)
        assert whole == pytest.approx(distribution.mean - lower + 1, rel=1e-9)


@for_each_family()
def test_a_shortfall_runs_from_the_mean_to_the_upper_end(oracle):
    distribution = oracle.family(**oracle.typical[0])
    mean, upper = distribution.mean, distribution.support.upper
    np.testing.assert_equal(distribution.expected_shortfall([0, 1, nan]), [mean, upper, nan])
    levels = np.array([1e-15, 0.1, 0.5, 0.9, 1 - 1e-15])
    shortfalls = distribution.expected_shortfall(levels)
    assert (shortfalls >= distribution.icdf(levels)).all()
    assert (shortfalls[1:] >= shortfalls[:-1]).all()
    want = mean if mean < inf else inf
    assert shortfalls[0] == pytest.approx(want, rel=1e-9, abs=1e-9)


@for_each_family()
def test_a_batch_has_the_bits_of_its_elements(oracle):
    sets = [each for each in oracle.typical if each.keys() == oracle.typical[0].keys()][:3]
    batch = oracle.family(**{name: [[each[name]] for each in sets] for name in sets[0]})
    starts, levels = batch.icdf([0.1, 0.8, 0.9]), np.array([0.1, 0.8, 0.9])
    stops = starts + np.array([0.5, 1e-7, inf])
    for operation, arguments in [("layer_mean", (starts, stops)), ("expected_shortfall", [levels])]:
        result, gradient = batch.gradient(operation, *arguments)
        np.testing.assert_array_equal(getattr(batch, operation)(*arguments), result)
        for row, each in enumerate(sets):
            own = [np.broadcast_to(x, result.shape)[row, row] for x in arguments]
            alone = oracle.family(**each).gradient(operation, *own)
            got = (
                result[row, row],
                {name: derivative[row, row] for name, derivative in gradient.items()},
            )
            np.testing.assert_equal(got, tuple(alone))


@pytest.mark.parametrize("name", ORACLES if is_thorough() else ["pareto", "normal"])
def test_fused_equals_interpreted(name, monkeypatch):
    distribution = ORACLES[name].family(**ORACLES[name].typical[0])
    levels = np.array([0, 1e-9, 0.2, 0.5, 0.9, 1, nan])
    starts = distribution.icdf(levels)[:, None] - 0.125
    calls = [
        ("layer_mean", starts, starts + np.array([0, 1e-6, 2, 1e3])),
        ("layer_mean", starts, inf),
        ("expected_shortfall", levels),
    ]

    def always(backend, job, tile, values):
        return compiled.specialised_loop(job.identity, job.kernel, values, wait=True)

    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", lambda *_: None)
    interpreted = [distribution.gradient(*call) for call in calls]
    monkeypatch.setattr(fused, "LEAST_BLOCK", 2)
    monkeypatch.setattr(tracing, "in_background", lambda _, work: work())
    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", always)
    np.testing.assert_equal([distribution.gradient(*call) for call in calls], interpreted)
