"""The shapes, the edges and the memory of the log likelihood."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate import (
    InvalidInput,
    Laplace,
    Mixture,
    Normal,
    Pareto,
    Poisson,
    Truncated,
    set_threads,
)

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "shapes",
    [
        ((), (), ()),
        ((2, 1), (), (0,)),
        ((3, 1), (5,), (2, 1, 5)),
        ((2, 1), (), (140_001,)),
        ((70, 1, 1), (90, 1), (1, 50)),
        ((3, 1), (70_000,), (70_000,)),
    ],
    ids=str,
)
@pytest.mark.parametrize("wrt", [["loc", "scale"], ["value"]], ids=str)
def test_each_gradient_has_its_inputs_shape(shapes, wrt):
    inputs = dict(
        zip(("loc", "scale", "value"), (RNG.uniform(1, 2, x) for x in shapes), strict=True)
    )
    normal = Normal(inputs["loc"], inputs["scale"])
    result, gradient = normal.gradient("log_likelihood", inputs["value"], wrt=wrt)
    terms, derivatives = normal.gradient("log_prob", inputs["value"])
    assert_allclose(result, np.atleast_1d(terms).sum(-1), rtol=1e-13, strict=True)
    for name in wrt:
        shape = inputs[name].shape
        padded = (1,) * (terms.ndim - len(shape)) + shape
        want = derivatives[name].sum(tuple(axis for axis, n in enumerate(padded) if n == 1))
        assert_allclose(gradient[name], want.reshape(shape), rtol=1e-11, atol=1e-12, strict=True)


@pytest.mark.parametrize("repeats", [1, 100_000])
def test_an_impossible_set_has_no_gradient(repeats):
    result, gradient = Pareto([[1], [3]], 2).gradient("log_likelihood", [2, 4] * repeats)
    assert_allclose(result, [repeats * np.log(4 / 8**3), -np.inf], rtol=1e-13)
    assert_allclose(gradient["scale"], [[4 * repeats], [np.nan]])
    assert np.isnan(gradient["alpha"])


@pytest.mark.parametrize("repeats", [1, 100_000])
def test_missing_rows_are_left_out_and_missing_parameters_are_passed_on(repeats):
    value = np.ma.masked_invalid([1, np.nan, 3] * repeats)
    want = repeats * Laplace(0, 1).log_prob([1, 3]).sum()
    assert Laplace(0, 1).log_likelihood(value) == pytest.approx(want, rel=1e-13)
    result = Laplace(np.ma.masked_invalid([[0], [np.nan]]), 1).log_likelihood(value)
    assert result.tolist() == [pytest.approx(want, rel=1e-13), None]
    derivatives = Laplace(0, 1).gradient("log_likelihood", value, wrt=["value"]).gradient["value"]
    assert derivatives[:3].tolist() == [-1, None, -1]


def test_a_large_sum_is_recomputed_in_extended_range_where_its_terms_overflow():
    value = np.tile([-1e308, 1e308], 150_000)
    want = 150_000 * Laplace(1e308, 1e300).log_prob(value[:2]).sum()
    assert Laplace(1e308, 1e300).log_likelihood(value) == pytest.approx(want, rel=1e-13)


@pytest.mark.parametrize("rows", [50, 140_000])
@pytest.mark.parametrize(
    "compose",
    [
        lambda x: Mixture([(x, Normal(0, 1)), (1, Laplace(x, 2))]),
        lambda x: Truncated(Normal(x, 1), lower=0),
        lambda x: Truncated(Poisson(x), lower=1),
    ],
)
def test_a_composed_distribution(compose, rows):
    composed, value = (
        compose(np.array([[1.0], [2.0]])),
        np.resize(compose(1).sample(50, seed=1), rows),
    )
    result, gradient = composed.gradient("log_likelihood", value)
    terms, derivatives = composed.gradient("log_prob", value, wrt=list(gradient))
    assert_allclose(result, terms.sum(-1), rtol=1e-12)
    for name, derivative in gradient.items():
        assert_allclose(
            derivative,
            derivatives[name].sum(-1, keepdims=True)
            if derivative.ndim
            else derivatives[name].sum(),
            rtol=1e-10,
        )
    with pytest.raises(InvalidInput, match="plain family"):
        type(composed).fit(value)


def test_the_edges_of_a_row():
    pareto = Pareto(1, 2)
    assert pareto.log_likelihood([0.5, 2], weights=[0, 1]) == pareto.log_prob(2)
    assert pareto.log_likelihood([2], truncated_below=3) == -np.inf
    assert Poisson(2).log_likelihood([0], truncated_below=0) == -np.inf
    assert Poisson(2).log_likelihood([3], censored=True) == Poisson(2).log_sf(2)
    assert np.isnan(pareto.log_likelihood([2, np.nan]))
    derivatives = pareto.gradient(
        "log_likelihood", [2, 4], weights=[0, 1], wrt=["weights"]
    ).gradient
    assert_array_equal(derivatives["weights"], pareto.log_prob([2, 4]))


def test_invalid_input_is_refused_or_else_nan():
    with pytest.raises(InvalidInput, match=r"weights\[1\] must be at least 0"):
        Laplace(0, 1).log_likelihood([1, 2], weights=[1, -1])
    with pytest.raises(InvalidInput, match="no derivative exists"):
        Poisson(1).gradient("log_likelihood", [1, 2], wrt=["value"])
    lenient = Laplace(0, [[1], [-1]], validate_args=False).log_likelihood([1, 2])
    assert_array_equal(np.isnan(lenient), [False, True])


@pytest.mark.parametrize("outside", [3, -1, 2.5, 1e15, np.nan])
def test_repeated_counts_are_tallied(outside):
    poisson = Poisson([[2], [5]])
    value = np.append(Poisson(4).sample(65_536 + 9, seed=1), outside)
    weights = RNG.integers(1, 4, len(value))
    for rows in (value, value[::-1]):
        want = (poisson.log_prob(rows) * weights).sum(-1)
        assert_allclose(poisson.log_likelihood(rows, weights=weights), want, rtol=1e-13)


def test_the_threads_do_not_change_a_bit():
    laplace, value = Laplace(RNG.random((7, 1)), 2), RNG.random(300_000)
    usual = laplace.gradient("log_likelihood", value)
    set_threads(5)
    try:
        again = laplace.gradient("log_likelihood", value)
    finally:
        set_threads(None)
    assert_array_equal(again.result, usual.result)
    assert again.gradient["scale"] == usual.gradient["scale"]


@pytest.mark.parametrize("wrt", [["loc"], ["value"]], ids=str)
def test_memory_does_not_grow_with_sets_times_rows(wrt):
    laplace, value = Laplace(RNG.random((2000, 1)), 2), RNG.random(10_000)
    set_threads(1)
    tracemalloc.start()
    try:
        laplace.gradient("log_likelihood", value, wrt=wrt)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        set_threads(None)
    assert peak < 2000 * 10_000 * 8 / 5
