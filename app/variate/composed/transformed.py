from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, ClassVar, Self

import numpy as np

from variate.algorithms.divergence.methods import method_for, numerical_method
from variate.algorithms.risk.measures import layer_mean
from variate.composed.chains import (
    are_affine,
    forward,
    inverse,
)
from variate.composed.composition import Composition, require_distribution
from variate.composed.entropy import mean_log_jacobian
from variate.composed.maps import AffineMap, ExpMap, PowerMap
from variate.composed.monotone import Map
from variate.composed.pieces import pieces_of
from variate.composed.statistics import Integrated
from variate.composed.transformed_points import TransformedPoints
from variate.composed.transforms import Affine, Transform
from variate.core.declaration import Declaration
from variate.core.formulas import Parametric
from variate.core.operations import POINTS, QUANTILES
from variate.core.univariate import Method, PairFormula, Univariate
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import side, square
from variate.numerics.uniforms import Lane
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule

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
        require_distribution(base, "base")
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


def transform_rules(steps: Sequence[Parametric], is_discrete: bool) -> list[Rule]:
    rules = []
    for number, step in enumerate(steps):
        own = list(step.input_rules())
        if is_discrete:
            demand = f"must be a whole number: {_STAYS_WHOLE}"
            own += [Rule((name,), lambda x: x == np.floor(x), demand) for name in step.block]
        rules += [rule.under(f"transforms.{number}.") for rule in own]
    return rules


@Transformed.implemented_by
class TransformedFormulas(TransformedPoints):
    def own_rules(self) -> list[Rule]:
        return transform_rules(self.transforms, self.discrete)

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
            lower, upper, _ = self.reach()
            first = inverse(steps, start)
            first = with_value(first, where(start > lower, primal(first), before.reach().lower))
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
