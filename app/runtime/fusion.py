"""Runs a kernel as one compiled loop, in place of a NumPy call for each of its operations.

The bits of the results are the same either way, so this is free to be used or not.
"""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.numerics.array import Array
from app.numerics.jit.assembly import uses_scalars
from app.numerics.jit.trace import Program, Trace
from app.numerics.jit.ufuncs import as_ufunc
from app.numerics.rescue import Kernel, RangeWatch, doubtful
from app.runtime.tensors import Doubles, Flags

# NumPy's limit.
_MOST_OPERANDS = 64
_MOST_LOOPS_KEPT = 256

_loops: OrderedDict[Program, Any] = OrderedDict()
_compiling = threading.Lock()


class Fused(NamedTuple):
    """A compiled kernel, with the scalars that it was traced with, if it uses any."""

    loop: Any
    scalars: list[Doubles]

    def __call__(self, values: dict[str, Array], targets: Sequence[Doubles]) -> Flags:
        """Fill the targets. Returns the elements that NumPy must compute again."""
        blocks = [x for x in values.values() if x.ndim]
        unfinished = np.empty(len(targets[0]), bool)
        with RangeWatch() as watch:
            self.loop(*blocks, *self.scalars, out=(*targets, unfinished))
            if watch.exceeded:
                unfinished |= doubtful(values, list(targets))
        return unfinished


class Fusion:
    """The compiled forms of one job's kernel. Its scalar inputs are worked out while tracing."""

    __slots__ = ("_kernel", "_latest")

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._latest: tuple[object, Fused | None] = (None, None)

    def kernel_for(self, values: dict[str, Array], *, may_compile: bool) -> Fused | None:
        """None if the kernel cannot be traced, or is not compiled yet."""
        key = [None if x.ndim else x.tobytes() for x in values.values()]
        latest_key, fused = self._latest
        if key == latest_key:
            return fused
        if (traced := self._traced(values)) is None:
            self._latest = key, None
            return None
        program, scalars = traced
        if (loop := _loop_for(program, may_compile)) is None:
            return None
        fused = Fused(loop, [np.array(scalars)] * uses_scalars(program))
        self._latest = key, fused
        return fused

    def _traced(self, values: dict[str, Array]) -> tuple[Program, list[float]] | None:
        if len(values) >= _MOST_OPERANDS or not any(x.ndim for x in values.values()):
            return None
        trace = Trace()
        try:
            with RangeWatch() as watch:
                results = self._kernel(
                    {k: trace.input() if x.ndim else x for k, x in values.items()}
                )
                # Adding zero turns -0.0 into 0.0.
                outputs = [trace.symbol(result) + 0.0 for result in results]
        except TypeError:
            return None
        if watch.exceeded or len(values) + len(outputs) + 2 > _MOST_OPERANDS:
            return None
        return trace.program([*outputs, trace.deferred]), trace.scalars


def _loop_for(program: Program, may_compile: bool) -> Any:
    """One thread compiles at a time, and the others carry on with NumPy meanwhile."""
    if program not in _loops and may_compile and _compiling.acquire(blocking=False):
        try:
            _loops[program] = as_ufunc(program, "fused")
            if len(_loops) > _MOST_LOOPS_KEPT:
                _loops.popitem(last=False)
        finally:
            _compiling.release()
    return _loops.get(program)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )
