"""Conditionals and loops that each element of a block goes through independently.

They select derivatives and never multiply them by 0, so a NaN in a branch that is not taken cannot
reach a gradient. The arguments and results of their callbacks are arrays, or tuples, lists and
dicts of arrays.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of, selector
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.wide import Wide, widen
from variate.numerics.jit.trace import Symbol, Untraceable

_EVERYWHERE = slice(None)


def where(mask: Mask, chosen: Array, other: Array) -> Array:
    """`chosen` where `mask` holds and `other` elsewhere, both already computed."""
    if not getattr(mask, "ndim", 0):
        return _as_double(chosen if mask else other)
    select = selector(mask)
    value = select(_as_double(primal(chosen)), _as_double(primal(other)))
    first, second = tangents(chosen), tangents(other)
    derivatives = {
        name: select(first.get(name, 0.0), second.get(name, 0.0)) for name in first | second
    }
    return Dual(value, derivatives) if derivatives else value


def branch(
    mask: Mask, chosen: Callable[..., Any], other: Callable[..., Any], *arguments: Any
) -> Any:
    """Like `where`, but each function is called only on the elements that need it."""
    if all_of(mask):
        return chosen(*arguments)
    if not any_of(mask):
        return other(*arguments)
    if isinstance(mask, Symbol):
        return _merged(mask, _attempt(mask, chosen, arguments), _attempt(~mask, other, arguments))
    indices = [np.flatnonzero(mask), np.flatnonzero(~mask)]
    parts = [chosen(*take(arguments, indices[0])), other(*take(arguments, indices[1]))]
    return _assemble(mask, indices, parts)


def patch(result: Any, mask: Mask, function: Callable[..., Any], *arguments: Any) -> Any:
    """`result`, with the elements under `mask` recomputed by `function`."""
    if not any_of(mask):
        return result
    if all_of(mask):
        return function(*arguments)
    if isinstance(mask, Symbol):
        return _merged(mask, _attempt(mask, function, arguments), result)
    index = np.flatnonzero(mask)
    return _assemble(mask, [_EVERYWHERE, index], [result, function(*take(arguments, index))])


def patch_rare(result: Any, mask: Mask, function: Callable[..., Any], *arguments: Any) -> Any:
    """`patch` for a case so rare that a compiled loop should leave those elements to NumPy."""
    if isinstance(mask, Symbol):
        mask.trace.defer(mask)
        return result
    return patch(result, mask, function, *arguments)


def assume(mask: Mask) -> bool:
    """Whether a trace may take `mask` for granted. If so, NumPy gets the elements that fail it."""
    if isinstance(mask, Symbol) and mask.trace.assumes:
        mask.trace.defer(~mask)
        return True
    return False


def iterate(step: Callable[..., tuple[Any, Mask, Any]], *state: Any, limit: int) -> Any:
    """Repeat `answer, done, state = step(*state)`, dropping each element once it is done.

    An element's answer therefore never depends on its neighbours. One that is not done in `limit`
    steps is NaN. `done` has one element for each element of the answer.
    """
    indices: list[Any] = []
    parts: list[Any] = []
    running = block = None
    for steps in range(1, limit + 1):
        answer, done, state = step(*state)
        if steps == limit:
            answer = map_arrays(lambda x, done=done: where(done, x, np.nan), answer)
        if steps == limit or all_of(done):
            break
        if not any_of(done):
            continue
        finished, unfinished = np.flatnonzero(done), np.flatnonzero(~done)
        block = done if block is None else block
        indices.append(finished if running is None else running[finished])
        parts.append(take(answer, finished))
        running = unfinished if running is None else running[unfinished]
        state = take(state, unfinished)
    return _assemble(block, [*indices, running], [*parts, answer]) if parts else answer


def take(tree: Any, index: Array) -> Any:
    """The elements at `index` of every array in `tree`. Other objects need a `gather` method."""

    def gather(x: Any) -> Any:
        if isinstance(x, Dual):
            return Dual(gather(x.value), take(x.tangents, index))
        if hasattr(x, "gather"):
            return x.gather(index)
        return x[index] if getattr(x, "ndim", 0) and type(x) is not Symbol else x

    return map_arrays(gather, tree)


def map_arrays(function: Callable[..., Any], *trees: Any) -> Any:
    """Map over the arrays of trees that have one structure."""
    first = trees[0]
    if isinstance(first, dict):
        return {key: map_arrays(function, *(tree[key] for tree in trees)) for key in first}
    if isinstance(first, tuple | list):
        branches = (map_arrays(function, *children) for children in zip(*trees, strict=True))
        return getattr(first, "_make", type(first))(branches)
    return function(*trees)


def _attempt(mask: Symbol, function: Callable[..., Any], arguments: Any) -> Any:
    # Pass copies: a value that an argument caches under this mask may be wrong for other elements.
    return mask.trace.attempt(mask, function, take(arguments, _EVERYWHERE))


def _merged(mask: Symbol, chosen: Any, other: Any) -> Any:
    """Select between two traced branches. One that is None was untraceable, and is deferred."""
    if chosen is None and other is None:
        raise Untraceable
    if chosen is None or other is None:
        return other if chosen is None else chosen
    return map_arrays(partial(where, mask), chosen, other)


def _assemble(block: Mask, indices: Sequence[Any], parts: Sequence[Any]) -> Any:
    """Arrays the size of `block`, with each part written at its indices."""

    def scatter(*pieces: Array, dtype: type = float) -> Array:
        if any(isinstance(piece, Dual) for piece in pieces):
            names = dict.fromkeys(name for piece in pieces for name in tangents(piece))
            derivatives = {
                name: scatter(*(tangents(p).get(name, 0.0) for p in pieces)) for name in names
            }
            return Dual(scatter(*map(primal, pieces)), derivatives)
        if any(isinstance(piece, Wide) for piece in pieces):
            wides = [widen(piece) for piece in pieces]
            exponent = scatter(*(wide.exponent for wide in wides), dtype=np.int32)
            return Wide(scatter(*(wide.mantissa for wide in wides)), exponent)
        whole: Array = np.empty_like(block, dtype=dtype)
        for index, piece in zip(indices, pieces, strict=True):
            whole[index] = piece
        return whole

    return map_arrays(scatter, *parts)


def _as_double(x: Array) -> Array:
    # Python's own numbers raise on division by zero, and overflow without setting NumPy's flag.
    return np.float64(x) if type(x) in (int, float) else x
