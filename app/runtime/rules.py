"""Conditions on inputs, and the search for the first element that breaks one."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from app.numerics.array import Mask, all_of
from app.runtime.errors import Fault, InvalidInput
from app.runtime.pool import parallel_map
from app.runtime.tensors import Tensor
from app.runtime.tiles import BLOCK_SIZE, Tile, broadcast, tiles


class Rule(NamedTuple):
    """A condition on the named inputs. The first of them is the one to blame."""

    names: tuple[str, ...]
    holds: Callable[..., Mask]
    demand: str


def enforce(rules: Iterable[Rule], tensors: Mapping[str, Tensor]) -> None:
    """Raise `InvalidInput` naming the first bad element for each broken rule."""
    faults = [fault for rule in rules if (fault := _first_fault(rule, tensors))]
    if faults:
        raise InvalidInput(*faults[0], faults[1:])


def _first_fault(rule: Rule, tensors: Mapping[str, Tensor]) -> Fault | None:
    operands = [tensors[name] for name in rule.names]
    shape = broadcast({name: tensors[name].shape for name in rule.names})

    def first_bad(tile: Tile) -> int | None:
        blocks = [operand.read(tile) for operand in operands]
        fine = rule.holds(*[values for values, _ in blocks])
        for _, missing in blocks:
            fine = fine if missing is None else fine | missing
        return None if all_of(fine) else tile.start + int(np.argmin(fine))

    for position in parallel_map(first_bad, tiles(shape, 4 * BLOCK_SIZE)):
        if position is not None:
            own_shape = operands[0].shape
            index = np.unravel_index(position, shape)[len(shape) - len(own_shape) :]
            own_index = (int(i) % length for i, length in zip(index, own_shape, strict=True))
            return Fault((*rule.names[0].split("."), *own_index), rule.demand)
    return None
