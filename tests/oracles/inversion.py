"""Quantiles for the continuous oracles that have none in closed form."""

import math

from mpmath import mp

from tests.oracles.base import Oracle

# Bits kept of a point's distance from a finite end other than 0. No double shows a nearer one.
_GAP_BITS = 2400
_MOST_STEPS = 500
# The search for a point near 0 stops at the exponential of minus this.
_FARTHEST = mp.mpf(1e30)
# Finite differences ask for many nearly equal roots, so each starts from the first one found.
_FOUND = {}


class InvertedOracle(Oracle):
    """Finds `icdf` and `isf` from the tails and the density, to the working precision.

    The family's own answer is where the search starts, and has no say in where it ends. On the
    whole line, invert the standard form and then apply location and scale.
    """

    def icdf(self, p):
        return self._quantile(1, p) if p <= 0.5 else self._quantile(-1, 1 - p)

    def isf(self, q):
        return self._quantile(-1, q) if q <= 0.5 else self._quantile(1, 1 - q)

    def _quantile(self, direction, level):
        lower, upper = self.support()
        if level == 0:
            return lower if direction > 0 else upper
        chart = _Chart(lower, upper)
        log_tail = self.log_cdf if direction > 0 else self.log_sf

        def misfit_and_derivative(u):
            x, stretch = chart.point(u)
            reached = log_tail(x)
            derivative = mp.exp(self.log_prob(x) - reached) * stretch
            return direction * (reached - mp.log(level)), derivative

        parameters = {name: float(vars(self)[name]) for name in self._given()}
        key = type(self), direction, float(level), *parameters.items()
        if key not in _FOUND:
            distribution = self.family(**parameters, validate_args=False)
            guess = float((distribution.icdf if direction > 0 else distribution.isf)(float(level)))
            inside = math.isfinite(guess) and lower < guess < upper
            _FOUND[key] = _root(
                misfit_and_derivative, chart.coordinate(guess) if inside else 0, chart
            )
        return chart.point(_root(misfit_and_derivative, _FOUND[key], chart))[0]

    def _given(self):
        return [name for name in self.family.parameters if name in vars(self)]


class _Chart:
    """A coordinate over the whole line for the support, logarithmic toward both of its ends."""

    def __init__(self, lower, upper):
        self.lower, self.upper = lower, upper
        reach = _GAP_BITS * mp.ln2
        self.least = -reach if mp.isfinite(lower) and lower else -_FARTHEST
        self.greatest = reach if mp.isfinite(upper) and upper else mp.inf

    def coordinate(self, x):
        if mp.isinf(self.lower) and mp.isinf(self.upper):
            return mp.asinh(x)
        above, below = x - self.lower, self.upper - x
        return mp.log((above if above < mp.inf else 1) / mp.mpf(below if below < mp.inf else 1))

    def point(self, u):
        """The point at `u`, and its derivative."""
        width = self.upper - self.lower
        if mp.isinf(self.lower) and mp.isinf(self.upper):
            return mp.sinh(u), mp.cosh(u)
        from_lower = u < 0 if mp.isfinite(width) else mp.isfinite(self.lower)
        gap = stretch = mp.exp(u if from_lower else -u)
        if mp.isfinite(width):
            gap, stretch = width * gap / (1 + gap), width * gap / (1 + gap) ** 2
        end, offset = (self.lower, gap) if from_lower else (self.upper, -gap)
        return mp.fadd(end, offset, prec=mp.prec + _GAP_BITS), stretch


def _root(misfit_and_derivative, u, chart):
    """Newton's method on a rising function, held in a bracket that widens until it closes."""
    below, above, last = -mp.inf, mp.inf, mp.inf
    for _ in range(_MOST_STEPS):
        misfit, derivative = misfit_and_derivative(u)
        step = -misfit / derivative
        if max(abs(misfit), abs(step) / (1 + abs(u))) < mp.ldexp(1, -mp.prec // 2 - 5):
            return u + step
        if u == (chart.greatest if misfit < 0 else chart.least):
            return u
        below, above = (u, above) if misfit < 0 else (below, u)
        if mp.isinf(above - below):
            step = mp.sign(step) * min(abs(step), 1 + abs(u))
        elif not below < u + step < above or abs(step) > last / 2:
            step = (below + above) / 2 - u
        u, last = min(max(u + step, chart.least), chart.greatest), abs(step)
    raise ArithmeticError("the oracle found no quantile")
