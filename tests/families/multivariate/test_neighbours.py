"""An odd row changes nothing in the others, and does not take more memory than was reserved."""

import tracemalloc
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate import (
    Categorical,
    Dirichlet,
    Gamma,
    Independent,
    LowRankMultivariateNormal,
    Mixture,
    MultivariateStudentT,
    Normal,
    Poisson,
    Uniform,
)
from variate.numerics.multivariate import elementwise
from variate.runtime.events import EventJob


@pytest.mark.parametrize(
    ("base", "point"),
    [
        (Gamma([3, 3], 2), [-1, 0.5]),
        (Normal([0, 0], 2), [inf, 0.5]),
        (Poisson([2, 2]), [0.5, 1]),
        (Mixture([(1, Uniform([0, 0], 1)), (1, Uniform(2, 3))]), [1.5, 0.5]),
        (Categorical(logits=[[0, 1], [1, 0]]), [2, 0]),
        (Dirichlet([[2, 3], [2, 3]]), [[0.5, 0.6], [0.5, 0.5]]),
        (Independent(Gamma(np.full((2, 2), 3), 2), 1), [[-1, 1], [1, 1]]),
    ],
)
def test_one_entry_outside_its_support_leaves_the_event_no_gradient(base, point):
    result, found = Independent(base, 1).gradient("log_prob", point)
    assert result == -inf
    assert not any(np.any(x) for x in found.values())


@pytest.mark.parametrize("neighbour", [1, -1, nan])
@pytest.mark.parametrize(("base", "entry"), [(Gamma([3, 3], 2), 0), (Normal([0, 0], 2), 1e300)])
def test_an_end_or_an_overflow_keeps_its_gradient_beside_any_row(base, entry, neighbour):
    result, found = Independent(base, 1).gradient("log_prob", [[entry, 0.5], [neighbour, 1]])
    assert result[0] == -inf
    assert_array_equal(found["value"][0], base.gradient("log_prob", [entry, 0.5])[1]["value"])


def test_a_remote_point_leaves_the_bits_of_the_other_gradients():
    random = np.random.default_rng(0)
    joint = MultivariateStudentT(4, np.zeros(3), np.eye(3) + 0.3)
    points = random.normal(size=(20, 3))
    points[0] = 1e300
    _, found = joint.gradient("log_prob", points)
    for name, expected in joint.gradient("log_prob", points[1:]).gradient.items():
        assert_array_equal(found[name][1:], expected)


def test_a_large_concentration_leaves_the_bits_of_the_other_gradients():
    concentration = np.random.default_rng(0).uniform(1, 5, (20, 3))
    concentration[0] = 1e6
    found = Dirichlet(concentration).gradient("log_prob", [0.2, 0.3, 0.5])[1]["concentration"]
    for rows in (slice(1), slice(1, None)):
        _, expected = Dirichlet(concentration[rows]).gradient("log_prob", [0.2, 0.3, 0.5])
        assert_array_equal(found[rows], expected["concentration"])


def test_a_stiff_low_rank_normal_leaves_the_bits_of_the_others():
    random = np.random.default_rng(0)
    loadings, own = random.normal(size=(20, 5, 2)), random.uniform(1, 2, (20, 5))
    own[0, 0], points = 1e-20, random.normal(size=(20, 5))

    def outputs(rows):
        joint = LowRankMultivariateNormal(np.zeros(5), loadings[rows], own[rows])
        result, gradient = joint.gradient("log_prob", points[rows])
        return [result, *gradient.values(), joint.entropy()]

    for rows in (slice(1), slice(1, None)):
        for found, expected in zip(outputs(slice(None)), outputs(rows), strict=True):
            assert_array_equal(found[rows], expected)


def test_the_extended_range_takes_a_block_in_parts(monkeypatch):
    scale = np.where(np.arange(300) % 3, 1e-200, 1.0)
    point = scale * np.linspace(-2, 2, 300)
    monkeypatch.setattr(elementwise, "_FEW_AT_ONCE", 64)
    found = elementwise.elementwise(lambda x, s: x * x / (s * s), point, scale)
    assert_allclose(found, np.linspace(-2, 2, 300) ** 2, rtol=1e-15)


@pytest.mark.parametrize("make", [Dirichlet, lambda scale: Independent(Normal(0, scale), 1)])
def test_odd_rows_stay_within_the_working_memory(make, monkeypatch):
    points, parameter = np.full((2, 40_000, 3), 1 / 3)
    parameter[::2], points[1::7, 0], points[2::7, 0], points[3::7] = 1e200, -1, nan, [1, 0, 0]
    shares, pull_back = [], EventJob.pull_back

    def measured(job, *arguments):
        tracemalloc.start()
        try:
            return pull_back(job, *arguments)
        finally:
            shares.append(tracemalloc.get_traced_memory()[1] / job.working_memory)
            tracemalloc.stop()

    def gradient():
        make(parameter).gradient("log_prob", points, cotangent=np.arange(len(points)) % 7 != 2)

    # The first call compiles, which is slow while memory is traced.
    gradient()
    monkeypatch.setattr(EventJob, "pull_back", measured)
    gradient()
    assert 0.2 < max(shares) < 1
