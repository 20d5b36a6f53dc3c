"""Sums of a job's outputs: over axes, in segments, and of vectors."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from variate.runtime.job import Job
from variate.runtime.reduction import sums, totals
from variate.runtime.tensors import Dense


def job_of(terms, missing=None, event_rank=0):
    tensor = Dense(terms, missing, event_rank)
    events = {"y": tensor.event_shape} if event_rank else {}
    return Job(
        lambda block: [2 * block["x"]],
        "doubled",
        {"x": tensor},
        tensor.shape,
        ["y"],
        10,
        (),
        events,
    )


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return np.random.default_rng(1).integers(0, 9, shape).astype(float)


@pytest.mark.parametrize("shape", [(3, 50), (2, 300_000), (5000, 70), (4, 0)])
def test_sums_over_axes(shape):
    terms = whole_numbers(*shape)
    for axis, target in ((0, shape[1:]), (1, (shape[0], 1)), (None, ())):
        (found,) = sums(job_of(terms), [target])
        assert_array_equal(found.values, 2 * terms.sum(axis).reshape(target))
    assert totals(job_of(terms)).tolist() == [(2 * terms.sum(1, keepdims=True)).tolist()]


@pytest.mark.parametrize("shape", [(50,), (3, 50), (2, 200_000)])
def test_sums_in_segments(shape):
    terms, length = whole_numbers(*shape), shape[-1]
    missing = np.zeros(shape, bool)
    missing[..., 1] = True
    offsets = np.array([0, 0, 3, 3, 3, 10, length - 2, length, length])
    (found,) = sums(job_of(np.where(missing, np.nan, terms), missing), [(*shape[:-1], 8)], offsets)
    expected = np.stack([2 * terms[..., a:b].sum(-1) for a, b in pairwise(offsets)], -1)
    expected[..., 1] = np.nan
    assert_array_equal(found.values, expected)
    assert_array_equal(found.missing, np.isnan(expected))


def test_event_axes_are_not_summed():
    terms = whole_numbers(2, 30_000, 3)
    (found,) = sums(job_of(terms, event_rank=1), [(2, 1)])
    assert found.event_shape == (3,)
    assert_array_equal(found.values, 2 * terms.sum(1, keepdims=True))
