"""Computes a job's tiles on the GPU.

Each thread has a stream of its own, so one tile's copies overlap another's arithmetic.
"""

import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import cupy
import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, map_arrays, patch, patch_rare
from variate.numerics.arithmetic.extended_range import (
    Kernel,
    in_extended_range,
    needs_recompute,
    with_extended_range,
)
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.cuda import CALLABLE_UFUNCS
from variate.numerics.jit.program import Program
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.tracing import MAX_STEPS, compile_traced, scalar_operands
from variate.runtime.backends.compiled import key_with_scalars, record_kernel
from variate.runtime.backends.gpu.block import Block, downloaded, uploaded
from variate.runtime.backends.interface import Accelerator, RowSum, Values
from variate.runtime.backends.numpy import NumpyBackend
from variate.runtime.specification import JobSpec
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import DeviceCached, Doubles
from variate.runtime.tiles import BLOCK_SIZE, Tile, tiles
from variate.runtime.workers import SLICE_SECONDS

Outcome = TypeVar("Outcome")
# One kernel launch. It gives the outputs, and last the mask of unfinished elements.
_Launch = Callable[[Values], list[Block]]

# None of these has been measured. A launch takes as long for a few elements as for many, so
# tiles are large, and a few leftover elements are sooner done on the host.
_TILE_SIZE = 2**22
_LONGEST_TILE_NS = 2**34
_FEWEST_WORTH_LAUNCHING = BLOCK_SIZE
# Below this many nanoseconds an input, reading and uploading it takes longer than the GPU saves.
_MIN_COST_PER_INPUT = 40
# The most that the arrays of one tile take on the device.
_TILE_BYTES = 1700 * 2**20

# The same number in CUDA's runtime and in its driver.
_OUT_OF_MEMORY = 2
_LOG = logging.getLogger("variate")


