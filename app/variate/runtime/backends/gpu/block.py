"""A block of numbers on the GPU, as formulas see it."""

from collections.abc import Callable
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import map_arrays
from variate.numerics.jit.program import Program
from variate.runtime.backends.gpu.kernels import kernel_for, kernel_of_ufunc

# CuPy's comes from Cephes, and has several times the error that the search for a count allows.
_HOST_ONLY = {"betainc"}


class Block(NDArrayOperatorsMixin):
    """A CuPy array that follows two conventions of the formulas.

    Scalars live on the host, in any of NumPy's forms: CuPy refuses arrays of no dimensions, and
    leaves its own on the device. And exp and log are ours, so that they round as on the host.
    """

    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def ndim(self) -> int:
        return int(self.array.ndim)

    @property
    def size(self) -> int:
        return int(self.array.size)

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    def astype(self, dtype: Any) -> "Block":
        return Block(self.array.astype(dtype))

    def view(self, dtype: Any) -> "Block":
        return Block(self.array.view(dtype))

    def on_host(self) -> Any:
        return downloaded(self)

    def min(self) -> Array:
        return _wrapped(self.array.min())

    def max(self) -> Array:
        return _wrapped(self.array.max())

    def __getitem__(self, index: Any) -> Array:
        return _wrapped(self.array[map_arrays(_bare, index)])

    def __setitem__(self, index: Any, x: Array) -> None:
        self.array[_bare(index)] = _bare(x)

    def __bool__(self) -> bool:
        raise TypeError("The truth value of a block is ambiguous")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("A block stays on the GPU")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `out` comes from `+=` and the like, which rebind their target to what is returned.
        if (
            method != "__call__"
            or options.keys() - {"out", "order"}
            or any(map(_takes_precedence, inputs))
        ):
            return NotImplemented
        if kernel := kernel_of_ufunc(ufunc):
            if self.ndim > 1:
                return np.reshape(ufunc(*map(np.ravel, inputs)), self.shape)
            return Block(*kernel(*map(_bare, inputs)))
        if ufunc.__name__ in _HOST_ONLY:
            return uploaded(ufunc(*map(downloaded, inputs)))
        return map_arrays(_wrapped, ufunc(*map(_bare, inputs)))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if any(map(_takes_precedence, args)):
            return NotImplemented
        found = getattr(cupy, function.__name__)(*map_arrays(_bare, args), **options)
        return map_arrays(_wrapped, found)

    @staticmethod
    def loop_for(program: Program) -> Callable[..., list["Block"]]:
        """The program as one kernel, of blocks and then the array of any scalars."""
        kernel = kernel_for(program)
        return lambda *operands: list(map(Block, kernel(*map(_bare, operands))))


def uploaded(x: Array) -> Array:
    """CuPy copies an array through pinned memory, and does not wait for it to arrive."""
    return Block(cupy.asarray(x)) if getattr(x, "ndim", 0) else x


def downloaded(x: Array) -> Array:
    return x.array.get(out=cupyx.empty_pinned(x.shape, x.dtype)) if type(x) is Block else x


def _takes_precedence(x: Any) -> bool:
    """Whether `x` is a number made of blocks, such as a `Wide`, which has its own rules."""
    return hasattr(x, "__array_ufunc__") and not isinstance(x, Block | np.ndarray)


def _bare(x: Any) -> Any:
    if type(x) is Block:
        return x.array
    # With NumPy's scalars, no result's type depends on how CuPy promotes Python's.
    if type(x) in (float, bool) or (type(x) is np.ndarray and not x.ndim):
        return np.asarray(x)[()]
    # Formulas of vectors make small constants on the host, such as an identity matrix.
    return cupy.asarray(x) if type(x) is np.ndarray else x


def _wrapped(array: Any) -> Array:
    return Block(array) if array.ndim else array.get()[()]
