from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import inf
from operator import add
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from variate.algorithms.risk.measures import layer_mean
from variate.composed.base import by_smaller_tail
from variate.composed.composition import Composition, require_univariate
from variate.composed.pieces import Pieces, pieces_of
from variate.composed.quantiles import discrete_quantile, root_of, with_quantile_derivatives
from variate.composed.statistics import Integrated, stddev_power
from variate.core.constraints import non_negative
from variate.core.declaration import Declaration, Parameter
from variate.core.masses import log_weighted_sum, weighted_sum
from variate.core.operations import POINTS, QUANTILES
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.immutable import read_only
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import LOG_2, exp, log, log1p, square
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.caching import lazy_property
from variate.numerics.solvers.approximation import map_components
from variate.numerics.uniforms import Lane
from variate.runtime.conversion import LARGEST_COPIED_PARAMETER, as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.tensors import Numbers

# A tail above this is taken from the other one, or it would lose digits in its distance from 1.
_NEARLY_ALL = 0.99
_OTHER_TAIL = {"cdf": "sf", "sf": "cdf"}
_FAR = 2.0**-10
_TERM_COST = 20
_STEPS_TO_A_ROOT = 12
# How many of a component's statistics each of the mixture's takes.
_MOMENTS = ("mean", "variance", "skewness", "excess_kurtosis")


class Component(NamedTuple):
    """One distribution of a mixture, with its weight."""

    weight: Any
    distribution: Distribution


class Mixture(Composition):
    """One of several distributions, chosen at random in proportion to their weights.

    The components are all continuous or all discrete.

    >>> from variate import Poisson
    >>> inflated = Mixture([(1, Poisson(0)), (3, Poisson(4))])
    >>> print(inflated.mean, inflated.variance, inflated.icdf(0.25))
    3.0 6.0 0.0
    """

    declaration = Declaration(
        "mixture",
        {
            "weight": Parameter(
                non_negative, "a component's share, before it is normalised", example=1
            )
        },
    )
    support_text = "the union of the components'"
    example: ClassVar[Mapping[str, Any]] = {
        "components": [
            {"weight": 3, "distribution": {"family": "laplace", "loc": 0, "scale": 1}},
            {"weight": 1, "distribution": {"family": "pareto", "scale": 1, "alpha": 5}},
        ]
    }

    def __init__(
        self,
        components: Sequence[tuple[Numbers, Distribution]],
        validate_args: bool | None = None,
    ) -> None:
        if not components:
            raise InvalidInput(("components",), "must have at least one component")
        checked = []
        for number, (weight, part) in enumerate(components):
            place = "components", number, "distribution"
            require_univariate(part, *place)
            if part.discrete != components[0][1].discrete:
                kinds = ("discrete", "continuous")[:: 1 if part.discrete else -1]
                why = "no one density describes both"
                raise InvalidInput(place, "is {}, and the first is {}: ".format(*kinds) + why)
            name = f"components.{number}.weight"
            checked.append(
                Component(as_tensor(name, weight, copy_up_to=LARGEST_COPIED_PARAMETER), part)
            )
        self._initialise({"components": tuple(checked)}, validate_args)

    @property
    def components(self) -> list[Component]:
        return [Component(read_only(x), part) for x, part in self._arguments["components"]]

    def __repr__(self) -> str:
        pairs = (f"({weight}, {part!r})" for weight, part in self.components)
        return f"Mixture([{', '.join(pairs)}])"


