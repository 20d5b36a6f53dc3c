"""Sums a kernel over rows for many sets of parameters, in one compiled loop.

What depends on the parameters alone is worked out once for each set, while the kernel is traced.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.extended_range import Kernel, doubtful
from variate.numerics.jit.loops import MOST_STEPS
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.summing_loop import LANES, summing_ufunc
from variate.numerics.jit.trace import Program, Step, Symbol, Trace, Untraceable, apply
from variate.runtime.tensors import Doubles

# The rows that go into one partial sum. The more they are, the more rounding it gathers.
_RUN = 8192


class Grid(NamedTuple):
    """A compiled kernel, with a row of scalars for each of its `sets` of parameters."""

    loop: Any
    outputs: int
    sets: Mapping[str, Array]
    scalars: Doubles

    def sums(self, cut: slice, rows: dict[str, Doubles]) -> Doubles | None:
        """Each output's sum for each of some sets. None if an element needs NumPy's care."""
        scalars, columns = self.scalars[cut, None], list(map(np.ascontiguousarray, rows.values()))
        runs, rest = divmod(len(columns[0]), _RUN)
        lanes = np.zeros((len(scalars), runs + 1, (self.outputs + 1) * LANES))
        with RangeWatch() as watch:
            self.loop(*(x[rest:].reshape(runs, _RUN) for x in columns), scalars, lanes[:, 1:])
            self.loop(*(x[:rest] for x in columns), scalars, lanes[:, :1])
            *totals, deferred = lanes.sum(axis=1).reshape(len(scalars), -1, LANES).sum(axis=2).T
            sets = {name: x[cut] if x.ndim else x for name, x in self.sets.items()}
            if deferred.any() or (
                watch.exceeded
                and (any_of(doubtful(sets, totals)) or any_of(doubtful(rows, [np.float64(1)])))
            ):
                return None
        return np.array(totals)


def grid(
    kernel: Kernel, sets: dict[str, Array], count: int, rows: list[str], presumes: bool
) -> Grid | None:
    """The kernel for `count` sets, each input of which is a scalar or that long, if it compiles.

    One that `presumes` is quicker, and serves only for rows that are inside the support.
    """
    trace = _SetTrace(count)
    trace.presumes = presumes
    try:
        with RangeWatch() as watch:
            results = kernel(sets | {name: trace.input() for name in rows})
            flagged = np.where(trace.deferred, 1.0, 0.0)
            program = trace.program([trace.symbol(x) for x in (*results, flagged)])
            program, columns = _with_reciprocals(program, trace.scalars)
    except Exception:
        # If the fault is real, NumPy will meet it too.
        return None
    if watch.exceeded:
        return None
    scalars = np.zeros((count, len(columns) + 1))
    for number, column in enumerate(columns):
        scalars[:, number] = column
    return Grid(summing_ufunc(program), len(results), sets, scalars)


class _SetTrace(Trace):
    """Takes an array with a number for each set as one scalar."""

    def __init__(self, count: int) -> None:
        self._count = count
        super().__init__(MOST_STEPS)

    def symbol(self, x: Any) -> Symbol:
        if not (isinstance(x, np.ndarray) and x.ndim):
            return super().symbol(x)
        if x.shape != (self._count,):
            raise Untraceable
        column: Array = x * 1.0
        self.scalars.append(column)
        scalar = self.record(Step("scalar", "double", number=len(self.scalars) - 1))
        symbol: Symbol = apply("not_equal", "i1", scalar, 0.0) if x.dtype == bool else scalar
        return symbol


def _with_reciprocals(program: Program, scalars: list[Array]) -> tuple[Program, list[Array]]:
    """Slopes multiply by a scalar's reciprocal, which is far quicker than dividing by it.

    The first result keeps its divisions, so that each of its terms has the bits that it has alone.
    """
    exact = {program.results[0]}
    for position, step in reversed(list(enumerate(program.steps))):
        if position in exact:
            exact.update(step.operands)
    steps, scalars = list(program.steps), list(scalars)
    uses = [x for step in steps for x in step.operands]
    for position, step in enumerate(program.steps):
        if step.operation == "divide" and position not in exact:
            divisor = steps[step.operands[1]]
            if divisor.operation == "scalar" and uses.count(step.operands[1]) == 1:
                scalars[divisor.number] = 1 / scalars[divisor.number]
                steps[position] = step._replace(operation="multiply")
    return Program(tuple(steps), program.results), scalars
