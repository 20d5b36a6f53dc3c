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
from variate.numerics.checkpoints import checkpoint
from variate.numerics.jit.program import Routine
from variate.numerics.jit.trace import InnerTrace, Symbol, Untraceable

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


def mirrored_unless(
    mask: Mask, function: Callable[..., Any], mirror: Callable[..., Any], *arguments: Any
) -> Any:
    """`function(*arguments)` where `mask` holds, and `function(*mirror(*arguments))` elsewhere.

    A compiled loop selects the arguments and calls once, where `branch` would call twice with half
    of a vector each. Derivatives rule that out: selecting adds zeros, and 0·∞ is NaN. So do
    scalar inputs, since a selected scalar is a block, and work on it would be repeated.
    """
    leaves: list[Any] = []
    if isinstance(mask, Symbol):
        map_arrays(leaves.append, arguments)
    has_scalars = bool(leaves) and mask.trace.has_scalars and np.float64 in map(type, leaves)
    if not leaves or has_scalars or any(map(tangents, leaves)):
        return branch(mask, function, lambda *xs: function(*mirror(*xs)), *arguments)
    selected = map_arrays(
        lambda x, y: x if x is y else where(mask, x, y), arguments, mirror(*arguments)
    )
    return function(*selected)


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


def patch_uncommon(result: Any, mask: Mask, function: Callable[..., Any], *arguments: Any) -> Any:
    """`patch` for a case that few callers meet, but they on every call, such as a level of 0.

    A kernel's first loop defers it, and so stays short. Its complete loop computes it.
    """
    is_traced = isinstance(mask, Symbol) and mask.trace.is_complete
    return (patch if is_traced else patch_rare)(result, mask, function, *arguments)


def wanted_under(mask: Mask, function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)` on every element, for a caller who keeps only those under `mask`.

    A compiled loop then leaves none of the others to NumPy.
    """
    if not isinstance(mask, Symbol):
        return function(*arguments)
    return _merged(mask, _attempt(mask, function, arguments), None)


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

    For the loop to compile, `step` must get every block through the state, and must not branch in
    Python on a counter: when it is traced, that is a block too.
    """
    indices: list[Any] = []
    parts: list[Any] = []
    running = block = None
    traced = [(x.trace, x.trace.deferred) for x in map(primal, state) if type(x) is Symbol]
    for steps in range(1, limit + 1):
        checkpoint()
        answer, done, following = step(*state)
        if type(done) is Symbol:
            # That round was only a trial, so forget what it deferred.
            for trace, deferred in traced if steps == 1 else ():
                trace.deferred = deferred
            return _traced_loop(step, state, following, done, limit - steps + 1)
        state = following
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


def _traced_loop(
    step: Callable[..., Any], state: Sequence[Any], following: Any, done: Symbol, limit: int
) -> Any:
    """Trace one round as the body of a loop. `following` is the state after a trial round.

    That round shows which parts of the state change, and in which inputs they gain derivatives.
    """
    body = InnerTrace(done.trace)
    changing = [
        n for n, (old, new) in enumerate(zip(state, following, strict=True)) if old is not new
    ]
    names = {n: [*(tangents(following[n]) | tangents(state[n]))] for n in changing}

    def components(x: Array, n: int) -> list[Array]:
        if tangents(x).keys() - names[n]:
            raise Untraceable
        return [primal(x), *(tangents(x).get(name, 0.0) for name in names[n])]

    variables = {}
    for n in changing:
        value, *derivatives = map(body.variable, components(state[n], n))
        variables[n] = (
            Dual(value, dict(zip(names[n], derivatives, strict=True))) if derivatives else value
        )
    inner = [
        variables[n] if n in variables else take(x, body.invariant) for n, x in enumerate(state)
    ]

    answer, finished, after = step(*inner)
    if any(after[n] is not x for n, x in enumerate(inner) if n not in variables):
        raise Untraceable
    # An element that a round defers has no use for further rounds.
    outputs = [body.symbol(finished) | body.deferred, body.deferred]
    answer = map_arrays(lambda x: where(outputs[0], x, np.nan), answer)
    take(answer, outputs.append)
    carried = [body.symbol(x) for n in changing for x in components(after[n], n)]
    if [x.kind for x in carried] != [x.kind for x in body.operands[: len(carried)]]:
        raise Untraceable
    routine = Routine(body.program([*outputs, *carried]), limit, len(carried))
    _, deferred, *results = done.trace.call(routine, body.operands)
    if body.has_deferred:
        done.trace.defer(deferred)
    return take(answer, lambda _: results.pop(0))


def take(tree: Any, index: Array) -> Any:
    """The elements at `index` of every array in `tree`. Other objects need a `gather` method.

    If `index` is a function, each symbol is replaced by that function of it.
    """

    def gather(x: Any) -> Any:
        if isinstance(x, Dual):
            return Dual(gather(x.value), take(x.tangents, index))
        if hasattr(x, "gather"):
            return x.gather(index)
        if callable(index):
            return index(x) if type(x) is Symbol else x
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
            exponent = scatter(*(wide.exponent for wide in wides), dtype=np.int64)
            return Wide(scatter(*(wide.mantissa for wide in wides)), exponent)
        whole: Array = np.empty_like(block, dtype=dtype)
        for index, piece in zip(indices, pieces, strict=True):
            whole[index] = piece
        return whole

    return map_arrays(scatter, *parts)


def _as_double(x: Array) -> Array:
    # Python's own numbers raise on division by zero, and overflow without setting NumPy's flag.
    return np.float64(x) if type(x) in (int, float) else x
