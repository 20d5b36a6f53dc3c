"""The uniforms behind every draw. Their values are a promise to users: tests pin them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from variate.numerics.jit.pcg import uniforms_ufunc

# Each use that a draw has for a uniform gets its own stream, `PCG64DXSM` with this spawn key.
# `()` is `PCG64DXSM(seed)` itself.
Lane = tuple[int, ...]

# `fill_uniforms(seed, first, lane_keys(lanes), out)` fills a contiguous row of `out` for each lane.
fill_uniforms = uniforms_ufunc()


def uniforms(seed: int, lane: Lane, first: int, count: int) -> NDArray[np.float64]:
    """((w >> 12) + 0.5) / 2^52 for `count` words w of a lane, from word number `first`."""
    numbers: NDArray[np.float64] = fill_uniforms(seed, first, _key(lane), np.empty(count))
    return numbers


def lane_keys(lanes: Sequence[Lane]) -> NDArray[np.int64]:
    """The lanes as the rows of an array, padded with -1."""
    depth = max(map(len, lanes))
    return np.array([[*lane, *[-1] * (depth - len(lane))] for lane in lanes], np.int64)


@lru_cache(maxsize=256)
def _key(lane: Lane) -> NDArray[np.int64]:
    return np.array(lane, np.int64)
