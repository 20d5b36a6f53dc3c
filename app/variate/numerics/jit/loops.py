"""The loops that have been compiled, by their programs."""

import os
import threading
from typing import Any, TypeVar

from variate.numerics.jit.trace import Program
from variate.numerics.jit.ufuncs import as_ufunc

Key = TypeVar("Key")
Kept = TypeVar("Kept")

# NumPy's limit on a ufunc's inputs and outputs.
MOST_OPERANDS = 64
# Past this a formula takes longer to compile than it could save.
MOST_STEPS = 1500
_MOST_KEPT = 512

_loops: dict[Program, Any] = {}
_compiling = threading.Lock()


def loop_for(program: Program, may_compile: bool = True) -> Any:
    """The program's ufunc, or None for now. One thread compiles, and no other waits for it."""
    if program not in _loops and may_compile and _compiling.acquire(blocking=False):
        try:
            keep(_loops, program, as_ufunc(program, "fused"))
        finally:
            _compiling.release()
    return _loops.get(program)


def keep(cache: dict[Key, Kept], key: Key, value: Kept) -> Kept:
    # Starting afresh is atomic, where evicting the oldest would need a lock on every use.
    if len(cache) >= _MOST_KEPT:
        cache.clear()
    cache[key] = value
    return value


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )
