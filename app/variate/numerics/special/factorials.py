"""The part of log k! left over when a count's log mass is written as a deviance (Loader, 2000)."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.stable import xlogy
from variate.numerics.solvers.integers import tabulated
from variate.numerics.special.gamma import log_gamma
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# Up to this count, the textbook form of a deviance leaves a mass accurate to twelve digits.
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
    """`factorial_excess` of integers, through a table where many of them repeat."""
    return tabulated(factorial_excess, k)
