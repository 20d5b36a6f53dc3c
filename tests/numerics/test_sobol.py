"""The Sobol sequence and its scrambling."""

import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import kstest, qmc

from variate.numerics.sobol import DIGITS, MAX_DIMENSIONS, Sobol, direction_numbers, scrambled


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(("dimensions", "first"), [(MAX_DIMENSIONS, 0), (40, 2**20 - 9)])
def test_unscrambled_points_are_scipys(dimensions, first):
    plain = Sobol(direction_numbers(dimensions, 21), np.zeros(dimensions, np.int64))
    theirs = qmc.Sobol(dimensions, scramble=False, bits=21)
    if first:
        theirs.fast_forward(first)
    assert_array_equal(plain.points(first, 32) - 2.0**-53, theirs.random(32))


def test_direction_numbers_are_pinned():
    """They are read from SciPy, and so this fails if a new version changes its table."""
    assert digest(direction_numbers(MAX_DIMENSIONS, DIGITS)) == "c089f7cc9ee63f1c"


def test_points_are_pinned():
    assert digest(scrambled(7, 300, 64).points(0, 64)) == "600bb9af6d06e641"
    assert digest(scrambled(2**53 - 1, 5, 2**52).points(2**52 - 64, 64)) == "dca3aa598e53d980"


def test_points_follow_the_manuals_recipe():
    seed, dimension, number = 11, 3, 2**40 + 12345
    stream = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=(2**31 - 1,)))
    shift, *words = (int(w) >> 12 for w in stream.random_raw(53 * 4)[53 * dimension :])
    plain, code = 0, number ^ number >> 1
    for bit, direction in enumerate(direction_numbers(4, DIGITS)[:, dimension]):
        plain ^= int(direction) * (code >> bit & 1)
    x = shift
    for digit, word in enumerate(words):
        if plain & (place := 1 << (51 - digit)):
            x ^= place | word % place
    assert scrambled(seed, 4, number + 1).points(number, 1)[0, dimension] == (x + 0.5) / 2**52


@pytest.mark.parametrize("first", [0, 2**45])
def test_scrambled_points_are_a_net(first):
    points = scrambled(3, 50, first + 1024).points(first, 1024)
    assert (np.arange(1024) == np.sort((points * 1024).astype(int), axis=0).T).all()
    for width in 2 ** np.arange(11):
        boxes = (points[:, :2] * [width, 1024 // width]).astype(int)
        assert len(np.unique(boxes, axis=0)) == 1024


def test_each_point_is_uniform_over_seeds():
    points = np.array([scrambled(seed, 2, 6).points(5, 1)[0] for seed in range(400)])
    assert min(kstest(x, "uniform").pvalue for x in (*points.T, points.sum(1) % 1)) > 1e-3
