"""Applies the scalar formulas to each number of vectors and matrices."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType
from typing import Any, Literal

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents
from variate.numerics.arithmetic.extended_range import (
    Kernel,
    in_extended_range,
    needs_recompute,
    with_extended_range,
)
from variate.numerics.arithmetic.fused import LEAST_BLOCK, as_loop
from variate.numerics.jit import exponentials
from variate.numerics.multivariate.reverse import (
    Node,
    Shape,
    constant,
    shape_of,
    times,
    with_pullbacks,
)
from variate.numerics.multivariate.rowwise import is_on_host

# A formula that has met this many small blocks gets a loop for those too.
_USES_BEFORE_COMPILING = 300

_uses: Counter[Hashable] = Counter()


def elementwise(formula: Callable[..., Array], *arguments: Array) -> Array:
    """A scalar formula of broadcast arguments, with its extended range and its dual derivatives."""
    values = [constant(x) for x in arguments]
    shape = np.broadcast_shapes(*map(shape_of, values))
    varying = [str(i) for i, x in enumerate(arguments) if type(x) is Node]

    def kernel(block: dict[str, Array]) -> list[Array]:
        numbers = tuple(Dual(x, {k: ONE}) if k in varying else x for k, x in block.items())
        result = as_loop(formula, formula, numbers, 1) if is_looped else formula(*numbers)
        return [primal(result), *(tangents(result).get(name, 0.0) for name in varying)]

    # Flattening in the order of the memory saves a copy.
    order: Literal["C", "F"] = "F" if any(_is_by_columns(x, shape) for x in values) else "C"
    block = {str(i): _flat(x, shape, order) for i, x in enumerate(values)}
    size = math.prod(shape)
    if is_looped := size < LEAST_BLOCK and is_on_host(*values) and _is_common(formula, varying):
        # A loop is traced anew for each value of a scalar, and serves any array.
        block = {k: x if x.ndim else np.full(size, x) for k, x in block.items()}
    value, *derivatives = (
        np.reshape(x, shape, order=order)[()] if shape_of(x) else np.broadcast_to(x, shape)
        for x in _in_any_range(kernel, block)
    )
    pullbacks = [partial(_chained, derivative) for derivative in derivatives]
    return with_pullbacks(value, *zip([arguments[int(i)] for i in varying], pullbacks, strict=True))


def log(x: Array) -> Array:
    value = constant(x)
    return with_pullbacks(exponentials.log(value), (x, lambda g: times(g, 1 / value)))


def exp(x: Array) -> Array:
    value = exponentials.exp(constant(x))
    return with_pullbacks(value, (x, lambda g: times(g, value)))


def sqrt(x: Array) -> Array:
    value = np.sqrt(constant(x))
    return with_pullbacks(value, (x, lambda g: times(g, 0.5 / value)))


def _is_common(formula: Callable[..., Array], varying: list[str]) -> bool:
    """Counts a use. Only a module's own function is sure to depend on its arguments alone."""
    if not isinstance(formula, FunctionType) or "<" in formula.__qualname__:
        return False
    _uses[key := (formula, *varying)] += 1
    return _uses[key] > _USES_BEFORE_COMPILING


def _chained(derivative: Array, g: Array) -> Array:
    return times(g, derivative)


def _in_any_range(kernel: Kernel, block: dict[str, Array]) -> list[Array]:
    on_gpu = [x for x in block.values() if not isinstance(x, np.ndarray | np.generic)]
    if not on_gpu:
        return with_extended_range(kernel, block)
    # Constants that were made on the host join the others. A GPU has no overflow flags, so every
    # block is checked for elements to recompute.
    block = {
        k: x + np.zeros_like(on_gpu[0]) if type(x) is np.ndarray else x for k, x in block.items()
    }
    results = kernel(block)
    return list(patch(results, needs_recompute(block, results), in_extended_range, kernel, block))


def _flat(x: Array, shape: Shape, order: Any) -> Array:
    """A block as the scalar formulas take it: one axis, or a scalar for one number repeated."""
    if not shape_of(x):
        return np.float64(x)
    if x.size == 1:
        return np.float64(np.reshape(x, (1,))[0])
    return np.ravel(x if x.shape == shape else np.broadcast_to(x, shape), order=order)


def _is_by_columns(x: Array, shape: Shape) -> bool:
    return type(x) is np.ndarray and x.shape == shape and x.flags.fnc
