from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import inf
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from variate.algorithms.risk.measures import layer_mean
from variate.composed.composition import Composition, require_distribution
from variate.composed.mixture_moments import MixtureMoments
from variate.composed.mixture_quantiles import MixtureQuantiles
from variate.composed.pieces import Pieces, pieces_of
from variate.composed.quantiles import with_quantile_derivatives
from variate.composed.statistics import Integrated
from variate.core.constraints import non_negative
from variate.core.declaration import Declaration, Parameter
from variate.core.masses import log_weighted_sum
from variate.core.operations import DENSITIES, POINTS, QUANTILES
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.immutable import read_only
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import exp, log, log1p
from variate.numerics.solvers.approximation import map_components
from variate.numerics.uniforms import Lane
from variate.runtime.conversion import LARGEST_COPIED_PARAMETER, as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.tensors import Numbers

# A tail above this is taken from the other one, or it would lose digits in its distance from 1.
_NEARLY_ALL = 0.99
_OTHER_TAIL = {"cdf": "sf", "sf": "cdf"}
_TERM_COST = 20
_NEWTON_STEPS = 12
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
                non_negative,
                "a component's share, before it is normalised",
                example=1,
                is_share=True,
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
            require_distribution(part, *place)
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


def weight_rules(names: Sequence[str]) -> list[Rule]:
    """A rule for each weight, and last the one for them all."""

    def some_is_positive(*weights: Array) -> Mask:
        return reduce(np.maximum, weights) != 0

    (rule,) = Mixture.declaration.parameters["weight"].rules()
    joint = Rule(tuple(names), some_is_positive, "must not be 0 where all the other weights are")
    return [*(rule._replace(names=(name,)) for name in names), joint]


@Mixture.implemented_by
class MixtureFormulas(MixtureQuantiles, MixtureMoments):
    operations = tuple(name for name in Integrated.operations if name != "mode")

    def own_rules(self) -> list[Rule]:
        return weight_rules(self.share_inputs())[:-1]

    def joint_rules(self) -> Iterator[Rule]:
        yield weight_rules(self.share_inputs())[-1]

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
            return of_all("icdf") + _NEWTON_STEPS * of_all("log_cdf", "log_sf", "log_prob")
        if operation in _MOMENTS or operation == "stddev":
            return of_all(*_MOMENTS[: _MOMENTS.index(operation.replace("stddev", "variance")) + 1])
        return super().cost(operation)

    def cost_of_layer(self) -> int:
        return sum(part.cost_of_layer() for part in self.parts.values())

    def lanes(self) -> list[Lane]:
        """One lane picks the component. The components share the rest, since only one draws."""
        below = ((0, *lane) for part in self.parts.values() for lane in part.lanes())
        return [(), *dict.fromkeys(below)]

    def decompose(self) -> Pieces:
        return [
            piece._replace(weight=piece.weight * share)
            for share, part in zip(self.shares, self.parts.values(), strict=True)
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

    def takes_angles(self) -> bool:
        return all(part.takes_angles() for part in self.parts.values())

    def at_observation(self, operation: str, x: Array) -> Array:
        if operation not in DENSITIES or not self.takes_angles():
            return self.at_point(operation, x)
        terms = [part.at_observation(operation, x) for part in self.parts.values()]
        return self._combined(operation, x, terms)

    def _mixed(self, operation: str, x: Array) -> Array:
        terms = [part.at_point(operation, x) for part in self.parts.values()]
        return self._combined(operation, x, terms)

    def _combined(self, operation: str, x: Array, terms: list[Array]) -> Array:
        if not operation.startswith("log_"):
            return self.average(terms)
        # Each share has a derivative in every weight, so the total is taken out of the sum.
        total = primal(self.total_weight)
        result = log_weighted_sum([weight / total for weight in self.weights], terms)
        result = where(np.isinf(primal(result)), result, result - log(self.total_weight / total))
        if not (self.discrete and tangents(result)):
            return result
        # A certain component gives masses of 0 that have derivatives, which no logarithm carries.
        pairs = zip(terms, self.parts.values(), strict=True)
        linear = operation.removeprefix("log_")
        first_mass = self.average(
            [where(t == -inf, part.at_point(linear, x), 0.0) for t, part in pairs]
        )
        factor = exp(-primal(result))
        return result + map_components(
            lambda part: where((part == 0) | (result == -inf), 0.0, part * factor), first_mass
        )

    def sample(self, uniforms: Sequence[Array]) -> Array:
        plain = self.detached()
        ends = list(accumulate(plain.weights))
        lanes = dict(zip(self.lanes(), uniforms, strict=True))
        x = _draw_from(list(plain.parts.values()), ends, lanes[()] * ends[-1], lanes)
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
        return self.average([layer_mean(part, start, stop) for part in self.parts.values()])

    def has_infinite_upper_mean(self) -> Mask:
        pairs = zip(self.weights, self.parts.values(), strict=True)
        return any_mask((weight > 0) & part.has_infinite_upper_mean() for weight, part in pairs)


def _draw_from(
    parts: list[Univariate], ends: list[Array], position: Array, lanes: dict[Lane, Array]
) -> Array:
    """A draw from the first of `parts` whose cumulative weight is past `position`."""
    if len(parts) == 1:
        return parts[0].sample([lanes[0, *lane] for lane in parts[0].lanes()])
    half = len(parts) // 2
    return branch(
        position < ends[half - 1],
        lambda parts, ends, *rest: _draw_from(parts[:half], ends[:half], *rest),
        lambda parts, ends, *rest: _draw_from(parts[half:], ends[half:], *rest),
        parts,
        ends,
        position,
        lanes,
    )
