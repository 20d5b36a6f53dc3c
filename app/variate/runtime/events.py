"""The job whose inputs or outputs are vectors or matrices, with its backward pass.

Its kernel gets each input's part of a tile as it is, not flattened and not broadcast. So work on a
matrix is done once, however many elements of the batch share it.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.reverse import Node, constant, gradients, sum_to
from variate.numerics.multivariate.rowwise import copy_vectors
from variate.numerics.multivariate.vectors import expand
from variate.runtime.backends import selection
from variate.runtime.blas import single_threaded_blas
from variate.runtime.job import Job
from variate.runtime.parts import part_of, read_part
from variate.runtime.pool import parallel_map, threads
from variate.runtime.rules import Rule
from variate.runtime.tensors import Doubles, Tensor, shape_of
from variate.runtime.tiles import Shape, Tile, tiles

# The input that weights the result in a backward pass.
COTANGENT = "cotangent"

Blocks = dict[str, Array]

# The numbers in a tile's widest array: few enough for the cache, unless it shares larger inputs.
_TILE_NUMBERS, _MOST_TILE_NUMBERS = 2**18, 2**22
_LONGEST_TILE_NS = 200_000_000
# How many such arrays a kernel and its backward pass may hold at once.
MOST_TEMPORARIES = 24
# How many more it takes for missing rows, points outside the support and extreme numbers.
_RARE_TEMPORARIES = 20
_TILE_NS, _FEW_TILES = 200_000, 16
# BLAS starts no threads for arrays of fewer numbers than this.
_FEW_NUMBERS = 4096

_tile_numbers = _TILE_NUMBERS


def set_tile_memory(most_bytes: int | None) -> None:
    """Keep tiles so small that the temporaries of one take at most this. None sets no limit."""
    global _tile_numbers  # noqa: PLW0603
    usual_bytes = 8 * (MOST_TEMPORARIES + _RARE_TEMPORARIES) * _TILE_NUMBERS
    if most_bytes is None or most_bytes >= usual_bytes:
        _tile_numbers = _TILE_NUMBERS
    else:
        # A tile with few temporaries grows up to fourfold, and so do its rare ones.
        arrays = MOST_TEMPORARIES + 4 * _RARE_TEMPORARIES
        _tile_numbers = max(most_bytes // (8 * arrays), _FEW_NUMBERS)


@dataclass(kw_only=True)
class EventJob(Job):
    """`width` counts the numbers that the kernel works on for each element, beside its parameters.

    `parameter_shape` is the batch shape of those, and `parameter_cost` the nanoseconds for one set
    of them. With `wrt`, the outputs after the first are its derivatives in those inputs. They are
    NaN where `is_undefined(result)`, and take each element through the kernel `passes` times.
    """

    width: int
    parameter_shape: Shape
    parameter_cost: int = 0
    passes: int = 1
    temporaries: int = MOST_TEMPORARIES
    wrt: Sequence[str] = ()
    is_undefined: Callable[[Array], Mask] = np.isnan

    def __post_init__(self) -> None:
        self.size, self.is_scalar = math.prod(self.shape), False

    @classmethod
    def like(cls, job: Job, **own: Any) -> "EventJob":
        """The job with the fields of another, and with these of its own."""
        kinds: tuple[type, type] = cls, type(job)
        return cls(**{name: getattr(job, name) for name in _common_fields(*kinds)} | own)

    @lazy_property
    def _widths(self) -> tuple[int, int]:
        """The numbers in the widest array for each element, and those that elements share."""
        sets = math.prod(self.parameter_shape)
        widest = max((_width(x) for x in self.inputs.values() if x.size > 1), default=1)
        if sets * widest <= _MOST_TILE_NUMBERS:
            widest = -(-widest * sets // max(self.size, 1))
        outputs = self.outputs[:1] if COTANGENT in self.inputs else self.outputs
        width = max(self.width, widest, *(math.prod(self.event_shape(x)) for x in outputs), 1)
        sizes = (x.size * _width(x) for x in self.inputs.values() if x.size < self.size)
        return width, min(max(sizes, default=0), _MOST_TILE_NUMBERS)

    @property
    def tile_size(self) -> int:
        width, shared = self._widths
        # Each tile costs some Python, so one with few temporaries grows to its thread's share.
        # The tiles of a backward pass are summed, so they must not depend on the threads.
        share = self.size * width // (2 if self.wrt else threads()) + width
        most = _tile_numbers * MOST_TEMPORARIES // self.temporaries
        size = max(_tile_numbers, min(most, share), 2 * shared) // width
        if (gpu := selection.gpu) and gpu.takes_events(self):
            size = max(size, _MOST_TILE_NUMBERS // width)
        size = max(min(size, _LONGEST_TILE_NS // self.cost), 1)
        # A few tiles of one size, as many as a power of two, keep the threads busy to the end.
        count = 1 << (max(self.size - 1, 0) // size).bit_length()
        return -(-self.size // count) if size < self.size and count <= _FEW_TILES else size

    @property
    def nanoseconds(self) -> int:
        count = -(-self.size // self.tile_size)
        sets = min(math.prod(self.parameter_shape) * count, self.size)
        return self.size * self.cost + sets * self.parameter_cost + count * _TILE_NS

    @property
    def working_memory(self) -> int:
        """The bytes that the temporaries of the tiles in progress may take."""
        width, shared = self._widths
        largest = max(min(self.tile_size, self.size) * width, shared)
        numbers = self.temporaries * largest + _RARE_TEMPORARIES * min(largest, _TILE_NUMBERS)
        return 8 * numbers * min(threads(), -(-self.size // self.tile_size))

    def tiles(self) -> Iterator[Tile]:
        return super().tiles() if self.size != 1 else iter([Tile(self.shape, (), 0, 1)])

    def compute(self, tile: Tile, targets: Sequence[Doubles]) -> Mask | None:
        blocks, usable, missing = self._read(tile)
        for name in self.wrt:
            # Each element then has an input of its own, and so a derivative of its own.
            event = self.inputs[name].event_shape
            blocks[name] = np.broadcast_to(blocks[name], tile.extent + event)
        results, spoilt = self._evaluated(tile, blocks, usable)
        for number, (target, result) in enumerate(zip(targets, results, strict=True)):
            _write(target, result, tile, spoilt if number and self.wrt else ~usable)
        return None if missing is None else np.broadcast_to(missing, tile.extent).ravel()

    def pull_back(self, tile: Tile, target: Doubles) -> tuple[list[Array], Mask | None]:
        """Write the result. Returns the gradient in each input's part, and what is missing."""
        blocks, usable, missing = self._read(tile)
        (result, *found), spoilt = self._evaluated(tile, blocks, usable)
        _write(target, result, tile, ~usable)
        may_skip = not all_of(blocks[COTANGENT] != 0)
        if any_of(spoilt) or (may_skip and not all(np.isfinite(np.sum(x)) for x in found)):
            # An element whose cotangent is 0 must not pass its NaN on to the inputs that it shares.
            rank = len(self.inputs[COTANGENT].event_shape)
            counts = np.any(blocks[COTANGENT] != 0, axis=tuple(range(-rank, 0)))
            if not all_of(counts):
                found.clear()
                (_, *found), _ = self._evaluated(tile, blocks, usable & counts)
            spoilt = spoilt & counts if missing is None else spoilt & counts & ~missing
            poison = np.broadcast_to(np.where(spoilt, np.nan, 0.0), tile.extent)
            for number, name in enumerate(self.wrt):
                tensor = self.inputs[name]
                own = sum_to(poison, part_of(tile, tensor.shape).extent)
                found[number] = found[number] + expand(own, len(tensor.event_shape))
        return found, None if missing is None else np.broadcast_to(missing, tile.extent).ravel()

    def _read(self, tile: Tile) -> tuple[Blocks, Mask, Mask | None]:
        """The inputs' parts of a tile, the elements that the kernel may see, and those missing."""
        blocks, missing = {}, None
        for name, tensor in self.inputs.items():
            blocks[name], gaps = read_part(tensor, tile)
            if gaps is not None:
                missing = gaps if missing is None else missing | gaps
        usable = np.True_ if missing is None else ~missing
        for holds in self._validity:
            usable = usable & holds[part_of(tile, holds.shape).box]
        return blocks, usable, missing

    @lazy_property
    def _validity(self) -> list[Mask]:
        return [where_holds(rule, self.inputs) for rule in self.unchecked]

    def _evaluated(self, tile: Tile, blocks: Blocks, usable: Mask) -> tuple[list[Array], Mask]:
        """The outputs, and the elements that have no derivatives."""
        if not any_of(usable):
            count = len(self.outputs) - len(self.wrt)
            return [np.nan] * count + [np.zeros(np.shape(blocks[x])) for x in self.wrt], np.True_
        if not all_of(usable):
            blocks = _with_stand_ins(blocks, self.inputs, np.broadcast_to(usable, tile.extent))

        def work(blocks: Blocks) -> list[Array]:
            return self._with_gradients(tile, blocks, usable) if self.wrt else self.kernel(blocks)

        gpu = selection.gpu
        results = gpu.run_events(work, blocks) if gpu and gpu.takes_events(self) else None
        if results is None:
            _keep_freed_memory()
            with single_threaded_blas() if self._may_start_blas_threads(tile) else nullcontext():
                results = _without_warnings(work, blocks)
        return (results[:-1], results[-1]) if self.wrt else (results, ~usable)

    def _may_start_blas_threads(self, tile: Tile) -> bool:
        """Only a backward pass calls BLAS."""
        return bool(self.wrt) and max(tile.size * self._widths[0], self._widths[1]) >= _FEW_NUMBERS

    def _with_gradients(self, tile: Tile, blocks: Blocks, usable: Mask) -> list[Array]:
        """The result, its gradients, and last the elements that have none."""
        nodes = {name: Node(blocks[name]) for name in self.wrt}
        (result,) = self.kernel(blocks | nodes)
        event = self.event_shape(self.outputs[0])
        cotangent = blocks.get(COTANGENT, np.float64(1))
        if any_of(left_out := ~usable | self._undefined(constant(result))):
            cotangent = np.where(expand(left_out, len(event)), 0.0, cotangent)
        found = gradients(result, np.broadcast_to(cotangent, tile.extent + event), nodes)
        return [constant(result), *found.values(), left_out]

    def _undefined(self, result: Array) -> Mask:
        if not any_of(undefined := self.is_undefined(result)):
            return np.False_
        rank = min(len(self.event_shape(self.outputs[0])), undefined.ndim)
        return np.any(undefined, axis=tuple(range(-rank, 0)))


