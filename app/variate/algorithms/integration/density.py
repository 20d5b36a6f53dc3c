"""Masses and means under a family's density between two bounds.

This needs only `log_prob`, `support`, `kinks` and `bulk`, so it can supply the tails, moments and
entropy of a family that has no formulas for them. A pole on an end other than 0 also needs
`shifted_log_prob`.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from variate.algorithms.integration.driver import integrate
from variate.algorithms.integration.evaluator import Term, map_inputs
from variate.core.support import Breakpoints, Centre, Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.special.bregman import TWO_NODES

# A density below the exponential of this is 0 even in extended range.
LOG_VANISHED = -1e15
# The floor of a `Term` under a logarithm that may be near 0.
LOG_FLOOR = 1e-3
# Beyond this size, the difference of two log densities has lost three digits or more.
_LARGE_LOG = 2.0**10
# What rounding may move a log density by, as a share of it.
_LOG_ROUNDING = 2.0**-49
_POINT = "the point"


class Restricted(NamedTuple):
    """A continuous family, given that it lies between two bounds.

    `centre` is the family's own, or the nearer bound if that is cut off. Then the mass is a tail,
    which may be far below the range of doubles: `centre` moves with the bound, and densities are
    taken relative to the one there.

    >>> from variate.families.continuous.normal import NormalFormulas
    >>> tail = Restricted.of(NormalFormulas(loc=0.0, scale=1.0), 100.0, inf)
    >>> print(tail.log_mass().round(6), tail.mean(lambda x: x.rounded()).round(6))
    -5005.524209 100.009998
    """

    family: Univariate
    lower: Array
    upper: Array
    centre: Point
    width: Array
    breakpoints: Breakpoints
    is_tail: Mask

    @classmethod
    def of(cls, family: Univariate, lower: Array = -inf, upper: Array = inf) -> Self:
        """The bounds are in order, and leave some of the support between them."""
        breakpoints = family.breakpoints()
        middle, width = breakpoints.centres[0]
        bottom, top, _ = family.support()
        is_above = (lower > bottom) & (Point(primal(lower)).minus(middle) >= 0)
        is_below = (upper < top) & (Point(primal(upper)).minus(middle) <= 0)
        is_tail = is_above | is_below
        anchor = where(is_above, lower, where(is_below, upper, middle.anchor))
        centre = Point(anchor, where(is_tail, 0.0, middle.offset))
        width = patch(width, is_tail, _width_in_tail, family, primal(anchor), middle, width)
        width = np.minimum(
            width,
            np.minimum(primal(upper), primal(top)) - np.maximum(primal(lower), primal(bottom)),
        )
        return cls(family, lower, upper, centre, width, breakpoints, is_tail)

    @property
    def typical(self) -> Point:
        """A point with much of the mass on either side. In a tail it moves with the bound."""
        inward = where(self._is_centre(self.lower), 0.5, -0.5)
        return Point(
            self.centre.anchor, where(self.is_tail, inward * self.width, self.centre.offset)
        )

    def split_at(self, *centres: Centre) -> Self:
        """The same, for a function that turns sharply at these points."""
        known = self.breakpoints
        return self._replace(breakpoints=known._replace(centres=[*known.centres, *centres]))

    def with_poles_on_bounds(self) -> Self:
        """The same, for a function that may be infinite on a bound or just beyond it."""
        known = self.breakpoints
        ends = [*known.ends, Point(primal(self.lower)), Point(primal(self.upper))]
        return self._replace(breakpoints=known._replace(ends=ends))

    def log_mass(self) -> Array:
        """The logarithm of the family's probability between the bounds."""
        _, mass = self._mean_and_mass(lambda *_: np.float64(0), (), 0.0)
        return log(mass) + patch(0.0, self.is_tail, Restricted._log_unit, self)

    def mean(self, function: Callable[..., Array], *arguments: Any, floor: float = 0.0) -> Array:
        """The mean of `function(point, *arguments)`, which must fit doubles, or else NaN.

        Its accuracy is relative to the mean of the function's magnitude plus `floor`.
        """
        return self._mean_and_mass(lambda x, _, *rest: function(x, *rest), arguments, floor)[0]

    def entropy(self) -> Array:
        mean, mass = self._mean_and_mass(lambda _, log_density: log_density, (), LOG_FLOOR)
        return log(mass) - mean

    def _mean_and_mass(
        self, function: Callable[..., Array], arguments: Any, floor: float
    ) -> tuple[Array, Array]:
        mass, total = self._integrals(function, arguments, floor)
        mean = total / mass
        for bound, outward in self._held_bounds():
            at = Point(primal(bound))
            log_density = primal(self._log_density(at))
            flux = outward * where(np.isinf(at.anchor), 0.0, exp(log_density))
            excess = primal(function(at, log_density, *arguments) - mean)
            rate = flux / primal(mass) * where(np.isfinite(excess), excess, 0.0)
            mean, mass = (x + _moved_by(bound, by) for x, by in ((mean, rate), (mass, flux)))
        return mean, mass

    def _integrals(
        self, function: Callable[..., Array], arguments: Any, floor: float
    ) -> list[Array]:
        def integrand(x: Point, self: Self, noise: Array, arguments: Any) -> list[Term]:
            log_density = self._log_density(x)
            density, value = exp(log_density), function(x, log_density, *arguments)
            sizes = map_components(abs, log_density)
            noise = primal(density) * (noise + noise_of(primal(sizes)) * with_value(sizes, 1.0))
            least = floor * primal(density) * with_value(sizes, 1.0)
            vanishes = log_density < LOG_VANISHED
            return [
                Term(where(vanishes, 0.0, density), noise),
                Term(where(vanishes, 0.0, density * value), noise * abs(primal(value)) + least),
            ]

        bottom, top, _ = self.family.support()
        lower, upper = (
            Point(where(self._is_centre(bound), bound, where(is_cut, primal(bound), end)))
            for bound, end, is_cut in (
                (self.lower, bottom, self.lower >= bottom),
                (self.upper, top, self.upper <= top),
            )
        )
        known = self.split_at(Centre(self.centre, self.width)).breakpoints
        known = known._replace(rounding=rounding_at(Centre(self.centre, self.width)))
        # The derivatives of a ratio of densities may cancel to their rounding errors.
        at_centre = patch(0.0, self.is_tail, Restricted._log_unit, self)
        noise = LOG_FLOOR * (map_components(abs, at_centre) - abs(primal(at_centre)))
        bare = self._replace(breakpoints=Breakpoints())
        return integrate(integrand, lower, upper, known, bare, noise, arguments)

    def _is_centre(self, bound: Array) -> Mask:
        return self.is_tail & (bound == self.centre.anchor)

    def _held_bounds(self) -> list[tuple[Array, float]]:
        """The bounds that the integrals take as constants, with the sign of Leibniz's term.

        That term keeps its digits however deep in a tail the bound lies.
        """
        bottom, top, _ = self.family.support()
        held = []
        for bound, outward in ((self.lower, -1.0), (self.upper, 1.0)):
            if tangents(bound):
                is_cut = (bound >= bottom) & (bound <= top) & np.isfinite(primal(bound))
                held.append(
                    (where(is_cut & ~self._is_centre(bound), bound, primal(bound)), outward)
                )
        return held

    def _log_unit(self) -> Array:
        return self.family.shifted_log_prob(*self.centre) + log(self.width)

    def _log_density(self, x: Point) -> Array:
        """The log density, up to a constant that makes the mass of a tail about 1."""
        return branch(
            self.is_tail,
            lambda self, x: _log_ratio(self.family, self.centre.anchor, x) - log(self.width),
            lambda self, x: self.family.shifted_log_prob(*x),
            self,
            x,
        )