@Mixture.implemented_by
class MixtureFormulas(Integrated):
    operations = tuple(name for name in Integrated.operations if name != "mode")

    def own_rules(self) -> list[Rule]:
        (rule,) = self.declaration.parameters["weight"].rules()
        return [rule._replace(names=(name,)) for name in self.share_inputs()]

    def joint_rules(self) -> Iterator[Rule]:
        def some_is_positive(*weights: Array) -> Mask:
            return reduce(np.maximum, weights) != 0

        demand = "must not be 0 where all the other weights are"
        yield Rule(tuple(self.share_inputs()), some_is_positive, demand)

    def share_inputs(self) -> Sequence[str]:
        return [f"components.{number}.weight" for number in range(len(self.parts))]

    def is_integer_valued(self, name: str) -> bool:
        return False

    def has_mixture(self) -> bool:
        return True

    def cost(self, operation: str) -> int:
        def of_all(*operations: str) -> int:
            parts = self.parts.values()
            return sum(part.cost(name) + _TERM_COST for part in parts for name in operations)

        if operation in POINTS or operation == "sample":
            return of_all(operation)
        if operation in (*QUANTILES, "median"):
            return of_all("icdf") + _STEPS_TO_A_ROOT * of_all("log_cdf", "log_sf", "log_prob")
        if operation in _MOMENTS or operation == "stddev":
            return of_all(*_MOMENTS[: _MOMENTS.index(operation.replace("stddev", "variance")) + 1])
        return super().cost(operation)

    def cost_of_layer(self) -> int:
        return sum(part.cost_of_layer() for part in self.parts.values())

    def lanes(self) -> list[Lane]:
        """One lane picks the component. The components share the rest, since only one draws."""
        below = ((0, *lane) for part in self.parts.values() for lane in part.lanes())
        return [(), *dict.fromkeys(below)]

    @lazy_property
    def _weights(self) -> list[Array]:
        return [self.block[name] for name in self.share_inputs()]

    @lazy_property
    def _total(self) -> Array:
        return reduce(add, self._weights)

    @lazy_property
    def _shares(self) -> list[Array]:
        return [weight / self._total for weight in self._weights]

    def _average(self, terms: Sequence[Array]) -> Array:
        # Dividing last keeps the average of ones at exactly 1.
        return weighted_sum(self._weights, terms) / self._total

    def decompose(self) -> Pieces:
        return [
            piece._replace(weight=piece.weight * share)
            for share, part in zip(self._shares, self.parts.values(), strict=True)
            for piece in pieces_of(part)
        ]

    def at_point(self, operation: str, x: Array) -> Array:
        def from_the_rest(self: Self, x: Array) -> Array:
            rest = self._mixed(_OTHER_TAIL[tail], x)
            return 1 - rest if tail == operation else log1p(-rest)

        result, tail = self._mixed(operation, x), operation.removeprefix("log_")
        if tail == "prob":
            return result
        nearly_all = _NEARLY_ALL if tail == operation else _NEARLY_ALL - 1
        return patch(result, result > nearly_all, from_the_rest, self, x)

    def _mixed(self, operation: str, x: Array) -> Array:
        terms = [part.at_point(operation, x) for part in self.parts.values()]
        if not operation.startswith("log_"):
            return self._average(terms)
        # Each share has a slope in every weight, so the total is taken out of the sum.
        total = primal(self._total)
        result = log_weighted_sum([weight / total for weight in self._weights], terms)
        result = where(np.isinf(primal(result)), result, result - log(self._total / total))
        if not (self.discrete and tangents(result)):
            return result
        # A certain component gives masses of 0 that have slopes, which no logarithm carries.
        pairs = zip(terms, self.parts.values(), strict=True)
        linear = operation.removeprefix("log_")
        leak = self._average([where(t == -inf, part.at_point(linear, x), 0.0) for t, part in pairs])
        factor = exp(-primal(result))
        return result + map_components(
            lambda part: where((part == 0) | (result == -inf), 0.0, part * factor), leak
        )

    def quantile(self, level: Array, upper: bool) -> Array:
        if self.discrete:
            return discrete_quantile(self, level, upper, *self._bracket(level, upper))
        return by_smaller_tail(MixtureFormulas._continuous_quantile, self, level, upper)

    def _bracket(self, level: Array, upper: bool) -> tuple[Array, Support]:
        """A guess, and two bounds: a quantile lies among those of the components."""
        found = [part.at_level(QUANTILES[upper], level) for part in self.parts.values()]
        pairs = list(zip(self._weights, found, strict=True))
        lower = reduce(np.minimum, (where(weight > 0, x, inf) for weight, x in pairs))
        top = reduce(np.maximum, (where(weight > 0, x, -inf) for weight, x in pairs))
        # Far out, the component with the heaviest tail has nearly all the say.
        guess = where(level < 0.01, top if upper else lower, self._average(found))
        guess = np.minimum(np.maximum(guess, lower), top)
        guess = np.minimum(np.maximum(where(np.isnan(guess), 0.0, guess), -1e308), 1e308)
        return np.floor(guess) if self.discrete else guess, Support(lower, top)

    def _continuous_quantile(self, share: Array, upper: bool) -> Array:
        def imbalance(x: Array, plain: Self, share: Array) -> tuple[Array, Array]:
            return plain._residual(x, share, upper)

        def solved(plain: Self, share: Array, guess: Array, ends: Support) -> Array:
            return root_of(imbalance, guess, ends, plain, share)

        plain = self.detached()
        guess, ends = plain._bracket(primal(share), upper)
        x = patch(ends.lower, ends.lower != ends.upper, solved, plain, primal(share), guess, ends)
        if not any(map(tangents, (share, *self.block.values()))):
            return x
        return with_quantile_derivatives(self, x, upper, share)

    def _residual(self, x: Array, share: Array, upper: bool) -> tuple[Array, Array]:
        """How the tail at `x` compares with `share`, and Newton's step to where they are equal.

        A component that lies mostly in the tail counts as its weight less its other tail. So both
        sides are sums of small terms, which keep their digits in a valley between components.
        """
        own, other = ("log_sf", "log_cdf") if upper else ("log_cdf", "log_sf")
        passed, tails, densities = [], [], []
        for part in self.parts.values():
            tail = part.at_point(own, x)
            passed.append(tail > -LOG_2)
            tails.append(patch(tail, passed[-1], type(part).at_point, part, other, x))
            densities.append(part.at_point("log_prob", x))

        behind = self._average([mask * 1.0 for mask in passed])
        ahead = behind - share
        sides = []
        for is_passed, spare in ((False, ahead), (True, -ahead)):
            pairs = zip(passed, self._shares, strict=True)
            weights = [where(mask == is_passed, weight, 0.0) for mask, weight in pairs]
            total = log_add_exp(log_weighted_sum(weights, tails), log(np.maximum(spare, 0.0)))
            sides.append((total, exp(log_weighted_sum(weights, densities) - total)))
        (gain, rise), (loss, fall) = sides
        excess = where(gain == loss, 0.0, loss - gain if upper else gain - loss)
        # While whole components are still to be passed, the plain difference takes longer strides.
        far = (behind > 0) & (abs(ahead) > _FAR * share)
        stride = (exp(loss) - exp(gain)) / (rise * exp(gain) + fall * exp(loss))
        return excess, where(far, -stride if upper else stride, -excess / (rise + fall))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        plain = self.detached()
        ends = list(accumulate(plain._weights))
        lanes = dict(zip(self.lanes(), uniforms, strict=True))
        x = _drawn(list(plain.parts.values()), ends, lanes[()] * ends[-1], lanes)
        if not any(map(tangents, self.block.values())):
            return x
        return branch(
            plain._mixed("cdf", x) > 0.5,
            lambda mixture, x: with_quantile_derivatives(mixture, x, upper=True),
            lambda mixture, x: with_quantile_derivatives(mixture, x, upper=False),
            self,
            x,
        )

    def layer(self, start: Array, stop: Array) -> Array:
        return self._average([layer_mean(part, start, stop) for part in self.parts.values()])

    def has_infinite_upper_mean(self) -> Mask:
        pairs = zip(self._weights, self.parts.values(), strict=True)
        return any_mask((weight > 0) & part.has_infinite_upper_mean() for weight, part in pairs)

    @lazy_property
    def _means(self) -> list[Array]:
        return [part.mean() for part in self.parts.values()]

    @lazy_property
    def _variances(self) -> list[Array]:
        return [part.variance() for part in self.parts.values()]

    @lazy_property
    def _offsets(self) -> list[Array]:
        mean = self.mean()
        return [each - mean for each in self._means]

    def mean(self) -> Array:
        return self._average(self._means)

    def variance(self) -> Array:
        terms = [v + square(d) for v, d in zip(self._variances, self._offsets, strict=True)]
        return where(np.isinf(primal(self.mean())), inf, self._average(terms))

    def skewness(self) -> Array:
        columns = zip(self._cumulants(3), self._variances, self._offsets, strict=True)
        third = self._average([k3 + d * (3 * v + square(d)) for k3, v, d in columns])
        return third / stddev_power(3, self.variance())

    def excess_kurtosis(self) -> Array:
        within, between = map(self._average, (self._variances, list(map(square, self._offsets))))
        terms = []
        columns = self._cumulants(4), self._cumulants(3), self._variances, self._offsets
        for k4, k3, v, d in zip(*columns, strict=True):
            spread = v - within
            terms.append(k4 + 4 * k3 * d + 3 * spread * (spread + 2 * d * d) + square(d * d))
        fourth = self._average(terms) - 3 * square(between)
        return fourth / stddev_power(4, self.variance())

    def _cumulants(self, order: int) -> list[Array]:
        def of(part: Univariate, mean: Array, variance: Array) -> Array:
            shape = part.skewness() if order == 3 else part.excess_kurtosis()
            cumulant = shape * stddev_power(order, variance)
            # A certain value has no shape. It starts to spread by leaking to the next integer.
            sign = where(mean > part.support().lower, -1.0, 1.0) if order == 3 else 1.0
            return where(variance == 0, sign * variance, cumulant)

        return list(map(of, self.parts.values(), self._means, self._variances))


def _drawn(
    parts: list[Univariate], ends: list[Array], position: Array, lanes: dict[Lane, Array]
) -> Array:
    """A draw from the first of `parts` whose cumulative weight is past `position`."""
    if len(parts) == 1:
        return parts[0].sample([lanes[0, *lane] for lane in parts[0].lanes()])
    half = len(parts) // 2
    return branch(
        position < ends[half - 1],
        lambda parts, ends, *rest: _drawn(parts[:half], ends[:half], *rest),
        lambda parts, ends, *rest: _drawn(parts[half:], ends[half:], *rest),
        parts,
        ends,
        position,
        lanes,
    )
