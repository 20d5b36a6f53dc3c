"""Runs the formulas of one number within a job of vectors, with a backward pass."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np

from variate.algorithms.risk import measures
from variate.core.formulas import Formulas, Parametric
from variate.core.multivariate import Multivariate, Stream, Vectors, Work
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.multivariate.elementwise import elementwise, summed
from variate.numerics.multivariate.reverse import (
    Node,
    constant,
    gradients,
    shape_of,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import expand
from variate.runtime.tiles import Shape

# Nanoseconds for each entry of a vector parameter, to make the tables that its formulas read.
_TABLE_COST = 300
# For a discrete distribution these are step functions, whose derivatives are 0.
_STEPS = ("mode", "median", "icdf", "isf")


def on_numbers(part: Parametric, method: Callable[..., Array], *arguments: Array) -> Array:
    """`method(part, *arguments)` for scalar formulas, on each number."""
    numbers, name = (*part.block.values(), *arguments), (method, part.structure())
    return elementwise(partial(_on_parts, method, [part]), *numbers, name=name)


class Lifted(Multivariate):
    """A univariate distribution that is a part of a multivariate one, or has vector parameters.

    `scalar` holds the whole tensors. In place of a vector its formulas get one number, the place of
    an entry among the `Vectors` of the block, and a derivative in that number is one in the entry.
    While no such derivative is taken, the place lies between two entries.
    """

    event_rank = 0

    def __init__(self, scalar: Univariate, block: Mapping[str, Array] | None = None) -> None:
        self.scalar, self.block = scalar, scalar.block if block is None else block
        self.vector_sizes = {k: x.event_shape[0] for k, x in scalar.block.items() if x.event_shape}
        operations = [x for x in scalar.operations if x != "fit" or not self.vector_sizes]
        vars(self).update(
            discrete=scalar.discrete, operations=operations, declaration=scalar.declaration
        )

    @classmethod
    def of(cls, formulas: Formulas) -> Self | None:
        """Any distribution of one number, on whole tensors."""
        scalar = formulas.scalar_formulas()
        return None if scalar is None else cls(scalar)

    def bind(self, block: Mapping[str, Array]) -> Self:
        return type(self)(self.scalar, block)

    def scalar_formulas(self) -> Univariate:
        return self.scalar

    def apply(self, formula: Callable[..., Array], *arguments: Array, name: str = "") -> Array:
        """`formula(the scalar formulas, *arguments)` on each number. A named one is compiled."""
        return applied(formula, [self], arguments, name)

    def _apply_to_constants(
        self, formula: Callable[..., Array], *arguments: Array, name: str = ""
    ) -> Array:
        plain = self.bind({path: constant(x) for path, x in self.block.items()})
        return plain.apply(formula, *map(constant, arguments), name=name)

    def structure(self) -> Hashable:
        return (Lifted, self.scalar.structure()) if self.vector_sizes else self.scalar.structure()

    def event_shape(self) -> Shape:
        return ()

    def require(self, operation: str) -> None:
        self.scalar.require(operation)

    def work(self, operation: str) -> Work:
        is_risk = operation in ("expected_shortfall", "layer_mean")
        cost = self.scalar.cost_of_layer() if is_risk else self.scalar.cost(operation)
        entries = sum(self.vector_sizes.values())
        # A mode looks at every entry of a vector.
        width = 1 + entries * (operation == "mode")
        passes = 1 if operation in _STEPS else entries or 1
        work = Work(20 + cost, _TABLE_COST * entries, width, passes)
        if operation != "log_prob" or entries:
            return work
        # It holds each input and the result, and the rest only for a part of the tile.
        return work._replace(temporaries=min(len(self.block) + 4, work.temporaries))

    def differentiable(self) -> list[str]:
        of_scalars = self.scalar.differentiable()
        return [name for name in self.block if name in of_scalars or name in self.vector_sizes]

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        return self.scalar.differentiable_in_draws(())

    def statistic(self, name: str) -> Array:
        is_step = self.discrete and name in _STEPS
        return (self._apply_to_constants if is_step else self.apply)(
            lambda at: at.statistic(name), name=name
        )

    def at_point(self, operation: str, x: Array) -> Array:
        return self.apply(partial(_at_point, operation), x, name=operation)

    def log_prob(self, x: Array) -> Array:
        return self.at_point("log_prob", x)

    def is_outside(self, x: Array) -> Mask:
        """A log density of -∞ on an end, or from an overflow, still has derivatives."""
        if not any_of(is_impossible := super().is_outside(x)) or self.vector_sizes:
            return is_impossible
        return is_impossible & (self._apply_to_constants(_spans_around, x) == 0)

    def summed_log_prob(self, x: Array) -> Array:
        if self.vector_sizes:
            return super().summed_log_prob(x)
        formula = partial(_on_parts, partial(_at_point, "log_prob"), [self.scalar])
        numbers = map(self.block.get, self.scalar.block)
        return summed(formula, *numbers, x, name=("log_prob", self.scalar.structure()))

    def at_level(self, operation: str, level: Array) -> Array:
        apply = self._apply_to_constants if self.discrete else self.apply
        return apply(lambda at, level: at.at_level(operation, level), level, name=operation)

    def layer_mean(self, attachment: Array, exhaustion: Array) -> Array:
        return self.apply(measures.layer_mean, attachment, exhaustion)

    def expected_shortfall(self, level: Array) -> Array:
        return self.apply(measures.expected_shortfall, level)

    def support(self) -> Support:
        lower, upper = (self._apply_to_constants(partial(_end, side)) for side in (0, 1))
        return Support(lower, upper, self.discrete)

    def from_levels(self, levels: Array) -> Array:
        return self.apply(lambda at, levels: at.from_levels(levels), levels, name="from_levels")

    def streams(self) -> list[Stream]:
        return list(map(Stream, self.scalar.lanes()))

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.apply(lambda at, *uniforms: at.sample(uniforms), *uniforms, name="sample")

    def divergence_method(self, q: Multivariate) -> None:
        """It has no closed form of its own: its scalar formulas choose the method."""


def applied(
    formula: Callable[..., Array],
    sides: Sequence[Lifted],
    arguments: Sequence[Array],
    name: str = "",
) -> Array:
    """`formula(each side's scalar formulas, *arguments)` on each number."""
    parts: list[Parametric] = []
    numbers: list[Array] = []
    vectors: dict[int, Array] = {}
    for side in sides:
        tables = {path: Vectors(constant(side.block[path])) for path in side.vector_sizes}
        parts.append(side.scalar.bind({**side.block, **tables}) if tables else side.scalar)
        for path in parts[-1].block:
            if path in tables:
                vectors[len(numbers)] = side.block[path]
            numbers.append(
                _places(side.block[path])[..., 0] + 0.5 if path in tables else side.block[path]
            )
    numbers += arguments
    scalar = partial(_on_parts, formula, parts)
    # Formulas that read tables depend on more than their numbers.
    key = (name, *(part.structure() for part in parts)) if name and not vectors else None
    found = elementwise(scalar, *numbers, name=key)

    def pullback(position: int, g: Array) -> Array:
        # Each element is computed once for each entry of the vector, with its derivative in that.
        repeated = [expand(constant(x)) if shape_of(x) else constant(x) for x in numbers]
        places = repeated[position] = Node(_places(vectors[position]))
        return gradients(elementwise(scalar, *repeated), expand(g), {"": places})[""]

    if not any(type(x) is Node for x in vectors.values()):
        return found
    of_vectors = ((x, partial(pullback, position)) for position, x in vectors.items())
    return with_pullbacks(constant(found), (found, lambda g: g), *of_vectors)


def _places(vectors: Array) -> Array:
    values = constant(vectors)
    return np.reshape(np.arange(float(math.prod(values.shape)), like=values), values.shape)


def _on_parts(formula: Callable[..., Array], parts: Sequence[Parametric], *numbers: Array) -> Array:
    """The first numbers are the inputs of one part after another, and the rest are arguments."""
    rest = iter(numbers)
    bound = [part.bind({name: next(rest) for name in part.block}) for part in parts]
    return formula(*bound, *rest)


def _at_point(operation: str, at: Univariate, x: Array) -> Array:
    return at.at_observation(operation, x)


def _spans_around(at: Univariate, x: Array) -> Array:
    """How many of the intervals with mass hold the point."""
    return sum(
        np.where(
            Support(lower.anchor, upper.anchor, at.discrete).contains(x) & (weight > 0), 1.0, 0.0
        )
        for lower, upper, weight in at.spans()
    )


def _end(side: int, at: Univariate) -> Array:
    return at.support()[side]
