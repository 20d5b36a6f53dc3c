"""Compiles one long run of arithmetic inside a formula that cannot be traced as a whole."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import map_arrays, patch
from variate.numerics.arithmetic.dual import Dual
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.loops import loop_for
from variate.numerics.jit.trace import Program, Symbol, Trace, Untraceable
from variate.numerics.jit.tracing import compile_traced, scalar_operands

Function = TypeVar("Function", bound=Callable[..., Any])

# On a smaller block, compiling would cost more time than it saves.
LEAST_BLOCK = 2048


class _Output:
    """The place of one of a loop's outputs in its result."""


class _FusedLoop(NamedTuple):
    loop: Any
    scalars: list[Array]
    # The traced result, with the places of the loop's outputs in order.
    template: Any


_loops: BoundedCache[Hashable, _FusedLoop | None] = BoundedCache()


def fused(function: Function) -> Function:
    """Run `function` as one loop on large blocks. It must depend on its arguments alone."""

    @wraps(function)
    def on_block(*arguments: Any) -> Any:
        blocks: list[Array] = []
        signature = _signature(arguments, blocks)
        if not blocks or not all(map(_is_worth_compiling, blocks)):
            return function(*arguments)
        kind: type = type(blocks[0])
        if (
            compiled := _compiled((function.__code__, signature, kind), function, arguments, kind)
        ) is None:
            return function(*arguments)
        *outputs, deferred = compiled.loop(*blocks, *compiled.scalars)
        result = _replaced(compiled.template, _Output, lambda _: outputs.pop(0))
        return patch(result, deferred, function, *arguments)

    return cast(Function, on_block)


def _compiled(
    key: Hashable, function: Callable[..., Any], arguments: Any, kind: type
) -> _FusedLoop | None:
    template = None

    def record(trace: Trace) -> list[Symbol]:
        nonlocal template
        template = function(*_replaced(arguments, kind, lambda _: trace.input()))
        outputs: list[Symbol] = []
        _replaced(template, Symbol, outputs.append)
        if not outputs:
            raise Untraceable
        return [*outputs, trace.deferred]

    def build(program: Program, scalars: list[float]) -> _FusedLoop | None:
        loop = getattr(kind, "loop_for", loop_for)(program)
        # A symbol would keep its whole trace in memory.
        places = _replaced(template, Symbol, lambda _: _Output())
        return _FusedLoop(loop, scalar_operands(program, scalars), places) if loop else None

    return compile_traced(record, build, _loops, key)


def _signature(tree: Any, blocks: list[Array]) -> Hashable:
    """The cache key: all that a trace depends on. Blocks are left out, and appended to `blocks`."""
    if isinstance(tree, Dual):
        return Dual, _signature((tree.value, tree.tangents), blocks)
    if isinstance(tree, dict):
        return tuple((name, _signature(x, blocks)) for name, x in tree.items())
    if isinstance(tree, tuple | list):
        return tuple(_signature(x, blocks) for x in tree)
    if isinstance(tree, float | int | np.generic):
        return repr(tree)
    blocks.append(tree)
    return None


def _is_worth_compiling(block: Array) -> bool:
    if type(block) is np.ndarray:
        return block.size >= LEAST_BLOCK and block.dtype == np.float64
    # A GPU's block has its own compiler, and saving kernel launches pays at any size.
    return hasattr(type(block), "loop_for") and block.dtype == np.float64


def _replaced(tree: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    def replace(x: Any) -> Any:
        if isinstance(x, Dual):
            return Dual(replace(x.value), map_arrays(replace, x.tangents))
        return replacement(x) if isinstance(x, kind) else x

    return map_arrays(replace, tree)
