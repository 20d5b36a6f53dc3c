"""What all compositions share: inputs named by path, rules across parts, and the edges."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from math import nan
from typing import Any, ClassVar, Self

import numpy as np

from variate.algorithms.evaluate import Wrt
from variate.composed.pieces import Pieces, has_gap, support_of
from variate.composed.quantiles import on_end
from variate.core.declaration import Parameter, Support
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Tensor

# Every composition by its name in a request. They are not among the plain families.
COMPOSITIONS: dict[str, type["Composed"]] = {}


class Composed(Distribution):
    """A distribution made of parts, which are distributions or transforms.

    A part's inputs are the whole's too, under the part's path: `base.scale`.
    """

    # Where the composition has its mass, in words. Declaring it is what enters one.
    support_text: ClassVar[str]
    # The fields of one such distribution in a request.
    example: ClassVar[Mapping[str, Any]]

    # Each part by the start of its inputs' names.
    _parts: dict[str, Any]
    # The names of each part's inputs, as the part and as the whole know them.
    _paths: dict[str, dict[str, str]]
    # The rules on single inputs, the parts' included. Formulas are safe where they hold.
    _input_rules: list[Rule]

    def __init_subclass__(cls) -> None:
        if "support_text" not in vars(cls):
            return
        cls.family = cls.__name__.lower()
        cls.parameters = {name: p for name, p in vars(cls).items() if isinstance(p, Parameter)}
        cls._alternatives = []
        COMPOSITIONS[cls.family] = cls

    def _compose(
        self,
        parts: dict[str, Any],
        own: dict[str, Tensor],
        rules: Sequence[Rule],
        validate_args: bool | None,
    ) -> None:
        """Take the parts, and the inputs beside them, which `rules` are about."""
        self._parts = parts
        self._paths = {at: {name: at + name for name in part._inputs} for at, part in parts.items()}
        inputs = {at + name: x for at, part in parts.items() for name, x in part._inputs.items()}
        self._inputs = inputs | own
        inner = dict(self._distributions())
        self._input_rules = [*rules, *_moved({at: _input_rules(d) for at, d in inner.items()})]
        if validate_args is None:
            validate_args = all(part.validate_args for part in inner.values())
        self._adopt(self._inputs, rules, validate_args)
        joint = list(self._joint_rules())
        if self.validate_args:
            enforce(joint, self._inputs)
        self._unchecked = [
            *_moved({at: part._unchecked for at, part in inner.items()}),
            *(() if self.validate_args else (*rules, *joint)),
        ]

    @abstractmethod
    def _joint_rules(self) -> Iterator[Rule]:
        """The conditions on the inputs taken together."""

    def _rule(self, blamed: str, holds: Callable[[Self], Mask], demand: str) -> Rule:
        """A condition on this composition's formulas, wherever each input is valid by itself."""
        names = (blamed, *(name for name in self._inputs if name != blamed))

        def holds_if_valid(*blocks: Array) -> Mask:
            block, valid = dict(zip(names, blocks, strict=True)), np.True_
            for rule in self._input_rules:
                valid = valid & rule.holds(*map(block.get, rule.names))
            with np.errstate(all="ignore"):
                return (
                    branch(valid, lambda at: holds(self._bind(at)), lambda _: np.True_, block) > 0
                )

        return Rule(names, holds_if_valid, demand)

    def _distributions(self) -> Iterator[tuple[str, Distribution]]:
        return ((at, part) for at, part in self._parts.items() if isinstance(part, Distribution))

    def _structure(self) -> Hashable:
        return type(self), *(part._structure() for part in self._parts.values()), *self._inputs

    def _bind(self, block: Mapping[str, Array]) -> Self:
        bound = self._on(**block)
        bound.discrete, bound._paths = self.discrete, self._paths
        bound._parts = {
            at: part._bind({name: block[path] for name, path in self._paths[at].items()})
            for at, part in self._parts.items()
        }
        return bound

    def _take(self, index: Array) -> Self:
        # What has been worked out for one set of parameters holds for any part of the block.
        varies = any(getattr(primal(x), "ndim", 0) for x in self._block.values())
        return super()._take(index) if varies else self

    def _differentiable(self) -> list[str]:
        steps = {
            at + name
            for at, part in self._distributions()
            for name in part._inputs.keys() - part._differentiable()
        }
        return [name for name in self._inputs if name not in steps and not self._is_step(name)]

    def _is_step(self, name: str) -> bool:
        """Whether this is an input of the composition's own that moves mass between integers."""
        return self.discrete and not name.startswith("base.")

    def _differentiable_in_draws(self, wrt: Wrt) -> list[str]:
        jumping = set(self._across_gaps())
        for position, name in enumerate([wrt] if isinstance(wrt, str) else wrt or ()):
            if name in jumping:
                why = "a draw has no derivative in it: it moves mass across a gap in the support"
                raise InvalidInput(("wrt", position), f"names {name!r}, and {why}")
        return [name for name in self._differentiable() if name not in jumping]

    def _across_gaps(self) -> Iterator[str]:
        """The inputs that may move mass from one side of a gap to the other."""
        if not self._has_mixture():
            return
        try:
            whole = self._rule(next(iter(self._inputs)), lambda at: ~has_gap(at._pieces), "")
            enforce([whole], self._inputs)
        except InvalidInput:
            yield from self._shifting()
            for at, part in self._distributions():
                if isinstance(part, Composed):
                    yield from (at + name for name in part._across_gaps())

    def _shifting(self) -> Sequence[str]:
        """The inputs by which this composition changes the shares of its pieces."""
        return ()

    def _families(self) -> Iterator[Distribution]:
        for _, part in self._distributions():
            yield from part._families() if isinstance(part, Composed) else [part]

    def _piece_count(self) -> int:
        return len(list(self._families()))

    def _cost_in_families(self, **counts: int) -> int:
        """The cost of so many of each of these operations, in each of the plain families."""
        return sum(n * part._cost(name) for part in self._families() for name, n in counts.items())

    def _has_mixture(self) -> bool:
        return any(isinstance(p, Composed) and p._has_mixture() for p in self._parts.values())

    def _check_has_mode(self) -> None:
        if self._has_mixture():
            detail = "is or holds a mixture, which may have any number of peaks: it has no mode"
            raise InvalidInput(("distribution",), detail)

    @cached_property
    def _pieces(self) -> Pieces:
        return self._decomposed()

    @abstractmethod
    def _decomposed(self) -> Pieces: ...

    @cached_property
    def _hull(self) -> Support:
        return support_of(self._pieces)

    def _support(self) -> Support:
        return self._hull

    def _median(self) -> Array:
        return self._at_level("icdf", np.float64(0.5))

    def _log_prob(self, x: Array) -> Array:
        return self._at_point("log_prob", x)

    def _cdf(self, x: Array) -> Array:
        return self._at_point("cdf", x)

    def _sf(self, x: Array) -> Array:
        return self._at_point("sf", x)

    def _log_cdf(self, x: Array) -> Array:
        return self._at_point("log_cdf", x)

    def _log_sf(self, x: Array) -> Array:
        return self._at_point("log_sf", x)

    def _icdf(self, p: Array) -> Array:
        return self._at_level("icdf", p)

    def _isf(self, q: Array) -> Array:
        return self._at_level("isf", q)

    def _at_level(self, operation: str, p: Array) -> Array:
        def at_the_ends(self: Self, p: Array) -> Array:
            end = on_end(self, (p == 0) == upper, p, -1.0 if upper else 1.0)
            return where((p == 0) | (p == 1), end, nan)

        upper, inside = operation == "isf", (p > 0) & (p < 1)
        level = where(inside, p, 0.5)
        if self.discrete:
            quantile = self._without_slopes()._quantile(primal(level), upper)
        else:
            quantile = self._quantile(level, upper)
        return patch_rare(quantile, ~inside, at_the_ends, self, p)

    @abstractmethod
    def _quantile(self, level: Array, upper: bool) -> Array:
        """The lower or upper quantile at a level that is neither 0 nor 1."""


def require_distribution(part: object, *path: str | int) -> None:
    if not isinstance(part, Distribution):
        raise InvalidInput(path, "must be a distribution")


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


def _input_rules(part: Distribution) -> list[Rule]:
    if isinstance(part, Composed):
        return part._input_rules
    return [rule for rule in part._family_rules if rule.names[0] in part._inputs]


def _moved(rules: Mapping[str, Sequence[Rule]]) -> list[Rule]:
    return [rule.under(at) for at, some in rules.items() for rule in some]
