"""Applies the scalar formulas to each number of vectors and matrices."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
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
    Pullback,
    Shape,
    constant,
    shape_of,
    times,
    weighted_vectors,
    with_pullbacks,
)
from variate.numerics.multivariate.rowwise import (
    LONGEST_PLAIN_SUM,
    is_on_host,
    memory_order,
    row_sums,
)
from variate.numerics.multivariate.staged import staged

# A formula that has met this many small blocks gets a loop for those too.
_USES_BEFORE_COMPILING = 300
# The most numbers that NumPy takes at once: in a short formula, and in one with dozens of
# temporaries, such as a whole distribution's or any in extended range.
_MOST_AT_ONCE, _FEW_AT_ONCE = 2**18, 2**15

_uses: Counter[Hashable] = Counter()


def elementwise(formula: Callable[..., Array], *arguments: Array, name: Hashable = None) -> Array:
    """A scalar formula of broadcast arguments, with its extended range and its dual derivatives.

    A `name` lets a closure be compiled. It stands for all that the results depend on beside these.
    """
    value, varying, derivatives = _evaluated(formula, arguments, name, is_summed=False)
    return with_pullbacks(value, *zip(varying, map(_chained, derivatives), strict=True))


def summed(formula: Callable[..., Array], *arguments: Array, name: Hashable = None) -> Array:
    """The sum of `elementwise` along the last axis. Compiled, it stores none of the terms."""
    value, varying, derivatives = _evaluated(formula, arguments, name, is_summed=True)
    pullbacks = (
        partial(weighted_vectors, vectors=derivative, shape=x.shape)
        for x, derivative in zip(varying, derivatives, strict=True)
    )
    return with_pullbacks(value, *zip(varying, pullbacks, strict=True))


def _evaluated(
    formula: Callable[..., Array], arguments: Sequence[Array], name: Hashable, is_summed: bool
) -> tuple[Array, list[Node], list[Array]]:
    """The value, the arguments that are nodes, and each element's derivative in those."""
    values = [constant(x) for x in arguments]
    shape = np.broadcast_shapes(*map(shape_of, values))
    nodes = {str(i): x for i, x in enumerate(arguments) if type(x) is Node}
    varying, sums = list(nodes), is_summed and shape[-1] <= LONGEST_PLAIN_SUM
    on_numpy = partial(_on_flat_blocks, formula, varying)
    if name is None or not shape or not all(shape) or not is_on_host(*values):
        found, sums = _in_parts(on_numpy, values, shape, _MOST_AT_ONCE), False
    elif loops := staged(partial(_kernel, formula, varying), (name, *varying), values, shape, sums):
        found = loops
    else:
        # In the loops' layout, since that decides the order in which a gradient is summed.
        order = memory_order(shape)
        parts, sums = _in_parts(on_numpy, values, shape, _FEW_AT_ONCE, order), False
        found = [np.asarray(x, order=order) for x in parts]
    value, *derivatives = found
    return row_sums(value) if is_summed and not sums else value, list(nodes.values()), derivatives


def _in_parts(
    compute: Callable[[list[Array], Shape], list[Array]],
    values: list[Array],
    shape: Shape,
    most: int,
    order: Literal["C", "F"] = "C",
) -> list[Array]:
    """`compute(values, shape)`, on about `most` numbers at a time, for small temporaries."""
    if math.prod(shape) <= most or not is_on_host(*values):
        return compute(values, shape)
    axis = int(np.argmax(shape)) - len(shape)
    step = max(most * shape[axis] // math.prod(shape), 1)
    results: list[Array] = []
    for start in range(0, shape[axis], step):
        cut: Any = (..., slice(start, start + step), *[slice(None)] * (-1 - axis))
        part = [x[cut] if np.ndim(x) >= -axis and x.shape[axis] > 1 else x for x in values]
        found = compute(part, np.broadcast_shapes(*map(shape_of, part)))
        results = results or [np.empty(shape, order=order) for _ in found]
        for result, x in zip(results, found, strict=True):
            result[cut] = x
    return results


def _kernel(formula: Callable[..., Array], varying: list[str], block: Any) -> list[Array]:
    result = formula(*(Dual(x, {k: ONE}) if k in varying else x for k, x in block.items()))
    return [primal(result), *(tangents(result).get(name, 0.0) for name in varying)]


def _on_flat_blocks(
    formula: Callable[..., Array], varying: list[str], values: list[Array], shape: Shape
) -> list[Array]:
    def looped(*numbers: Array) -> Array:
        return as_loop(formula, formula, numbers, 1)

    # Flattening in the order of the memory saves a copy.
    order: Literal["C", "F"] = "F" if any(_is_by_columns(x, shape) for x in values) else "C"
    block = {str(i): _flat(x, shape, order) for i, x in enumerate(values)}
    size = math.prod(shape)
    if is_looped := size < LEAST_BLOCK and is_on_host(*values) and _is_common(formula, varying):
        # A loop is traced anew for each value of a scalar, and serves any array.
        block = {k: x if x.ndim else np.full(size, x) for k, x in block.items()}
    return [
        np.reshape(x, shape, order=order)[()] if shape_of(x) else np.broadcast_to(x, shape)
        for x in _in_any_range(partial(_kernel, looped if is_looped else formula, varying), block)
    ]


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


def _chained(derivative: Array) -> Pullback:
    return lambda g: times(g, derivative)


def _in_any_range(kernel: Kernel, block: dict[str, Array]) -> list[Array]:
    on_gpu = [x for x in block.values() if not isinstance(x, np.ndarray | np.generic)]
    if not on_gpu:
        return with_extended_range(kernel, block, _widened_in_parts)
    # Constants that were made on the host join the others. A GPU has no overflow flags, so every
    # block is checked for elements to recompute.
    block = {
        k: x + np.zeros_like(on_gpu[0]) if type(x) is np.ndarray else x for k, x in block.items()
    }
    results = kernel(block)
    return list(patch(results, needs_recompute(block, results), in_extended_range, kernel, block))


def _widened_in_parts(kernel: Kernel, block: dict[str, Array]) -> list[Array]:
    def compute(part: list[Array], _: Shape) -> list[Array]:
        return in_extended_range(kernel, dict(zip(block, part, strict=True)))

    values = list(block.values())
    return _in_parts(compute, values, np.broadcast_shapes(*map(shape_of, values)), _FEW_AT_ONCE)


def _flat(x: Array, shape: Shape, order: Any) -> Array:
    """A block as the scalar formulas take it: one axis, or a scalar for one number repeated."""
    if not shape_of(x):
        return np.float64(x)
    if x.size == 1:
        return np.float64(np.reshape(x, (1,))[0])
    return np.ravel(x if x.shape == shape else np.broadcast_to(x, shape), order=order)


def _is_by_columns(x: Array, shape: Shape) -> bool:
    return type(x) is np.ndarray and x.shape == shape and x.flags.fnc
