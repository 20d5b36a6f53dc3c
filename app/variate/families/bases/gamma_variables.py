"""The gamma variables from which several multivariate families are built."""

from collections.abc import Sequence

import numpy as np

from variate.core.multivariate import Stream
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.fused import fused
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.rowwise import is_on_host, rowwise
from variate.numerics.multivariate.vectors import total
from variate.numerics.special.gamma import digamma_less_log, log_gamma, trigamma_less_reciprocal
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw
from variate.numerics.special.gamma_quantile import gamma_icdf
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_derivative, stirling_remainder
from variate.runtime.tiles import Shape


def gamma_streams(shape: Shape = ()) -> list[Stream]:
    """The streams of gamma variables in this shape. They leave lane () to the family."""
    return [Stream((1 + lane,), shape) for lane in range(GAMMA_UNIFORMS)]


def log_gammas(concentration: Array, uniforms: Sequence[Array]) -> Array:
    """The logarithms of standard gamma draws, which never underflow, with implicit derivatives.

    With one uniform in place of those of `gamma_streams`, each is the quantile of its uniform.
    """
    return elementwise(
        _by_quantile if len(uniforms) == 1 else _by_rejection, concentration, *uniforms
    )


@fused
def _by_rejection(a: Array, *uniforms: Array) -> Array:
    return gamma_draw(a, uniforms).log()


def _by_quantile(a: Array, uniform: Array) -> Array:
    return gamma_icdf(a, uniform).log()


@primitive(lambda y, a: digamma_less_log(a))
def log_gamma_remainder(a: Array) -> Array:
    """log Γ(a) - a·log a + a: about log √(2π/a)."""
    return stirling_remainder(a) + LOG_SQRT_2PI - 0.5 * log(a)


@primitive(lambda y, a: -a * trigamma_less_reciprocal(a))
def entropy_of_log_gamma(a: Array) -> Array:
    """log Γ(a) - a·ψ(a) + a: the entropy of the logarithm of a gamma variable."""
    return log_gamma_remainder(a) + (0.5 - a * stirling_derivative(a))


def total_log_gamma(x: Array, shift: float = 0.0) -> Array:
    """Σ log Γ(x + shift) along the last axis of constants."""
    if is_on_host(x):
        return _total_log_gamma(x, shift)
    # Outside a compiled loop, a formula that branches needs its numbers along one axis.
    return total(elementwise(log_gamma, x + shift))


@rowwise(np.sum)
def _total_log_gamma(x: Array, shift: Array) -> Array:
    return log_gamma(x + shift)
