"""Traces a function, compiles the trace, and remembers the outcome. Every loop is made here."""

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from variate.numerics.caching import BoundedCache
from variate.numerics.jit.assembly import uses_scalars
from variate.numerics.jit.loops import clear_with_loops
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.trace import Program, Symbol, Trace

Compiled = TypeVar("Compiled")

# NumPy's limit on a ufunc's inputs and outputs.
_MOST_OPERANDS = 64
# Past this a formula takes longer to compile than it could save.
MOST_STEPS = 1500

_LOG = logging.getLogger("variate")


def compile_traced(
    record: Callable[[Trace], Sequence[Symbol]],
    build: Callable[[Program, list[Any]], Compiled | None],
    cache: BoundedCache[Hashable, Compiled | None],
    key: Hashable,
    trace: Trace | None = None,
) -> Compiled | None:
    """What `build` makes of the program that `record` traces, and of that program's scalars.

    None tells the caller to use NumPy. It is cached for a function that cannot be traced, but not
    when `build` returns it: that means that the compiler is busy.
    """
    if key in cache:
        return cache.get(key)
    trace = trace or Trace(MOST_STEPS)
    if (program := traced_program(record, trace)) is None:
        cache[key] = None
    elif (compiled := build(program, trace.scalars)) is not None:
        clear_with_loops(cache)
        cache[key] = compiled
        return compiled
    return None


def traced_program(record: Callable[[Trace], Sequence[Symbol]], trace: Trace) -> Program | None:
    """The program of the symbols that `record` returns, or None if no loop can be made of it."""
    try:
        with RangeWatch() as watch:
            outputs = record(trace)
    except TypeError:
        # This is how both NumPy and `Symbol` refuse an operation that cannot be traced.
        return None
    except Exception:
        _LOG.exception("Tracing a formula failed, so NumPy computes it")
        return None
    # Work on scalars is done while tracing. If it overflowed, only the extended range can help.
    if watch.exceeded or not trace.inputs or trace.inputs + len(outputs) >= _MOST_OPERANDS:
        return None
    return trace.program(outputs)


def scalar_operands(program: Program, scalars: Sequence[float]) -> list[Any]:
    """What a loop takes after its inputs: the array of its scalars, if it uses any."""
    return [np.array(scalars)] * uses_scalars(program)