def noise_of(log_size: Array) -> Array:
    """The floor, as a share of a term, that excuses the rounding error of so large a logarithm.

    It is capped, so that it cannot excuse much more than the tolerance itself.
    """
    return 1e-5 * np.minimum(log_size, 1e6)


def rounding_at(centre: Centre) -> Array:
    """The relative noise in a density of this width, from rounding the points near its centre."""
    return 2.0**-50 * abs(primal(centre.point.anchor)) / centre.width


def _moved_by(bound: Array, rate: Array) -> Array:
    """0, with the bound's derivatives times `rate`."""
    moved = {name: where(x == 0, 0.0, x * rate) for name, x in tangents(bound).items()}
    return Dual(0.0, moved) if moved else 0.0


def _width_in_tail(family: Univariate, bound: Array, middle: Point, width: Array) -> Array:
    """The distance over which the density changes by a factor of e."""
    local = 1 / abs(_score(family, bound, np.float64(0)))
    widest = width + abs(primal(Point(bound).minus(middle)))
    return where((local > 0) & (local < widest), local, widest)


def _score(family: Univariate, anchor: Array, offset: Array) -> Array:
    """The derivative of the log density in the point."""
    log_prob = map_inputs(primal, family).shifted_log_prob(anchor, Dual(offset, {_POINT: ONE}))
    return tangents(log_prob).get(_POINT, np.float64(0))


def _log_ratio(family: Univariate, reference: Array, x: Point) -> Array:
    """The log density at `x` less that at `reference`."""
    if not family.provides("log_prob_change"):
        return _difference_of_logs(family, reference, x)
    # Near the lower end, a step from the reference would round away the distance from that end.
    bottom = primal(family.support().lower)
    return branch(
        primal(x.minus(Point(bottom))) < (primal(reference) - bottom) / 2,
        _difference_of_logs,
        lambda family, reference, x: family.log_prob_change(reference, x.minus(Point(reference))),
        family,
        reference,
        x,
    )


def _difference_of_logs(family: Univariate, reference: Array, x: Point) -> Array:
    def from_score(
        family: Univariate, start: Array, step: Array, rough: Array, size: Array
    ) -> Array:
        fine = step * sum(_score(family, start, node * step) for node in TWO_NODES) / 2
        # A log density that is itself an exponential has the rounding error of its argument.
        moved = np.minimum(abs(start * fine / step), size * log(size))
        return where(abs(fine - rough) <= _LOG_ROUNDING * np.fmax(size, moved), fine, rough)

    step = x.minus(Point(reference))
    at_reference = family.shifted_log_prob(reference, np.float64(0))
    ratio, size = family.shifted_log_prob(*x) - at_reference, abs(narrow(primal(at_reference)))
    known = primal(reference), primal(step), primal(ratio), size
    return with_value(ratio, patch(primal(ratio), size > _LARGE_LOG, from_score, family, *known))
