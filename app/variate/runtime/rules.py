"""Conditions on inputs, and the search for the first element that breaks one."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, attrgetter
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.loops import loop_for
from variate.numerics.jit.trace import Symbol, Trace
from variate.numerics.jit.tracing import MAX_STEPS, compile_traced
from variate.numerics.multivariate.rowwise import rowwise
from variate.runtime.errors import Fault, InvalidInput
from variate.runtime.pool import parallel_map, threads
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import BLOCK_SIZE, LARGEST_TILE_SIZE, Tile, broadcast, tiles

# Up to this many, Python's min and max take less time than one call of NumPy's.
_MAX_PYTHON_SIZE = 128
# A smaller block stays in the cache between NumPy's passes.
_MIN_COMPILED_SIZE = 2 * BLOCK_SIZE

_loops: BoundedCache[Hashable, Any] = BoundedCache()


class Rule(NamedTuple):
    """A condition on the named inputs. The first of them is the one that an error names.

    One that `is_interval` holds for all elements if it holds for the minimum and the maximum.
    """

    names: tuple[str, ...]
    holds: Callable[..., Mask]
    demand: str
    is_interval: bool = False

    def holds_on(self, *blocks: Array) -> Mask:
        """Which elements meet the condition. A vector or a matrix does if all its numbers do."""
        if (size := blocks[0].size) > _MAX_PYTHON_SIZE:
            is_long = size >= _MIN_COMPILED_SIZE and all(block.ndim < 2 for block in blocks)
            if is_long and hold_in_one_pass([self], dict(zip(self.names, blocks, strict=True))):
                return True
            if self.is_interval and _holds_between(self, *_extremes(self, blocks[0])):
                return True
        fine = self.holds(*blocks)
        return fine if getattr(fine, "ndim", 0) < 2 else fine.all(axis=tuple(range(1, fine.ndim)))

    def first_breach(self, read: Sequence[tuple[Array, Mask | None]]) -> int | None:
        """The first element of a tile that breaks the rule, and has none of its inputs missing."""
        fine = self.holds_on(*[block for block, _ in read])
        for _, missing in read:
            fine = fine if missing is None else fine | missing
        return None if all_of(fine) else int(np.argmin(fine))

    def under(self, prefix: str) -> "Rule":
        """The same condition, where the names of its inputs start with `prefix`."""
        return self._replace(names=tuple(prefix + name for name in self.names))


class BrokenRule(Exception):
    """A strict job met an invalid element. Only `enforce` tells which comes first, and why."""


def enforce(rules: Iterable[Rule], tensors: Mapping[str, Tensor]) -> None:
    """Raise `InvalidInput` naming the first bad element for each broken rule."""
    rules = list(rules)
    if len(rules) > 1 and _hold_together(rules, tensors):
        return
    if not (rules := [x for x in rules if not _holds_on_small_tensor(x, tensors[x.names[0]])]):
        return
    faults = []
    for _, alike in groupby(rules, attrgetter("names")):
        faults += _first_faults(list(alike), tensors)
    if faults:
        raise InvalidInput(*faults[0], faults[1:])


def _holds_on_small_tensor(rule: Rule, tensor: Tensor) -> bool:
    if not (
        rule.is_interval and type(tensor) is Dense and 0 < tensor.values.size <= _MAX_PYTHON_SIZE
    ):
        return False
    if not tensor.values.ndim:
        return bool(rule.holds(tensor.values.item()))
    numbers = tensor.values.ravel().tolist()
    # Python's min and max can skip a NaN, but its sum cannot.
    return not math.isnan(sum(numbers)) and _holds_between(rule, min(numbers), max(numbers))


def _extremes(rule: Rule, x: Array) -> tuple[float, float]:
    """Bounds on a block, as close as an interval rule needs them. One is NaN if any number is."""
    if rule.holds(-math.inf):
        return -math.inf, x.max()
    if x.size >= _MIN_COMPILED_SIZE and type(x) is np.ndarray and x.flags.c_contiguous:
        return _least_and_greatest(x.ravel())  # type: ignore[no-any-return]
    return x.min(), x.max()


@rowwise(np.min, np.max)
def _least_and_greatest(x: Array) -> tuple[Array, Array]:
    return x, x


def _holds_between(rule: Rule, least: float, greatest: float) -> bool:
    return bool(least <= greatest and rule.holds(least) and rule.holds(greatest))


def _hold_together(rules: Sequence[Rule], tensors: Mapping[str, Tensor]) -> bool:
    """Whether long, plain arrays of one shape certainly meet all the rules. Each is read once."""
    if (first := tensors[rules[0].names[0]]).size < _MIN_COMPILED_SIZE:
        return False
    named = {name: tensors[name] for rule in rules for name in rule.names}
    for x in named.values():
        if type(x) is not Dense or x.missing is not None or x.values.shape != first.shape:
            return False

    def hold_on(tile: Tile) -> bool:
        return hold_in_one_pass(rules, {name: x.read(tile)[0] for name, x in named.items()})

    return all(parallel_map(hold_on, tiles(first.shape, LARGEST_TILE_SIZE)))


def hold_in_one_pass(rules: Sequence[Rule], blocks: Mapping[str, Array]) -> bool:
    """Whether a compiled loop finds no fault. It reads a block once, where NumPy would twice."""
    # A closure is made anew for each distribution, so its loop would never be used again.
    if any(getattr(rule.holds, "__closure__", None) for rule in rules):
        return False
    blocks = {name: blocks[name] for rule in rules for name in rule.names}

    def record(trace: Trace) -> list[Symbol]:
        symbols = {name: trace.input() for name in blocks}
        holds = (trace.symbol(rule.holds(*map(symbols.get, rule.names))) for rule in rules)
        return [~reduce(and_, holds) | trace.deferred]

    key = tuple((rule.holds, *map(list(blocks).index, rule.names)) for rule in rules)
    trace = Trace(MAX_STEPS, has_scalars=False)
    loop = compile_traced(record, lambda x, _: loop_for(x), _loops, key, trace, wait=False)
    with np.errstate(all="ignore"):
        return loop is not None and not any_of(loop(*blocks.values()))


def _first_faults(rules: Sequence[Rule], tensors: Mapping[str, Tensor]) -> list[Fault]:
    """The first breach of each of some rules on the same inputs, which are read only once."""
    names = rules[0].names
    operands = [tensors[name] for name in names]
    shape = broadcast({name: tensors[name].shape for name in names})

    def first_bad(tile: Tile) -> list[int | None]:
        read = [operand.read(tile) for operand in operands]
        found = (rule.first_breach(read) for rule in rules)
        return [None if position is None else tile.start + position for position in found]

    width = max(1, *(math.prod(operand.event_shape) for operand in operands))
    numbers = LARGEST_TILE_SIZE
    if width > 1 and type(operands[0]) is Dense:
        # Vectors are read in place, in a pass so brief that each thread should take few tiles.
        numbers = min(max(numbers, math.prod(shape) * width // threads() + width), 4 * numbers)
    found = parallel_map(first_bad, tiles(shape, max(numbers // width, 1)))
    faults, own_shape = [], operands[0].shape
    for number, rule in enumerate(rules):
        if positions := [at for row in found if (at := row[number]) is not None]:
            index = np.unravel_index(positions[0], shape)[len(shape) - len(own_shape) :]
            own_index = (int(i) % length for i, length in zip(index, own_shape, strict=True))
            faults.append(Fault((*names[0].split("."), *own_index), rule.demand))
    return faults
