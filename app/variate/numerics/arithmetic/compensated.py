"""Error-free transformations: a sum or product of constants with its exact rounding error."""

from variate.numerics.arithmetic.array import Array

# Veltkamp's constant, which splits a double's 53 bits in half.
_SPLITTER = 2.0**27 + 1


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's TwoSum: the rounded a + b, and its error.

    >>> two_sum(1e-30, 1.0)
    (1.0, 1e-30)
    """
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Dekker's (1971) TwoProduct: the rounded a·b, and its error.

    >>> two_product(1 + 2**-40, 1 - 2**-40) == (1, -(2**-80))
    True
    """
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: Array) -> tuple[Array, Array]:
    """Two parts of 26 bits each, so that products of parts do not round."""
    spread = x * _SPLITTER
    high = spread - (spread - x)
    return high, x - high
