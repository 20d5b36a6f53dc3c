"""Makes a vector or a matrix of independent variables from a batch."""

import math
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, ClassVar

import numpy as np

from variate.algorithms.divergence.events import pair_method
from variate.composed.composition import Composition, require_distribution
from variate.composed.event_base import EventComposed
from variate.core.constraints import non_negative_integer
from variate.core.declaration import Declaration, Parameter
from variate.core.multivariate import (
    COMMON_OPERATIONS,
    MOMENTS,
    Multivariate,
    PairMethod,
    Stream,
    Work,
)
from variate.core.support import Support
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.multivariate.matrices import diagonal_matrix
from variate.numerics.multivariate.reverse import Node, broadcast, constant, replace, shape_of
from variate.numerics.multivariate.vectors import total
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tensors import shape_of as batch_shape_of
from variate.runtime.tiles import Shape

COUNT = "reinterpreted_batch_ndims"


class Independent(Composition):
    """A batch of distributions as one of vectors or matrices, whose entries are independent.

    Its draws are those of the base, and its log density is the sum of the base's.

    >>> from variate import Laplace
    >>> print(Independent(Laplace([0, 1], 0.5), 1).log_prob([[0, 0], [1, 3]]))
    [-2. -6.]
    """

    declaration = Declaration(
        "independent",
        {
            COUNT: Parameter(
                non_negative_integer,
                "how many of the base's last batch axes become event axes: one number",
                example=1,
            )
        },
    )
    support_text = "the product of the base's"
    example: ClassVar[Mapping[str, Any]] = {
        "base": {"family": "normal", "loc": [0, 1], "scale": 1},
        COUNT: 1,
    }

    def __init__(
        self, base: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        require_distribution(base, "base")
        count = self.declaration.tensors({COUNT: reinterpreted_batch_ndims})
        self._initialise({"base": base, **count}, validate_args)

    def __repr__(self) -> str:
        return f"Independent({self.base!r}, {self.reinterpreted_batch_ndims})"

    @property
    def base(self) -> Distribution:
        base: Distribution = self._arguments["base"]
        return base

    @property
    def reinterpreted_batch_ndims(self) -> int:
        return int(self.parameter(COUNT))


@Independent.implemented_by
@Independent.implemented_for_events
class IndependentFormulas(EventComposed):
    operations = (*COMMON_OPERATIONS, *MOMENTS, "mode", "entropy", "kl_divergence")

    def __init__(
        self, parts: Mapping[str, Any], inputs: Mapping[str, Tensor], count: int | None = None
    ) -> None:
        super().__init__(parts, inputs)
        (at,) = parts
        batch = batch_shape_of(self.base.block)
        count = _checked_count(inputs[COUNT], batch) if count is None else count
        self.axes = batch[len(batch) - count :]
        if not all(self.axes):
            raise InvalidInput(("base",), f"has an empty axis among the last of {list(batch)}")
        self.take_axes(at, count)
        vars(self)["event_rank"] = count + self.base.event_rank
        has_covariance = self.event_rank == 1 and (count or "covariance" in self.base.operations)
        inherited = [name for name in self.base.operations if name != "covariance"]
        self.offer(inherited + ["covariance"] * bool(has_covariance))

    @property
    def base(self) -> Multivariate:
        base: Multivariate = next(iter(self.parts.values()))
        return base

    def event_shape(self) -> Shape:
        return self.axes + self.base.event_shape()

    def require(self, operation: str) -> None:
        super().require(operation)
        self.base.require("variance" if operation == "covariance" else operation)

    def work(self, operation: str) -> Work:
        return self._repeated(
            self.base.work("variance" if operation == "covariance" else operation)
        )

    def _repeated(self, work: Work) -> Work:
        count = math.prod(self.axes)
        return Work(
            count * work.cost,
            count * work.parameter_cost,
            count * max(work.width, work.passes),
            work.passes,
            work.temporaries,
        )

    def free_entries(self) -> Mask:
        return self.base.free_entries()

    def support(self) -> Support:
        return self.base.support()

    def statistic(self, name: str) -> Array:
        if name == "covariance" and self.axes:
            return diagonal_matrix(self._spread(self.base.statistic("variance")))
        found = self.base.statistic(name)
        return self._summed(found) if name == "entropy" else found

    def log_prob(self, x: Array) -> Array:
        if not self.axes:
            return self.base.log_prob(x)
        found = total(self.base.summed_log_prob(x), len(self.axes) - 1)
        value = constant(found)
        if (whole := np.sum(value)) > -inf or (whole == -inf and type(found) is not Node):
            return found
        # One entry without density leaves the event none, even beside an infinite density.
        if np.isnan(whole):
            least = np.min(constant(self.base.log_prob(x)), axis=self._own_axes)
            found = replace(found, np.isnan(value) & (least == -inf), -inf)
        if type(found) is not Node:
            return found
        return replace(found, (value == -inf) & self.is_outside(constant(x)), -inf)

    def is_outside(self, x: Array) -> Mask:
        return np.any(self.base.is_outside(x), axis=self._own_axes)

    @property
    def _own_axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.axes), 0))

    def divergence_method(self, q: Multivariate) -> PairMethod | None:
        if not isinstance(q, IndependentFormulas) or q.axes != self.axes:
            return None
        if (method := pair_method(self.base, q.base)) is None:
            return None
        formula, work = method
        return lambda p, q: self._summed(formula(p.base, q.base)), self._repeated(work)

    def from_levels(self, levels: Array) -> Array:
        return self.base.from_levels(levels)

    def streams(self) -> list[Stream]:
        return [Stream(lane, self.axes + shape) for lane, shape in self.base.streams()]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.base.sample(uniforms)

    def _spread(self, x: Array) -> Array:
        return broadcast(x, np.broadcast_shapes(shape_of(x), self.axes))

    def _summed(self, x: Array) -> Array:
        return total(self._spread(x), len(self.axes))


def _checked_count(count: Tensor, batch: Shape) -> int:
    if not isinstance(count, Dense) or count.shape or count.values not in range(len(batch) + 1):
        detail = f"must be one whole number from 0 to {len(batch)}"
        raise InvalidInput((COUNT,), f"{detail}: the base has the batch shape {list(batch)}")
    return int(count.values)
