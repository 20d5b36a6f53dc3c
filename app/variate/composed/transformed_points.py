"""The densities, tails, quantiles and draws of a transformed distribution."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Self

import numpy as np

from variate.composed.absent import with_absent_parts
from variate.composed.chains import (
    are_affine,
    are_decreasing,
    forward,
    inverse,
    inverse_with_log_jacobian,
)
from variate.composed.limits import limit_at_end
from variate.composed.monotone import Map, clamp_value
from variate.composed.pieces import Pieces, pieces_of, swap_where
from variate.composed.shifted import preimage_of
from variate.composed.statistics import Integrated
from variate.core.boundaries import OUTSIDE, extend_to_boundary
from variate.core.operations import QUANTILES
from variate.core.support import Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import Wide, narrow, widen
from variate.numerics.solvers.approximation import map_components

_MIRRORED = {"cdf": "sf", "sf": "cdf", "log_cdf": "log_sf", "log_sf": "log_cdf"}


class TransformedPoints(Integrated):
    """The base's own formulas, through the transforms and their inverses."""

    @property
    def base(self) -> Univariate:
        base: Univariate = self.parts["base."]
        return base

    @property
    def transforms(self) -> list[Map]:
        return list(self.parts.values())[1:]

    def decompose(self) -> Pieces:
        return [piece.mapped(self.transforms) for piece in pieces_of(self.base)]

    def at_point(self, operation: str, x: Array) -> Array:
        if self.discrete:
            return self._at_integer(operation, x)
        formula = partial(TransformedPoints._inside, operation=operation)
        result = extend_to_boundary(formula, self, x, self.support(), OUTSIDE[operation])
        return with_absent_parts(self, operation, x, result)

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
        return patch_rare(result, is_infinite, TransformedPoints._near_limit, self, operation, y, x)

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
            def bulk() -> Array:
                return abs(self.detached().median() - primal(end))

            has_derivatives = any(map(tangents, (gap, *self.block.values())))
            return limit_at_end(
                partial(probe, self, end, source), operation, inward, gap, bulk, has_derivatives
            )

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
