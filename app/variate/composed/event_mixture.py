"""The formulas of a mixture that has a multivariate component."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from math import inf
from operator import add
from typing import Any

import numpy as np

from variate.composed.event_base import EventComposed
from variate.composed.mixture import Mixture, weight_rules
from variate.core.multivariate import COMMON_OPERATIONS, MOMENTS, Multivariate, Stream, Work
from variate.core.support import Support
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.chances import FromWeights
from variate.numerics.multivariate.elementwise import exp, log, sqrt
from variate.numerics.multivariate.reverse import concatenate, constant, replace, select, shape_of
from variate.numerics.multivariate.vectors import (
    expand,
    inner,
    largest,
    one_hot,
    running_total,
    total,
)
from variate.runtime.errors import InvalidInput
from variate.runtime.events import MOST_TEMPORARIES
from variate.runtime.rules import Rule
from variate.runtime.tensors import Tensor
from variate.runtime.tiles import Shape

# A component of weight 0 counts only in that weight's derivative, and must not overflow the sum.
_LARGEST_EXPONENT = 700.0
_EXTREME = 1e280


@Mixture.implemented_for_events
class EventMixtureFormulas(EventComposed):
    operations = (*COMMON_OPERATIONS, *MOMENTS)

    def __init__(self, parts: Mapping[str, Any], inputs: Mapping[str, Tensor]) -> None:
        super().__init__(parts, inputs)
        first, *_ = self.components
        for number, part in enumerate(self.components):
            place = "components", number, "distribution"
            if (shape := part.event_shape()) != first.event_shape():
                detail = f"has events of shape {list(shape)}, and the first"
                raise InvalidInput(place, f"{detail} of {list(first.event_shape())}")
            if np.any(part.free_entries() != first.free_entries()):
                detail = "has a support of another dimension than the first's"
                raise InvalidInput(place, f"{detail}: no one density describes both")
        vars(self)["event_rank"] = first.event_rank
        self.offer([x for x in self.operations if all(x in y.operations for y in self.components)])

    @property
    def components(self) -> list[Multivariate]:
        return list(self.parts.values())

    def own_differentiable(self) -> list[str]:
        return [f"components.{number}.weight" for number in range(len(self.parts))]

    def own_rules(self) -> list[Rule]:
        return weight_rules(self.own_differentiable())

    def event_shape(self) -> Shape:
        return self.components[0].event_shape()

    def free_entries(self) -> Mask:
        return self.components[0].free_entries()

    def work(self, operation: str) -> Work:
        works = [part.work(operation) for part in self.components]
        found = reduce(Work.plus, works)
        # A backward pass keeps the temporaries of all the components.
        return found._replace(
            width=found.width * (1 + len(self.parts) // 4),
            temporaries=min(sum(work.temporaries for work in works), MOST_TEMPORARIES),
        )

    @lazy_property
    def _chances(self) -> FromWeights:
        return FromWeights(concatenate([expand(self.block[x]) for x in self.own_differentiable()]))

    def support(self) -> Support:
        lowers, uppers, _ = zip(*(part.support() for part in self.components), strict=True)
        lower = reduce(np.minimum, self._where_weighted(lowers, inf, self.event_rank))
        upper = reduce(np.maximum, self._where_weighted(uppers, -inf, self.event_rank))
        return Support(lower, upper, self.discrete)

    def _where_weighted(self, terms: Sequence[Array], other: float, rank: int) -> list[Array]:
        is_masked = self._chances.is_masked
        return [replace(x, expand(is_masked[..., k], rank), other) for k, x in enumerate(terms)]

    def _average(self, terms: Sequence[Array], rank: int) -> Array:
        """A component of weight 0 adds nothing, even if its own term is not finite."""
        shares, weighted = self._chances.probs(), []
        for k, term in enumerate(terms):
            is_idle = expand(self._chances.is_masked[..., k], rank) & ~np.isfinite(constant(term))
            weighted.append(expand(shares[..., k], rank) * replace(term, is_idle, 0.0))
        return reduce(add, weighted)

    def mean(self) -> Array:
        return self._average([part.statistic("mean") for part in self.components], self.event_rank)

    def _gaps(self) -> list[Array]:
        mean = self.mean()
        gaps = [part.statistic("mean") - mean for part in self.components]
        # Beside an infinite mean, a component's own variance is infinite already.
        return [replace(gap, np.isinf(constant(mean)), 0.0) for gap in gaps]

    def variance(self) -> Array:
        pairs = zip(self.components, self._gaps(), strict=True)
        return self._average(
            [x.statistic("variance") + gap * gap for x, gap in pairs], self.event_rank
        )

    def stddev(self) -> Array:
        value = constant(variance := self.variance())
        if not any_of(is_extreme := (value < 1 / _EXTREME) | (value > _EXTREME)):
            return sqrt(variance)
        # The squares are taken in a unit that keeps them in range.
        pairs = list(
            zip((x.statistic("stddev") for x in self.components), self._gaps(), strict=True)
        )
        sizes = [np.maximum(constant(own), abs(constant(gap))) for own, gap in pairs]
        unit = reduce(np.maximum, self._where_weighted(sizes, 0.0, self.event_rank))
        is_extreme = is_extreme & (unit > 0) & (unit < inf)
        unit = np.where(is_extreme, unit, 1.0)
        squares = [(own / unit) * (own / unit) + (gap / unit) * (gap / unit) for own, gap in pairs]
        scaled = unit * sqrt(self._average(squares, self.event_rank))
        return select(is_extreme, scaled, sqrt(variance))

    def covariance(self) -> Array:
        pairs = zip(self.components, self._gaps(), strict=True)
        terms = [x.statistic("covariance") + expand(gap) * gap[..., None, :] for x, gap in pairs]
        return self._average(terms, 2)

    def log_prob(self, x: Array) -> Array:
        terms = [part.log_prob(x) for part in self.components]
        logs = concatenate(list(map(expand, terms)))
        top = largest(replace(constant(logs), self._chances.is_masked, -inf))
        is_finite = np.isfinite(top)
        exponents = replace(logs - expand(top), ~expand(is_finite), 0.0)
        if any_of(self._chances.is_masked):
            exponents = select(
                constant(exponents) < _LARGEST_EXPONENT, exponents, _LARGEST_EXPONENT
            )
        found = top + log(inner(self._chances.probs(), exp(exponents)))
        return replace(found, ~is_finite, top)

    def at_point(self, operation: str, x: Array) -> Array:
        if operation == "log_prob":
            return self.log_prob(x)
        return self._average([part.at_point(operation, x) for part in self.components], 0)

    def from_levels(self, levels: Array) -> Array:
        """The first level picks the component, and its place within that share is used again."""
        first, shares = (..., *[0] * self.event_rank), self._chances.p
        choice = self._chances.draw(levels[first])
        chosen = one_hot(choice, len(self.parts))
        start, share = (
            total(np.where(chosen, x, 0.0)) for x in (running_total(shares) - shares, shares)
        )
        place = np.minimum(np.maximum((levels[first] - start) / share, 2.0**-53), 1 - 2.0**-53)
        is_first = np.indices(self.whole.event_shape()).sum(axis=0) == 0
        own = np.where(is_first, expand(place, self.event_rank), levels)
        found = np.nan
        for number, part in enumerate(self.components):
            if any_of(is_chosen := choice == number):
                found = select(expand(is_chosen, self.event_rank), part.from_levels(own), found)
        return found

    def streams(self) -> list[Stream]:
        """One lane picks the component. Those that read a lane at the same pace share it."""
        below = (_shared(stream) for part in self.components for stream in part.streams())
        return [Stream(()), *dict.fromkeys(below)]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        """A draw has its component's derivatives. It has none in the weights, at which it jumps."""
        by_stream = dict(zip(self.whole.streams(), uniforms, strict=True))
        choice, batch = self._chances.draw(uniforms[0]), shape_of(uniforms[0])
        found = np.nan
        for number, (part, whole) in enumerate(
            zip(self.components, self.whole.components, strict=True)
        ):
            if any_of(is_chosen := choice == number):
                own = [np.reshape(by_stream[_shared(x)], batch + x.shape) for x in whole.streams()]
                found = select(expand(is_chosen, self.event_rank), part.sample(own), found)
        return found


def _shared(stream: Stream) -> Stream:
    width = math.prod(stream.shape)
    return Stream((0, width, *stream.lane), (width,))
