"""Exact draws of the standard gamma distribution from a fixed number of uniforms.

Marsaglia and Tsang's method gets two attempts, and the few draws that it rejects twice are
quantiles. A shape below 1 is drawn at the shape above it, and scaled by a power of a uniform.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import expm1, log, sqrt, square
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.special.gamma import digamma
from variate.numerics.special.gamma_quantile import POWER_LAW, Scaled
from variate.numerics.special.incomplete_gamma import log_velocity
from variate.numerics.special.normal import normal_quantile

GAMMA_UNIFORMS = 4


def gamma_draw(a: Array, uniforms: Sequence[Array]) -> Scaled:
    """A draw from `GAMMA_UNIFORMS` uniforms, with its implicit slope in the shape.

    Take its `value()`, its `reciprocal()`, or its `log()`, which never underflows.
    """
    shape = primal(a)
    proposal, verdict, second_verdict, shrinkage = uniforms
    small = shape < 1
    factor = _attempt(shape + small, proposal, verdict, _second_attempt, second_verdict)
    exponent = patch(0.0, small, lambda a, u: log(u) / a, shape, shrinkage)
    draw = Scaled(factor, exponent)
    return Scaled(
        with_partials(factor, (a, lambda: factor * _log_derivative(shape, draw))), exponent
    )


def _attempt(
    a: Array, proposal: Array, verdict: Array, fallback: Callable[..., Array], *spare: Array
) -> Array:
    """d·(1 + t)³ for a normal t. If that is rejected, `fallback(a, a new uniform, *spare)`."""

    def judged(x: Array, a: Array, t: Array, doubt: Array, *spare: Array) -> Array:
        log_chance = (3 * a - 1) * (log1pmx(t) + square(t) * (0.5 - t / 3))
        risk = where(t > -1, -expm1(log_chance), 1.0)
        # Given that it is below the risk, `doubt / risk` is uniform and independent of t.
        return patch(x, doubt < risk, fallback, a, doubt / risk, *spare)

    d = a - 1 / 3
    t = normal_quantile(proposal) * (1 / (3 * sqrt(d)))
    cube_root = 1 + t
    x = d * cube_root * square(cube_root)
    # The risk of rejection is at most ¾·d·t⁴ / min(1 + t, 1), which spares most draws the test.
    unsure = verdict * np.minimum(cube_root, 1.0) < 0.75 * d * square(square(t))
    return patch(x, unsure, judged, x, a, t, verdict, *spare)


def _second_attempt(a: Array, proposal: Array, verdict: Array) -> Array:
    # On a handful of elements, SciPy's quantile costs less than the passes of the vectorised one.
    return _attempt(a, proposal, verdict, special.gammaincinv)


def _log_derivative(a: Array, draw: Scaled) -> Array:
    return branch(
        draw.exponent < 2 * POWER_LAW,
        lambda a, draw: (digamma(1 + a) - draw.log()) / a,
        lambda a, draw: log_velocity(a, draw.value()),
        a,
        draw,
    )
