"""What a job is to compute, apart from how. This is all that a backend sees of it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.extended_range import Kernel
from variate.runtime.rules import BrokenRule, Rule, hold_in_one_pass
from variate.runtime.tensors import Doubles, Tensor
from variate.runtime.tiles import BLOCK_SIZE, Shape, Tile

CLOSED_FORM_COST = 10

# A tile's fixed cost, as a count of elements. It is capped, since an element that is an integral
# already spreads that cost over its nodes.
_OVERHEAD_ELEMENTS, _MAX_OVERHEAD_NS = 256, 1_000_000_000
# Costlier kernels choose among several methods, or iterate.
_MAX_CHEAP_COST = 100


@dataclass(slots=True)
class JobSpec:
    """A kernel that maps the events of broadcast inputs, one by one, to those of its outputs.

    The kernel never sees an element that is missing or breaks one of the `unchecked` rules: every
    output is NaN there. Jobs of one `identity` have kernels that do the same, and share compiled
    loops. `cost` estimates the nanoseconds that one element takes. `event_shapes` has the outputs
    that are vectors or matrices. With `has_tables`, NumPy serves a large block from a table.

    `rules` has every condition on the inputs, enforced or not. A job that lists them promises that
    nothing else about it depends on its numbers, so that it can have a `Plan`.
    """

    kernel: Kernel
    identity: Hashable
    inputs: Mapping[str, Tensor]
    shape: Shape
    outputs: Sequence[str]
    cost: int
    unchecked: Sequence[Rule] = ()
    event_shapes: Mapping[str, Shape] = field(default_factory=dict)
    has_tables: bool = False
    rules: Sequence[Rule] | None = None
    # Whether an element that breaks an `unchecked` rule raises `BrokenRule`, in place of NaN.
    is_strict: bool = False
    # The count of elements, and whether every input and output has just a number for each.
    size: int = field(init=False)
    is_scalar: bool = field(init=False)

    def __post_init__(self) -> None:
        self.size, self.is_scalar = math.prod(self.shape), not self.event_shapes
        for tensor in self.inputs.values():
            if tensor.event_shape:
                self.is_scalar = False

    @property
    def nanoseconds(self) -> int:
        """An estimate of the whole job's time on one core."""
        return self.size * self.cost + min(_OVERHEAD_ELEMENTS * self.cost, _MAX_OVERHEAD_NS)

    @property
    def is_closed_form(self) -> bool:
        return self.cost <= CLOSED_FORM_COST * len(self.outputs)

    @property
    def is_cheap(self) -> bool:
        return self.is_scalar and self.cost <= _MAX_CHEAP_COST * len(self.outputs)

    @property
    def output_width(self) -> int:
        """How many numbers one element has, in all outputs together."""
        if self.is_scalar:
            return len(self.outputs)
        return sum(math.prod(self.event_shape(name)) for name in self.outputs)

    @property
    def working_set_factor(self) -> int:
        """How many times shorter a tile must be, for all its temporaries to fit in the cache."""
        input_width = len(self.inputs)
        if not self.is_scalar:
            input_width = sum(math.prod(x.event_shape) for x in self.inputs.values())
        return 1 + max(input_width, self.output_width) // 8

    def event_shape(self, output: str) -> Shape:
        return self.event_shapes.get(output, ())

    def new_targets(self, size: int) -> list[Doubles]:
        """An empty array for each output, with room for so many elements."""
        if not self.event_shapes:
            return [np.empty(size) for _ in self.outputs]
        return [np.empty((size, *self.event_shape(name))) for name in self.outputs]

    def read(self, tile: Tile) -> tuple[dict[str, Array], Mask, Mask | None]:
        """The inputs on one tile, the elements that the kernel may see, and those missing."""
        read = {name: tensor.read(tile) for name, tensor in self.inputs.items()}
        values: dict[str, Array] = {}
        missing = None
        for name, (block, gaps) in read.items():
            values[name] = block
            if gaps is not None:
                missing = gaps if missing is None else missing | gaps
        usable = True if missing is None else ~missing
        is_plain = self.unchecked and self.size > BLOCK_SIZE and self.is_scalar and missing is None
        if is_plain and hold_in_one_pass(self.unchecked, values):
            return values, usable, missing
        for rule in self.unchecked:
            if not self.is_strict:
                usable = usable & rule.holds_on(*[values[name] for name in rule.names])
            elif rule.first_breach([read[name] for name in rule.names]) is not None:
                raise BrokenRule
        return values, usable, missing

    def blanks(self, _: dict[str, Array]) -> list[Array]:
        """The outputs of the elements that the kernel may not see."""
        return [np.nan] * len(self.outputs)
