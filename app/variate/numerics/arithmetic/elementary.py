"""Elementary functions with their derivatives, and the stable forms built on them."""

import math

import numpy as np

from variate.numerics.arithmetic.array import Array, all_of
from variate.numerics.arithmetic.branching import branch
from variate.numerics.arithmetic.dual import primal, primitive
from variate.numerics.jit import exponentials

LOG_2 = math.log(2)

exp = primitive(lambda y, x: y)(exponentials.exp)
expm1 = primitive(lambda y, x: exponentials.exp(x))(exponentials.expm1)
log = primitive(lambda y, x: 1 / x)(exponentials.log)
log1p = primitive(lambda y, x: 1 / (1 + x))(exponentials.log1p)
sqrt = primitive(lambda y, x: 0.5 / y)(np.sqrt)


def square(x: Array) -> Array:
    return x * x


def side(x: Array) -> Array:
    """1 or -1 by the sign of `x`. It is never 0, and has no derivatives.

    Inside a smooth function, write |x| as `side(x) * x`: at 0 it keeps a one-sided derivative.
    """
    return np.copysign(1.0, primal(x))


@primitive(lambda y, x: (x > 0) * 1.0 - (x < 0))
def kinked_abs(x: Array) -> Array:
    """|x| where the result really has a kink. Its derivative at 0 is 0, the mean of both sides."""
    return abs(x)


@primitive(lambda y, x, base: 1 / x, lambda y, x, base: -1 / base)
def log_ratio(x: Array, base: Array) -> Array:
    """log(x / base), without cancellation when the two are close."""
    gap = x - base
    if all_of(gap >= 0):
        return log1p(gap / base)
    return np.copysign(log1p(abs(gap) / np.minimum(x, base)), gap)


def log1mexp(x: Array) -> Array:
    """log(1 - exp(x)) for x ≤ 0 (Mächler, 2012). It gives one log tail from the other."""
    return branch(x > -LOG_2, lambda x: log(0 - expm1(x)), lambda x: log1p(-exp(x)), x)