class Gpu(Accelerator):
    """The current CUDA device. It takes every job, or else those from `least_size` that pay."""

    def __init__(self, least_size: int | None) -> None:
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        self.name = properties["name"].decode()
        self.least_size = least_size
        free_bytes, _ = cupy.cuda.runtime.memGetInfo()
        self._room_for_tiles = threading.Semaphore(max(free_bytes // _TILE_BYTES, 1))
        self._loops: BoundedCache[Hashable, _Launch | None] = BoundedCache()

    def takes(self, job: JobSpec) -> bool:
        if not job.is_scalar:
            return False
        if self.least_size is None:
            return True
        # A compiled loop on the host takes no longer than the copies.
        if job.size < self.least_size or job.is_cheap:
            return False
        # Integrals and long sums would be thousands of launches on short tiles.
        return _MIN_COST_PER_INPUT * len(job.inputs) < job.cost <= _LONGEST_TILE_NS / _TILE_SIZE

    def tile_size(self, job: JobSpec) -> int | None:
        size = min(_TILE_SIZE // job.working_set_factor, _LONGEST_TILE_NS // job.cost + 1)
        return size if self.takes(job) else None

    def compute(
        self, job: JobSpec, tile: Tile, values: Values, usable: Mask, targets: Sequence[Doubles]
    ) -> bool:
        def work() -> bool:
            results = self._outputs(job, tile, values, usable)
            for target, result in zip(targets, results, strict=True):
                # Adding zero turns -0.0 into 0.0.
                np.add(downloaded(result), 0.0, out=target)
            return True

        if not self.takes(job):
            return False
        if not self._attempt(work):
            _compute_on_host(job, tile, targets)
        return True

    def takes_events(self, job: JobSpec) -> bool:
        if self.is_broken or self.least_size is None:
            return not self.is_broken
        inputs = (x.size * math.prod(x.event_shape) for x in job.inputs.values())
        numbers = job.size * job.output_width + sum(inputs)
        return numbers >= self.least_size and job.size * job.cost > _MIN_COST_PER_INPUT * numbers

    def run_events(
        self, work: Callable[[Values], list[Array]], values: Values
    ) -> list[Array] | None:
        return self._attempt(lambda: list(map(downloaded, work(map_arrays(uploaded, values)))))

    def row_sums(self, job: JobSpec) -> Iterable[RowSum] | None:
        if (size := self.tile_size(job)) is None:
            return None
        return ((tile, partial(self._totals, job, tile)) for tile in tiles(job.shape, size))

    def _totals(self, job: JobSpec, tile: Tile) -> Doubles | None:
        """The sum of each output on a tile within one row, so that no more than that comes back."""

        def total(x: Array) -> Array:
            return np.sum(x) * (tile.size // x.size) if type(x) is Block else x * tile.size

        def work() -> Doubles | None:
            values, usable, missing = job.read(tile)
            if missing is not None and missing.any():
                return None
            return np.array([total(x) for x in self._outputs(job, tile, values, usable)])

        return None if self.is_broken or tile.size > job.shape[-1] else self._attempt(work)

    def _attempt(self, work: Callable[[], Outcome]) -> Outcome | None:
        """The outcome of work on one tile. Under `auto`, None if the host has to do it instead."""
        while not self._room_for_tiles.acquire(timeout=SLICE_SECONDS):
            checkpoint()
        try:
            with cupy.cuda.Stream.ptds, np.errstate(all="ignore"):
                return work()
        except Exception as error:
            if not _is_out_of_memory(error):
                if self.least_size is None:
                    self.needs_restart = not _still_works()
                    raise
                # After most of CUDA's errors, nothing more works in the process.
                _LOG.exception("The GPU failed, and NumPy does all work from now on")
                self.is_broken = True
                return None
        finally:
            self._room_for_tiles.release()
        # Outside the handler, since the error's traceback keeps the tile's arrays alive.
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()
        if self.least_size is None:
            raise MemoryError("The GPU is out of memory")
        return None

    def _outputs(self, job: JobSpec, tile: Tile, values: Values, usable: Mask) -> Any:
        if any(x.ndim for x in values.values()):
            blocks = {name: _resident(job.inputs[name], tile, x) for name, x in values.items()}
        else:
            blocks = {name: uploaded(np.atleast_1d(x)) for name, x in values.items()}
        return branch(uploaded(usable), partial(self._results, job), job.blanks, blocks)

    def _results(self, job: JobSpec, blocks: Values) -> Any:
        if (loop := self._loop(job, blocks)) is None:
            return self._step_by_step(job.kernel, blocks)
        *results, unfinished = loop(blocks)
        return patch(results, unfinished, self._step_by_step, job.kernel, blocks)

    def _step_by_step(self, kernel: Kernel, blocks: Values) -> Any:
        if self._are_few(blocks):
            return _on_host(kernel, blocks)
        results = kernel(blocks)
        # A GPU has no flags that tell of an overflow, so every doubtful result is recomputed.
        return patch(results, needs_recompute(blocks, results), self._recomputed, kernel, blocks)

    def _recomputed(self, kernel: Kernel, blocks: Values) -> Any:
        return (
            _on_host(kernel, blocks) if self._are_few(blocks) else in_extended_range(kernel, blocks)
        )

    def _are_few(self, blocks: Values) -> bool:
        size = max(x.size for x in blocks.values())
        return self.least_size is not None and size < min(self.least_size, _FEWEST_WORTH_LAUNCHING)

    def _loop(self, job: JobSpec, blocks: Values) -> _Launch | None:
        """The job as one kernel, for these values of its scalars."""
        names = [name for name, x in blocks.items() if x.ndim]

        def deferring_out_of_range(symbols: Values) -> Any:
            results = job.kernel(symbols)
            return patch_rare(
                results, needs_recompute(symbols, results), in_extended_range, job.kernel, symbols
            )

        def build(program: Program, numbers: list[float]) -> _Launch:
            loop, scalars = Block.loop_for(program), scalar_operands(program, numbers)
            return lambda blocks: loop(*map(blocks.get, names), *scalars)

        record = partial(record_kernel, deferring_out_of_range, blocks, names)
        key, trace = key_with_scalars(job.identity, blocks), Trace(MAX_STEPS, CALLABLE_UFUNCS)
        return compile_traced(record, build, self._loops, key, trace)


def _compute_on_host(job: JobSpec, tile: Tile, targets: Sequence[Doubles]) -> None:
    """In the host's own tiles, since the temporaries of one of the GPU's would take a gigabyte."""
    host = NumpyBackend()
    for part in tile.split(host.tile_size(job)):
        checkpoint()
        values, usable, _ = job.read(part)
        rows = slice(part.start - tile.start, part.stop - tile.start)
        host.compute(job, part, values, usable, [target[rows] for target in targets])


def _still_works() -> bool:
    """Whether the last error has passed. After a fatal one, every call into CUDA fails."""
    try:
        downloaded(uploaded(np.ones(1)) + 1.0)
    except Exception as error:
        return _is_out_of_memory(error)
    return True


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "status", None) == _OUT_OF_MEMORY


def _on_host(kernel: Kernel, blocks: Values) -> Any:
    return map_arrays(uploaded, with_extended_range(kernel, map_arrays(downloaded, blocks)))


def _resident(tensor: object, tile: Tile, x: Array) -> Array:
    if not isinstance(tensor, DeviceCached):
        return uploaded(x)
    if (place := (tile.whole, tile.start, tile.stop)) not in tensor.copies:
        block = uploaded(x)
        # The next pass may read it on another stream.
        cupy.cuda.get_current_stream().synchronize()
        tensor.copies[place] = block
    return tensor.copies[place]
