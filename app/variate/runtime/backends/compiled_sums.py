"""Sums a kernel over rows for many sets of parameters, in one compiled loop.

What depends on the parameters alone is computed once for each set, while the kernel is traced.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.extended_range import needs_recompute
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.program import Program, Step
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.summing_loop import LANES, summing_ufunc
from variate.numerics.jit.trace import Symbol, Trace, Untraceable, apply
from variate.numerics.jit.tracing import compile_traced
from variate.runtime.backends.interface import RowSum
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Doubles
from variate.runtime.tiles import BLOCK_SIZE, Tile, tiles

# The rows that go into one partial sum. A longer one would gather more rounding error.
_RUN = 8192

# A job this large, with this many rows, is worth tracing and compiling.
_MIN_SIZE, _MIN_ROWS = 4 * BLOCK_SIZE, 32
# The job waits for its loop, so a longer formula would cost more than it saves.
_MAX_STEPS = 1500
_SETS_PER_TRACE = 4096
_TILE_SIZE = 8 * BLOCK_SIZE


def suits_compiled_sums(job: JobSpec) -> bool:
    """Whether the job is large, and each input is either a row or constant along the rows."""
    if job.size < _MIN_SIZE or job.shape[-1] < _MIN_ROWS or job.unchecked:
        return False
    return job.is_cheap and all(
        tensor.shape[-1:] in ((), (1,), (tensor.size,)) for tensor in job.inputs.values()
    )


def compiled_row_sums(job: JobSpec) -> Iterator[RowSum]:
    for group in tiles(job.shape, _SETS_PER_TRACE * job.shape[-1]):
        sets = _ParameterSets(job, group)
        for tile in group.split(_TILE_SIZE):
            yield tile, partial(sets.sums, tile)


class _ParameterSets:
    """The inputs that are constant along the rows, on a tile of whole rows."""

    def __init__(self, job: JobSpec, group: Tile) -> None:
        *batch, self._length = job.shape
        self._kernel = job.kernel
        self._rows = {k: x for k, x in job.inputs.items() if x.shape[-1:] == (self._length,)}
        self._first, self._count = group.start // self._length, group.size // self._length
        column = Tile((*batch, 1), group.box, self._first, self._first + self._count)
        read = {name: x.read(column) for name, x in job.inputs.items() if name not in self._rows}
        self._values = {name: values for name, (values, _) in read.items()}
        self._loops: BoundedCache[Hashable, _SummingLoop | None] = BoundedCache()
        has_missing = any(missing is not None and missing.any() for _, missing in read.values())
        self._is_compiled = not has_missing and self._loop(assumes_inside=True) is not None

    def sums(self, tile: Tile) -> Doubles | None:
        if not self._is_compiled:
            return None
        (first, start), size = divmod(tile.start, self._length), min(tile.size, self._length)
        rows = {}
        for name, tensor in self._rows.items():
            box = (*[slice(0, 1)] * (len(tensor.shape) - 1), slice(start, start + size))
            values, missing = tensor.read(Tile(tensor.shape, box, start, start + size))
            if missing is not None and missing.any():
                return None
            rows[name] = values if values.ndim else np.full(size, values)
        cut = slice(first - self._first, first - self._first + tile.size // size)
        for assumes_inside in (True, False):
            loop = self._loop(assumes_inside)
            if loop and (sums := loop.sums(cut, rows)) is not None:
                return sums
        return None

    def _loop(self, assumes_inside: bool) -> "_SummingLoop | None":
        """The loop that assumes every row to be inside the support is the quicker one."""

        def record(trace: Trace) -> list[Symbol]:
            trace.assumes = assumes_inside
            results = self._kernel(self._values | {name: trace.input() for name in self._rows})
            return [trace.symbol(x) for x in (*results, np.where(trace.deferred, 1.0, 0.0))]

        def build(program: Program, columns: list[Array]) -> _SummingLoop | None:
            with RangeWatch() as watch:
                program, columns = _with_reciprocals(program, columns)
            if watch.exceeded or (loop := summing_ufunc(program)) is None:
                return None
            scalars = np.zeros((self._count, len(columns) + 1))
            for number, column in enumerate(columns):
                scalars[:, number] = column
            return _SummingLoop(loop, len(program.results) - 1, self._values, scalars)

        return compile_traced(record, build, self._loops, assumes_inside, _SetTrace(self._count))


class _SummingLoop(NamedTuple):
    """A compiled kernel, with a row of scalars for each of its `sets` of parameters."""

    loop: Any
    outputs: int
    sets: Mapping[str, Array]
    scalars: Doubles

    def sums(self, cut: slice, rows: dict[str, Doubles]) -> Doubles | None:
        """Each output's sum for each of some sets. None if an element must be left to NumPy."""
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
                and (
                    any_of(needs_recompute(sets, totals))
                    or any_of(needs_recompute(rows, [np.float64(1)]))
                )
            ):
                return None
        return np.array(totals)


class _SetTrace(Trace):
    """Takes an array with a number for each set as one scalar."""

    def __init__(self, count: int) -> None:
        self._count = count
        super().__init__(_MAX_STEPS)

    def scalar(self, x: Any) -> Symbol:
        if not (isinstance(x, np.ndarray) and x.ndim):
            return super().scalar(x)
        if x.shape != (self._count,):
            raise Untraceable
        column: Array = x * 1.0
        self.scalars.append(column)
        scalar = self.record(Step("scalar", "double", number=len(self.scalars) - 1))
        symbol: Symbol = apply("not_equal", "i1", scalar, 0.0) if x.dtype == bool else scalar
        return symbol


def _with_reciprocals(program: Program, scalars: list[Array]) -> tuple[Program, list[Array]]:
    """Derivatives multiply by a scalar's reciprocal, which is far quicker than dividing by it.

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
