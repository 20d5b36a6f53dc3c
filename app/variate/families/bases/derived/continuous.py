"""Derives a continuous family's formulas from its density, by quadrature and root finding."""

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any, Self

import numpy as np

from variate.algorithms.integration.density import Restricted
from variate.algorithms.integration.driver import NODES_PER_BREAKPOINT
from variate.core.support import Breakpoints, Centre, Point
from variate.families.bases.continuous import Continuous, Located
from variate.families.bases.derived.common import MOMENT_FLOOR, Derived, LogTail, costing
from variate.families.bases.derived.entropy import density_entropy
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, side
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.solvers.roots import implicit, solve
from variate.numerics.special.normal import normal_quantile

# An integral costs about this many densities: its nodes run on NumPy, between three breakpoints.
_INTEGRAL = 12 * NODES_PER_BREAKPOINT
# Newton's step leaves about the square of its residual, so a residual this small is the last.
_LAST_RESIDUAL = 2.0**-28
# The same for a step toward the mode, as a share of it. The score's rounding error is far less.
_LAST_STEP = 2.0**-42
# Below this log density, a tail is the density times the distance over which it falls by e.
_REMOTE_LOG = -1e10
_NEAR_UNDERFLOW, _NEAR_OVERFLOW = 1e-300, 1.79e308
_STEPS_BEYOND = 3
_LARGEST, _SMALLEST = np.finfo(float).max, np.finfo(float).smallest_subnormal
# The central difference of order eight (Fornberg, 1988), and its step as a share of the width.
_STENCIL, _STENCIL_STEP = (4 / 5, -1 / 5, 4 / 105, -1 / 280), 2.0**-6
_POINT = "the point of the score"


