import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from variate.numerics.uniforms import fill_uniforms, lane_keys, uniforms

LANES = st.lists(st.integers(0, 2**31), max_size=6).map(tuple)


def from_numpy(seed, lane, first, count):
    generator = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=lane))
    return ((generator.advance(first).random_raw(count) >> np.uint64(12)) + 0.5) / 2**52


@given(st.integers(0, 2**53 - 1), LANES, st.integers(0, 2**54), st.integers(0, 70))
@example(0, (), 0, 100_000)
@example(2**53 - 1, (0, 0, 3), 2**53 + 5, 17)
@example(2**32, (0,), 2**32 - 1, 16)
def test_the_uniforms_are_numpys(seed, lane, first, count):
    assert_array_equal(uniforms(seed, lane, first, count), from_numpy(seed, lane, first, count))


def test_one_call_fills_lanes_of_any_depth_and_writes_nothing_else():
    lanes, room = [(), (1,), (0, 0, 2), (0,)], np.full((4, 40), -1.0)
    fill_uniforms(7, 3, lane_keys(lanes), room[:, :21])
    assert_array_equal(room[:, :21], [from_numpy(7, lane, 3, 21) for lane in lanes])
    assert (room[:, 21:] == -1).all()
