from collections.abc import Iterator, Mapping, Sequence
from math import inf, nan
from typing import Any, ClassVar, Self

import numpy as np

from variate.algorithms.risk.areas import tail
from variate.algorithms.risk.measures import layer_mean
from variate.composed.absent import with_absent_parts
from variate.composed.base import by_smaller_tail
from variate.composed.composition import Composition, require_univariate
from variate.composed.pieces import Pieces
from variate.composed.statistics import Integrated
from variate.composed.window import Window
from variate.core.boundaries import OUTSIDE, extend_to_boundary
from variate.core.constraints import above_minus_infinity, below_infinity
from variate.core.declaration import Declaration, Parameter
from variate.core.operations import POINTS, QUANTILES
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, patch_rare, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.tensors import Doubles, Numbers

_LEFT_OUT = ("lower", -inf), ("upper", inf)
# A difference keeps enough digits if it is this share of its terms, and clear of underflow.
_MIN_SHARE, _NEAR_UNDERFLOW = 2.0**-8, 1e-280


class Truncated(Composition):
    """Another distribution, given that it lies between two inclusive bounds.

    Either bound may be infinite, or left out.

    >>> from variate import Normal
    >>> print(Truncated(Normal(0, 1), lower=40).cdf(40.015625).round(6))
    0.465013
    """

    declaration = Declaration(
        "truncated",
        {
            "lower": Parameter(below_infinity, "the least value that is kept", example=0),
            "upper": Parameter(above_minus_infinity, "the greatest value that is kept", example=3),
        },
        optional_pairs=[("lower", "upper")],
    )
    support_text = "the base's, from lower to upper"
    example: ClassVar[Mapping[str, Any]] = {
        "base": {"family": "normal", "loc": 0, "scale": 1},
        "lower": 0,
        "upper": 3,
    }

    def __init__(
        self,
        base: Distribution,
        lower: Numbers | None = None,
        upper: Numbers | None = None,
        validate_args: bool | None = None,
    ) -> None:
        require_univariate(base, "base")
        if not (bounds := self.declaration.tensors({"lower": lower, "upper": upper})):
            raise InvalidInput((), "needs lower, upper or both")
        self._initialise({"base": base, **bounds}, validate_args)

    def __repr__(self) -> str:
        return f"Truncated({self.base!r}, lower={self.lower}, upper={self.upper})"

    @property
    def base(self) -> Distribution:
        base: Distribution = self._arguments["base"]
        return base

    @property
    def lower(self) -> Doubles | None:
        """None if it was left out."""
        return self.parameter("lower") if "lower" in self._arguments else None

    @property
    def upper(self) -> Doubles | None:
        """None if it was left out."""
        return self.parameter("upper") if "upper" in self._arguments else None


@Truncated.implemented_by
class TruncatedFormulas(Integrated):
    @property
    def base(self) -> Univariate:
        base: Univariate = self.parts["base."]
        return base

    def own_rules(self) -> list[Rule]:
        bounds = [name for name in self.declaration.parameters if name in self.block]
        rules = list(self.declaration.rules(bounds))
        if len(bounds) == 2 and self.discrete:
            rules.append(Rule(("upper", "lower"), np.greater_equal, "must be at least lower"))
        elif len(bounds) == 2:
            rules.append(Rule(("upper", "lower"), np.greater, "must be greater than lower"))
        return rules

    def joint_rules(self) -> Iterator[Rule]:
        blamed = "lower" if "lower" in self.block else "upper"
        demand = "must leave some of the base's probability between the bounds"
        yield self.rule(blamed, TruncatedFormulas._has_mass, demand)

    def _has_mass(self) -> Mask:
        """A positive density between the bounds shows that, and is much cheaper than the mass."""
        lower, upper = self._bounds()
        inside = where(
            upper < inf, where(lower > -inf, lower / 2 + upper / 2, upper - 1), lower + 1
        )
        log_prob = self.base.at_point("log_prob", inside)
        sure = (log_prob > -inf) & (inside > lower) & (inside < upper)
        return patch(1.0, ~sure, lambda at: 1.0 * (at._window.log_mass != -inf), self) > 0

    def _bounds(self) -> list[Array]:
        return [self.block.get(name, np.float64(end)) for name, end in _LEFT_OUT]

    def share_inputs(self) -> Sequence[str]:
        return list(self.block)

    def cost(self, operation: str) -> int:
        # However deep the base is, an interval's mass comes straight from its families.
        mass = self.cost_in_families(log_sf=3, log_cdf=3, log_prob=3)
        if operation in POINTS:
            return self.base.cost("log_prob") + (1 if "prob" in operation else 2) * mass
        if operation in (*QUANTILES, "median", "sample"):
            return (1 + self.discrete) * self.base.cost("icdf") + 2 * self.cost("cdf")
        return super().cost(operation)

    @lazy_property
    def _window(self) -> Window:
        return Window.of(self.base, *self._bounds())

    def decompose(self) -> Pieces:
        _, pieces, _, _, log_mass = self._window
        return [piece._replace(log_factor=piece.log_factor - log_mass) for piece in pieces]

    def at_point(self, operation: str, x: Array) -> Array:
        return with_absent_parts(self, operation, x, self._in_window(operation, x))

    def _in_window(self, operation: str, x: Array) -> Array:
        def formula(window: Window, x: Array) -> Array:
            return window.at_point(operation, x)

        window = self._window
        if not self.discrete:
            return extend_to_boundary(formula, window, x, self.support(), OUTSIDE[operation])
        below, above = OUTSIDE[operation]
        result = where(x < window.lower, below, where(x > window.upper, above, formula(window, x)))
        return patch_rare(result, np.isnan(x), lambda: nan)

    def quantile(self, level: Array, upper: bool) -> Array:
        if self.discrete:
            return self._window.quantile(level, upper)
        return by_smaller_tail(Window.quantile, self._window, level, upper)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return _Draws(self.parts, self.block, self.paths).icdf(uniforms[0])

    def mean(self) -> Array:
        def by_layer(self: Self) -> Array:
            floor = self.support().lower
            return floor + layer_mean(self, floor, np.float64(inf))

        # The base's closed form keeps its digits for a tail that only just has a mean.
        mean = super().mean()
        return patch(mean, np.isnan(primal(mean)) & (self.support().lower > -inf), by_layer, self)

    def layer(self, start: Array, stop: Array) -> Array:
        """From the base's own layer, unless the part that is cut off would take its digits."""
        base, (_, upper), log_mass = self.base, self._bounds(), self._window.log_mass
        whole = layer_mean(base, start, stop)
        # Nothing is cut off at the base's own end, though rounding may leave a tail above that.
        is_cut = upper < base.reach().upper
        kept = whole - where(is_cut, (stop - start) * tail(base, upper, upper=True), 0.0)
        is_accurate = (kept > _MIN_SHARE * primal(whole)) & (kept > _NEAR_UNDERFLOW) & (kept < inf)
        return patch(kept * exp(-log_mass), ~is_accurate, Integrated.layer, self, start, stop)


class _DrawsWindow(Window):
    @classmethod
    def may_widen(cls) -> bool:
        return True


class _Draws(TruncatedFormulas):
    """The quantiles that format 1 of the draws inverts. A seed's draws must never change.

    They differ only where a bound lies on a transform's limit, onto which an inner bound rounds.
    """

    @lazy_property
    def _window(self) -> Window:
        return _DrawsWindow.of(self.base, *self._bounds())
