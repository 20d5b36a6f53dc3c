"""Reverse-mode differentiation of whole arrays.

A dual number needs a direction for each input, and a matrix has thousands. Here each operation
instead records a pullback, which maps the cotangent of its result to that of an argument. Constants
stay plain arrays, so a formula records nothing unless a gradient was asked for.
"""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.multivariate.rowwise import rowwise

Pullback = Callable[[Array], Array]
Shape = tuple[int, ...]

_order = count()


class Node:
    """An array that depends on a differentiated input.

    >>> x = Node(np.array([1.0, 2.0]))
    >>> gradients(x * x + 1, np.array([1.0, 10.0]), {"x": x})
    {'x': array([ 2., 40.])}
    """

    __slots__ = ("arguments", "order", "value")
    # Makes NumPy defer to our reflected operators, and refuse ufuncs that would lose the record.
    __array_ufunc__ = None

    def __init__(self, value: Array, arguments: Sequence[tuple["Node", Pullback]] = ()) -> None:
        self.value, self.arguments, self.order = value, arguments, next(_order)

    @property
    def shape(self) -> Shape:
        return shape_of(self.value)

    def __neg__(self) -> Array:
        return with_pullbacks(-self.value, (self, np.negative))

    def __add__(self, other: Array) -> Array:
        return with_pullbacks(self.value + constant(other), (self, _same), (other, _same))

    def __sub__(self, other: Array) -> Array:
        return with_pullbacks(self.value - constant(other), (self, _same), (other, np.negative))

    def __rsub__(self, other: Array) -> Array:
        return with_pullbacks(other - self.value, (self, np.negative))

    def __mul__(self, other: Array) -> Array:
        a, b = self.value, constant(other)
        return with_pullbacks(a * b, (self, lambda g: times(g, b)), (other, lambda g: times(g, a)))

    def __truediv__(self, other: Array) -> Array:
        return _quotient(self, other)

    def __rtruediv__(self, other: Array) -> Array:
        return _quotient(other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __getitem__(self, index: Any) -> Array:
        """Indexing that takes no element twice."""

        def scattered(g: Array) -> Array:
            if g.size == self.value.size:
                return np.reshape(g, self.shape)
            whole = np.zeros_like(self.value)
            whole[index] = g
            return whole

        return with_pullbacks(self.value[index], (self, scattered))


def constant(x: Array) -> Array:
    """The value of `x`, through which no gradient passes."""
    return x.value if type(x) is Node else x


def shape_of(x: Array) -> Shape:
    return getattr(x, "shape", ())


def with_pullbacks(value: Array, *arguments: tuple[Array, Pullback]) -> Array:
    """`value`, with the pullback to each of its arguments. Those of constants are dropped.

    A pullback gets a cotangent of the value's shape. What it returns is summed to the argument's.
    """
    varying = [pair for pair in arguments if type(pair[0]) is Node]
    return Node(value, varying) if varying else value


def with_gradient_of(x: Array, value: Array) -> Array:
    """A more accurate `value` for `x`."""
    return with_pullbacks(value, (x, _same))


def gradients(result: Array, cotangent: Array, inputs: Mapping[str, Node]) -> dict[str, Array]:
    """The derivative of sum(cotangent · result) in each input, in the input's shape."""
    found: dict[int, Array] = {}
    waiting: list[tuple[int, Node]] = []

    def add(node: Node, term: Array) -> None:
        term = sum_to(term, node.shape)
        if node.order in found:
            found[node.order] = found[node.order] + term
        else:
            found[node.order] = term
            heapq.heappush(waiting, (-node.order, node))

    if type(result) is Node:
        add(result, cotangent)
    while waiting:
        # Every use of a node was made after it, so the latest one's cotangent is complete.
        _, node = heapq.heappop(waiting)
        if node.arguments:
            g = found.pop(node.order)
            for argument, pullback in node.arguments:
                add(argument, pullback(g))
    return {name: found.get(x.order, np.broadcast_to(0.0, x.shape)) for name, x in inputs.items()}


def sum_to(x: Array, shape: Shape) -> Array:
    """`x` in this shape: summed over the axes along which the shape broadcasts."""
    own = shape_of(x)
    if own == shape:
        return x
    extra = len(own) - len(shape)
    axes = [i for i, n in enumerate(own) if i < extra or shape[i - extra] == 1 != n]
    if axes:
        kept = tuple(1 if i in axes else n for i, n in enumerate(own))
        x = np.reshape(np.sum(x, axis=tuple(axes)), kept[max(extra, 0) :])
    return x if shape_of(x) == shape else np.broadcast_to(x, shape)


@rowwise(None)
def times(cotangent: Array, derivative: Array) -> Array:
    """The chain rule's product. It is 0 for a cotangent of 0, whatever the derivative."""
    return np.where(cotangent == 0, 0.0, cotangent * derivative)


def weighted_vectors(g: Array, vectors: Array, shape: Shape) -> Array:
    """g·vectors, summed to `shape`."""
    if math.prod(shape[:-1]) == 1 and shape_of(g) == vectors.shape[:-1] != ():
        found = np.ravel(g) @ np.reshape(vectors, (g.size, vectors.shape[-1]))
        if not np.isnan(np.sum(found)):
            return sum_to(found, shape)
    return sum_to(times(np.reshape(g, (*shape_of(g), 1)), vectors), shape)


def select(mask: Mask, chosen: Array, other: Array) -> Array:
    """`np.where`, with gradients."""
    value = np.where(mask, constant(chosen), constant(other))
    return with_pullbacks(
        value, (chosen, lambda g: np.where(mask, g, 0.0)), (other, lambda g: np.where(mask, 0.0, g))
    )


def replace(x: Array, mask: Mask, other: Array) -> Array:
    """`x`, with `other` under a mask that is usually empty."""
    return select(mask, other, x) if any_of(mask) else x


def either(mask: Mask, chosen: Callable[[], Array], other: Callable[[], Array]) -> Array:
    """`select`, which calls a function only if some element needs it. Both must stay finite."""
    if all_of(mask):
        return chosen()
    return select(mask, chosen(), other()) if any_of(mask) else other()


def reshape(x: Array, shape: Shape) -> Array:
    return with_pullbacks(np.reshape(constant(x), shape), (x, lambda g: np.reshape(g, x.shape)))


def broadcast(x: Array, shape: Shape) -> Array:
    if shape_of(x) == shape:
        return x
    return with_pullbacks(np.broadcast_to(constant(x), shape), (x, _same))


def concatenate(parts: Sequence[Array]) -> Array:
    """Vectors joined end to end. Their batch axes broadcast."""
    batch = np.broadcast_shapes(*(shape_of(x)[:-1] for x in parts))
    parts = [broadcast(x, batch + shape_of(x)[-1:]) for x in parts]
    stops = np.cumsum([shape_of(x)[-1] for x in parts]).tolist()
    cuts = map(slice, [0, *stops], stops)
    return with_pullbacks(
        np.concatenate([constant(x) for x in parts], axis=-1),
        *((x, _taking(cut)) for x, cut in zip(parts, cuts, strict=True)),
    )


def _taking(cut: slice) -> Pullback:
    return lambda g: g[..., cut]


def _quotient(a: Array, b: Array) -> Array:
    value = constant(a) / (divisor := constant(b))
    return with_pullbacks(
        value, (a, lambda g: times(g, 1 / divisor)), (b, lambda g: times(g, -value / divisor))
    )


def _same(g: Array) -> Array:
    return g
