"""Applies a scalar formula to the entries of vectors, and reduces them, in one pass."""

import math
from collections.abc import Callable
from functools import wraps
from itertools import repeat
from typing import Any, Literal

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.jit.nests import DOUBLE_BYTES
from variate.numerics.jit.row_loops import Layout, Reduction, row_ufunc

# Along an axis shorter than this, loops run faster across the batch.
SHORT_AXIS = 8
# A longer sum needs NumPy's pairwise order to keep its digits.
LONGEST_PLAIN_SUM = 4096
# From this size on, a loop for the very strides of the arguments is worth compiling.
_MANY_NUMBERS = 2**16
_SHORT, _LONG = Layout(is_short=True), Layout(is_short=False)
_ALL_ON_HOST = repeat((np.ndarray, np.generic, float, int))

Formula = Callable[..., Any]


def rowwise(*reductions: Reduction) -> Callable[[Formula], Formula]:
    """Reduce each result of a formula along the last axis, by `np.sum`, `np.min` or `np.max`.

    None keeps a result's entries. The arguments are constants that broadcast. The formula has plain
    doubles, without the extended range.

    >>> rowwise(np.sum, np.max)(lambda x, y: (x * y, x))(np.array([[1.0, 2], [3, 4]]), 10.0)
    (array([30., 70.]), array([2., 4.]))
    """

    def decorated(formula: Formula) -> Formula:
        @wraps(formula)
        def on_rows(*arguments: Array) -> Any:
            shape = _shape_on_host(arguments)
            if not shape or not shape[-1]:
                return _reduced(formula(*arguments), reductions)
            if shape[-1] <= LONGEST_PLAIN_SUM or np.sum not in reductions:
                return _in_one_pass(formula, reductions, arguments, shape)
            return _reduced(_in_one_pass(formula, but_sums, arguments, shape), only_sums)

        return on_rows

    but_sums = tuple(None if x is np.sum else x for x in reductions)
    only_sums = tuple(x if x is np.sum else None for x in reductions)
    return decorated


@rowwise(np.sum)
def row_sums(x: Array) -> Array:
    return x


def copy_vectors(x: Array, out: Array) -> None:
    """Copy between arrays on the host, whatever their layouts, and turn -0.0 into 0.0."""
    if out.ndim > 1 and np.shape(x) == out.shape and out.shape[-1] < SHORT_AXIS:
        row_ufunc(_plus_zero, 1, (None,), _SHORT)(x, out, order=_order(out.shape))
    else:
        np.add(x, 0.0, out)


def _plus_zero(x: Array) -> Array:
    return x + 0.0


def is_on_host(*arrays: Array) -> bool:
    return all(map(isinstance, arrays, _ALL_ON_HOST))


def _shape_on_host(arguments: Any) -> tuple[int, ...]:
    """The shape that the arguments broadcast to, or none if any is on a GPU."""
    if len(arguments) == 1 and type(x := arguments[0]) is np.ndarray:
        return tuple(x.shape)
    return np.broadcast(*arguments).shape if is_on_host(*arguments) else ()


def _in_one_pass(
    formula: Formula, reductions: tuple[Reduction, ...], arguments: Any, shape: tuple[int, ...]
) -> Any:
    loop = row_ufunc(formula, len(arguments), reductions, layout_of(arguments, shape))
    return run_on_rows(loop, reductions, arguments, shape)


def layout_of(arguments: Any, shape: tuple[int, ...]) -> Layout:
    if shape[-1] < SHORT_AXIS:
        return _SHORT
    if math.prod(shape) < _MANY_NUMBERS:
        return _LONG
    strides = tuple(map(_stride_along_row, arguments))
    return Layout(False, strides) if {0, DOUBLE_BYTES}.issuperset(strides) else _LONG


def _stride_along_row(x: Array) -> int:
    """-1 if NumPy would hand the loop a converted copy, in a layout of its own."""
    if np.shape(x)[-1:] in ((), (1,)):
        return 0
    return x.strides[-1] if x.dtype == np.float64 and x.flags.aligned else -1


def run_on_rows(
    loop: Any, reductions: tuple[Reduction, ...], arguments: Any, shape: tuple[int, ...]
) -> Any:
    """The results of a row loop, on arguments that broadcast to this shape."""
    rows = [x if getattr(x, "ndim", 0) else [x] for x in arguments]
    if None not in reductions:
        return loop(*rows, order=_order(shape))
    # NumPy makes the reduced outputs itself.
    outputs = [None if x else np.empty(shape, order=memory_order(shape)) for x in reductions]
    return loop(*rows, out=tuple(outputs), order=_order(shape))


def memory_order(shape: tuple[int, ...]) -> Literal["C", "F"]:
    """The layout in which a loop's lanes are next to each other."""
    return "F" if shape[-1] < SHORT_AXIS else "C"


def _order(shape: tuple[int, ...]) -> Literal["F", "K"]:
    """The lanes run across a batch of small matrices, and not across the rows of each."""
    return "F" if len(shape) > 2 and max(shape[-2:]) < SHORT_AXIS else "K"


def _reduced(found: Any, reductions: tuple[Reduction, ...]) -> Any:
    results = zip(reductions, found if isinstance(found, tuple) else [found], strict=True)
    reduced = [reduction(x, axis=-1) if reduction else x for reduction, x in results]
    return tuple(reduced) if isinstance(found, tuple) else reduced[0]
