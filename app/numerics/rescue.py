"""Runs formulas on plain doubles, and again on wide ones where the range was too small."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

import numpy as np

from app.numerics.array import Array, Mask
from app.numerics.branching import patch
from app.numerics.wide import Wide, narrow

Kernel = Callable[[dict[str, Array]], list[Array]]

# Magnitudes, each with its reciprocal. Ordinary inputs cannot lift a number that underflowed back
# into view. Moderate ones can, but only into a faint result. Beyond those, anything can happen.
_ORDINARY = 2.0**20
_MODERATE = 2.0**100
_FAINT = 2.0**-400


def rescued(kernel: Kernel, inputs: dict[str, Array]) -> list[Array]:
    """The kernel's results, right even where an intermediate left the range of doubles.

    The processor's own flags tell when one did, so a block that needs no rescue pays nothing.
    """
    trouble: list[str] = []
    with np.errstate(
        all="ignore", over="call", under="call", call=lambda kind, _: trouble.append(kind)
    ):
        results = kernel(inputs)
        if not trouble:
            return results
    with np.errstate(all="ignore"):
        doubtful = _doubtful(list(inputs.values()), results)
        mended: list[Array] = patch(results, doubtful, _on_wide, kernel, inputs)
    return mended


def _on_wide(kernel: Kernel, inputs: dict[str, Array]) -> list[Array]:
    return [narrow(result) for result in kernel({name: Wide(x) for name, x in inputs.items()})]


def _doubtful(inputs: list[Array], results: list[Array]) -> Mask:
    lost = _either(~np.isfinite(result) for result in results)
    faint = _either(abs(result) < _FAINT for result in results)
    return lost | (faint & _beyond(inputs, _ORDINARY)) | _beyond(inputs, _MODERATE)


def _beyond(inputs: list[Array], bound: float) -> Mask:
    return _either((size > bound) | ((size < 1 / bound) & (size > 0)) for size in map(abs, inputs))


def _either(masks: Iterable[Mask]) -> Mask:
    return reduce(or_, masks)
