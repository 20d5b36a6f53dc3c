"""The loops that have been compiled, by their programs."""

import os
import threading
from typing import Any

from variate.numerics.caching import BoundedCache
from variate.numerics.jit.trace import Program
from variate.numerics.jit.ufuncs import as_ufunc

_loops: BoundedCache[Program, Any] = BoundedCache()
_compiling = threading.Lock()


def loop_for(program: Program, may_compile: bool = True) -> Any:
    """The program's ufunc, or None for now. One thread compiles, and no other waits for it."""
    if program not in _loops and may_compile and _compiling.acquire(blocking=False):
        try:
            _loops[program] = as_ufunc(program, "fused")
        finally:
            _compiling.release()
    return _loops.get(program)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )
