"""Writes out the functions that a trace records as single steps, such as exp and log."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from variate.numerics.jit.program import Program, Routine, Step
from variate.numerics.jit.trace import FORMULAS, Symbol, Trace

# A longer program calls the functions of at least `_MIN_STEPS_TO_CALL` steps, and does not inline
# them. It runs as fast that way, and compiles in less than half the time.
_MAX_STEPS_TO_INLINE, _MIN_STEPS_TO_CALL = 200, 30


def expanded(program: Program) -> Program:
    """The program with the ufuncs of `FORMULAS` replaced by their instructions."""
    trace, is_long = Trace(), len(program.steps) > _MAX_STEPS_TO_INLINE
    done: list[Symbol] = []
    for operation, kind, positions, number in program.steps:
        operands = [done[position] for position in positions]
        if isinstance(operation, np.ufunc) and operation in FORMULAS:
            shared = _as_routine(operation) if is_long else None
            done.append(
                trace.call(shared, operands)[0] if shared else FORMULAS[operation](*operands)
            )
        else:
            inner = _expanded(operation) if isinstance(operation, Routine) else operation
            places = tuple(x.position for x in operands)
            done.append(trace.record(Step(inner, kind, places, number)))
    again = trace.program([done[position] for position in program.results])
    again = again._replace(steady_inputs=program.steady_inputs)
    return expanded(again) if any(step.operation in FORMULAS for step in again.steps) else again


@cache
def _as_routine(ufunc: np.ufunc) -> Routine | None:
    """One of `FORMULAS` as a subroutine, if it is long enough to be worth a call."""
    trace = Trace()
    program = expanded(trace.program([ufunc(*(trace.input() for _ in range(ufunc.nin)))]))
    return Routine(program) if len(program.steps) >= _MIN_STEPS_TO_CALL else None


@lru_cache(maxsize=64)
def _expanded(routine: Routine) -> Routine:
    return replace(routine, program=expanded(routine.program))
