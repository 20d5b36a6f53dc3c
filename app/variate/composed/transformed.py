from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, ClassVar, Self

import numpy as np

from variate.algorithms.divergence.methods import method_for, numerical_method
from variate.algorithms.risk.measures import layer_mean
from variate.composed.chains import (
    are_affine,
    are_decreasing,
    forward,
    inverse,
    inverse_with_log_jacobian,
)
from variate.composed.composition import Composition, require_univariate
from variate.composed.entropy import mean_log_jacobian
from variate.composed.limits import limit_at_end
from variate.composed.maps import AffineMap, ExpMap, Map, PowerMap, clamp_value
from variate.composed.pieces import Pieces, pieces_of, swap_where
from variate.composed.shifted import preimage_of
from variate.composed.statistics import Integrated
from variate.composed.transforms import Affine, Transform
from variate.core.boundaries import OUTSIDE, extend_to_boundary
from variate.core.declaration import Declaration
from variate.core.operations import POINTS, QUANTILES
from variate.core.support import Point
from variate.core.univariate import Method, PairFormula, Univariate
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, side, square
from variate.numerics.arithmetic.wide import Wide, narrow, widen
from variate.numerics.solvers.approximation import map_components
from variate.numerics.uniforms import Lane
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule

_MIRRORED = {"cdf": "sf", "sf": "cdf", "log_cdf": "log_sf", "log_sf": "log_cdf"}
_STEP_COST = 10
_THIN = 2.0**-12
_STAYS_WHOLE = "a discrete base must stay on the integers"


class Transformed(Composition):
    """Another distribution, carried through a list of monotone transforms, first to last.

    A discrete base takes only affine transforms by whole numbers.

    >>> from variate import Exp, Exponential
    >>> print(Transformed(Exponential(3), [Exp()]).sf(2).round(9))
    0.125
    """

    declaration = Declaration("transformed", {})
    support_text = "the image of the base's"
    example: ClassVar[Mapping[str, Any]] = {
        "base": {"family": "normal", "loc": 0, "scale": 1},
        "transforms": [{"type": "affine", "loc": 1, "scale": 0.5}, {"type": "softplus"}],
    }

    def __init__(
        self,
        base: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        require_univariate(base, "base")
        steps = (transforms,) if isinstance(transforms, Transform) else tuple(transforms)
        for number, step in enumerate(steps):
            if not isinstance(step, Transform):
                raise InvalidInput(("transforms", number), "must be a transform")
            if base.discrete and not isinstance(step, Affine):
                raise InvalidInput(("transforms", number), f"must be affine: {_STAYS_WHOLE}")
        self._initialise({"base": base, "transforms": steps}, validate_args)

    def __repr__(self) -> str:
        return f"Transformed({self.base!r}, {self.transforms})"

    @property
    def base(self) -> Distribution:
        base: Distribution = self._arguments["base"]
        return base

    @property
    def transforms(self) -> list[Transform]:
        return list(self._arguments["transforms"])


@Transformed.implemented_by
class TransformedFormulas(Integrated):
    @property
    def base(self) -> Univariate:
        base: Univariate = self.parts["base."]
        return base

    @property
    def transforms(self) -> list[Map]:
        return list(self.parts.values())[1:]

    def own_rules(self) -> list[Rule]:
        rules = []
        for number, step in enumerate(self.transforms):
            own = list(step.input_rules())
            if self.discrete:
                demand = f"must be a whole number: {_STAYS_WHOLE}"
                own += [Rule((name,), lambda x: x == np.floor(x), demand) for name in step.block]
            rules += [rule.under(f"transforms.{number}.") for rule in own]
        return rules

    def joint_rules(self) -> Iterator[Rule]:
        def has_no_negatives(number: int, at: Self) -> Mask:
            return ~(at._up_to(number).support().lower < 0)

        for number, step in enumerate(self.transforms):
            if isinstance(step, PowerMap):
                holds = partial(has_no_negatives, number)
                demand = (
                    "cannot apply to negative values, which the distribution takes by this step"
                )
                yield self.rule(f"transforms.{number}.exponent", holds, demand)

    def cost(self, operation: str) -> int:
        steps = _STEP_COST * len(self.transforms)
        if operation in (*POINTS, *QUANTILES, "median", "sample"):
            return self.base.cost(operation) + steps
        if operation != "mode" and are_affine(self.transforms):
            return self.base.cost(operation) + steps
        if operation == "entropy":
            return self.base.cost(operation) + len(self.transforms) * super().cost("mean")
        return super().cost(operation)

    def lanes(self) -> list[Lane]:
        return self.base.lanes()

    def _up_to(self, count: int) -> Univariate:
        """The formulas of the base after its first `count` transforms."""
        if not count:
            return self.base
        return type(self)(dict(list(self.parts.items())[: count + 1]), self.block, self.paths)

    def decompose(self) -> Pieces:
        return [piece.mapped(self.transforms) for piece in pieces_of(self.base)]

    def at_point(self, operation: str, x: Array) -> Array:
        if self.discrete:
            return self._at_integer(operation, x)
        formula = partial(TransformedFormulas._inside, operation=operation)
        return extend_to_boundary(formula, self, x, self.support(), OUTSIDE[operation])

    def _inside(self, y: Array, operation: str) -> Array:
        x, log_jacobian = inverse_with_log_jacobian(self.transforms, y)
        lower, upper, _ = self.base.support()
        start, stop = swap_where(are_decreasing(self.transforms), primal(lower), primal(upper))
        ends = self.support()
        x = with_value(x, where(y == ends.lower, start, where(y == ends.upper, stop, primal(x))))
        result = self._from_base(operation, clamp_value(x, lower, upper), log_jacobian)
        if are_affine(self.transforms):
            return result
        is_infinite = np.isinf(primal(x))
        return patch_rare(
            result, is_infinite, TransformedFormulas._near_limit, self, operation, y, x
        )

    def _from_base(self, operation: str, x: Array, log_jacobian: Array) -> Array:
        if operation in _MIRRORED:
            return _either_way(are_decreasing(self.transforms), self.base, operation, x, x)
        lower, upper, _ = self.base.support()
        log_density = self.base.at_point("log_prob", x)
        # On an end, a density of 0 over a Jacobian of 0 may be anything, and the limit decides.
        is_in_gap = (log_density == -inf) & (x > lower) & (x < upper)
        log_prob = where(is_in_gap, -inf, log_density - log_jacobian)
        return log_prob if operation == "log_prob" else exp(log_prob)

    def _near_limit(self, operation: str, y: Array, x: Array) -> Array:
        """On the image of an infinite end, or so near it that the inverse `x` is infinite."""

        def probe(self: Self, end: Array, source: Array, operation: str, offset: Array) -> Array:
            x, log_jacobian = preimage_of(self.transforms, Point(end, offset), [(source, end)])
            return self._from_base(operation, x.rounded(), log_jacobian)

        def on_end(self: Self, end: Array, source: Array, inward: Array, gap: Array) -> Array:
            bulk = abs(self.detached().median() - primal(end))
            return limit_at_end(partial(probe, self, end, source), operation, inward, gap, bulk)

        def beside(self: Self, end: Array, source: Array, _: Array, gap: Array) -> Array:
            return probe(self, end, source, operation, map_components(widen, gap))

        is_lower = (x < 0) != are_decreasing(self.transforms)
        end = where(is_lower, *self.support()[:2])
        end = where(np.isinf(primal(end)), 0.0, end)
        inward = where(is_lower, 1.0, -1.0)
        found = branch(y == end, on_end, beside, self, end, primal(x), inward, y - end)
        return found if isinstance(primal(y), Wide) else map_components(narrow, found)

    def _at_integer(self, operation: str, y: Array) -> Array:
        x = inverse(self.transforms, y)
        if operation in _MIRRORED:
            return _either_way(
                are_decreasing(self.transforms), self.base, operation, x, np.ceil(x) - 1
            )
        return self.base.at_point(operation, x)

    def quantile(self, level: Array, upper: bool) -> Array:
        def reversed_order(base: Univariate, level: Array) -> Array:
            # Where the CDF is flat at the level, the least y comes from the far side of that.
            past = with_value(level, np.nextafter(narrow(primal(level)), 1.0 if upper else 0.0))
            x = base.at_level(QUANTILES[not upper], past if base.discrete else level)
            if base.discrete or not self.has_mixture():
                return x
            far = base.at_level(QUANTILES[not upper], past)
            return where(base.at_point("log_prob", primal(x + far) / 2) == -inf, far, x)

        def same_order(base: Univariate, level: Array) -> Array:
            return base.at_level(QUANTILES[upper], level)

        x = branch(are_decreasing(self.transforms), reversed_order, same_order, self.base, level)
        return forward(self.transforms, x)

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return forward(self.transforms, self.base.sample(uniforms))

    def _affine_ending(self) -> tuple[Univariate, list[Map], Array]:
        """The distribution before the affine transforms at the end, those, and their factor."""
        steps, count, factor = self.transforms, len(self.transforms), np.float64(1)
        while count and isinstance(step := steps[count - 1], AffineMap):
            count, factor = count - 1, factor * step.scale
        return self._up_to(count), steps[count:], factor

    def _ends_affinely(self) -> bool:
        return are_affine(self.transforms[-1:])

    def mean(self) -> Array:
        if not self._ends_affinely():
            return super().mean()
        before, steps, _ = self._affine_ending()
        return forward(steps, before.mean())

    def variance(self) -> Array:
        if not self._ends_affinely():
            return super().variance()
        before, _, factor = self._affine_ending()
        return square(factor) * before.variance()

    def skewness(self) -> Array:
        if not self._ends_affinely():
            return super().skewness()
        before, _, factor = self._affine_ending()
        return side(factor) * before.skewness()

    def excess_kurtosis(self) -> Array:
        if not self._ends_affinely():
            return super().excess_kurtosis()
        return self._affine_ending()[0].excess_kurtosis()

    def layer(self, start: Array, stop: Array) -> Array:
        def from_base(self: Self, start: Array, stop: Array) -> Array:
            before, steps, factor = self._affine_ending()
            # An end may round inward on its way back, past mass that is piled on it.
            lower, upper, _ = self.support()
            first = inverse(steps, start)
            first = with_value(
                first, where(start > lower, primal(first), primal(before.support().lower))
            )
            last = where(stop < upper, inverse(steps, stop), inf)
            return factor * layer_mean(before, first, last)

        if not self._ends_affinely():
            return super().layer(start, stop)
        # The ends of a thin layer would lose its width on their way back.
        keeps_width = stop - start > _THIN * abs(start)
        is_increasing = self._affine_ending()[2] > 0
        return branch(is_increasing & keeps_width, from_base, Integrated.layer, self, start, stop)

    def entropy(self) -> Array:
        """The base's entropy, and each transform's mean log Jacobian."""
        entropy = self.base.entropy()
        for count, step in enumerate(() if self.discrete else self.transforms):
            before = self._up_to(count)
            if isinstance(step, ExpMap):
                entropy = entropy + before.mean()
            else:
                pieces = pieces_of(before), pieces_of(before.detached())
                entropy = entropy + mean_log_jacobian(*pieces, step)
        return entropy

    def divergence_to(self, q: Univariate) -> Method | None:
        if not isinstance(q, TransformedFormulas) or self._kinds() != q._kinds():
            return None
        of_bases, numerical = method_for(self.base, q.base), numerical_method(self, q)
        has_no_parameters = len(self.block) == len(self.base.block)
        formula = partial(_divergence_of_images, of_bases.formula, numerical.formula)
        return Method(formula, (of_bases if has_no_parameters else numerical).cost)

    def _kinds(self) -> list[type]:
        return [type(step) for step in self.transforms]


def _divergence_of_images(
    of_bases: PairFormula, numerical: PairFormula, p: TransformedFormulas, q: TransformedFormulas
) -> Array:
    """Where both sides apply the very same map, the divergence is that of their bases."""
    names = [name for name in p.block if name.startswith("transforms.")]

    def with_constant_base(whole: TransformedFormulas) -> TransformedFormulas:
        return whole.bind({k: x if k in names else primal(x) for k, x in whole.block.items()})

    def unmapped(p: TransformedFormulas, q: TransformedFormulas) -> Array:
        result = of_bases(p.base, q.base)
        if not any(tangents(d.block[name]) for d in (p, q) for name in names):
            return result
        # A change in only one of the two maps makes them differ, so that derivative is integrated.
        return result + with_value(numerical(with_constant_base(p), with_constant_base(q)), 0.0)

    differ = any_mask([np.False_, *(p.block[name] != q.block[name] for name in names)])
    return branch(differ, numerical, unmapped, p, q)


def _either_way(
    is_decreasing: Mask, base: Univariate, operation: str, x: Array, x_if_decreasing: Array
) -> Array:
    return branch(
        is_decreasing,
        lambda base, _, x: base.at_point(_MIRRORED[operation], x),
        lambda base, x, _: base.at_point(operation, x),
        base,
        x,
        x_if_decreasing,
    )
