from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf, nan
from typing import Any, ClassVar, Self

import numpy as np

from variate.algorithms.risk.measures import layer_mean
from variate.composed.base import require_distribution
from variate.composed.pieces import Pieces, pieces_of, swapped
from variate.composed.statistics import Integrated, mean_log_slope
from variate.composed.transforms import (
    Affine,
    Power,
    Transform,
    are_affine,
    falls,
    forward,
    inverse,
    inverse_with_log_slope,
    log_slope,
    snapped,
)
from variate.core.boundaries import OUTSIDE, extended
from variate.core.formulas import POINTS, QUANTILES
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import exp, side, square
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.uniforms import Lane
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule

_MIRRORED = {"cdf": "sf", "sf": "cdf", "log_cdf": "log_sf", "log_sf": "log_cdf"}
_STEP_COST = 10
_THIN = 2.0**-12
_STAYS_WHOLE = "a discrete base must stay on the integers"


class Transformed(Integrated):
    """Another distribution, carried through a list of monotone transforms, first to last.

    A discrete base takes only affine transforms by whole numbers.

    >>> from variate import Exp, Exponential
    >>> print(Transformed(Exponential(3), [Exp()]).sf(2).round(9))
    0.125
    """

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
        require_distribution(base, "base")
        self.discrete = base.discrete
        parts: dict[str, Distribution | Transform] = {"base.": base}
        rules: list[Rule] = []
        for number, step in enumerate(
            [transforms] if isinstance(transforms, Transform) else transforms
        ):
            if not isinstance(step, Transform):
                raise InvalidInput(("transforms", number), "must be a transform")
            if base.discrete and not isinstance(step, Affine):
                raise InvalidInput(("transforms", number), f"must be affine: {_STAYS_WHOLE}")
            parts[at := f"transforms.{number}."] = step
            for name, parameter in step.parameters.items():
                rules += [rule.under(at) for rule in parameter.rules()]
                if base.discrete:
                    demand = f"must be a whole number: {_STAYS_WHOLE}"
                    rules.append(Rule((at + name,), lambda x: x == np.floor(x), demand))
        self._compose(parts, {}, rules, validate_args)

    def __repr__(self) -> str:
        return f"Transformed({self.base!r}, {self.transforms})"

    @property
    def base(self) -> Distribution:
        base: Distribution = self._parts["base."]
        return base

    @property
    def transforms(self) -> list[Transform]:
        return list(self._parts.values())[1:]

    def _joint_rules(self) -> Iterator[Rule]:
        def follows_no_negatives(number: int, at: Self) -> Mask:
            return ~(at._up_to(number)._support().lower < 0)

        for number, step in enumerate(self.transforms):
            if isinstance(step, Power):
                holds = partial(follows_no_negatives, number)
                demand = (
                    "cannot apply to negative values, which the distribution takes by this step"
                )
                yield self._rule(f"transforms.{number}.exponent", holds, demand)

    def _cost(self, operation: str) -> int:
        steps = _STEP_COST * len(self.transforms)
        if operation in (*POINTS, *QUANTILES, "median", "sample"):
            return self.base._cost(operation) + steps
        if operation != "mode" and are_affine(self.transforms):
            return self.base._cost(operation) + steps
        if operation == "entropy":
            return self.base._cost(operation) + len(self.transforms) * super()._cost("mean")
        return super()._cost(operation)

    def _lanes(self) -> list[Lane]:
        return self.base._lanes()

    def _up_to(self, count: int) -> Distribution:
        """The formulas of the base after its first `count` transforms."""
        if not count:
            return self.base
        shorter = self._on(**self._block)
        shorter.discrete, shorter._paths = self.discrete, self._paths
        shorter._parts = dict(list(self._parts.items())[: count + 1])
        return shorter

    def _decomposed(self) -> Pieces:
        return [piece.mapped(self.transforms) for piece in pieces_of(self.base)]

    def _at_point(self, operation: str, x: Array) -> Array:
        if self.discrete:
            return self._at_integer(operation, x)
        formula = partial(Transformed._inside, operation=operation)
        return extended(formula, self, x, self._support(), OUTSIDE[operation])

    def _inside(self, y: Array, operation: str) -> Array:
        x, log_stretch = inverse_with_log_slope(self.transforms, y)
        lower, upper, _ = self.base._support()
        start, stop = swapped(falling := falls(self.transforms), primal(lower), primal(upper))
        ends = self._support()
        x = with_value(x, where(y == ends.lower, start, where(y == ends.upper, stop, primal(x))))
        x = snapped(x, lower, upper)
        if operation in _MIRRORED:
            return _either_way(falling, self.base, operation, x, x)
        log_density = self.base._at_point("log_prob", x)
        # A density of 0 on an end may still be stretched into anything, and the limit decides.
        gap = (log_density == -inf) & (x > lower) & (x < upper)
        log_prob = where(gap, -inf, log_density - log_stretch)
        log_prob = patch_rare(log_prob, np.isinf(primal(x)), Transformed._far_out, self, primal(x))
        return log_prob if operation == "log_prob" else exp(log_prob)

    def _far_out(self, end: Array) -> Array:
        """The log density on the image of an infinite end, if it grows or falls without bound."""
        plain = self._without_slopes()
        tails = (plain.base._at_level(name, np.float64(1e-3)) for name in QUANTILES)
        reach = side(end) * sum(map(abs, tails))
        near, far = (
            plain.base._at_point("log_prob", x) - log_slope(plain.transforms, x)
            for x in (reach * 2.0**20, reach * 2.0**30)
        )
        steady = abs(far - near) < 2.0**-16 * abs(reach) + 1e-3
        return where(far == -inf, -inf, where(steady, nan, (far - near) * inf))

    def _at_integer(self, operation: str, y: Array) -> Array:
        x = inverse(self.transforms, y)
        if operation in _MIRRORED:
            return _either_way(falls(self.transforms), self.base, operation, x, np.ceil(x) - 1)
        return self.base._at_point(operation, x)

    def _quantile(self, level: Array, upper: bool) -> Array:
        def reversed_order(base: Distribution, level: Array) -> Array:
            # Where the CDF is flat at the level, the least y comes from the far side of that.
            past = with_value(level, np.nextafter(narrow(primal(level)), 1.0 if upper else 0.0))
            x = base._at_level(QUANTILES[not upper], past if base.discrete else level)
            if base.discrete or not self._has_mixture():
                return x
            far = base._at_level(QUANTILES[not upper], past)
            return where(base._at_point("log_prob", primal(x + far) / 2) == -inf, far, x)

        def same_order(base: Distribution, level: Array) -> Array:
            return base._at_level(QUANTILES[upper], level)

        x = branch(falls(self.transforms), reversed_order, same_order, self.base, level)
        return forward(self.transforms, x)

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        return forward(self.transforms, self.base._sample(uniforms))

    def _affine_ending(self) -> tuple[Distribution, list[Transform], Array]:
        """The distribution before the affine transforms at the end, those, and their factor."""
        steps, count, factor = self.transforms, len(self.transforms), np.float64(1)
        while count and isinstance(step := steps[count - 1], Affine):
            count, factor = count - 1, factor * step.scale
        return self._up_to(count), steps[count:], factor

    def _ends_affinely(self) -> bool:
        return are_affine(self.transforms[-1:])

    def _mean(self) -> Array:
        if not self._ends_affinely():
            return super()._mean()
        before, steps, _ = self._affine_ending()
        return forward(steps, before._mean())

    def _variance(self) -> Array:
        if not self._ends_affinely():
            return super()._variance()
        before, _, factor = self._affine_ending()
        return square(factor) * before._variance()

    def _skewness(self) -> Array:
        if not self._ends_affinely():
            return super()._skewness()
        before, _, factor = self._affine_ending()
        return side(factor) * before._skewness()

    def _excess_kurtosis(self) -> Array:
        if not self._ends_affinely():
            return super()._excess_kurtosis()
        return self._affine_ending()[0]._excess_kurtosis()

    def _layer(self, start: Array, stop: Array) -> Array:
        def stretched(self: Self, start: Array, stop: Array) -> Array:
            before, steps, factor = self._affine_ending()
            stop = where(stop < inf, inverse(steps, stop), inf)
            return factor * layer_mean(before, inverse(steps, start), stop)

        if not self._ends_affinely():
            return super()._layer(start, stop)
        # The ends of a thin layer would lose its width on their way back.
        keeps_width = stop - start > _THIN * abs(start)
        rises = self._affine_ending()[2] > 0
        return branch(rises & keeps_width, stretched, Integrated._layer, self, start, stop)

    def _entropy(self) -> Array:
        """The base's entropy, and the mean logarithm of each transform's slope."""
        entropy = self.base._entropy()
        for count, step in enumerate(() if self.discrete else self.transforms):
            entropy = entropy + mean_log_slope(self._up_to(count), step)
        return entropy


def _either_way(
    falling: Mask, base: Distribution, operation: str, x: Array, x_if_falling: Array
) -> Array:
    return branch(
        falling,
        lambda base, _, x: base._at_point(_MIRRORED[operation], x),
        lambda base, x, _: base._at_point(operation, x),
        base,
        x,
        x_if_falling,
    )
