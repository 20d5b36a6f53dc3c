"""The density and the tails of the normal inverse Gaussian distribution about 0.

With q = √(δ² + x²) and γ = √(α² - β²), the density is δ·`scaled_k1`(α·q)·exp(-D) / (π·q²), where
the deviance D = α·q - β·x - δ·γ is never negative. Every function is differentiable.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, iterate, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, side, sqrt, square
from variate.numerics.arithmetic.fused import subroutine
from variate.numerics.special.bessel_k import k_ratio_shortfall, log_k1_near_zero, scaled_k1

# A tail is the trapezoidal rule in u after the substitution exp(u - exp(-u)), which suits an
# integrand that falls exponentially (Takahasi and Mori, 1974).
_STEP, _FIRST = 0.125, -3.625
_DECAY = math.exp(-_STEP)
_NEGLIGIBLE = 2.0**-56
# The nodes must reach 40 / (α·δ), for any such product that is a double.
_MAX_NODES = 8000


@primitive(lambda y, alpha, beta: alpha / y, lambda y, alpha, beta: -beta / y)
def damping(alpha: Array, beta: Array) -> Array:
    """γ."""
    return sqrt((alpha - beta) * (alpha + beta))


class Hyperbola(NamedTuple):
    """The point x of the distribution with the scale δ, the tailweight α and the slant β."""

    delta: Array
    alpha: Array
    beta: Array
    x: Array

    def log_density(self) -> Array:
        def near(at: Hyperbola, q: Array) -> Array:
            delta, alpha, beta, x = at
            return log_k1_near_zero(alpha * q) + (delta * damping(alpha, beta) + beta * x)

        def far(at: Hyperbola, q: Array) -> Array:
            return log(scaled_k1(at.alpha * q)) - at.deviance()

        q = self.radius()
        return log(self.delta / square(q) / math.pi) + branch(
            self.alpha * q < 1, near, far, self, q
        )

    def score(self) -> Array:
        q = self.radius()
        of_factor = self.x * (self.alpha * k_ratio_shortfall(self.alpha * q) - 2 / q)
        return (of_factor - self.rise()) / q

    def log_tail(self, direction: Array) -> Array:
        """The tail above x if `direction` is 1, or below it if that is -1."""
        return _log_upper_tail(self._replace(beta=direction * self.beta, x=direction * self.x))

    def mass_past_half(self) -> Array:
        """P(X > 0) - ½, where x is 0. The density at -x is exp(-2·β·x) times that at x."""
        sign = side(self.beta)
        at = self._replace(beta=sign * self.beta)
        area = _area(at, lambda at, offset: -0.5 * expm1(-2 * at.beta * offset))
        return sign * area * at.delta * exp(-at.deviance()) / math.pi

    def radius(self) -> Array:
        return sqrt(square(self.delta) + square(self.x))

    def rise(self) -> Array:
        """α·x - β·q, which is q times the derivative of the deviance in x."""

        def factored(at: Hyperbola, q: Array) -> Array:
            below, above = at._gaps()
            return below * above / (at.alpha * at.x + at.beta * q)

        def direct(at: Hyperbola, q: Array) -> Array:
            return at.alpha * at.x - at.beta * q

        # With |β| near α, the direct form cancels all along the long tail.
        cancels = side(self.x) * primal(self.beta) > 0.5 * primal(self.alpha)
        return branch(cancels, factored, direct, self, self.radius())

    def deviance(self) -> Array:
        delta, alpha, beta, _ = at = Hyperbola(*map(primal, self))
        gamma, q, rise, (below, above) = damping(alpha, beta), at.radius(), at.rise(), at._gaps()
        shape = delta * gamma
        # q·γ - δ·α.
        outward = below * above / (q * gamma + delta * alpha)
        return with_partials(
            square(rise) / (shape + sqrt(square(shape) + square(rise))),
            (self.delta, lambda: -outward / q),
            (self.alpha, lambda: outward / gamma),
            (self.beta, lambda: -below / gamma),
            (self.x, lambda: rise / q),
        )

    def _gaps(self) -> tuple[Array, Array]:
        """γ times the distances of x from the mean and from minus the mean."""
        scaled, mean = self.x * damping(self.alpha, self.beta), self.delta * self.beta
        return scaled - mean, scaled + mean


@subroutine
def _log_upper_tail(at: Hyperbola) -> Array:
    fixed = at._replace(x=primal(at.x))
    area, q = _area(fixed), primal(fixed.radius())
    log_tail = log(area * at.delta / math.pi) - fixed.deviance()

    def hazard() -> Array:
        return scaled_k1(primal(at.alpha) * q) / square(q) / primal(area)

    return log_tail - with_partials(0.0, (at.x, hazard))


def _area(at: Hyperbola, factor: Callable[[Hyperbola, Array], Array] | None = None) -> Array:
    """The integral above a constant x of the density times `factor`, over δ·exp(-D) / π at x.

    Along the hyperbola, q + x grows by the factor 1 + e and q - x shrinks by it. The integrand is
    smooth in e, even where the peak is far narrower than the tails.
    """

    def advance(u: Array, decay: Array, total: Array, moment: Array, fixed: Any) -> Any:
        at, (q, ahead, behind), rise, curvature, reach = fixed
        delta, alpha, _, x = map(primal, at)
        e = reach * exp(u - decay)
        shrink = 1 / (1 + e)
        radius, part = 0.5 * (ahead * (1 + e) + behind * shrink), e * shrink
        offset = part * (q + 0.5 * ahead * e)
        lift = part * (x + 0.5 * ahead * e)
        # The derivatives are those at a fixed offset from x.
        fall = with_partials(
            part * (rise + curvature * e),
            (at.delta, lambda: -alpha * delta * lift / (q * radius)),
            (at.alpha, lambda: lift),
            (at.beta, lambda: -offset),
        )
        moved = with_partials(radius, (at.delta, lambda: delta / radius))
        term = (part * radius * (1 + decay)) * exp(-fall) * scaled_k1(at.alpha * moved)
        term = term / square(moved)
        total = total + (term * factor(at, offset) if factor else term)
        # The derivatives weigh each term by about its radius, so they decide when to stop.
        moment = moment + primal(term) * radius
        done = ~(primal(term) * radius > _NEGLIGIBLE * moment)
        return _STEP * total, done, (u + _STEP, decay * _DECAY, total, moment, fixed)

    delta, alpha, beta, x = plain = Hyperbola(*map(primal, at))
    q, rise = plain.radius(), plain.rise()
    larger = q + abs(x)
    ahead = where(x > 0, larger, square(delta) / larger)
    behind = where(x > 0, square(delta) / larger, larger)
    reach = 1 / (1 + abs(rise) + sqrt(delta * damping(alpha, beta)))
    fixed = at, (q, ahead, behind), rise, 0.5 * (alpha - beta) * ahead, reach
    return iterate(advance, _FIRST, math.exp(-_FIRST), 0.0, 0.0, fixed, limit=_MAX_NODES)
