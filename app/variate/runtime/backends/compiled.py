"""Runs a kernel as one compiled loop, in place of a NumPy call for each of its operations.

The bits of the results are the same either way, so the runtime is free to use this or not.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Mask, all_of, any_of
from variate.numerics.arithmetic.branching import take
from variate.numerics.arithmetic.extended_range import Kernel, needs_recompute, with_extended_range
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.background import in_background, is_pending
from variate.numerics.jit.loops import loop_for
from variate.numerics.jit.program import Program
from variate.numerics.jit.range_watch import RangeWatch
from variate.numerics.jit.trace import Symbol, Trace
from variate.numerics.jit.tracing import MAX_STEPS, compile_traced, scalar_operands
from variate.runtime.backends.compiled_sums import compiled_row_sums, suits_compiled_sums
from variate.runtime.backends.interface import Backend, RowSum, Values
from variate.runtime.rules import Rule
from variate.runtime.specification import JobSpec
from variate.runtime.tensors import Doubles, Flags, Uniforms
from variate.runtime.tiles import BLOCK_SIZE, Tile

# A kernel is compiled after this many uses. A long job counts as one for each `_NS_PER_USE`.
_USES_BEFORE_COMPILING, _NS_PER_USE = 100, 200_000
# From this size on, any kernel is worth tracing again for each set of scalars. The size is the same
# for all, since tracing and running both take longer for a longer kernel.
_MIN_SPECIALISED_SIZE = 8 * BLOCK_SIZE
# From this size on, looking results up in a table beats all but a closed form.
_MIN_TABLE_SIZE = 4096
# A first job that runs for longer than this does not put off compiling its kernel any more.
_FIRST_JOB_NS = 1_000_000_000


class KernelLoop(NamedTuple):
    """A compiled kernel: its loop, the names of its inputs, and its scalars if it has any."""

    loop: Any
    names: Collection[str]
    scalars: list[Doubles]
    iterates: bool

    def __call__(self, values: Values, targets: Sequence[Doubles]) -> Flags:
        """Fill the targets. Returns the elements that NumPy must compute again."""
        unfinished = np.empty(len(targets[0]), bool)
        inputs = [values[name] for name in self.names]
        with RangeWatch() as watch:
            self.loop(*inputs, *self.scalars, *targets, unfinished)
            if watch.exceeded:
                doubtful = needs_recompute(values, list(targets))
                if any_of(doubtful) and self.exceeds_range_on(inputs, doubtful):
                    unfinished |= doubtful
        return unfinished

    def exceeds_range_on(self, inputs: Sequence[Any], chosen: Flags) -> bool:
        """Whether these elements overflow or underflow when they are computed without the others.

        If not, their results stand. The flag came from another element, or from a step that their
        vector took for its sake.
        """
        own = [np.broadcast_to(x, chosen.shape)[chosen] if np.ndim(x) else x for x in inputs]
        with RangeWatch() as watch:
            self.loop(*own, *self.scalars)
        return watch.exceeded


class CompiledBackend(Backend):
    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        if (loop := self.loop_for(job, tile, values)) is None:
            return False
        if loop.iterates and not all_of(usable):
            if not any_of(usable):
                return False
            # An iteration on invalid inputs might run to its limit, so valid ones stand in.
            first = np.argmax(usable)
            values = {k: np.where(usable, x, x[first]) if x.ndim else x for k, x in values.items()}
        unfinished = loop(values, targets)
        if usable is not True:
            unfinished &= usable
            unusable = np.flatnonzero(np.broadcast_to(~usable, tile.size))
            for target in targets:
                target[unusable] = np.nan
        if any_of(unfinished):
            if job.size <= BLOCK_SIZE:
                checked_loop(job, _uses_by(job), has_deferred=True)
            index = np.flatnonzero(unfinished)
            results = with_extended_range(job.kernel, take(values, index))
            for target, result in zip(targets, results, strict=True):
                target[index] = result + 0.0
        return True

    def row_sums(self, job: JobSpec) -> Iterable[RowSum] | None:
        return compiled_row_sums(job) if suits_compiled_sums(job) else None

    def loop_for(self, job: JobSpec, tile: Tile, values: Values) -> KernelLoop | None:
        is_tabulated = job.has_tables and job.size >= _MIN_TABLE_SIZE
        if not job.is_scalar or (is_tabulated and not job.is_closed_form):
            return None
        if job.size <= BLOCK_SIZE:
            if job.rules is not None:
                return checked_loop(job, _uses_by(job))
            return general_loop(job.identity, job.kernel, values, _uses_by(job))
        if not job.is_cheap and job.identity not in _uses:
            # The whole kernel would take longer to compile than its first job does to run. Until
            # that job ends, the compiler is left to the `@fused` parts, which are ready far sooner.
            if tile.stop < job.size and tile.stop * job.cost < _FIRST_JOB_NS:
                return None
            _uses[job.identity] = 0
        has_scalars = not all(x.ndim for x in values.values())
        if has_scalars and (job.is_closed_form or job.size >= _MIN_SPECIALISED_SIZE):
            loop = specialised_loop(job.identity, job.kernel, values)
            if loop or is_pending(key_with_scalars(job.identity, values)):
                return loop
        steady = next((n for n, x in enumerate(values.values()) if x.ndim), 0)
        identity = job.identity, steady
        return general_loop(identity, job.kernel, values, _USES_BEFORE_COMPILING, steady)


_loops: BoundedCache[Hashable, KernelLoop | None] = BoundedCache()
_uses: BoundedCache[Hashable, int] = BoundedCache()


def specialised_loop(
    identity: Hashable, kernel: Kernel, values: Values, *, wait: bool = False
) -> KernelLoop | None:
    """The loop for these scalars. Work on them is done once, while the kernel is traced."""
    names = [name for name, x in values.items() if x.ndim]
    return _compiled(key_with_scalars(identity, values), kernel, values, names, wait=wait)


def general_loop(
    identity: Hashable, kernel: Kernel, names: Collection[str], uses: int = 1, steady: int = 0
) -> KernelLoop | None:
    """The loop for any inputs of these names. Once it is in demand, the background compiles it.

    Work on the first `steady` inputs alone is not repeated when they are scalars.
    """
    if (loop := _loops.get(identity)) is None and identity not in _loops:
        uses = _uses[identity] = _uses.get(identity, 0) + uses
        if uses >= _USES_BEFORE_COMPILING:
            values = dict.fromkeys(names)
            in_background(
                identity,
                partial(_compiled, identity, kernel, values, [*names], wait=True, steady=steady),
            )
    return loop


def checked_loop(job: JobSpec, uses: int, *, has_deferred: bool = False) -> KernelLoop | None:
    """The general loop that also defers the elements which break one of the job's `rules`.

    Uses in which it `has_deferred` a valid element count towards the kernel's complete loop, which
    takes its place once compiled.
    """
    if job.rules is None or not job.is_scalar:
        return None
    if not has_deferred and (complete := _loops.get((job.identity, "checked", True))):
        return complete
    kernel = partial(_with_rules, job.kernel, job.rules, has_deferred)
    # The parameters come first, and then either the value or the uniforms.
    varying = sum(type(tensor) is Uniforms for tensor in job.inputs.values()) or 1
    steady = len(job.inputs) - varying
    return general_loop((job.identity, "checked", has_deferred), kernel, job.inputs, uses, steady)


def _uses_by(job: JobSpec) -> int:
    return 1 + job.nanoseconds // _NS_PER_USE


def _with_rules(
    kernel: Kernel, rules: Sequence[Rule], is_complete: bool, symbols: Values
) -> list[Symbol]:
    trace = next(iter(symbols.values())).trace
    trace.is_complete = is_complete
    valid = trace.symbol(True)
    for rule in rules:
        valid = valid & rule.holds(*map(symbols.get, rule.names))
    results = kernel(symbols)
    # Selecting tells the compiler that invalid elements need none of the kernel's steps. Otherwise
    # an iteration might run to its limit on them.
    trace.deferred = np.where(valid, trace.deferred, True)
    return [np.where(valid, result, np.nan) for result in results]  # type: ignore[misc]


def key_with_scalars(identity: Hashable, values: Values) -> Hashable:
    return identity, *(None if x.ndim else x.tobytes() for x in values.values())


def record_kernel(kernel: Kernel, values: Values, names: list[str], trace: Trace) -> list[Symbol]:
    """The kernel's outputs with the named inputs as symbols, and last the mask of deferred rows."""
    results = kernel(values | {name: trace.input() for name in names})
    # Adding zero turns -0.0 into 0.0.
    return [*(trace.symbol(result) + 0.0 for result in results), trace.deferred]


def _compiled(
    key: Hashable, kernel: Kernel, values: Values, names: list[str], *, wait: bool, steady: int = 0
) -> KernelLoop | None:
    def build(program: Program, scalars: list[float]) -> KernelLoop | None:
        if (loop := loop_for(program)) is None:
            return None
        iterates = any(routine.limit for routine in program.routines())
        return KernelLoop(loop, names, scalar_operands(program, scalars), iterates)

    if key in _loops:
        return _loops.get(key)
    record = partial(record_kernel, kernel, values, names)
    trace = Trace(MAX_STEPS, has_scalars=len(names) < len(values))
    trace.steady_inputs = steady
    return compile_traced(record, build, _loops, key, trace, wait=wait)
