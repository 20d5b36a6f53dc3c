"""Runs formulas on plain doubles, and again on wide ones where the range was too small."""

from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.jit.range_watch import RangeWatch

Kernel = Callable[[dict[str, Array]], list[Array]]

# Magnitudes, each with its reciprocal. Ordinary inputs cannot lift a number that underflowed back
# into view. Moderate ones can, but only into a faint result. Beyond those, anything can happen.
_ORDINARY = 2.0**20
_MODERATE = 2.0**100
_FAINT = 2.0**-400


def with_extended_range(kernel: Kernel, inputs: dict[str, Array]) -> list[Array]:
    """The kernel's results, right even where an intermediate left the range of doubles."""
    with RangeWatch() as watch:
        results = kernel(inputs)
        if watch.exceeded:
            results = patch(
                results, needs_recompute(inputs, results), in_extended_range, kernel, inputs
            )
    return results


def in_extended_range(kernel: Kernel, inputs: dict[str, Array]) -> list[Array]:
    return [narrow(result) for result in kernel({name: Wide(x) for name, x in inputs.items()})]


@fused
def needs_recompute(inputs: dict[str, Array], results: list[Array]) -> Mask:
    """The elements that an overflow or an underflow in their block may have harmed."""
    lost = any_mask(~np.isfinite(result) for result in results)
    faint = any_mask(abs(result) < _FAINT for result in results)
    return lost | (faint & _beyond(inputs, _ORDINARY)) | _beyond(inputs, _MODERATE)


def _beyond(inputs: dict[str, Array], bound: float) -> Mask:
    sizes = map(abs, inputs.values())
    # Zero and infinity are exact, and lift nothing back into view.
    return any_mask(
        ((size > bound) | (size < 1 / bound)) & (size > 0) & (size < np.inf) for size in sizes
    )
