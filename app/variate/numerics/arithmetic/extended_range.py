"""Runs formulas on plain doubles, and again in extended range where doubles were not enough.

The processor's flags say only that some element of a block overflowed or underflowed.
`needs_recompute` decides which elements may have been harmed, from their inputs and results.

A result must be right to a relative 1e-12 (about 2^-40) or an absolute 1e-310 (about 2^-1030),
whichever is larger. An underflow puts an absolute error of at most 2^-1075 into an intermediate.
The rest of the formula then multiplies that error by inputs or their reciprocals. If every input
has a magnitude between 1/B and B, n such factors raise it to at most 2^-1075·B^n. So:

- With B = 2^20, two factors give 2^-1035, which is within the absolute bound. No finite result
  needs to be recomputed.
- With B = 2^100, six factors give 2^-475. That is within the relative bound of a result of at
  least 2^-400, which is 2^-440. Only smaller results need to be recomputed.
- With larger or smaller inputs nothing is assumed, and the element is always recomputed.

An overflow usually makes the result infinite or NaN, and such results are always recomputed. But
dividing by an overflowed value gives 0, with an error of up to 2^-1024. The second case absorbs
that for five factors. The first does not, so a formula such as `sigmoid` guards against it itself.

The numbers of factors are assumptions about the formulas, not theorems. The accuracy tests check
them, on extreme parameters and in far tails.
"""

from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.jit.range_watch import RangeWatch

Kernel = Callable[[dict[str, Array]], list[Array]]

# The two values of B, and the result size, that are derived above.
_ORDINARY_INPUT = 2.0**20
_MODERATE_INPUT = 2.0**100
_TINY_RESULT = 2.0**-400


def in_extended_range(kernel: Kernel, inputs: dict[str, Array]) -> list[Array]:
    return [narrow(result) for result in kernel({name: Wide(x) for name, x in inputs.items()})]


def with_extended_range(
    kernel: Kernel,
    inputs: dict[str, Array],
    recompute: Callable[[Kernel, dict[str, Array]], list[Array]] = in_extended_range,
) -> list[Array]:
    """The kernel's results, right even where an intermediate left the range of doubles."""
    with RangeWatch() as watch:
        results = kernel(inputs)
        if watch.exceeded:
            results = patch(results, needs_recompute(inputs, results), recompute, kernel, inputs)
    return results


@fused
def needs_recompute(inputs: dict[str, Array], results: list[Array]) -> Mask:
    """The elements that an overflow or an underflow in their block may have harmed."""
    not_finite = any_mask(~np.isfinite(result) for result in results)
    tiny = any_mask(abs(result) < _TINY_RESULT for result in results)
    unusual = any_mask(map(is_unusual, inputs.values()))
    extreme = any_mask(is_unusual(x, _MODERATE_INPUT) for x in inputs.values())
    return not_finite | (tiny & unusual) | extreme


def is_unusual(x: Array, bound: float = _ORDINARY_INPUT) -> Mask:
    """Where an input is so large or small that even a finite result may have been harmed."""
    size = abs(x)
    # Zero and infinity are exempt: a product with either has no small error left to magnify.
    return ((size > bound) | (size < 1 / bound)) & (size > 0) & (size < np.inf)
