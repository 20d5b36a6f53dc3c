"""The loops that have been compiled, by their programs, within a bound on their memory."""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

from variate.numerics.jit.trace import Program
from variate.numerics.jit.ufuncs import as_ufunc, compiler_lock, require_executable_memory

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


def loop_for(program: Program, may_compile: bool = True) -> Any:
    """The program's ufunc, or None for now. One thread compiles, and no other waits for it."""
    loop = _loops.get((program, _elementwise))
    if loop is None and may_compile and compiler_lock.acquire(blocking=False):
        try:
            return cached_loop(program, _elementwise)
        finally:
            compiler_lock.release()
    return loop


def cached_loop(program: Program, compiler: _Compiler) -> Any:
    """The ufunc that `compiler` makes of the program. This waits for any other compilation."""
    if (loop := _loops.get(key := (program, compiler))) is not None:
        return loop
    with compiler_lock:
        if (loop := _loops.get(key)) is None:
            require_executable_memory()
            loop = compiler(program)
            size = loop.nbytes + _STEP_BYTES * len(program.steps)
            if loop_bytes() + size > MOST_LOOP_BYTES:
                _forget_loops()
            _loops[key] = loop
            _sizes.append(size)
    return loop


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
