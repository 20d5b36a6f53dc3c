"""Runs a kernel as one compiled loop, in place of a NumPy call for each of its operations.

The bits of the results are the same either way, so this is free to be used or not.
"""

import os
import threading
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from app.numerics.array import Array
from app.numerics.jit.assembly import uses_scalars
from app.numerics.jit.trace import Program, Trace
from app.numerics.jit.ufuncs import as_ufunc
from app.numerics.rescue import Kernel, RangeWatch, doubtful
from app.runtime.pool import executor
from app.runtime.tensors import Doubles, Flags

Key = TypeVar("Key")
Kept = TypeVar("Kept")

# NumPy's limit.
_MOST_OPERANDS = 64
# Past this a kernel takes longer to compile than it could save.
_MOST_STEPS = 1500
_MOST_KEPT = 512
_USES_BEFORE_COMPILING = 100


class Fused(NamedTuple):
    """A compiled kernel: its loop, the inputs that this takes, and its scalars if it has any."""

    loop: Any
    names: Collection[str]
    scalars: list[Doubles]

    def __call__(self, values: dict[str, Array], targets: Sequence[Doubles]) -> Flags:
        """Fill the targets. Returns the elements that NumPy must compute again."""
        unfinished = np.empty(len(targets[0]), bool)
        with RangeWatch() as watch:
            self.loop(*map(values.get, self.names), *self.scalars, *targets, unfinished)
            if watch.exceeded:
                unfinished |= doubtful(values, list(targets))
        return unfinished


_loops: dict[Program, Any] = {}
# None stands for a kernel that cannot be traced.
_fused: dict[Hashable, Fused | None] = {}
_uses: dict[Hashable, int] = {}
_compiling = threading.Lock()


def for_large_job(
    identity: Hashable, kernel: Kernel, values: dict[str, Array], *, may_compile: bool
) -> Fused | None:
    """The kernel for these very scalars. Work on them is done once, while it is traced."""
    key = identity, *(None if x.ndim else x.tobytes() for x in values.values())
    if key not in _fused:
        _fuse(key, kernel, values, [name for name, x in values.items() if x.ndim], may_compile)
    return _fused.get(key)


def for_small_job(identity: Hashable, kernel: Kernel, values: dict[str, Array]) -> Fused | None:
    """The kernel for any inputs, once it has been in demand. Nobody waits for it."""
    if identity not in _fused:
        uses = _keep(_uses, identity, _uses.get(identity, 0) + 1)
        if uses % _USES_BEFORE_COMPILING == 0:
            executor().submit(_fuse, identity, kernel, dict.fromkeys(values), list(values), True)
    return _fused.get(identity)


def _fuse(
    key: Hashable, kernel: Kernel, values: dict[str, Array], names: list[str], may_compile: bool
) -> None:
    if (traced := _traced(kernel, values, names)) is None:
        _keep(_fused, key, None)
        return
    program, scalars = traced
    # One thread compiles at a time, and the others carry on with NumPy meanwhile.
    if program not in _loops and may_compile and _compiling.acquire(blocking=False):
        try:
            _keep(_loops, program, as_ufunc(program, "fused"))
        finally:
            _compiling.release()
    if loop := _loops.get(program):
        _keep(_fused, key, Fused(loop, names, [np.array(scalars)] * uses_scalars(program)))


def _traced(
    kernel: Kernel, values: dict[str, Array], names: list[str]
) -> tuple[Program, list[float]] | None:
    trace = Trace(_MOST_STEPS)
    try:
        with RangeWatch() as watch:
            results = kernel(values | {name: trace.input() for name in names})
            # Adding zero turns -0.0 into 0.0.
            outputs = [trace.symbol(result) + 0.0 for result in results]
    except TypeError:
        return None
    if watch.exceeded or not names or len(names) + len(outputs) + 2 > _MOST_OPERANDS:
        return None
    return trace.program([*outputs, trace.deferred]), trace.scalars


def _keep(cache: dict[Key, Kept], key: Key, value: Kept) -> Kept:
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
