"""The interface of a distribution whose outcomes or parameters are vectors or matrices."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any, ClassVar, NamedTuple

import numpy as np

from variate.core.formulas import Formulas
from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.multivariate.elementwise import exp
from variate.numerics.multivariate.reverse import (
    Node,
    constant,
    select,
    with_gradient_of,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import every, expand, total
from variate.numerics.uniforms import Lane
from variate.runtime.errors import InvalidInput
from variate.runtime.events import MOST_TEMPORARIES
from variate.runtime.rules import Rule
from variate.runtime.tiles import Shape

# What every one of them has.
COMMON_OPERATIONS = ("log_prob", "prob", "sample", "evaluate", "log_likelihood")
MOMENTS = ("mean", "variance", "stddev", "covariance")

# In a fit an index decides how many classes there are, so a huge one must not take all the memory.
MOST_CLASSES = 2**20

# Nanoseconds for each number of an event, in a formula of a few special functions.
_NUMBER_COST = 40
# A density below the first of these goes through the backward pass times the second.
_LOG_TINY, _LOG_BOOST = -620.0, 680.0


class Stream(NamedTuple):
    """The uniforms that each draw reads from one lane.

    If the shape holds w numbers, draw i reads the lane's words from i·w on, in row-major order.
    """

    lane: Lane
    shape: Shape = ()


@dataclass(frozen=True)
class Vectors:
    """A block of a vector parameter, as scalar formulas are bound to it before they compute."""

    numbers: Array


class Work(NamedTuple):
    """Estimates for admission and for the size of a tile."""

    # Nanoseconds for each element of the result, and for each set of parameters.
    cost: int
    parameter_cost: int = 0
    # The numbers that each element's temporaries have, beside those of the parameters.
    width: int = 1
    # How many times a backward pass takes each element through the formulas.
    passes: int = 1
    # How many arrays as large as an input the formula may hold at once. Fewer allow a larger tile.
    temporaries: int = MOST_TEMPORARIES

    def plus(self, other: "Work") -> "Work":
        costs = self.cost + other.cost, self.parameter_cost + other.parameter_cost
        return Work(*costs, *map(max, self[2:], other[2:]))


# A function of the formulas of p and of q, both on one block, and its work.
PairMethod = tuple[Callable[[Any, Any], Array], Work]


class Sample(NamedTuple):
    """The rows that a fit uses, with their positive weights and their numbers among those given."""

    values: Array
    weights: Array
    rows: Array

    @property
    def n(self) -> float:
        return float(self.weights.sum())

    def mean(self, terms: Array) -> Array:
        return self.weights @ terms / self.n

    def require(self, holds: Mask, demand: str) -> None:
        """Refuse the first row in which a condition fails."""
        if not np.all(holds):
            is_fine = np.reshape(holds, (len(self.rows), -1)).all(axis=1)
            raise InvalidInput(("value", int(self.rows[np.argmin(is_fine)])), demand)


class EventEstimate(NamedTuple):
    """The maximum of a likelihood, and how many free numbers it has.

    `covariance` computes that of each pair of estimates that has one, with the axes of both.
    """

    parameters: dict[str, Array]
    standard_error: dict[str, Array]
    degrees_of_freedom: int
    covariance: Callable[[], dict[tuple[str, str], Array]]


class Multivariate(Formulas):
    """What a family writes, on the operations of `numerics/multivariate`.

    An input's block has its own batch axes and then its event axes, and blocks broadcast. An input
    that is differentiated is a `Node`. A result may be in any shape that broadcasts to its own.
    Hooks that are marked "whole" are called on the instance that holds the whole tensors.
    """

    operations: ClassVar[Sequence[str]] = COMMON_OPERATIONS
    event_rank: ClassVar[int] = 1
    # Where the family has its mass, in words. `bounds` are those of each entry.
    support_text: ClassVar[str] = ""
    # `Work.temporaries`, for the operations that have few.
    temporaries: ClassVar[Mapping[str, int]] = {}
    # For `fit`: `estimate(sample, fixed)`, and the parameters that may be fixed. It is a static
    # method, unless it needs a start, and then it is called on the whole.
    estimate: ClassVar[Callable[..., EventEstimate]]
    fixable: ClassVar[Sequence[str]] = ()
    is_fitted_from_start: ClassVar[bool] = False

    @abstractmethod
    def event_shape(self) -> Shape:
        """Whole. It refuses event sizes that disagree."""

    @abstractmethod
    def streams(self) -> list[Stream]:
        """Whole. `sample` gets the uniforms of each, in this order. Never change them."""

    def work(self, operation: str) -> Work:
        """Whole."""
        size = math.prod(self.event_shape())
        cost = self.costs.get(operation, _NUMBER_COST) * size + _NUMBER_COST
        return Work(cost, 0, size, temporaries=self.temporaries.get(operation, MOST_TEMPORARIES))

    def cost(self, operation: str) -> int:
        return self.work(operation).cost

    def differentiable(self) -> list[str]:
        known = self.declaration.parameters
        return [x for x in self.block if x in known and not known[x].constraint.integer]

    def log_prob(self, x: Array) -> Array:
        """The log density at any `x`. It is -∞ outside the support, with a gradient of 0."""
        raise NotImplementedError

    def is_outside(self, x: Array) -> Mask:
        """Whether a constant point is outside the support, where every derivative is 0."""
        return constant(self.log_prob(x)) == -inf

    def summed_log_prob(self, x: Array) -> Array:
        """The sum of `log_prob` along the last batch axis of `x`."""
        return total(self.log_prob(x))

    def at_point(self, operation: str, x: Array) -> Array:
        logs = self.log_prob(x)
        if operation != "prob":
            return logs
        found, value = exp(logs), constant(logs)
        if type(logs) is not Node or not any_of(is_tiny := (value < _LOG_TINY) & (value > -inf)):
            return found
        # A density can underflow where its derivatives do not. So that one goes back through the
        # formula boosted, and is scaled down again only at the inputs.
        damped = self.bind({name: _damped(block) for name, block in self.block.items()})
        boosted = exp(select(is_tiny, damped.log_prob(_damped(x)), 0.0) + _LOG_BOOST)
        return select(is_tiny, with_gradient_of(boosted, constant(found)), found)

    def support(self) -> Support:
        """The least and greatest value of each entry."""
        ends = [
            expand(getattr(self, end), self.event_rank) if isinstance(end, str) else np.float64(end)
            for end in self.bounds[:2]
        ]
        return Support(ends[0], ends[1], self.discrete)

    def class_count(self) -> int:
        """Whole. K if every outcome is an index below K, and otherwise 0."""
        return 0

    def free_entries(self) -> Mask:
        """Whole. The entries that a density is taken in. They determine the others."""
        return np.True_

    def divergence_method(self, q: "Multivariate") -> PairMethod | None:
        """Whole. KL(p ‖ q) as a function of both formulas, if the pair has a closed form."""
        if not isinstance(q, self.divergence_kind()):
            return None
        work = self.work("kl_divergence").plus(q.work("kl_divergence"))
        return lambda p, q: p.divergence(q), work

    def divergence_kind(self) -> type["Multivariate"]:
        """The formulas that `divergence(q)` takes, in a family that has that method."""
        return type(self)

    def event_rules(self) -> list[Rule]:
        """Whole. The conditions on whole vectors and matrices, beside those on their entries."""
        return []

    def input_rules(self) -> Sequence[Rule]:
        known = self.declaration.parameters
        return [*self.declaration.rules([x for x in self.block if x in known]), *self.event_rules()]

    @classmethod
    def fit_cost(cls, size: int) -> int:
        """Nanoseconds for one fit of vectors of this length, apart from the work on its rows."""
        return cls.costs.get("fit", 1_000_000) + _NUMBER_COST * size

    @classmethod
    def derived_inputs(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Tensors that are computed once from the parameters, and that every block then has."""
        return {}


def _damped(x: Array) -> Array:
    return with_pullbacks(constant(x), (x, lambda g: g * math.exp(-_LOG_BOOST)))


def within_support(
    formula: Callable[[Array], Array], x: Array, inside: Mask, safe_point: Array, rank: int = 1
) -> Array:
    """A log density for any `x`, from a formula that sees only points `inside` the support."""
    if all_of(inside):
        return formula(x)
    found = formula(select(expand(inside, rank), x, safe_point))
    return select(inside, found, np.where(every(~np.isnan(constant(x)), rank), -inf, nan))


def at_finite(
    formula: Callable[[Array], Array],
    x: Array,
    safe_point: Array,
    slower: Callable[[Array], Array] | None = None,
) -> Array:
    """`within_support` for a distribution on all vectors. A `slower` formula overflows less."""
    # A point that is not finite shows in the result, which has fewer numbers to look through.
    if np.isfinite(np.sum(constant(found := formula(x)))):
        return found
    return within_support(slower or formula, x, every(np.isfinite(constant(x))), safe_point)
