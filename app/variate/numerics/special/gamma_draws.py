"""Exact draws of the standard gamma distribution from a fixed number of uniforms.

The rejection method of Marsaglia and Tsang (2000) gets two attempts. The few draws that it rejects
twice are found by inverting the CDF. For a shape a below 1, a draw at shape a + 1 is multiplied by
u^(1/a).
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
from variate.numerics.special.incomplete_gamma import log_quantile_derivative
from variate.numerics.special.normal import normal_quantile

GAMMA_UNIFORMS = 4


def gamma_draw(a: Array, uniforms: Sequence[Array]) -> Scaled:
    """A draw from `GAMMA_UNIFORMS` uniforms, with its implicit derivative in the shape.

    Take its `value()`, its `reciprocal()`, or its `log()`, which never underflows.
    """
    shape = primal(a)
    proposal, test_uniform, second_test_uniform, scaling_uniform = uniforms
    small = shape < 1
    factor = _attempt(shape + small, proposal, test_uniform, _second_attempt, second_test_uniform)
    exponent = patch(0.0, small, lambda a, u: log(u) / a, shape, scaling_uniform)
    draw = Scaled(factor, exponent)
    return Scaled(
        with_partials(factor, (a, lambda: factor * _log_derivative(shape, draw))), exponent
    )


def _attempt(
    a: Array, proposal: Array, test_uniform: Array, fallback: Callable[..., Array], *spare: Array
) -> Array:
    """d·(1 + t)³ for a normal t. If that is rejected, `fallback(a, a new uniform, *spare)`."""

    def full_test(x: Array, a: Array, t: Array, u_test: Array, *spare: Array) -> Array:
        log_acceptance = (3 * a - 1) * (log1pmx(t) + square(t) * (0.5 - t / 3))
        rejection = where(t > -1, -expm1(log_acceptance), 1.0)
        # Given rejection, `u_test / rejection` is uniform and independent of t, so it is reused.
        # The bound keeps the accepted elements of a vector from overflowing in the fallback.
        reused = np.minimum(u_test / rejection, 1.0)
        return patch(x, u_test < rejection, fallback, a, reused, *spare)

    d = a - 1 / 3
    t = normal_quantile(proposal) * (1 / (3 * sqrt(d)))
    cube_root = 1 + t
    x = d * cube_root * square(cube_root)
    # The probability of rejection is at most ¾·d·t⁴ / min(1 + t, 1). This squeeze lets most draws
    # skip the full test.
    needs_test = test_uniform * np.minimum(cube_root, 1.0) < 0.75 * d * square(square(t))
    return patch(x, needs_test, full_test, x, a, t, test_uniform, *spare)


def _second_attempt(a: Array, proposal: Array, test_uniform: Array) -> Array:
    # So few elements get here that SciPy's quantile is faster than our vectorised one.
    return _attempt(a, proposal, test_uniform, special.gammaincinv)


def _log_derivative(a: Array, draw: Scaled) -> Array:
    """The derivative of log(draw) in the shape, at a fixed probability."""
    return branch(
        draw.exponent < 2 * POWER_LAW,
        lambda a, draw: (digamma(1 + a) - draw.log()) / a,
        lambda a, draw: log_quantile_derivative(a, draw.value()),
        a,
        draw,
    )
