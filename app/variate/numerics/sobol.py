"""Scrambled Sobol points. Their values are a promise to users: tests pin them.

The direction numbers are those of Joe and Kuo (2008), and the points are in Gray-code order. Each
dimension has a random linear scramble and a digital shift (Matoušek, 1998). Those depend only on
the seed and the dimension's number, so further dimensions leave the earlier ones as they are.
"""

from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from variate.numerics.uniforms import Lane, uniforms

Integers = NDArray[np.int64]

MAX_DIMENSIONS = 21_201
# The binary digits of a coordinate. The sequence has 2^DIGITS points.
DIGITS = 52
# Dimension j reads this lane's uniforms from 53·j on: one for the shift, then one for each digit.
_SCRAMBLING_LANE: Lane = (2**31 - 1,)
# The value of each digit, from the most significant on.
_PLACES = 1 << np.arange(DIGITS - 1, -1, -1, dtype=np.int64)[:, None]


class Sobol(NamedTuple):
    """A sequence in integers. Point n is `shift` XOR the `directions` at the bits of n XOR n/2."""

    # One row for each bit of a point's number, and one column for each dimension.
    directions: Integers
    shift: Integers

    def points(self, first: int, count: int) -> NDArray[np.float64]:
        """(x + 0.5) / 2^52 for each coordinate x of `count` points, from number `first` on."""
        code, later = first ^ (first >> 1), np.arange(first + 1, first + count, dtype=np.int64)
        steps = np.empty((count, len(self.shift)), np.int64)
        bits = [bit for bit in range(code.bit_length()) if code >> bit & 1]
        steps[0] = self.shift ^ np.bitwise_xor.reduce(self.directions[bits])
        # The Gray code of n differs from that of n - 1 only at the lowest bit that is set in n.
        changed = np.bitwise_count((later - 1) & ~later)
        self.directions.take(changed, axis=0, out=steps[1:], mode="clip")
        # With this exponent the digits are the fraction of a double, which is then 1 + x / 2^52.
        steps[0] |= np.float64(1).view(np.int64)
        numbers = np.bitwise_xor.accumulate(steps, out=steps).view(np.float64)
        numbers -= 1 - 2.0**-53
        return numbers


def scrambled(seed: int, dimensions: int, points: int) -> Sobol:
    """The seed's sequence, as far as is needed for its first `points` points."""
    plain = direction_numbers(dimensions, (points - 1).bit_length())
    drawn = uniforms(seed, _SCRAMBLING_LANE, 0, dimensions * (DIGITS + 1))
    words = (drawn * 2.0**DIGITS).astype(np.int64).reshape(dimensions, DIGITS + 1).T
    directions = np.zeros_like(plain)
    for digit, place in enumerate(_PLACES[: len(plain)]):
        # A column of a unit lower triangular matrix: the digit changes only those after it.
        column = place | (words[1 + digit] & (place - 1))
        # Direction number k has no digit after the k-th.
        directions[digit:] ^= column * ((plain[digit:] & place) != 0)
    return Sobol(directions, words[0].copy())


def scrambling_ns(dimensions: int, points: int) -> int:
    """An estimate of the time that `scrambled` takes."""
    return dimensions * (300 + 4 * points.bit_length() ** 2)


@lru_cache(maxsize=4)
def direction_numbers(dimensions: int, count: int) -> Integers:
    """The first `count` of each dimension, by the recurrence in Bratley and Fox (1988)."""
    polynomials, initial = (table[:dimensions] for table in _joe_kuo())
    degrees = np.frexp(polynomials)[1] - 1
    # Row i has the coefficient that multiplies the direction number i + 1 places earlier.
    powers = degrees - np.arange(1, initial.shape[1] + 1)[:, None]
    taps = (polynomials >> np.maximum(powers, 0)) & (powers >= 0)
    numbers, columns = np.zeros((count, dimensions), np.int64), np.arange(dimensions)
    for k in range(count):
        earlier = numbers[:k][::-1][: len(taps)]
        oldest = numbers[np.maximum(k - degrees, 0), columns]
        numbers[k] = np.bitwise_xor.reduce(earlier * taps[:k]) ^ (oldest >> degrees)
        if k < initial.shape[1]:
            np.copyto(numbers[k], initial[:, k] * _PLACES[k], where=k < degrees)
    # The first dimension is van der Corput's sequence, and has no polynomial.
    numbers[:, :1] = _PLACES[:count]
    numbers.flags.writeable = False
    return numbers


@cache
def _joe_kuo() -> tuple[Integers, Integers]:
    """Each dimension's primitive polynomial and initial numbers, from the table that SciPy has."""
    path = files("scipy") / "stats" / "_sobol_direction_numbers.npz"
    with path.open("rb") as file, np.load(file) as table:
        return table["poly"].astype(np.int64), table["vinit"].astype(np.int64)
