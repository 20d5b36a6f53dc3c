"""Two ways to compile part of a formula by itself: as a loop, and as a subroutine of loops."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import map_arrays, patch
from variate.numerics.arithmetic.dual import Dual
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.cuda import CALLABLE_UFUNCS
from variate.numerics.jit.loops import loop_for
from variate.numerics.jit.program import Program, Routine
from variate.numerics.jit.trace import Symbol, Trace, Untraceable
from variate.numerics.jit.tracing import MAX_STEPS, compile_traced, scalar_operands

Function = TypeVar("Function", bound=Callable[..., Any])

# On a smaller block, compiling would cost more time than it saves.
LEAST_BLOCK = 2048
# In a longer trace, one more copy of a subroutine would take too long to compile.
_MAX_STEPS_BEFORE_INLINING = 1000


class _Output:
    """The place of one of a loop's outputs in its result."""


class _FusedLoop(NamedTuple):
    loop: Any
    scalars: list[Array]
    # The traced result, with the places of the loop's outputs in order.
    template: Any


class _Subroutine(NamedTuple):
    routine: Routine
    template: Any
    has_deferred: bool


_loops: BoundedCache[Hashable, _FusedLoop | None] = BoundedCache()
_subroutines: BoundedCache[Hashable, _Subroutine] = BoundedCache()


def fused(function: Function) -> Function:
    """Run `function` as one loop on large blocks. It must depend on its arguments alone.

    This serves the formulas that cannot be traced as a whole, such as integrals.
    """

    @wraps(function)
    def on_block(*arguments: Any) -> Any:
        return as_loop(function, function.__code__, arguments, LEAST_BLOCK)

    return cast(Function, on_block)


def as_loop(function: Callable[..., Any], name: Hashable, arguments: Any, least: int) -> Any:
    """`function(*arguments)`. On blocks of `least` numbers it is a loop, kept under `name`."""
    blocks: list[Array] = []
    signature = _signature(arguments, blocks)
    if not blocks or not all(_is_worth_compiling(x, least) for x in blocks):
        return function(*arguments)
    kind: type = type(blocks[0])
    if (compiled := _compiled((name, signature, kind), function, arguments, kind)) is None:
        return function(*arguments)
    *outputs, deferred = compiled.loop(*blocks, *compiled.scalars)
    result = _replaced(compiled.template, _Output, lambda _: outputs.pop(0))
    return patch(result, deferred, function, *arguments)


def subroutine(function: Function) -> Function:
    """Trace and compile a long `function` once, for all the kernels that call it.

    It must depend on its arguments alone. With scalar inputs among them it is traced in place, so
    that work on those is done once, unless the kernel is long already.
    """

    @wraps(function)
    def called(*arguments: Any) -> Any:
        symbols: list[Any] = []
        _signature(arguments, symbols)
        if not symbols or any(type(x) is not Symbol for x in symbols):
            return function(*arguments)
        trace = symbols[0].trace
        scalars: list[np.float64] = []
        _replaced(arguments, np.float64, scalars.append)
        if scalars and trace.has_scalars and trace.length < _MAX_STEPS_BEFORE_INLINING:
            return function(*arguments)
        arguments, symbols = _replaced(arguments, np.float64, trace.symbol), []
        signature = _signature(arguments, symbols)
        key = function, signature, trace.callable_ufuncs
        if (found := _subroutines.get(key)) is None:
            inner = Trace(MAX_STEPS, trace.callable_ufuncs, has_scalars=False)
            template, outputs = _recorded(function, arguments, Symbol, inner)
            routine = Routine(inner.program(outputs))
            found = _subroutines[key] = _Subroutine(routine, template, inner.has_deferred)
        *outputs, deferred = trace.call(found.routine, symbols)
        if found.has_deferred:
            trace.defer(deferred)
        return _replaced(found.template, _Output, lambda _: outputs.pop(0))

    return cast(Function, called)


def _recorded(
    function: Callable[..., Any], arguments: Any, kind: type, trace: Trace
) -> tuple[Any, list[Symbol]]:
    """The result's template, and its symbols followed by the mask of deferred elements."""
    result = function(*_replaced(arguments, kind, lambda _: trace.input()))
    outputs: list[Symbol] = []
    _replaced(result, Symbol, outputs.append)
    if not outputs:
        raise Untraceable
    # A symbol in the template would keep its whole trace in memory.
    return _replaced(result, Symbol, lambda _: _Output()), [*outputs, trace.deferred]


def _compiled(
    key: Hashable, function: Callable[..., Any], arguments: Any, kind: type
) -> _FusedLoop | None:
    template = None

    def record(trace: Trace) -> list[Symbol]:
        nonlocal template
        template, outputs = _recorded(function, arguments, kind, trace)
        return outputs

    def build(program: Program, scalars: list[float]) -> _FusedLoop | None:
        loop = getattr(kind, "loop_for", loop_for)(program)
        return _FusedLoop(loop, scalar_operands(program, scalars), template) if loop else None

    if key in _loops:
        return _loops.get(key)
    on_host = kind is np.ndarray
    trace = Trace(MAX_STEPS, None if on_host else CALLABLE_UFUNCS)
    return compile_traced(record, build, _loops, key, trace, wait=not on_host)


def _signature(tree: Any, blocks: list[Array]) -> Hashable:
    """The cache key: all that a trace depends on. Blocks are left out, and appended to `blocks`."""
    if isinstance(tree, Dual):
        return Dual, _signature((tree.value, tree.tangents), blocks)
    if isinstance(tree, dict):
        return tuple((name, _signature(x, blocks)) for name, x in tree.items())
    if isinstance(tree, tuple | list):
        return tuple(_signature(x, blocks) for x in tree)
    if tree is None or isinstance(tree, float | int | np.generic):
        return repr(tree)
    blocks.append(tree)
    return None


def _is_worth_compiling(block: Array, least: int) -> bool:
    if type(block) is np.ndarray:
        return block.size >= least and block.dtype == np.float64
    # A GPU's block has its own compiler, and saving kernel launches pays at any size.
    return hasattr(type(block), "loop_for") and block.dtype == np.float64


def _replaced(tree: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    def replace(x: Any) -> Any:
        if isinstance(x, Dual):
            return Dual(replace(x.value), map_arrays(replace, x.tangents))
        return replacement(x) if isinstance(x, kind) else x

    return map_arrays(replace, tree)
