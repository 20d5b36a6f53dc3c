"""Runs a kernel as one compiled loop, in place of a NumPy call for each of its operations.

The bits of the results are the same either way, so this is free to be used or not.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.extended_range import Kernel, doubtful
from variate.numerics.jit.assembly import uses_scalars
from variate.numerics.jit.loops import MOST_OPERANDS, MOST_STEPS, keep, loop_for
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.trace import Program, Trace
from variate.runtime.pool import executor
from variate.runtime.tensors import Doubles, Flags

_USES_BEFORE_COMPILING = 100
# From this size on it pays to repeat a scalar, as only contiguous inputs go by vectors.
_LEAST_SPREAD = 256


class Fused(NamedTuple):
    """A compiled kernel: its loop, the inputs that this takes, and its scalars if it has any."""

    loop: Any
    names: Collection[str]
    scalars: list[Doubles]

    def __call__(self, values: dict[str, Array], targets: Sequence[Doubles]) -> Flags:
        """Fill the targets. Returns the elements that NumPy must compute again."""
        unfinished = np.empty(len(targets[0]), bool)
        inputs = [values[name] for name in self.names]
        if len(unfinished) >= _LEAST_SPREAD:
            inputs = [x if x.ndim else np.full(len(unfinished), x) for x in inputs]
        with RangeWatch() as watch:
            self.loop(*inputs, *self.scalars, *targets, unfinished)
            if watch.exceeded:
                unfinished |= doubtful(values, list(targets))
        return unfinished


# None stands for a kernel that cannot be traced.
_fused: dict[Hashable, Fused | None] = {}
_uses: dict[Hashable, int] = {}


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
        uses = keep(_uses, identity, _uses.get(identity, 0) + 1)
        if uses % _USES_BEFORE_COMPILING == 0:
            executor().submit(_fuse, identity, kernel, dict.fromkeys(values), list(values), True)
    return _fused.get(identity)


def _fuse(
    key: Hashable, kernel: Kernel, values: dict[str, Array], names: list[str], may_compile: bool
) -> None:
    if (found := traced(kernel, values, names)) is None:
        keep(_fused, key, None)
        return
    program, scalars = found
    if loop := loop_for(program, may_compile):
        keep(_fused, key, Fused(loop, names, [np.array(scalars)] * uses_scalars(program)))


def traced(
    kernel: Kernel, values: dict[str, Array], names: list[str]
) -> tuple[Program, list[float]] | None:
    """The kernel's program for the named inputs, and its scalars. It ends with what it defers."""
    trace = Trace(MOST_STEPS)
    try:
        with RangeWatch() as watch:
            results = kernel(values | {name: trace.input() for name in names})
            # Adding zero turns -0.0 into 0.0.
            outputs = [trace.symbol(result) + 0.0 for result in results]
    except Exception:
        # If the fault is real, NumPy will meet it too.
        return None
    if watch.exceeded or not names or len(names) + len(outputs) + 2 > MOST_OPERANDS:
        return None
    return trace.program([*outputs, trace.deferred]), trace.scalars
