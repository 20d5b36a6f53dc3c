"""A small job without its numbers: one compiled loop that checks their rules and computes.

Building a job takes several times as long as running a small one. So callers keep the plan of each
structure that they meet often, and give it numbers directly. A plan declines whatever is unusual:
a broken rule, a missing value, a need for extended range, shapes that do not broadcast. The caller
then builds the job after all, which has every message and handles every case.
"""

import math
from collections.abc import Hashable, Sequence
from contextvars import ContextVar, copy_context
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np

from variate.numerics.arithmetic.array import Array, all_of
from variate.numerics.arithmetic.branching import patch_rare
from variate.numerics.arithmetic.extended_range import needs_recompute
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.loops import clear_with_loops
from variate.numerics.uniforms import fill_uniforms, lane_keys
from variate.runtime.backends import selection
from variate.runtime.backends.compiled import KernelLoop, checked_loop, general_loop
from variate.runtime.job import Job
from variate.runtime.reduction import summed_to
from variate.runtime.tensors import Doubles, Uniforms
from variate.runtime.tiles import BLOCK_SIZE, Shape

# A job's inputs in its own order, without its uniforms. A plan takes numbers and arrays.
Operands: TypeAlias = tuple[Any, ...]
# The count of draws along each leading axis, the seed, and the number of the first draw.
Draws: TypeAlias = tuple[Shape, int, int]

SCALAR_TYPES = frozenset({float, int, np.float64, np.int64})
# A plan takes one tile, of this many elements or this many nanoseconds. Beside more work, building
# the job costs little, and lets a backend use tables and threads.
_SMALL_SIZE, _BRIEF_NS = 4000, 400_000
# NumPy broadcasts no more axes.
_MAX_RANK = 32

# NumPy keeps its error state in a context variable. Running in a copy of this context takes a
# twentieth of the time that entering a `RangeWatch` does.
_exceeded: ContextVar[bool] = ContextVar("exceeded")
with np.errstate(all="ignore", over="call", under="call", call=lambda *_: _exceeded.set(True)):
    _WATCHING = copy_context()


class Plan:
    """What jobs of one identity have in common. `names` are those of the operands."""

    __slots__ = ("_cost", "_lanes", "_largest", "_loop", "names", "outputs")

    def __init__(self, job: Job, loop: KernelLoop) -> None:
        self.names = [name for name, x in job.inputs.items() if type(x) is not Uniforms]
        self.outputs = job.outputs
        lanes = [x.lane for x in job.inputs.values() if type(x) is Uniforms]
        self._lanes = lane_keys(lanes) if lanes else np.empty((0, 0), np.int64)
        self._loop, self._cost = loop, job.cost
        self._largest = min(job.tile_size, max(_SMALL_SIZE, _BRIEF_NS // job.cost))

    @classmethod
    def of(cls, job: Job, uses: int = 0) -> Self | None:
        """The job's plan, once its loop has been compiled. Running the job counts as a use."""
        loop = checked_loop(job, uses) if job.size <= BLOCK_SIZE else None
        return None if loop is None else cls(job, loop)

    def run(self, operands: Operands, most_ns: float = math.inf) -> list[Doubles] | None:
        """Each output, or None to decline. It declines work of over `most_ns` nanoseconds too."""
        return None if self.shape(operands, (), most_ns) is None else self._computed(operands)

    def draw(
        self, operands: Operands, draws: Draws, most_ns: float = math.inf
    ) -> list[Doubles] | None:
        """`run`, for a job of draws."""
        counts, seed, offset = draws
        if (shape := self.shape(operands, counts, most_ns)) is None:
            return None
        uniforms = np.empty((lanes := len(self._lanes), math.prod(shape)))
        fill_uniforms(seed, offset, self._lanes, uniforms)
        if len(shape) != 1:
            uniforms = uniforms.reshape(lanes, *shape)
        # An array's iterator ends on an exception, which takes longer than a small kernel.
        return self._computed((*operands, *islice(uniforms, lanes)))

    def shape(
        self, operands: Operands, counts: Shape = (), most_ns: float = math.inf
    ) -> Shape | None:
        """The shape of the result, if this plan should compute it."""
        shape: Shape = ()
        for x in operands:
            if type(x) is np.ndarray:
                if not shape:
                    shape = x.shape
                elif x.shape != shape and x.ndim:
                    try:
                        shape = np.broadcast_shapes(shape, x.shape)
                    except (ValueError, RuntimeError):
                        return None
            elif type(x) not in SCALAR_TYPES:
                return None
        size = math.prod(shape := counts + shape)
        if not 0 < size <= self._largest or size * self._cost > most_ns or len(shape) > _MAX_RANK:
            return None
        gpu = selection.gpu
        return shape if gpu is None or size < (gpu.least_size or 0) else None

    def _computed(self, operands: Operands) -> list[Doubles] | None:
        watch = _WATCHING.copy()
        try:
            outputs = watch.run(self._loop.loop, *operands, order="C")
        except (OverflowError, TypeError):
            # An integer beyond the doubles, or an array of something other than real numbers.
            return None
        *results, unfinished = outputs if self.outputs else (outputs,)
        if _exceeded in watch and results:
            if (harmed := _recompute_loop(len(operands), len(results))) is None:
                return None
            doubtful = watch.run(harmed.loop, *operands, *results)[-1]
            if doubtful.any() and self._loop.exceeds_range_on(operands, doubtful):
                return None
        # Searching the bytes is several times as fast as `any`.
        is_unfinished = b"\1" in unfinished.tobytes() if unfinished.ndim else unfinished
        return None if is_unfinished else results


class SumPlan(Plan):
    """The plan of a job of terms, whose outputs are then summed.

    The first is summed along the last axis. Each other is its derivative in one operand, and is
    summed to that operand's shape. It declines a total that is NaN or -∞.
    """

    __slots__ = ("_places",)

    def summing(self, wrt: Sequence[str], largest: float) -> Self:
        """This plan, for derivatives in the named operands, and for at most so many terms."""
        self._places = list(map(self.names.index, wrt))
        self._largest = int(min(self._largest, largest))
        return self

    def run(self, operands: Operands, most_ns: float = math.inf) -> list[Doubles] | None:
        if (terms := super().run(operands, most_ns)) is None or not terms[0].ndim:
            return None
        return _WATCHING.copy().run(self._sums, terms, operands)

    def _sums(self, terms: list[Doubles], operands: Operands) -> list[Doubles] | None:
        sums = [np.add.reduce(terms[0], -1)]
        if not all_of(sums[0] > -math.inf):
            return None
        for place, derivatives in zip(self._places, terms[1:], strict=True):
            shape = getattr(operands[place], "shape", ())
            sums.append(summed_to(derivatives, shape).reshape(shape)[()])
        return sums


def _recompute_loop(inputs: int, results: int) -> KernelLoop | None:
    """The loop that defers the elements which an overflow or underflow may have harmed."""

    def kernel(block: dict[str, Array]) -> list[Array]:
        numbers = list(block.values())
        doubtful = needs_recompute(dict(islice(block.items(), inputs)), numbers[inputs:])
        return [patch_rare(0.0, doubtful, lambda: np.nan)]

    names = [str(number) for number in range(inputs + results)]
    return general_loop((_recompute_loop, inputs, results), kernel, names)


class Plans(BoundedCache[Hashable, Any]):
    """Plans by whatever tells their callers' structures apart. They go when their loops do."""

    def __init__(self) -> None:
        clear_with_loops(self)
