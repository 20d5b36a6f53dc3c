"""The formulas of a transformed distribution of vectors or matrices."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from math import inf, nan
from typing import Any

import numpy as np

from variate.algorithms.divergence.events import pair_method
from variate.algorithms.lifted import on_numbers
from variate.composed.event_base import EventComposed
from variate.composed.independent import IndependentFormulas
from variate.composed.maps import AffineMap, PowerMap
from variate.composed.monotone import Map
from variate.composed.stick_breaking import StickBreakingMap
from variate.composed.transformed import Transformed, transform_rules
from variate.core.multivariate import (
    COMMON_OPERATIONS,
    MOMENTS,
    Multivariate,
    PairMethod,
    Stream,
    Work,
)
from variate.core.support import Support
from variate.families.bases.classes import all_but_last, is_on_simplex
from variate.numerics.arithmetic.array import Array, Mask, all_of, any_of
from variate.numerics.multivariate.matrices import symmetric_part
from variate.numerics.multivariate.reverse import broadcast, constant, replace, select, shape_of
from variate.numerics.multivariate.vectors import every, expand, total
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.tensors import Tensor
from variate.runtime.tensors import shape_of as batch_shape_of
from variate.runtime.tiles import Shape

_STEP_COST = 30
_EXTREME = 1e140


@Transformed.implemented_for_events
class EventTransformedFormulas(EventComposed):
    """The last axes of a transform's parameters face the event, and may have length 1."""

    operations = (*COMMON_OPERATIONS, *MOMENTS, "mode", "entropy", "kl_divergence")

    def __init__(self, parts: Mapping[str, Any], inputs: Mapping[str, Tensor]) -> None:
        base = parts["base."]
        if not base.event_rank and any(isinstance(x, StickBreakingMap) for x in parts.values()):
            if not batch_shape_of(base.block):
                detail = "must have a last batch axis, with a number for each break of the stick"
                raise InvalidInput(("base",), detail)
            base = IndependentFormulas({"": base}, base.block, count=1)
        inputs = {**inputs, **{"base." + name: x for name, x in base.block.items()}}
        super().__init__({**parts, "base.": base}, inputs)
        vars(self)["event_rank"] = base.event_rank
        # The shape of an event before each step and after the last, and its free entries.
        self.shapes: list[Shape] = [base.event_shape()]
        self.frees = [base.free_entries()]
        for number, step in enumerate(self.steps):
            self._add_step(number, step)
        is_affine = all(isinstance(step, AffineMap) for step in self.steps)
        offered = {*(base.operations if is_affine else COMMON_OPERATIONS)} - {"kl_divergence"}
        if not any(step.block for step in self.steps):
            offered |= {"kl_divergence"} & {*base.operations}
        self.offer(list(offered))

    def _add_step(self, number: int, step: Any) -> None:
        shape, free, at = self.shapes[-1], self.frees[-1], f"transforms.{number}."
        if isinstance(step, StickBreakingMap):
            if len(shape) != 1 or not np.all(free):
                detail = "needs vectors whose entries are all free, and not matrices or proportions"
                raise InvalidInput(("transforms", number), detail)
            shape, free = (shape[0] + 1,), all_but_last(shape[0] + 1)
        self.take_axes(at, len(shape))
        for name in step.block:
            own = self.block[at + name].event_shape
            if any(a not in (1, b) for a, b in zip(reversed(own), reversed(shape), strict=False)):
                detail = f"ends in the shape {list(own)}, and the events have {list(shape)}"
                raise InvalidInput(("transforms", number, name), detail)
        self.shapes.append(shape)
        self.frees.append(free)

    @property
    def base(self) -> Multivariate:
        base: Multivariate = self.parts["base."]
        return base

    @property
    def steps(self) -> list[Any]:
        return list(self.parts.values())[1:]

    def event_shape(self) -> Shape:
        return self.shapes[-1]

    def free_entries(self) -> Mask:
        return self.frees[-1]

    def differentiable(self) -> list[str]:
        return [x for x in super().differentiable() if x.startswith("base.") or not self.discrete]

    def work(self, operation: str) -> Work:
        size = math.prod(self.event_shape())
        return self.base.work(operation).plus(Work(_STEP_COST * size * len(self.steps), 0, size))

    def own_rules(self) -> list[Rule]:
        return transform_rules(self.steps, self.discrete)

    def event_rules(self) -> list[Rule]:
        def has_no_negatives(number: int, names: Sequence[str], *blocks: Array) -> Mask:
            with np.errstate(all="ignore"):
                lower = (
                    self.bind(dict(zip(names, blocks, strict=True)))._support_after(number).lower
                )
            return every(self._spread(~(lower < 0), number), self.event_rank)

        rules, demand = (
            [],
            "cannot apply to negative values, which the distribution takes by this step",
        )
        for number, step in enumerate(self.steps):
            if isinstance(step, PowerMap):
                names = tuple(dict.fromkeys([f"transforms.{number}.exponent", *self.block]))
                rules.append(Rule(names, partial(has_no_negatives, number, names), demand))
        return rules

    def support(self) -> Support:
        return self._support_after(len(self.steps))

    def _support_after(self, count: int) -> Support:
        lower, upper, _ = self.base.support()
        for step in self.steps[:count]:
            if isinstance(step, StickBreakingMap):
                lower, upper = np.float64(0), np.float64(1)
            else:
                ends = [on_numbers(step, type(step).forward, x) for x in (lower, upper)]
                lower, upper = np.minimum(*ends), np.maximum(*ends)
        return Support(lower, upper, self.discrete)

    def _forward(self, x: Array) -> Array:
        for step in self.steps:
            x = (
                on_numbers(step, type(step).forward, x)
                if isinstance(step, Map)
                else step.forward(x)
            )
        return x

    def _spread(self, x: Array, number: int) -> Array:
        return broadcast(x, np.broadcast_shapes(shape_of(x), self.shapes[number]))

    def _log_jacobian(self, number: int, x: Array) -> Array:
        """That of an elementwise step, in the entries that the density is taken in."""
        step, free = self.steps[number], self.frees[number]
        terms = self._spread(on_numbers(step, type(step).log_jacobian, x), number)
        return 0.0 if self.discrete else total(replace(terms, ~free, 0.0), self.event_rank)

    def log_prob(self, y: Array) -> Array:
        rank, inside, log_jacobian = self.event_rank, np.True_, 0.0
        is_known = every(~np.isnan(constant(y)), rank)
        for number, step in reversed(list(enumerate(self.steps))):
            if isinstance(step, StickBreakingMap):
                inside = inside & is_on_simplex(y) & every(constant(y) > 0)
                y, own = step.inverse_with_log_jacobian(replace(y, ~expand(inside), 0.5))
            else:
                inside = inside & _within(constant(y), step, rank)
                y = on_numbers(step, type(step).inverse, replace(y, ~expand(inside, rank), 0.5))
                own = self._log_jacobian(number, y)
            log_jacobian = log_jacobian + own
        found = self.base.log_prob(y)
        inside = inside & (constant(found) != -inf)
        found = found - log_jacobian
        return found if all_of(inside) else select(inside, found, np.where(is_known, -inf, nan))

    def statistic(self, name: str) -> Array:
        """Every step is affine."""
        found = self._from_base(name)
        if name != "variance":
            return found
        # The base's own variance may be out of range where this one is not.
        own = constant(self.base.statistic(name))
        if not any_of(is_extreme := (own < 1 / _EXTREME) | (own > _EXTREME)):
            return found
        stddev = self._from_base("stddev")
        return select(is_extreme & (constant(stddev) > 0), stddev * stddev, found)

    def _from_base(self, name: str) -> Array:
        found = self.base.statistic(name)
        if name in ("mean", "mode"):
            return self._forward(found)
        for number, step in enumerate(self.steps):
            if name == "entropy":
                found = found + self._log_jacobian(number, np.float64(0))
            elif name == "covariance":
                scale = self._spread(step.scale, number)
                found = symmetric_part(found * expand(scale) * scale[..., None, :])
            else:
                found = (
                    found
                    * step.scale
                    * (step.scale if name == "variance" else np.sign(constant(step.scale)))
                )
        return found

    def divergence_method(self, q: Multivariate) -> PairMethod | None:
        """One map without parameters, applied to both sides, leaves the divergence as it was."""
        if not isinstance(q, EventTransformedFormulas) or any(step.block for step in self.steps):
            return None
        is_same_map = list(map(type, self.steps)) == list(map(type, q.steps))
        if not is_same_map or (method := pair_method(self.base, q.base)) is None:
            return None
        formula, work = method
        return lambda p, q: formula(p.base, q.base), work

    def from_levels(self, levels: Array) -> Array:
        # Breaking a stick adds an entry, whose level is not needed.
        return self._forward(self.base.from_levels(levels[(..., *map(slice, self.shapes[0]))]))

    def streams(self) -> list[Stream]:
        return self.base.streams()

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self._forward(self.base.sample(uniforms))


def _within(y: Array, step: Map, rank: int) -> Mask:
    return every((y > step.image[0]) & (y < step.image[1]), rank)
