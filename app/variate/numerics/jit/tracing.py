"""Traces a function, compiles the trace, and remembers the outcome. Every loop is made here."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from variate.numerics.caching import BoundedCache
from variate.numerics.jit.background import in_background, is_pending
from variate.numerics.jit.failures import note_failure
from variate.numerics.jit.loops import clear_with_loops, is_compiled
from variate.numerics.jit.program import Program, uses_scalars
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.trace import Symbol, Trace

Compiled = TypeVar("Compiled")

# NumPy's limit on a ufunc's inputs and outputs.
MAX_OPERANDS = 64
# A longer formula would occupy the compiler for many seconds. Each routine counts separately.
MAX_STEPS = 8000


def compile_traced(
    record: Callable[[Trace], Sequence[Symbol]],
    build: Callable[[Program, list[Any]], Compiled | None],
    cache: BoundedCache[Hashable, Compiled | None],
    key: Hashable,
    trace: Trace | None = None,
    *,
    wait: bool = True,
) -> Compiled | None:
    """What `build` makes of the program that `record` traces, and of that program's scalars.

    None tells the caller to use NumPy: for good if the function cannot be compiled, or else,
    without `wait`, until it has been compiled in the background.
    """
    if key in cache or (not wait and is_pending(key)):
        return cache.get(key)
    trace = trace or Trace(MAX_STEPS)
    program, scalars = traced_program(record, trace), trace.scalars

    def finish() -> Compiled | None:
        compiled = cache[key] = None if program is None else build(program, scalars)
        clear_with_loops(cache)
        return compiled

    if wait or program is None or is_compiled(program):
        return finish()
    in_background(key, finish)
    return cache.get(key)


def traced_program(record: Callable[[Trace], Sequence[Symbol]], trace: Trace) -> Program | None:
    """The program of the symbols that `record` returns, or None if no loop can be made of it."""
    try:
        with RangeWatch() as watch:
            outputs = record(trace)
    except TypeError:
        # This is how both NumPy and `Symbol` refuse an operation that cannot be traced.
        return None
    except Exception:
        note_failure("Tracing")
        return None
    # Work on scalars is done while tracing. If it overflowed, only the extended range can help.
    if watch.exceeded or not trace.inputs or trace.inputs + len(outputs) >= MAX_OPERANDS:
        return None
    return trace.program(outputs)


def scalar_operands(program: Program, scalars: Sequence[float]) -> list[Any]:
    """What a loop takes after its inputs: the array of its scalars, if it uses any."""
    return [np.array(scalars)] * uses_scalars(program)
