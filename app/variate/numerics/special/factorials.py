"""The part of log k! that is left beside a deviance, in the masses of counts."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.stable import xlogy
from variate.numerics.solvers.integers import tabulated
from variate.numerics.special.gamma import log_gamma, stirling_remainder
from variate.numerics.special.normal import LOG_SQRT_2PI

# Up to this count, the textbook form of a deviance keeps the twelfth digit of a mass.
SMALL_COUNT = 1000


def factorial_excess(x: Array) -> Array:
    """log x! - x·log x + x for a constant x ≥ 0: about log √(2πx), and 0 at 0."""
    return branch(
        x < 10,
        lambda x: log_gamma(x + 1) - xlogy(x, x) + x,
        lambda x: LOG_SQRT_2PI + 0.5 * log(x) + stirling_remainder(x),
        x,
    )


def whole_factorial_excess(k: Array) -> Array:
    return tabulated(factorial_excess, k)
