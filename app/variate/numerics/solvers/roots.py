"""Roots of monotone functions, element by element, and their derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, all_of
from variate.numerics.arithmetic.branching import iterate, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents

_SMALLEST, _LARGEST = np.finfo(float).smallest_subnormal, np.finfo(float).max
# After this many steps every second one bisects, and about 64 bisections separate any two doubles.
_TRUSTED_STEPS = 8
_MAX_STEPS = _TRUSTED_STEPS + 2 * 70


def solve(
    correct: Callable[..., tuple[Array, Mask]],
    start: Array,
    lower: Array,
    upper: Array,
    *arguments: Any,
) -> Array:
    """The root between `lower` and `upper`, which may be infinite. All are plain doubles.

    `correct(x, *arguments)` gives a step toward the root, such as Newton's, and whether that step
    is small enough to be the last. Only its sign need be right: bisection takes over from a step
    that leaves the bracket or makes no headway. A step that is NaN makes the root NaN.

    >>> def toward_root(x, square):
    ...     step = (square - x * x) / (2 * x)
    ...     return step, abs(step) < 1e-9 * x
    >>> solve(toward_root, 1.0, 0.0, np.inf, np.array([4.0, 1e100]))
    array([2.e+00, 1.e+50])
    """

    def advance(x: Array, lower: Array, upper: Array, steps: Array, arguments: Any) -> Any:
        step, last = correct(x, *arguments)
        root = x + step
        done = last | (root == x) | np.isnan(root)
        if all_of(done):
            return root, done, ()
        rising = step > 0
        lower, upper = where(rising, x, lower), where(rising, upper, x)
        trusted = (steps < _TRUSTED_STEPS) | (2 * np.floor(steps / 2) != steps)
        must_bisect = ~(done | ((root > lower) & (root < upper) & trusted))
        root = patch(root, must_bisect, _midpoint, lower, upper)
        done = done | (root == lower) | (root == upper)
        return root, done, (root, lower, upper, steps + 1, arguments)

    return iterate(advance, start, lower, upper, 0, arguments, limit=_MAX_STEPS)


def implicit(root: Array, residual: Array, derivative: Array) -> Array:
    """Give `root` its derivatives by the implicit function theorem.

    `residual` is the function evaluated at the constant `root`, so it has derivatives in the other
    inputs only. `derivative` is the function's derivative in the root.
    """
    rate = -primal(derivative)
    derivatives = {name: tangent / rate for name, tangent in tangents(residual).items()}
    return Dual(root, derivatives) if derivatives else root


def _midpoint(lower: Array, upper: Array) -> Array:
    """A point that roughly halves the number of doubles between two ends."""
    near = np.maximum(np.minimum(abs(lower), abs(upper)), _SMALLEST)
    far = np.minimum(np.maximum(abs(lower), abs(upper)), _LARGEST)
    size = where(far / 4 > near, np.sqrt(near) * np.sqrt(far), near + (far - near) / 2)
    return where((lower < 0) & (upper > 0), 0.0, np.copysign(size, lower + upper))
