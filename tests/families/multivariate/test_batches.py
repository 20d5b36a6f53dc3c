"""A batch against its elements, and each way of taking a gradient against the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles.multivariate_cases import TYPICAL, batch_of, large_case
from tests.oracles.multivariate_standard import leaves, with_leaves
from tests.runtime.backends.gpu.backends import on_stand_in
from variate import from_dict
from variate.core.operations import POINTS, STATISTICS
from variate.numerics.jit.background import wait_for_compiler
from variate.numerics.multivariate import elementwise

FAMILIES = [fields["family"] for fields, _ in TYPICAL]
# Sizes on each side of the one at which loops run along an event, and not across the batch.
each_case = pytest.mark.parametrize(
    "fields",
    [fields for fields, _ in TYPICAL] + [large_case(name, 20) for name in FAMILIES],
    ids=[*FAMILIES, *(f"large_{name}" for name in FAMILIES)],
)


def calls(distribution, points, other):
    """Each operation that has a gradient, with its arguments."""
    operations = distribution.batch.formulas.operations
    for name in operations:
        if name in (*STATISTICS, "covariance"):
            yield name, ()
        elif name in POINTS:
            yield name, (points,)
    if "kl_divergence" in operations:
        yield "kl_divergence", (other,)


def close(got, want):
    assert_allclose(
        got,
        want,
        rtol=1e-9,
        atol=1e-11 * np.max(abs(want), initial=1, where=np.isfinite(want)),
        strict=True,
    )


@each_case
def test_a_batch_is_its_elements(fields):
    """Points of shape [4, 1] meet 3 sets of parameters."""
    each, batched = batch_of(fields, 3)
    whole, other = from_dict(batched), from_dict(fields)
    points = other.sample((4, 1), seed=0)
    for operation, arguments in calls(whole, points, other):
        result = whole.gradient(operation, *arguments, wrt=[]).result
        cotangent = np.random.default_rng(0).normal(size=result.shape)
        _, found = whole.gradient(operation, *arguments, cotangent=cotangent)
        is_point, shared = operation in POINTS, {}
        for number, one in enumerate(each):
            at = (slice(None), slice(number, number + 1)) if is_point else number
            own, gradient = from_dict(one).gradient(operation, *arguments, cotangent=cotangent[at])
            close(result[at], own)
            for name, x in gradient.items():
                if found[name].ndim > x.ndim:
                    close(found[name][number], x)
                else:
                    shared[name] = shared.get(name, 0) + x
        for name, x in shared.items():
            close(found[name], x)


@each_case
def test_the_gradient_of_each_result_sums_to_the_backward_pass(fields):
    one, other = from_dict(fields), from_dict(batch_of(fields, 5)[1])
    points, cotangent = one.sample(5, seed=0), np.linspace(-1, 2, 5)
    for operation, arguments in calls(one, points, other):
        if arguments:
            _, each = one.gradient(operation, *arguments)
            _, found = one.gradient(operation, *arguments, cotangent=cotangent)
            for name, x in found.items():
                weighted = (each[name].T * cotangent).T
                close(x, weighted if x.ndim == weighted.ndim else weighted.sum(0))
    total, found = one.gradient("log_likelihood", points, weights=abs(cotangent))
    each, expected = one.gradient("log_prob", points, cotangent=abs(cotangent))
    close(total, each @ abs(cotangent))
    for name, x in found.items():
        close(x, expected[name])


@each_case
def test_draws_have_their_pathwise_derivatives(fields):
    """The mean of a draw's derivative is tested with the law. These are the exact ones."""
    distribution = from_dict(fields)
    if distribution.discrete:
        return
    cotangent = np.random.default_rng(0).normal(size=(3, *distribution.event_shape))
    draws, found = distribution.gradient("sample", 3, seed=1, cotangent=cotangent)
    assert_array_equal(draws, distribution.sample(3, seed=1))
    numbers = leaves(fields)
    # A rejection sampler's draws jump, so the derivatives in a shape are not their differences.
    for path in (x for x in found if not x.endswith(("df", "concentration"))):
        direction = leaves(batch_of(fields, 2)[0][1])[path] - numbers[path]
        ends = (with_leaves(fields, {path: numbers[path] + h * direction}) for h in (1e-5, -1e-5))
        ahead, behind = (from_dict(end).sample(3, seed=1) for end in ends)
        expected = np.sum(cotangent * (ahead - behind)) / 2e-5
        assert np.sum(found[path] * direction) == pytest.approx(expected, rel=1e-5, abs=1e-8)


@each_case
def test_a_bad_row_spoils_only_itself(fields):
    distribution = from_dict(fields)
    points = np.ma.array(distribution.sample(5, seed=0))
    good, expected = distribution.gradient("log_prob", points[:2], cotangent=1)
    points[2], points[3], points[4] = np.ma.masked, np.inf, np.nan
    result, found = distribution.gradient("log_prob", points, cotangent=[1, 1, 1, 1, 0])
    close(result.data[:2], good)
    assert_array_equal(result.filled(7)[2:], [7, -np.inf, np.nan])
    for name in found.keys() - {"value"}:
        close(found[name], expected[name])
    assert distribution.log_prob(points.data[:0]).shape == (0,)


@each_case
def test_the_same_code_runs_on_the_gpu(fields):
    def everything():
        whole, one = from_dict(batch_of(fields, 2)[1]), from_dict(fields)
        draws = one.sample((3, 1), seed=0)
        found = [whole.gradient(x, *rest, cotangent=1) for x, rest in calls(whole, draws, one)]
        found.append(one.gradient("log_likelihood", draws[:, 0], weights=[1, 0, 2]))
        if not one.discrete:
            found.append(one.gradient("sample", 3, seed=0, cotangent=draws[:, 0]))
        return [draws, *(x for result, gradient in found for x in (result, *gradient.values()))]

    expected = everything()
    with on_stand_in(fusing=False) as device:
        for got, want in zip(everything(), expected, strict=True):
            close(got, want)
        assert device.traffic["launches"]


@pytest.mark.parametrize("family", ["dirichlet", "multinomial", "multivariate_student_t"])
def test_a_small_call_has_the_same_bits_once_its_formulas_are_compiled(family, monkeypatch):
    distribution = from_dict(large_case(family, 3))

    def everything(uses_before_compiling):
        monkeypatch.setattr(elementwise, "_USES_BEFORE_COMPILING", uses_before_compiling)
        draws = distribution.sample(2, seed=0)
        result, gradient = distribution.gradient("log_prob", draws)
        wait_for_compiler()
        return [draws, result, *gradient.values()]

    expected, _, found = map(everything, (np.inf, 0, 0))
    for got, want in zip(found, expected, strict=True):
        assert_array_equal(got, want)