@cache
def _common_fields(kind: type, other: type) -> list[str]:
    others = {f.name for f in fields(other)}
    return [f.name for f in fields(kind) if f.init and f.name in others]


@np.errstate(all="ignore")
def _without_warnings(work: Callable[[Blocks], list[Array]], blocks: Blocks) -> list[Array]:
    return work(blocks)


def where_holds(rule: Rule, tensors: Mapping[str, Tensor]) -> Mask:
    """Which elements meet a rule, in the common batch shape of the rule's own inputs."""
    operands = {name: tensors[name] for name in rule.names}
    holds = np.empty(shape_of(operands), bool)

    @np.errstate(all="ignore")
    def fill(tile: Tile) -> None:
        blocks = (x.read(tile)[0] for x in operands.values())
        holds.reshape(-1)[tile.start : tile.stop] = rule.holds_on(*blocks)

    width = max(*map(_width, operands.values()), 1)
    parallel_map(fill, tiles(holds.shape, max(_TILE_NUMBERS // width, 1)))
    return holds


@cache
def _keep_freed_memory() -> None:
    """Stop malloc from returning each tile's temporaries to the system, which triples its time.

    glibc keeps up to twice the largest block that has been freed, if that was under 32 MiB. See
    M_MMAP_THRESHOLD in mallopt(3). The block is never touched, so it takes no memory.
    """
    np.empty(12 * _TILE_NUMBERS)


def _width(tensor: Tensor) -> int:
    return math.prod(tensor.event_shape)


def _with_stand_ins(blocks: Blocks, inputs: Mapping[str, Tensor], usable: Mask) -> Blocks:
    """The blocks, with the events that no usable element reads replaced by one that is read."""
    safe = {}
    for name, block in blocks.items():
        rank = len(inputs[name].event_shape)
        batch = np.shape(block)[: np.ndim(block) - rank]
        is_read = np.asarray(sum_to(usable, batch) > 0)
        if not all_of(is_read):
            stand_in = block[np.unravel_index(np.argmax(is_read), batch)]
            block = np.where(expand(is_read, rank), block, stand_in)  # noqa: PLW2901
        safe[name] = block
    return safe


def _write(target: Doubles, result: Array, tile: Tile, is_nan: Mask) -> None:
    view = target.reshape(tile.extent + target.shape[1:])
    copy_vectors(result, view)
    if any_of(is_nan):
        view[np.broadcast_to(is_nan, tile.extent)] = np.nan
