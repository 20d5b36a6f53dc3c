"""The formulas that all compositions share: inputs named by path, and rules across parts."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from math import nan
from typing import Any, Self

import numpy as np

from variate.composed.pieces import Pieces, has_gap, support_of
from variate.composed.quantiles import on_end
from variate.core.operations import UNIVARIATE_OPERATIONS
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.families.bases.defaults import WithDefaults
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule, enforce

# For each part, the paths in the whole of the inputs that the part knows by shorter names.
Paths = Mapping[str, Mapping[str, str]]


class Composed(WithDefaults):
    """A distribution made of parts, which are distributions or transforms.

    A part's inputs are the whole's too, under the part's path: `base.scale`.
    """

    is_composed = True
    operations = tuple(name for name in UNIVARIATE_OPERATIONS if name != "fit")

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
        inner = (
            rule.under(at) for at, part in self._distributions() for rule in part.input_rules()
        )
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

    def _distributions(self) -> Iterator[tuple[str, Univariate]]:
        return ((at, part) for at, part in self.parts.items() if isinstance(part, Univariate))

    def structure(self) -> Hashable:
        return type(self), *(part.structure() for part in self.parts.values()), *self.block

    def gather(self, index: Array) -> Self:
        # What has been worked out for one set of parameters holds for any part of the block.
        varies = any(getattr(primal(x), "ndim", 0) for x in self.block.values())
        return super().gather(index) if varies else self

    def differentiable(self) -> list[str]:
        steps = {
            at + name
            for at, part in self._distributions()
            for name in part.block.keys() - part.differentiable()
        }
        return [
            name for name in self.block if name not in steps and not self.is_integer_valued(name)
        ]

    def is_integer_valued(self, name: str) -> bool:
        """Whether this is an input of the composition's own that moves mass between integers."""
        return self.discrete and not name.startswith("base.")

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        jumping = set(self._across_gaps())
        for position, name in enumerate(wrt):
            if name in jumping:
                why = "a draw has no derivative in it: it moves mass across a gap in the support"
                raise InvalidInput(("wrt", position), f"names {name!r}, and {why}")
        return [name for name in self.differentiable() if name not in jumping]

    def _across_gaps(self) -> Iterator[str]:
        """The inputs that may move mass from one side of a gap to the other."""
        if not self.may_have_gaps():
            return
        try:
            whole = self.rule(next(iter(self.block)), lambda at: ~has_gap(at.pieces), "")
            enforce([whole], self.block)
        except InvalidInput:
            yield from self.share_inputs()
            for at, part in self._distributions():
                if isinstance(part, Composed):
                    yield from (at + name for name in part._across_gaps())

    def share_inputs(self) -> Sequence[str]:
        """The inputs by which this composition changes the shares of its pieces."""
        return ()

    def _families(self) -> Iterator[Univariate]:
        for _, part in self._distributions():
            yield from part._families() if isinstance(part, Composed) else [part]

    def piece_count(self) -> int:
        return len(list(self._families()))

    def cost_in_families(self, **counts: int) -> int:
        """The cost of so many of each of these operations, in each of the plain families."""
        return sum(n * part.cost(name) for part in self._families() for name, n in counts.items())

    def may_have_gaps(self) -> bool:
        return self.has_mixture()

    def has_mixture(self) -> bool:
        return any(isinstance(p, Composed) and p.has_mixture() for p in self.parts.values())

    def require(self, operation: str) -> None:
        if operation == "mode" and self.has_mixture():
            detail = "is or holds a mixture, which may have any number of peaks: it has no mode"
            raise InvalidInput(("distribution",), detail)
        super().require(operation)

    @lazy_property
    def pieces(self) -> Pieces:
        return self.decompose()

    @abstractmethod
    def decompose(self) -> Pieces: ...

    @lazy_property
    def _hull(self) -> Support:
        return support_of(self.pieces)

    def support(self) -> Support:
        return self._hull

    def median(self) -> Array:
        return self.at_level("icdf", np.float64(0.5))

    def log_prob(self, x: Array) -> Array:
        return self.at_point("log_prob", x)

    def cdf(self, x: Array) -> Array:
        return self.at_point("cdf", x)

    def sf(self, x: Array) -> Array:
        return self.at_point("sf", x)

    def log_cdf(self, x: Array) -> Array:
        return self.at_point("log_cdf", x)

    def log_sf(self, x: Array) -> Array:
        return self.at_point("log_sf", x)

    def icdf(self, p: Array) -> Array:
        return self.at_level("icdf", p)

    def isf(self, q: Array) -> Array:
        return self.at_level("isf", q)

    def at_level(self, operation: str, p: Array) -> Array:
        def at_the_ends(self: Self, p: Array) -> Array:
            end = on_end(self, (p == 0) == upper, p, -1.0 if upper else 1.0)
            return where((p == 0) | (p == 1), end, nan)

        upper, inside = operation == "isf", (p > 0) & (p < 1)
        level = where(inside, p, 0.5)
        if self.discrete:
            quantile = self.detached().quantile(primal(level), upper)
        else:
            quantile = self.quantile(level, upper)
        return patch_rare(quantile, ~inside, at_the_ends, self, p)

    @abstractmethod
    def quantile(self, level: Array, upper: bool) -> Array:
        """The lower or upper quantile at a level that is neither 0 nor 1."""


def by_smaller_tail(
    quantile: Callable[[Any, Array, bool], Array], distribution: Any, level: Array, upper: bool
) -> Array:
    """`quantile(distribution, share, upper)`, asked for a share of one half at the most."""
    return branch(
        level > 0.5,
        lambda distribution, level: quantile(distribution, 1 - level, not upper),
        lambda distribution, level: quantile(distribution, level, upper),
        distribution,
        level,
    )
