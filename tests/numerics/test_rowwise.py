"""The compiled loops along vectors, against NumPy."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate.numerics.jit.exponentials import exp, exp_of_negative, log, log_of_normal
from variate.numerics.multivariate.reverse import Node, gradients
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import look_up, running_total, total

# On each side of a short axis, of a whole vector of lanes, and of a sum that NumPy takes over.
each_length = pytest.mark.parametrize("length", [1, 3, 7, 8, 16, 17, 100, 4097])


@rowwise(None, np.sum, np.min, np.max)
def everything(x, y):
    return (x * y,) * 4


@each_length
def test_a_row_has_the_same_results_in_any_batch_and_layout(length):
    x = np.random.default_rng(0).normal(size=(2, 19, length))
    x[0, 0, 0], x[0, 1, -1], x[0, 2, 0] = np.nan, np.nan, -np.inf
    for y in (x[1], x[1, 0], x[1, :, :1], 3.0):
        each, summed, least, greatest = everything(x, y)
        assert_array_equal(each, x * y)
        assert_allclose(summed, np.sum(each, -1), rtol=0, atol=1e-12)
        assert_array_equal([least, greatest], [each.min(-1), each.max(-1)])
        assert_array_equal(everything(x[1, 5], np.broadcast_to(y, x.shape)[1, 5])[1], summed[1, 5])
        assert_array_equal(everything(np.asfortranarray(x), y)[1], summed)
    assert_array_equal(running_total(x), np.cumsum(x, -1))


def test_empty_rows_and_batches():
    assert_array_equal(total(np.empty((3, 0))), np.zeros(3), strict=True)
    assert total(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("length", [4096, 10**6])
def test_a_long_sum_keeps_its_digits(length):
    assert total(np.full(length, 0.1)) == pytest.approx(math.fsum([0.1] * length), rel=1e-14)


@pytest.mark.parametrize("batch", [(), (1, 1), (3, 1), (3, 26)])
def test_only_an_index_reads_an_entry(batch):
    places = np.tile([0, -0.0, 1, 3, 3, 4, -1, -0.5, 2.5, 1e300, np.inf, -np.inf, np.nan], (3, 2))
    is_picked = places[..., None] == np.arange(4)
    table = Node(np.random.default_rng(0).normal(size=(*batch, 4)))
    with np.errstate(invalid="ignore"):
        found = look_up(table, places, 7.0)
        gradient = gradients(found, np.ones(places.shape), {"": table})[""]
    expected = np.where(is_picked.any(-1), (is_picked * table.value).sum(-1), 7.0)
    assert_array_equal(found.value, np.where(np.isnan(places), np.nan, expected))
    counts = is_picked.reshape(math.prod(batch), -1, 4).sum(1)
    assert_array_equal(gradient, counts.reshape(table.shape))


@pytest.mark.parametrize("batch", [(20,), (30, 20)])
def test_threads_sum_long_rows_side_by_side(batch):
    """The loop releases the GIL, which NumPy holds for the first batch and not for the second."""
    x = np.broadcast_to(np.arange(20.0)[:, None] + np.ones(2000), (*batch, 2000))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(total, [x] * 12):
            assert_array_equal(found, 2000 * x[..., 0])


@pytest.mark.parametrize("length", [8, 30, 32, 300])
def test_a_large_batch_has_the_bits_of_a_small_one(length):
    """It gets a loop for its very strides, unless those are unusual."""
    x = np.random.default_rng(0).normal(size=(2**17 // length, length))
    x[1, -1] = np.nan
    repeated, whole = np.broadcast_to(x[:, :1], x.shape), x.astype(np.float32)
    for y in (x[::-1], x[0], x[:, :1], repeated, x[:, ::-1], whole, 3.0):
        few = everything(x[:5], np.broadcast_to(y, x.shape)[:5])
        for got, want in zip(everything(x, y), few, strict=True):
            assert_array_equal(got[:5], want)


def test_the_short_forms_of_exp_and_log_keep_their_bits():
    random = np.random.default_rng(0)
    x = np.r_[-(random.uniform(0, 28, 5000) ** 2), -0.0, -1e-320, -745.1, -745.2, -np.inf, np.nan]
    y = np.r_[2 ** random.uniform(-1022, 1024, 5000), 1, 2.0**-1022]
    with np.errstate(all="ignore"):
        assert_array_equal(rowwise(None)(exp_of_negative)(x), exp(x))
    logs = rowwise(None)(log_of_normal)
    assert_array_equal(logs(y), log(y))
    assert np.isnan(logs(np.array([0, -1, 1e-310, np.nan]))).all()
