"""How far a two-by-two table is from having independent rows and columns."""

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.compensated import two_product
from variate.numerics.arithmetic.elementary import log
from variate.numerics.arithmetic.stable import log1pmx


def table_deviance(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Σ cell·log(cell / expected) for the constant rows (a, b) and (c, d), with no empty margin.

    Every cell is the same distance from its expected value. That distance comes from the exact
    determinant, so huge cells lose nothing to the rounding of what is expected of them.

    >>> print(round(table_deviance(3.0, 0.0, 0.0, 3.0) / log(2.0), 12))
    6.0
    """
    (ad, ad_error), (bc, bc_error) = two_product(a, d), two_product(b, c)
    total = (a + b) + (c + d)
    excess = ((ad - bc) + (ad_error - bc_error)) / total
    left, right = (a + c) / total, (b + d) / total
    return (
        _cell_deviance(a, (a + b) * left, excess)
        + _cell_deviance(b, (a + b) * right, -excess)
        + _cell_deviance(c, (c + d) * left, -excess)
        + _cell_deviance(d, (c + d) * right, excess)
    )


def _cell_deviance(cell: Array, expected: Array, excess: Array) -> Array:
    def near(cell: Array, _: Array, excess: Array) -> Array:
        return -cell * log1pmx(-excess / cell)

    def far(cell: Array, expected: Array, excess: Array) -> Array:
        return cell * log(where(cell > 0, cell / expected, 1.0)) - excess

    # The textbook form has an absolute error of about an ulp of the cell.
    return branch((cell > 64) & (abs(excess) < 0.4 * cell), near, far, cell, expected, excess)
