"""Moments and other means of a composition, piece by piece, in each family's own variable.

Values enter as their differences from a piece's centre, in units of its extent. So neither a large
location nor an extreme scale costs digits.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from variate.algorithms.integration.density import LOG_FLOOR, Restricted
from variate.algorithms.integration.evaluator import Term
from variate.algorithms.integration.sums import add_up
from variate.composed.breakpoints import knees_of
from variate.composed.chains import are_decreasing
from variate.composed.maps import PowerMap
from variate.composed.monotone import Map
from variate.composed.pieces import Piece, Pieces, is_needed, swap_where
from variate.composed.shifted import difference, image_of
from variate.composed.window import Window
from variate.core.masses import log_between, weighted_sum
from variate.core.support import Point, Span
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import narrow

# The tails of a discrete family beyond this share add nothing to any moment.
_NEGLIGIBLE = np.float64(1e-40)
# A piece's extent reaches to the quantiles at this level.
_EXTENT_LEVEL = np.float64(1e-6)


class _Counts(NamedTuple):
    """A discrete family between two integers, as `Restricted` is a continuous one."""

    family: Univariate
    first: Array
    last: Array
    typical: Point
    log_mass: Array

    @classmethod
    def of(cls, piece: Piece) -> Self:
        plain = piece.family.detached()
        window = Window.of(plain, primal(piece.first), primal(piece.last))
        if plain.irregular_count():
            first, last = (narrow(primal(x)) for x in (piece.first, piece.last))
            median = narrow(window.quantile(np.float64(0.5), upper=False))
            return cls(
                piece.family, first, last, Point(median), log_between(piece.family, first, last)
            )
        least, most = (window.quantile(_NEGLIGIBLE, upper) for upper in (False, True))
        first = narrow(np.maximum(least - 2, window.lower))
        last = narrow(np.minimum(most + 2, window.upper))
        peak = np.minimum(np.maximum(narrow(plain.mode()), first), last)
        return cls(piece.family, first, last, Point(peak), window.log_mass)

    def mean(self, function: Callable[..., Array], *arguments: Any, floor: float = 0.0) -> Array:
        def terms(k: Point, family: Univariate, log_mass: Array, arguments: Any) -> list[Term]:
            mass = exp(family.at_point("log_prob", k.anchor) - log_mass)
            return [Term(mass), Term(mass * function(k, *arguments), floor * primal(mass))]

        known = self.family, self.log_mass, arguments
        irregular = [Span(Point(self.first), Point(self.last))] * bool(
            self.family.irregular_count()
        )
        cuts = [self.typical.anchor]
        mass, total = add_up(terms, self.first, self.last, cuts, *known, irregular=irregular)
        return total / mass


class _Part(NamedTuple):
    """A piece as a distribution of its own. `extent` is how far its values lie from `centre`."""

    share: Array
    base: Restricted | _Counts
    transforms: tuple[Map, ...]
    centre: Point
    extent: Array


class Expectations(NamedTuple):
    """The pieces of a distribution, and the heaviest one's centre."""

    parts: Sequence[_Part]
    centre: Point

    @classmethod
    def of(cls, pieces: Pieces) -> Self:
        parts = list(map(_part_of, pieces, _shares(pieces)))
        centre, most = parts[0].centre, parts[0].share
        for part in parts[1:]:
            is_heavier = part.share > most
            centre = Point(
                *(where(is_heavier, *xs) for xs in zip(part.centre, centre, strict=True))
            )
            most = where(is_heavier, part.share, most)
        return cls(parts, centre)

    def moment(self, order: int, offset: Array = 0.0, least_unit: Array = 0.0) -> Array:
        """The moment about `centre` plus `offset`, or NaN. It must converge."""

        def standardised(
            x: Point, transforms: Any, centre: Point, gap: Array, unit: Array
        ) -> Array:
            return _raised((difference(transforms, x, centre) + gap) / unit, order)

        def of_part(part: _Part, about: Point, offset: Array, least_unit: Array) -> Array:
            gap = part.centre.minus(about) - offset
            unit = part.extent + abs(primal(gap)) + least_unit
            mean = part.base.mean(standardised, part.transforms, part.base.typical, gap, unit)
            return mean * _raised(unit, order)

        return self._average(of_part, self.centre, offset, least_unit)

    def mean_less(self, x: Array) -> Array:
        """The mean less `x`, or NaN. It must converge."""
        return self.centre.minus(Point(x)) + self.moment(1)

    def errors_at(self, pieces: Pieces, start: Array) -> list[Array]:
        """What `mean_less` makes of y - `start` on each piece's lower end, if that is `start`."""
        errors = []
        for part, piece in zip(self.parts, pieces, strict=True):
            end, _ = swap_where(are_decreasing(piece.transforms), *piece.base_ends())
            rise = difference(piece.transforms, part.base.typical, Point(end))
            error = primal(part.centre.minus(Point(start)) - rise)
            errors.append(where((piece.lower == start) & np.isfinite(error), error, 0.0))
        return errors

    def mean_log_jacobian(self, step: Map) -> Array:
        """The mean of log |dy/dx| for one more transform, or NaN. It must converge."""

        def log_jacobian(x: Point, transforms: Any, step: Map) -> Array:
            return step.log_jacobian(image_of(transforms, x).rounded())

        def of_part(part: _Part, step: Map) -> Array:
            base = part.base
            if isinstance(base, Restricted):
                base = _prepared(base, (*part.transforms, step))
            return base.mean(log_jacobian, part.transforms, step, floor=LOG_FLOOR)

        return self._average(of_part, step)

    def _average(self, of_part: Callable[..., Array], *arguments: Any) -> Array:
        shares = [part.share for part in self.parts]
        means = [patch(0.0, is_needed(x.share), of_part, x, *arguments) for x in self.parts]
        return weighted_sum(shares, means) / reduce(add, shares)


