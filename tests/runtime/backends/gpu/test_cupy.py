"""What only the real CuPy can tell. Some of it needs no GPU."""

from functools import partial

import numpy as np
import pytest

from tests.runtime.backends.gpu import stand_in
from tests.runtime.backends.gpu.backends import has_gpu, on_backend
from variate import Beta, Gamma, Normal, StudentT
from variate.algorithms.evaluate import evaluation
from variate.numerics.jit.cuda import CALLABLE_UFUNCS, OPTIONS, cuda_source
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.tracing import traced_program
from variate.runtime.backends.compiled import record_kernel

cupy = pytest.importorskip("cupy")
special = pytest.importorskip("cupyx.scipy.special")
with_a_gpu = pytest.mark.skipif(not has_gpu(), reason="This machine has no GPU")
# Several tiles, so several streams.
SIZE = 10**7


def test_cupy_has_all_that_the_stand_in_has():
    assert [x for x in stand_in.UFUNCS if not (hasattr(cupy, x) or hasattr(special, x))] == []
    assert [x for x in stand_in.FUNCTIONS if not hasattr(cupy, x)] == []


def test_nvrtc_compiles_a_kernel():
    job = evaluation(Beta([1, 2], 1).batch, ["icdf"], [0.1, 0.2])
    trace = Trace(callable_ufuncs=CALLABLE_UFUNCS)
    program = traced_program(partial(record_kernel, job.kernel, {}, list(job.inputs)), trace)
    source = cuda_source(expanded(program))
    binary, _ = cupy.cuda.compiler._NVRTCProgram(source, "loop.cu").compile(OPTIONS)
    assert b".entry loop" in binary


@with_a_gpu
@pytest.mark.parametrize("family", [Gamma, Beta, Normal])
def test_large_work_agrees_with_numpy(family):
    distribution = family(np.geomspace(0.5, 50, SIZE), 3)
    levels = np.random.default_rng(1).random(SIZE)

    def work():
        result, derivatives = distribution.gradient("icdf", levels)
        return [result, *derivatives.values(), distribution.sample(seed=1)]

    expected = work()
    with on_backend("cupy"):
        np.testing.assert_allclose(work(), expected, rtol=1e-10, atol=1e-13)


@with_a_gpu
def test_a_large_fit_agrees_with_numpy():
    values = StudentT(4, 1, 2).sample(SIZE, seed=1)
    expected = StudentT.fit(values).parameters
    with on_backend("cupy"):
        assert StudentT.fit(values).parameters == pytest.approx(expected, rel=1e-8)


@with_a_gpu
def test_the_gpu_recovers_from_running_out_of_memory():
    pool, points = cupy.get_default_memory_pool(), np.zeros(SIZE)
    with on_backend("cupy"):
        pool.free_all_blocks()
        pool.set_limit(pool.total_bytes() + 2**20)
        try:
            with pytest.raises(MemoryError):
                Normal(0, 1).cdf(points)
        finally:
            pool.set_limit(0)
        assert (Normal(0, 1).cdf(points) == 0.5).all()
