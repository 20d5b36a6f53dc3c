"""Nodes and weights that sum a range of integers at a cost that grows with its logarithm.

Where terms change slowly, every h-th one times h gives their sum to the last digit, provided they
fade in and out smoothly. So normal CDFs blend one stride into the next: every term counts near the
two ends, and the stride doubles as the distance from them does.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array

# Each stride takes this many terms from each end.
_REACH = 128
TERMS_PER_STRIDE = 2 * _REACH
# A stride has half its weight this many strides from an end, and fades in over this many.
_HALFWAY, _FADE = 38, 3


class SumNodes(NamedTuple):
    """Terms of the sums: which sum, which term from 0 on, and its weight.

    The weighted terms times `sign` add up to an estimate of the error.
    """

    row: Array
    index: Array
    weight: Array
    sign: Array


def sum_nodes(counts: Array) -> Iterator[SumNodes]:
    """The nodes of one stride after another, for sums of `counts` terms each.

    The terms must be smooth on the scale of their distance from the nearer end.

    >>> nodes = sum_nodes(np.array([1e12]))
    >>> round(float(sum((x.weight / (x.index + 1)).sum() for x in nodes)), 10)
    28.2082367808
    """
    rows, stride = np.arange(counts.size), 1.0
    while rows.size:
        stops = np.ceil(counts[rows] / stride)
        taken = np.minimum(stops, TERMS_PER_STRIDE).astype(int)
        place = np.repeat(np.arange(rows.size), taken)
        node = np.arange(place.size) - (np.cumsum(taken) - taken)[place]
        surplus, count = np.maximum(stops - TERMS_PER_STRIDE, 0)[place], counts[rows][place]
        # The middle is left to longer strides. Skipping an even number keeps each node's parity.
        node = node + (node >= _REACH) * 2 * np.ceil(surplus / 2)
        # The even and the odd nodes are each a rule of twice the stride. Moving the odd ones by 1
        # makes the two disagree if the terms alternate, which even strides alone would not see.
        is_odd = (node % 2) * (stride > 1)
        index = node * stride + is_odd
        weight = _window(stride, index, count) if stride > 1 else 1.0
        weight = stride * (weight - np.where(surplus > 0, _window(2 * stride, index, count), 0.0))
        nodes = SumNodes(rows[place], index, weight, (1 - 2 * is_odd) * (stride > 1))
        yield SumNodes(*(column[index < count] for column in nodes))
        rows, stride = rows[stops > TERMS_PER_STRIDE], 2 * stride


def _window(stride: float, index: Array, count: Array) -> Array:
    ahead, behind = index / stride - _HALFWAY, (count - index) / stride - _HALFWAY
    return special.ndtr(ahead / _FADE) * special.ndtr(behind / _FADE)