def _shares(pieces: Pieces) -> list[Array]:
    """The pieces' probabilities, up to a common factor."""
    if len(pieces) == 1:
        return [pieces[0].weight]
    logs = [piece.log_mass() for piece in pieces]
    pairs = list(zip(pieces, logs, strict=True))
    top = reduce(np.maximum, (where(piece.weight > 0, primal(x), -inf) for piece, x in pairs))
    shares = [piece.weight * exp(x - top) for piece, x in pairs]
    return [
        where(np.isfinite(primal(x)) & (log > -inf), x, 0.0)
        for x, log in zip(shares, logs, strict=True)
    ]


def _part_of(piece: Piece, share: Array) -> _Part:
    base: Restricted | _Counts
    if piece.family.discrete:
        base = _Counts.of(piece)
        points = [Point(base.first), Point(base.last)]
    else:
        base = Restricted.of(piece.family, piece.first, piece.last)
        base = _prepared(base, piece.transforms)
        plain, (anchor, offset) = piece.family.detached(), map(primal, base.typical)
        first, last = map(primal, piece.base_ends())
        quantiles = (plain.at_level(name, _EXTENT_LEVEL) for name in ("icdf", "isf"))
        points = [Point(np.minimum(np.maximum(x, first), last)) for x in quantiles]
        for step in (-base.width, base.width):
            inside = np.minimum(np.maximum(offset + step, first - anchor), last - anchor)
            points.append(Point(anchor, inside))
    steps = [step.detached() for step in piece.transforms]
    gaps = (abs(difference(steps, x, Point(*map(primal, base.typical)))) for x in points)
    extent = reduce(np.maximum, (where(gap < inf, gap, 0.0) for gap in gaps))
    centre = image_of(piece.transforms, base.typical)
    return _Part(share, base, piece.transforms, centre, where(extent > 0, extent, 1.0))


def _prepared(base: Restricted, transforms: Sequence[Map]) -> Restricted:
    has_power = any(isinstance(step, PowerMap) for step in transforms)
    return (base.with_poles_on_bounds() if has_power else base).split_at(*knees_of(transforms))


def _raised(x: Array, order: int) -> Array:
    return x if order == 1 else x * _raised(x, order - 1)
