"""The uniforms behind every draw. Their values are a promise to users: tests pin them."""

import numpy as np
from numpy.typing import NDArray

# A stream of its own for each use that a draw has for a uniform. `()` is `PCG64DXSM(seed)` itself.
Lane = tuple[int, ...]

_BITS_OF_ONE = np.uint64(0x3FF << 52)


def uniforms(seed: int, lane: Lane, first: int, count: int) -> NDArray[np.float64]:
    """((w >> 12) + 0.5) / 2^52 for `count` words w of a lane, from word number `first`."""
    generator = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=lane))
    words = generator.advance(first).random_raw(count)
    # As the mantissa of a number in [1, 2), the 52 bits need no conversion from integers.
    words >>= np.uint64(12)
    words |= _BITS_OF_ONE
    numbers = words.view(np.float64)
    numbers -= 1 - 2.0**-53
    return numbers
