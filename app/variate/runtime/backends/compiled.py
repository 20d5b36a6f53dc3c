"""Runs a kernel as one compiled loop, in place of a NumPy call for each of its operations.

The bits of the results are the same either way, so the runtime is free to use this or not.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Mask, any_of
from variate.numerics.arithmetic.branching import take
from variate.numerics.arithmetic.extended_range import Kernel, needs_recompute, with_extended_range
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.loops import loop_for
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.trace import Program, Symbol, Trace
from variate.numerics.jit.tracing import compile_traced, scalar_operands
from variate.runtime.backends.compiled_sums import compiled_row_sums, suits_compiled_sums
from variate.runtime.backends.interface import Backend, RowSum, Values
from variate.runtime.pool import executor
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Doubles, Flags
from variate.runtime.tiles import BLOCK_SIZE, Tile

_USES_BEFORE_COMPILING = 100
# From this size on it pays to repeat a scalar, as only contiguous inputs go by vectors.
_LEAST_SPREAD = 256


class KernelLoop(NamedTuple):
    """A compiled kernel: its loop, the inputs that this takes, and its scalars if it has any."""

    loop: Any
    names: Collection[str]
    scalars: list[Doubles]

    def __call__(self, values: Values, targets: Sequence[Doubles]) -> Flags:
        """Fill the targets. Returns the elements that NumPy must compute again."""
        unfinished = np.empty(len(targets[0]), bool)
        inputs = [values[name] for name in self.names]
        if len(unfinished) >= _LEAST_SPREAD:
            inputs = [x if x.ndim else np.full(len(unfinished), x) for x in inputs]
        with RangeWatch() as watch:
            self.loop(*inputs, *self.scalars, *targets, unfinished)
            if watch.exceeded:
                unfinished |= needs_recompute(values, list(targets))
        return unfinished


class CompiledBackend(Backend):
    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        if (loop := self.loop_for(job, tile, values)) is None:
            return False
        unfinished = loop(values, targets)
        if usable is not True:
            unfinished &= usable
            unusable = np.flatnonzero(np.broadcast_to(~usable, tile.size))
            for target in targets:
                target[unusable] = np.nan
        if any_of(unfinished):
            index = np.flatnonzero(unfinished)
            results = with_extended_range(job.kernel, take(values, index))
            for target, result in zip(targets, results, strict=True):
                target[index] = result + 0.0
        return True

    def row_sums(self, job: JobSpec) -> Iterable[RowSum] | None:
        return compiled_row_sums(job) if suits_compiled_sums(job) else None

    def loop_for(self, job: JobSpec, tile: Tile, values: Values) -> KernelLoop | None:
        if job.size <= BLOCK_SIZE and job.is_scalar:
            return for_small_job(job.identity, job.kernel, values)
        if not job.is_worth_compiling:
            return None
        # The first tile never waits for the compiler, so that a reply starts at once.
        return for_large_job(job.identity, job.kernel, values, may_compile=tile.start > 0)


_loops: BoundedCache[Hashable, KernelLoop | None] = BoundedCache()
_uses: BoundedCache[Hashable, int] = BoundedCache()


def for_large_job(
    identity: Hashable, kernel: Kernel, values: Values, *, may_compile: bool
) -> KernelLoop | None:
    """The loop for these very scalars. Work on them is done once, while the kernel is traced."""
    names = [name for name, x in values.items() if x.ndim]
    return _compiled(key_with_scalars(identity, values), kernel, values, names, may_compile)


def for_small_job(identity: Hashable, kernel: Kernel, values: Values) -> KernelLoop | None:
    """The loop for any inputs. It is compiled in the background, once it has been in demand."""
    if (loop := _loops.get(identity)) is None and identity not in _loops:
        uses = _uses[identity] = _uses.get(identity, 0) + 1
        if uses % _USES_BEFORE_COMPILING == 0:
            executor().submit(
                _compiled, identity, kernel, dict.fromkeys(values), list(values), True
            )
    return loop


def key_with_scalars(identity: Hashable, values: Values) -> Hashable:
    return identity, *(None if x.ndim else x.tobytes() for x in values.values())


def record_kernel(kernel: Kernel, values: Values, names: list[str], trace: Trace) -> list[Symbol]:
    """The kernel's outputs with the named inputs as symbols, and last the mask of deferred rows."""
    results = kernel(values | {name: trace.input() for name in names})
    # Adding zero turns -0.0 into 0.0.
    return [*(trace.symbol(result) + 0.0 for result in results), trace.deferred]


def _compiled(
    key: Hashable, kernel: Kernel, values: Values, names: list[str], may_compile: bool
) -> KernelLoop | None:
    def build(program: Program, scalars: list[float]) -> KernelLoop | None:
        loop = loop_for(program, may_compile)
        return KernelLoop(loop, names, scalar_operands(program, scalars)) if loop else None

    return compile_traced(partial(record_kernel, kernel, values, names), build, _loops, key)
