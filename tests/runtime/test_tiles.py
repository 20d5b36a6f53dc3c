import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from variate.runtime.pool import executor, parallel_map, threads
from variate.runtime.tensors import Dense
from variate.runtime.tiles import broadcast, tiles


@settings(max_examples=300)
@given(
    arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=5), st.integers(1, 40)
)
def test_tiles_read_a_broadcast_tensor_in_order(shapes, size):
    shape = broadcast(dict(zip("ab", shapes.input_shapes, strict=True)))
    assert shape == shapes.result_shape
    own_shape = shapes.input_shapes[0]
    values = np.arange(np.prod(own_shape), dtype=float).reshape(own_shape[::-1]).T
    read = []
    for tile in tiles(shape, size):
        assert tile.start == len(read)
        assert tile.size <= size
        read += np.broadcast_to(Dense(values).read(tile)[0], tile.size).tolist()
    assert read == np.broadcast_to(values, shape).ravel().tolist()


def test_a_full_pool_can_still_map():
    futures = [executor().submit(parallel_map, abs, range(-50, 0)) for _ in range(4 * threads())]
    assert [future.result(timeout=20) for future in futures] == [list(range(50, 0, -1))] * len(
        futures
    )


def test_a_failure_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / x, range(-500, 500))