class DerivedContinuous(Derived, Continuous):
    """A family needs only `log_prob`, and replaces any other formula by writing it.

    | Formulas | By | Hook that makes them faster |
    |---|---|---|
    | the four tails | quadrature | `direct_tail` |
    | quantiles | Newton's method on the tail | `quantile_guess` |
    | draws | the quantile | `draw` |
    | moments | quadrature | |
    | entropy | a compiled rule, or quadrature where that falls short | |
    | mode | Newton's method on the score, for a density with one peak | `score` |

    A family with a location also inherits from `Located`, after this class. All of the above then
    work at loc = 0, so they keep their digits however far the location is from 0.
    """

    def rough_bulk(self) -> tuple[Array, Array]:
        if self.derives("icdf"):
            return super().rough_bulk()
        (median, _), width = Continuous.bulk(self)
        return median, width

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        """A start for the point with `level` ≤ ½ above it if `upper`, or else below it.

        It gets constants, and any `loc` is 0.
        """
        middle, width = self.rough_bulk()
        return middle + width * where(upper, -1.0, 1.0) * normal_quantile(level)

    def curved_step(self, t: Array, step: Array) -> Array:
        """Newton's `step` from `t`, taken along a coordinate in which the log tail is straighter.

        Above 0 that is log t, in which a power law is a straight line.
        """
        return t * expm1(step / t) if self.bounds.lower == 0 else step

    @costing(icdf=1)
    def draw(self, uniforms: Sequence[Array]) -> Array:
        """An exact draw, by any method. It gets constants, and any `loc` is 0."""
        return self.icdf(uniforms[0])

    @costing(log_prob=2 * len(_STENCIL) + 1)
    def score(self, x: Array) -> Array:
        """The derivative of the log density in x.

        Here its own derivatives are differences, which need a density that is smooth over a
        sixteenth of its width. Its value is exact.
        """
        plain, point = self.detached(), primal(x)
        value = tangents(plain.log_prob(Dual(point, {_POINT: ONE})))[_POINT]
        lower, upper, _ = plain.support()
        room = np.minimum(np.minimum(point - lower, upper - point), plain.bulk().width)
        step = _STENCIL_STEP * room
        change = sum(
            weight * (self.log_prob(x + n * step) - self.log_prob(x - n * step))
            for n, weight in enumerate(_STENCIL, 1)
        )
        return with_value(change / step, value)

    # Quadrature

    def bulk(self) -> Centre:
        origin, centred = self.centred()
        middle, width = centred.detached().rough_bulk()
        return Centre(Point(origin, middle) if isinstance(self, Located) else Point(middle), width)

    def breakpoints(self) -> Breakpoints:
        known = super().breakpoints()
        return known._replace(centres=[*known.centres, *self.detached().sharp_points()])

    @costing(log_prob=_INTEGRAL)
    def direct_tail(self, x: Array) -> LogTail:
        origin, centred = self.centred()
        x = x - origin
        is_upper = x > centred.bulk().point.rounded()
        tail = Restricted.of(centred, where(is_upper, x, -inf), where(is_upper, inf, x))
        log_density = centred.log_prob(x)
        log_tail = where(log_density < _REMOTE_LOG, log_density + log(tail.width), tail.log_mass())
        return LogTail(log_tail, is_upper)

    @costing(log_prob=_INTEGRAL)
    def expectation(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return Restricted.of(self).mean(function, *arguments, floor=MOMENT_FLOOR)

    @costing(expectation=1)
    def entropy(self) -> Array:
        lower, upper, text = self.bounds
        if self.kinks() or lower not in (0, -inf) or upper != inf or text:
            return self.integrated_entropy()
        entropy = density_entropy(self.centred()[1])
        return patch_rare(entropy, np.isnan(primal(entropy)), type(self).integrated_entropy, self)

    def integrated_entropy(self) -> Array:
        return Restricted.of(self.centred()[1]).entropy()

    # Roots

    @costing(log_cdf=6, log_prob=6)
    def icdf(self, p: Array) -> Array:
        is_upper = p > 0.5
        return self._quantile(where(is_upper, 1 - p, p), is_upper)

    @costing(icdf=1)
    def isf(self, q: Array) -> Array:
        is_upper = q <= 0.5
        return self._quantile(where(is_upper, q, 1 - q), is_upper)

    @costing(icdf=1)
    def median(self) -> Array:
        return self.icdf(np.float64(0.5))

    @costing(draw=1)
    def sample(self, uniforms: Sequence[Array]) -> Array:
        origin, centred = self.centred()
        x = centred.detached().draw(uniforms)
        if centred._has_derivatives():
            log_tail, is_upper = centred.direct_tail(x)
            x = centred._keeping_tail(x, log_tail, is_upper, 0.0)
        return origin + x

    @costing(score=30)
    def mode(self) -> Array:
        def uphill(x: Array, plain: Self) -> tuple[Array, Mask]:
            score = plain.score(Dual(x * plain._one(), {_POINT: ONE}))
            step = narrow(score.value / abs(score.tangents[_POINT]))
            step = where((abs(step) > 0) | (score == 0), step, narrow(score.value) * inf)
            return step, (score == 0) | (abs(step) < _LAST_STEP * abs(x))

        def inside(centred: Self, x: Array) -> Array:
            x = x * plain._one()
            curvature = centred.detached().score(Dual(x, {_POINT: ONE})).tangents[_POINT]
            return implicit(x, centred.score(x), curvature)

        origin, centred = self.centred()
        plain, (lower, upper, _) = centred.detached(), centred.support()
        ends = narrow(primal(lower)), narrow(primal(upper))
        x = solve(uphill, narrow(plain.bulk().point.rounded()), *ends, plain)
        # A monotone density leaves the search on an end, or on the double next to it.
        is_lowest, is_highest = (np.nextafter(x, end) == end for end in ends)
        end = where(is_lowest, lower, upper)
        return origin + patch(end, ~(is_lowest | is_highest), inside, centred, x)

    def centred(self) -> tuple[Array, Self]:
        """The location, and the same distribution without it."""
        if not isinstance(self, Located):
            return 0.0, self
        return self.block["loc"], self.bind({**self.block, "loc": np.float64(0)})

    def _one(self) -> Array:
        """A factor of 1 that takes a double to the extended range, if the parameters are in it."""
        return Wide(1.0) if any(isinstance(x, Wide) for x in self.block.values()) else 1.0

    def _has_derivatives(self) -> bool:
        return any(map(tangents, self.block.values()))

    def _quantile(self, level: Array, upper: Mask) -> Array:
        def on_end(centred: Self, level: Array, upper: Mask) -> Array:
            lower, top, _ = centred.support()
            return where(upper, top, lower)

        origin, centred = self.centred()
        plain = centred.detached()
        x = branch(level > 0, type(self)._root, on_end, plain, primal(level), upper)
        if tangents(level) or centred._has_derivatives():
            log_tail = centred.direct_tail(x).log_probability(upper)
            x = centred._keeping_tail(x, log_tail, upper, level)
            x = centred._past_rounding(x, primal(log_tail), upper, primal(level))
        return origin + x

    def _root(self, level: Array, upper: Mask) -> Array:
        # The search runs on doubles. On the whole line it counts in widths, which always fit them.
        lower, top, _ = self.support()
        unit = self.rough_bulk()[1] if isinstance(self, Located) else self._one()
        guess, lower, top = (
            narrow(x / unit) for x in (self.quantile_guess(level, upper), lower, top)
        )
        is_inside = (guess > lower) & (guess < top)
        start = patch(
            guess, ~is_inside, lambda at, unit: narrow(at.rough_bulk()[0] / unit), self, unit
        )
        root = solve(_quantile_step, start, lower, top, self, unit, narrow(log(level)), upper)
        # A root beyond the range of doubles leaves the search among the last of them.
        is_beyond = (abs(root) > _NEAR_OVERFLOW) | (abs(root) < _NEAR_UNDERFLOW) & (lower == 0)
        return unit * patch_rare(root, is_beyond, _beyond_doubles, root, self, unit, level, upper)

    def _keeping_tail(self, x: Array, log_tail: Array, upper: Mask, level: Array) -> Array:
        """The constant `x`, with the derivatives that keep its tail equal to `level`."""
        plain = self.detached()
        lower, top, _ = self.support()
        direction, log_density = where(upper, -1.0, 1.0), plain.at_point("log_prob", x)
        moved = with_partials(
            x, (log_tail, lambda: -direction * exp(primal(log_tail) - log_density))
        )
        # On an infinite end the derivatives are NaN here, which makes the caller take their limit.
        is_on_end = ((x <= lower) | (x >= top)) & np.isfinite(x)
        moved = where(is_on_end, where(x <= lower, lower, top), moved)
        return moved + with_partials(0.0, (level, lambda: direction * exp(-log_density)))

    def _past_rounding(self, x: Array, log_tail: Array, upper: Mask, level: Array) -> Array:
        """Moves the derivatives from the rounded quantile to the true one, to first order.

        That matters where the distribution is narrow beside its distance from 0.
        """
        log_density = self.log_prob(x)
        excess = where(upper, -1.0, 1.0) * (log_tail - log(level))
        shift = with_value(log_density, 0.0) * (excess * exp(log_tail - primal(log_density)))
        return x + map_components(
            lambda part: where(np.isfinite(part), part, 0.0), with_value(shift, 0.0)
        )


def _beyond_doubles(
    root: Array, family: DerivedContinuous, unit: Array, level: Array, upper: Mask
) -> Array:
    """Follows a power law in extended range, where the root's derivatives may yet be doubles."""
    t = Wide(where(abs(root) > _SMALLEST, root, _NEAR_UNDERFLOW))
    root = where(abs(root) > _NEAR_OVERFLOW, root * inf, where(abs(root) <= _SMALLEST, 0.0, root))
    for _ in range(_STEPS_BEYOND):
        x = unit * t
        log_tail = family.direct_tail(x).log_probability(upper)
        rate = where(upper, -x, x) * exp(family.log_prob(x) - log_tail)
        t = t * exp((log(level) - log_tail) / rate)
        root = where(np.isnan(t), root, t)
    is_extended = any(isinstance(x, Wide) for x in (level, *family.block.values()))
    return root if is_extended else narrow(root)


def _quantile_step(
    t: Array, family: DerivedContinuous, unit: Array, log_level: Array, upper: Mask
) -> tuple[Array, Mask]:
    """Newton's step on the logarithm of the tail, which is concave if that of the density is."""
    x = unit * t
    log_tail = family.direct_tail(x).log_probability(upper)
    shortfall = narrow(where(upper, log_tail - log_level, log_level - log_tail))
    step = shortfall * (exp(log_tail - family.log_prob(x)) / unit)
    step = narrow(family.curved_step(Wide(t) if isinstance(step, Wide) else t, step))
    # Where the tail or the density has vanished, only the direction is known.
    is_usable = np.isfinite(step) & ((step != 0) | (shortfall == 0)) & (log_tail > _REMOTE_LOG)
    step = where(is_usable, step, where(shortfall > 0, inf, where(shortfall < 0, -inf, nan)))
    # Quadrature fails among the subnormal numbers, where the root is as good as 0.
    has_underflowed = (np.isnan(shortfall) | (step == -t)) & (abs(t) < _NEAR_UNDERFLOW)
    # Bisection would take sixty steps to reach the end of the doubles.
    leaves = (abs(t) > 1) & (side(t) * step > _LARGEST - abs(t)) & (log_tail > _REMOTE_LOG)
    has_overflowed = leaves & (abs(t) > _NEAR_OVERFLOW)
    step = where(leaves, np.copysign(1.001 * _NEAR_OVERFLOW, t) - t, step)
    is_last = has_underflowed | has_overflowed | is_usable & (abs(shortfall) < _LAST_RESIDUAL)
    return where(has_underflowed, -t, where(has_overflowed, 0.0, step)), is_last
