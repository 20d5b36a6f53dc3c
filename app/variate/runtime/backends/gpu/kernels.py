"""Compiles programs into CUDA kernels."""

import threading
from functools import cache
from typing import Any

import cupy
import numpy as np

from variate.numerics.caching import BoundedCache
from variate.numerics.jit.cuda import KERNEL_NAME, OPTIONS, cuda_source
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.program import Program, signature
from variate.numerics.jit.trace import FORMULAS, Trace

_THREADS_PER_BLOCK = 128


class CudaKernel:
    """A program, compiled. It takes CuPy's arrays and then any scalars, and makes new arrays."""

    def __init__(self, program: Program) -> None:
        self._kernel = cupy.RawKernel(cuda_source(expanded(program)), KERNEL_NAME, OPTIONS)
        self._kernel.compile()
        inputs, self._results = signature(program)
        self._inputs = len(inputs)

    def __call__(self, *operands: Any) -> list[Any]:
        arrays, scalars = operands[: self._inputs], operands[self._inputs :]
        size = max(x.size for x in arrays)
        arrays = tuple(x if x.size == size else cupy.broadcast_to(x, (size,)) for x in arrays)
        # The kernel takes plain pointers, so each array must be contiguous.
        packed = [cupy.asarray(x, np.float64, "C") for x in (*arrays, *scalars)]
        results = [cupy.empty(size, code) for code in self._results]
        if size:
            blocks = -(-size // _THREADS_PER_BLOCK)
            self._kernel((blocks,), (_THREADS_PER_BLOCK,), (np.int64(size), *packed, *results))
        return results


_kernels: BoundedCache[Program, CudaKernel] = BoundedCache()
_compiling = threading.Lock()


def kernel_for(program: Program) -> CudaKernel:
    if (kernel := _kernels.get(program)) is None:
        # The threads of one job all want the same kernel at the same time.
        with _compiling:
            kernel = _kernels[program] = _kernels.get(program) or CudaKernel(program)
    return kernel


@cache
def kernel_of_ufunc(ufunc: np.ufunc) -> CudaKernel | None:
    """The kernel of one of our compiled ufuncs. CuPy's own would round differently."""
    if ufunc not in FORMULAS or ufunc is getattr(np, ufunc.__name__, None):
        return None
    trace = Trace()
    return kernel_for(trace.program([ufunc(*(trace.input() for _ in range(ufunc.nin)))]))
