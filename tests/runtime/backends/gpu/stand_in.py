"""A CuPy that runs on the host, and refuses all that the real one does.

Its arrays neither turn into NumPy's nor mix with them, and raise no overflow flags. It has only
the functions listed here. Its kernels are the real CUDA source, built by the C compiler.
"""

import ctypes
import subprocess
import tempfile
from collections import Counter
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import EllipsisType, SimpleNamespace

import numpy as np
from scipy.special import cython_special

# test_cupy.py checks these against the real CuPy, where that is installed.
INEXACT = {
    *("exp", "log", "log2", "power", "sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh"),
    *("erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri", "ndtri_exp"),
    *("exp1", "gammaln", "psi", "gammainc", "gammaincc", "gammaincinv"),
}
_NUMPY = {x.__name__ for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature}
UFUNCS = INEXACT | _NUMPY - {"isnat", "spacing"} | {"matmul"}
FUNCTIONS = {
    *("where", "flatnonzero", "count_nonzero", "searchsorted", "sum", "concatenate"),
    *("arange", "empty", "empty_like", "atleast_1d", "broadcast_to", "tile", "repeat"),
    *("reshape", "ravel", "swapaxes", "moveaxis", "diagonal", "broadcast_arrays", "zeros_like"),
    *("all", "any", "max", "min", "argmax", "argsort", "cumsum", "take", "bincount", "einsum"),
}

# One thread, which the kernel's own loop takes through every element.
_AS_C = """
#include <math.h>
#include <stdbool.h>
#define __global__
#define __device__
#define __noinline__
#define __double_as_longlong(x) ((union { double d; long long i; }) { .d = (x) }).i
#define __longlong_as_double(x) ((union { double d; long long i; }) { .i = (x) }).d
static const struct { unsigned x; } blockIdx = {0}, threadIdx = {0}, blockDim = {1}, gridDim = {1};
"""

_SCIPY_NAMES = {
    **{name: f"__pyx_fuse_1{name}" for name in ("erf", "erfc", "erfcx")},
    "normcdf": "__pyx_fuse_1ndtr",
    "normcdfinv": "ndtri",
}

# The `launches`, and the bytes that went `up` to the device and came `down`.
traffic = Counter()
# What every launch raises, while it is set.
fault = None
free_bytes = 2**34
# Whether the `INEXACT` functions differ from the host's in the last bit, as CUDA's may.
rounds_otherwise = False


class ndarray:
    def __init__(self, data):
        self._data = np.asarray(data)
        self.ndim, self.size, self.dtype = self._data.ndim, self._data.size, self._data.dtype
        self.shape = self._data.shape

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs):
        if method != "__call__" or ufunc.__name__ not in UFUNCS:
            return NotImplemented
        result = _launch(ufunc, *inputs)
        if rounds_otherwise and ufunc.__name__ in INEXACT:
            result._data.view(np.int64)[...] &= ~1
        return result

    def __getitem__(self, index):
        return _launch(np.ndarray.__getitem__, self, index)

    def __setitem__(self, index, x):
        _launch(np.ndarray.__setitem__, self, index, x)

    def astype(self, dtype):
        return _launch(np.astype, self, dtype)

    def view(self, dtype):
        return ndarray(self._data.view(dtype))

    def min(self):
        return _launch(np.min, self)

    def max(self):
        return _launch(np.max, self)

    def get(self, out=None):
        traffic["down"] += self._data.nbytes
        out = np.empty_like(self._data) if out is None else out
        assert (out.shape, out.dtype) == (self._data.shape, self.dtype)
        np.copyto(out, self._data)
        return out


def asarray(x, dtype=None, order=None):
    if isinstance(x, ndarray):
        return ndarray(np.asarray(x._data, dtype, order))
    traffic["up"] += x.nbytes
    return ndarray(np.array(x, dtype, order=order))


class RawKernel:
    def __init__(self, code, name, options):
        assert options == ("--fmad=false",)
        self.code, self.name = code, name

    def compile(self):
        self._function = _library(self.code)[self.name]

    def __call__(self, grid, block, arguments):
        count, *arrays = arguments
        assert grid[0] * block[0] >= count
        assert all(x._data.flags.c_contiguous for x in arrays)
        pointers = [ctypes.c_void_p(x._data.ctypes.data) for x in arrays]
        _launch(lambda: self._function(ctypes.c_longlong(count), *pointers))


@cache
def _library(code):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "kernel.so"))
        command = ["cc", "-shared", "-fPIC", "-ffp-contract=off", "-xc", "-", "-o", path, "-lm"]
        subprocess.run(
            command,
            input=_AS_C + _cuda_functions() + code.replace('extern "C"', ""),
            text=True,
            check=True,
        )
        return ctypes.CDLL(path)


def _cuda_functions():
    """CUDA's functions that C lacks, or rounds differently, as macros that call SciPy's."""
    api, macros = ctypes.pythonapi, []
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    for name, scipys in _SCIPY_NAMES.items():
        capsule = cython_special.__pyx_capi__[scipys]
        assert name_of(capsule).startswith(b"double (double, int")
        address = address_of(capsule, name_of(capsule))
        macros.append(f"#define {name}(x) ((double (*)(double, int)){address}ULL)(x, 0)\n")
    return "".join(macros)


def _launch(function, *arguments, **options):
    if fault:
        raise fault()
    traffic["launches"] += 1
    with np.errstate(all="ignore"):
        result = function(*map(_on_device, arguments), **options)
    return tuple(map(ndarray, result)) if isinstance(result, tuple) else ndarray(result)


def _on_device(x):
    if isinstance(x, ndarray):
        return x._data
    if isinstance(x, list | tuple):
        return type(x)(map(_on_device, x))
    if isinstance(x, int | float | np.generic | slice | str | type | EllipsisType | None):
        return x
    raise TypeError(f"Unsupported type {type(x)}")


def __getattr__(name):
    if name not in FUNCTIONS:
        raise AttributeError(name)
    return lambda *arguments, **options: _launch(getattr(np, name), *arguments, **options)


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: traffic.update(["frees"]))


get_default_pinned_memory_pool = get_default_memory_pool
# This module serves as cupyx too.
empty_pinned = np.empty
cuda = SimpleNamespace(
    Stream=SimpleNamespace(ptds=nullcontext()),
    get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
    runtime=SimpleNamespace(
        memGetInfo=lambda: (free_bytes, 2**36),
        getDevice=lambda: 0,
        getDeviceProperties=lambda _: {"name": b"Stand-in"},
    ),
)
