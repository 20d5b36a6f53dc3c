"""The loops that have been compiled, by their programs, within a bound on their memory."""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

from variate.numerics.checkpoints import before_long_step
from variate.numerics.jit.failures import note_failure
from variate.numerics.jit.native import compiler_lock
from variate.numerics.jit.program import Program
from variate.numerics.jit.ufuncs import as_ufunc

MOST_LOOP_BYTES = 32 * 2**20
# A program is kept as its loop's key. This is what one of its steps was measured to take.
_STEP_BYTES = 500

_Compiler = Callable[[Program], Any]

_loops: dict[tuple[Program, _Compiler], Any] = {}
_sizes: list[int] = []
# The other caches that refer to loops, by their ids.
_holders: WeakValueDictionary[int, dict[Hashable, Any]] = WeakValueDictionary()


def _elementwise(program: Program) -> Any:
    return as_ufunc(program, "fused")


def loop_for(program: Program) -> Any:
    """The program's ufunc, or None if it does not compile."""
    return cached_loop(program, _elementwise)


def is_compiled(program: Program) -> bool:
    """Whether `loop_for` would answer at once."""
    return (program, _elementwise) in _loops


def cached_loop(program: Program, compiler: _Compiler) -> Any:
    """The ufunc that `compiler` makes of the program. This waits for any other compilation.

    A failure is logged, counted and remembered, and gives None.
    """
    if (loop := _loops.get(key := (program, compiler))) is not None:
        return loop
    if key not in _loops:
        before_long_step()
    with compiler_lock:
        if key not in _loops:
            try:
                loop = compiler(program)
            except Exception:
                note_failure("Compiling")
            parts = [program, *(x.program for x in set(program.routines()) if x.limit)]
            size = getattr(loop, "nbytes", 0) + _STEP_BYTES * sum(len(x.steps) for x in parts)
            if loop_bytes() + size > MOST_LOOP_BYTES:
                _forget_loops()
            _loops[key] = loop
            _sizes.append(size)
        return _loops[key]


def loop_bytes() -> int:
    """The memory that the cached loops take."""
    return sum(_sizes)


def clear_with_loops(cache: dict[Hashable, Any]) -> None:
    """Have a cache that refers to loops emptied whenever they are dropped."""
    _holders[id(cache)] = cache


def _forget_loops() -> None:
    # All at once, since finding the least used would cost something on every use.
    _loops.clear()
    _sizes.clear()
    for reference in _holders.valuerefs():
        if (cache := reference()) is not None:
            cache.clear()
