"""Runs a scalar kernel on arrays that broadcast, as compiled loops and without copying any.

The first loop does the work on the small arrays alone, such as the logarithm of a shared `scale`.
The second makes one pass over the large ones. Both give the bits that NumPy would.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.extended_range import Kernel
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.hoisting import in_two_stages
from variate.numerics.jit.loops import cached_loop
from variate.numerics.jit.program import Program
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.row_loops import Layout, Reduction, program_on_rows
from variate.numerics.jit.trace import Symbol, Trace
from variate.numerics.jit.tracing import MAX_OPERANDS, MAX_STEPS, compile_traced
from variate.numerics.multivariate.reverse import Shape
from variate.numerics.multivariate.rowwise import SHORT_AXIS, layout_of, run_on_rows

# A kernel is compiled once it has met so many numbers. Each call counts as some for its own cost.
_NUMBERS_BEFORE_COMPILING, _NUMBERS_PER_CALL = 2**17, 2**10
# An array is small if it is repeated at least this many times.
_FEWEST_REPEATS = 4
_ONE = np.ones(1)


class _Form(NamedTuple):
    """All that the loops depend on, beside the kernel."""

    # The inputs of the first stage, and the layouts of the two stages' own inputs.
    steady: tuple[int, ...]
    first: Layout
    second: Layout
    is_summed: bool


@dataclass(frozen=True)
class _Compiler:
    """It is part of the key of the loop that it makes."""

    reductions: tuple[Reduction, ...]
    layout: Layout

    def __call__(self, program: Program) -> Any:
        return program_on_rows(program, self.reductions, self.layout, keeps_flags=True)


class _Stage(NamedTuple):
    loop: Any
    reductions: tuple[Reduction, ...]

    def __call__(self, arrays: Sequence[Array], shape: Shape) -> list[Array]:
        found = run_on_rows(self.loop, self.reductions, arrays, shape)
        return list(found) if type(found) is tuple else [found]


_Stages = tuple[_Stage | None, _Stage]

_stages: BoundedCache[Hashable, _Stages | None] = BoundedCache()
_numbers: BoundedCache[Hashable, int] = BoundedCache()


def staged(
    kernel: Kernel, name: Hashable, arrays: Sequence[Array], shape: Shape, is_summed: bool
) -> list[Array] | None:
    """The kernel's results on inputs "0", "1" and so on, which broadcast to `shape`.

    If it `is_summed`, the first comes as its sum along the last axis. Kernels of one `name` must do
    the same. None leaves the work to NumPy: until the loops have been compiled in the background,
    and if an element is deferred or leaves the range of doubles.
    """
    steady, small = _steady_inputs(arrays, shape)
    others = [x for n, x in enumerate(arrays) if n not in steady]
    # The first stage's results are as contiguous as an array of their shape.
    layout = layout_of([*others, np.empty(small[-1])], shape)
    form = _Form(steady, Layout(small[-1] < SHORT_AXIS), layout, is_summed)
    # The loop that assumes every point to be inside the support is the quicker one.
    for assumes in (True, False):
        if (stages := _stages.get(key := (name, assumes, form))) is None:
            _numbers[key] = _numbers.get(key, 0) + math.prod(shape) + _NUMBERS_PER_CALL
            if _numbers[key] >= _NUMBERS_BEFORE_COMPILING:
                record = partial(_recorded, kernel, len(arrays), assumes)
                trace = Trace(MAX_STEPS, has_scalars=False)
                compile_traced(record, partial(_built, form), _stages, key, trace, wait=False)
            return None
        first, second = stages
        with RangeWatch() as watch:
            known = first([arrays[n] for n in steady], small) if first else []
            results = second([*others, *known], shape)
        # A deferred element has NaN for its first result.
        if not watch.exceeded and not math.isnan(np.maximum.reduce(results[0], None)):
            return results
    return None


def _steady_inputs(arrays: Sequence[Array], shape: Shape) -> tuple[tuple[int, ...], Shape]:
    """The small arrays and their common shape, if that is small and the others have the whole."""
    most = math.prod(shape) // _FEWEST_REPEATS
    if not (steady := tuple(n for n, x in enumerate(arrays) if np.size(x) <= most)):
        return (), (1,)
    small = np.broadcast(_ONE, *(arrays[n] for n in steady)).shape
    large = np.broadcast(_ONE, *(x for n, x in enumerate(arrays) if n not in steady)).shape
    return (steady, small) if math.prod(small) <= most and large == shape else ((), (1,))


def _recorded(kernel: Kernel, inputs: int, assumes: bool, trace: Trace) -> list[Symbol]:
    trace.assumes, trace.is_complete = assumes, not assumes
    first, *others = map(trace.symbol, kernel({str(n): trace.input() for n in range(inputs)}))
    marked: Any = np.where(trace.deferred, np.nan, first) if trace.has_deferred else first
    return [marked, *others]


def _built(form: _Form, program: Program, _: object) -> _Stages | None:
    first, second = in_two_stages(program, form.steady)
    inputs = len(second.input_kinds())
    if inputs + len(second.results) >= MAX_OPERANDS:
        return None
    strides = form.second.strides[:-1] + form.second.strides[-1:] * len(first.results)
    reductions = (np.sum if form.is_summed else None, *[None] * (len(second.results) - 1))
    late = _stage(second, reductions, form.second._replace(strides=strides))
    if not first.results:
        return (None, late) if late.loop else None
    early = _stage(first, (None,) * len(first.results), form.first)
    return (early, late) if early.loop and late.loop else None


def _stage(program: Program, reductions: tuple[Reduction, ...], layout: Layout) -> _Stage:
    return _Stage(cached_loop(program, _Compiler(reductions, layout)), reductions)
