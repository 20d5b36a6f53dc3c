"""How a composition holds its parts: their inputs by path, their rules and their costs."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from variate.core.univariate import Univariate
from variate.families.bases.defaults import WithDefaults
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primal
from variate.runtime.rules import Rule

# For each part, the paths in the whole of the inputs that the part knows by shorter names.
Paths = Mapping[str, Mapping[str, str]]


class Assembly(WithDefaults):
    """A distribution made of parts, which are distributions or transforms.

    A part's inputs are the whole's too, under the part's path: `base.scale`.
    """

    def __init__(
        self, parts: Mapping[str, Any], block: Mapping[str, Array], paths: Paths | None = None
    ) -> None:
        """`parts` are bound formulas, by the prefix of their paths. `block` has every input."""
        self.parts = parts
        self.block = block
        self.paths = paths or {at: {k: at + k for k in part.block} for at, part in parts.items()}
        self.discrete = next(iter(parts.values())).discrete

    def bind(self, block: Mapping[str, Array]) -> Self:
        parts = {
            at: part.bind({name: block[path] for name, path in self.paths[at].items()})
            for at, part in self.parts.items()
        }
        return type(self)(parts, block, self.paths)

    def input_rules(self) -> Sequence[Rule]:
        inner = (rule.under(at) for at, part in self.distributions() for rule in part.input_rules())
        return [*self.own_rules(), *inner]

    @abstractmethod
    def own_rules(self) -> list[Rule]:
        """The conditions on the inputs that belong to no distribution among the parts."""

    @abstractmethod
    def joint_rules(self) -> Iterator[Rule]:
        """The conditions on the inputs taken together."""

    def rule(self, blamed: str, holds: Callable[[Self], Mask], demand: str) -> Rule:
        """A condition on this composition's formulas, wherever each input is valid by itself."""
        names = (blamed, *(name for name in self.block if name != blamed))
        input_rules = self.input_rules()

        def holds_if_valid(*blocks: Array) -> Mask:
            block, valid = dict(zip(names, blocks, strict=True)), np.True_
            for rule in input_rules:
                valid = valid & rule.holds(*map(block.get, rule.names))
            with np.errstate(all="ignore"):
                return branch(valid, lambda at: holds(self.bind(at)), lambda _: np.True_, block) > 0

        return Rule(names, holds_if_valid, demand)

    def distributions(self) -> Iterator[tuple[str, Univariate]]:
        return ((at, part) for at, part in self.parts.items() if isinstance(part, Univariate))

    def structure(self) -> Hashable:
        return type(self), *(part.structure() for part in self.parts.values()), *self.block

    def gather(self, index: Array) -> Self:
        # With scalar inputs, this object and what it has cached serve any part of the block.
        varies = any(getattr(primal(x), "ndim", 0) for x in self.block.values())
        return super().gather(index) if varies else self

    def differentiable(self) -> list[str]:
        integers = {
            at + name
            for at, part in self.distributions()
            for name in part.block.keys() - part.differentiable()
        }
        return [
            name for name in self.block if name not in integers and not self.is_integer_valued(name)
        ]

    def is_integer_valued(self, name: str) -> bool:
        """Whether this is an input of the composition's own that moves mass between integers."""
        return self.discrete and not name.startswith("base.")

    def families(self) -> Iterator[Univariate]:
        for _, part in self.distributions():
            yield from part.families() if isinstance(part, Assembly) else [part]

    def piece_count(self) -> int:
        return len(list(self.families()))

    def irregular_count(self) -> int:
        return sum(part.irregular_count() for part in self.families())

    def cost_in_families(self, **counts: int) -> int:
        """The cost of so many of each of these operations, in each of the plain families."""
        return sum(n * part.cost(name) for part in self.families() for name, n in counts.items())
