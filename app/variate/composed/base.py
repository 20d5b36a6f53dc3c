"""The formulas that all compositions share: pieces, support and the ends of quantiles."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import nan
from typing import Any, Self

import numpy as np

from variate.composed.assembly import Assembly
from variate.composed.pieces import Pieces, has_gap, support_of
from variate.composed.quantiles import on_end
from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_uncommon, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule, enforce


class Composed(Assembly):
    """An assembly of distributions of one number, seen as a list of pieces."""

    is_composed = True

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        gap = "it moves mass across a gap in the support"
        reasons = dict.fromkeys(self._across_gaps(), gap)
        for name in self.weight_inputs():
            if name not in reasons and self._widens_support(name):
                reasons[name] = "its component is absent, and reaches outside the support"
        for position, name in enumerate(wrt):
            if name in reasons:
                detail = f"names {name!r}, and a draw has no derivative in it: {reasons[name]}"
                raise InvalidInput(("wrt", position), detail)
        return [name for name in self.differentiable() if name not in reasons]

    def _across_gaps(self) -> Iterator[str]:
        """The inputs that may move mass from one side of a gap to the other."""
        if self.may_have_gaps() and not self._holds_throughout(lambda at: ~has_gap(at.pieces)):
            yield from self.share_inputs()
            for at, part in self.distributions():
                if isinstance(part, Composed):
                    yield from (at + name for name in part._across_gaps())

    def _widens_support(self, weight: str) -> bool:
        """Whether this weight is 0 somewhere, and would carry draws past the support if it rose."""

        def keeps_support(at: Self) -> Mask:
            present = at.bind(
                {**at.block, weight: where(at.block[weight] == 0, 1.0, at.block[weight])}
            )
            (lower, upper, _), wider = at.support(), present.support()
            return (wider.lower >= lower) & (wider.upper <= upper)

        is_never_zero = _passes(Rule((weight,), lambda x: x != 0, ""), self.block)
        return not (is_never_zero or self._holds_throughout(keeps_support))

    def _holds_throughout(self, condition: Callable[[Self], Mask]) -> bool:
        return _passes(self.rule(next(iter(self.block)), condition, ""), self.block)

    def weight_inputs(self) -> list[str]:
        """The weights of all the mixtures in this composition."""
        parts = ((at, part) for at, part in self.distributions() if isinstance(part, Composed))
        return [at + name for at, part in parts for name in part.weight_inputs()]

    def share_inputs(self) -> Sequence[str]:
        """The inputs by which this composition changes the shares of its pieces."""
        return ()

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
        return patch_uncommon(quantile, ~inside, at_the_ends, self, p)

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


def _passes(rule: Rule, inputs: Mapping[str, Array]) -> bool:
    try:
        enforce([rule], inputs)
    except InvalidInput:
        return False
    return True
