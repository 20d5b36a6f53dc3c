"""Adaptive refinement: halves the panels of many integrals or sums until each has converged.

The arrays here are NumPy's own. A table has the axes (output, component, panel or element), where
component 0 is an output's value and the others are its derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask

# A panel may use this share of its element's allowed error.
_PANEL_SHARE = 2.0**-5
# The remainder of a path may use this share. Few paths have one that counts.
_REMAINDER_SHARE = 2.0**-2
# Enough halvings to isolate a jump to the last bit, after all the extensions.
_MAX_ROUNDS = 100
# A kink or a jump leaves one panel a round unconverged. Rounding noise leaves all of them, and is
# recognised by there being this many more than at the start.
_MAX_EXTRA_PANELS = 48


class Panels(NamedTuple):
    """Intervals of a variable. Each belongs to an element, and lies on one of the caller's paths.

    An open panel is the last on a path that goes on beyond its `stop`.
    """

    element: Array
    path: Array
    start: Array
    stop: Array
    is_open: Mask

    def select(self, index: Array) -> "Panels":
        return Panels(*(column[index] for column in self))

    @classmethod
    def joined(cls, *groups: "Panels") -> Self:
        return cls._make(map(np.concatenate, zip(*groups, strict=True)))


class Sums(NamedTuple):
    """Tables of totals, of their error estimates, and of the sums of their terms' magnitudes."""

    total: Array
    error: Array
    magnitude: Array


class Remainder(NamedTuple):
    """Tables of what lies beyond each open panel, and of the error of that."""

    total: Array
    error: Array


class Scheme(NamedTuple):
    """How to estimate panels, and how to replace them with better ones.

    `extensions` gives groups of panels that continue these, and which can be continued at all.
    """

    estimate: Callable[[Panels], tuple[Sums, Remainder]]
    midpoint: Callable[[Panels], Array]
    extensions: Callable[[Panels], tuple[list[Panels], Mask]] = lambda p: ([], p.is_open)


def refine(scheme: Scheme, panels: Panels, size: int, tolerance: Array) -> Sums:
    """The sums over the panels of each of `size` elements, which the caller still has to judge.

    A derivative is refined wherever its value is, and every value wherever the first output's is:
    that one shows where the mass lies. Nothing acts the other way, so a value has the same bits
    with and without derivatives, and in any block.
    """
    budget = _MAX_EXTRA_PANELS + np.bincount(panels.element, minlength=size)
    accepted = Sums(0.0, 0.0, 0.0)
    # Which components of each panel are still wanted.
    is_active: Mask = np.True_
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        found, remainder = scheme.estimate(panels)
        element = panels.element
        magnitude = accepted.magnitude + _sum_where(is_active, found.magnitude, element, size)
        allowed = (tolerance * magnitude)[..., element]
        is_finite = np.isfinite(allowed) & is_active & (rounds_left > 0)

        split = is_finite & (found.error > _PANEL_SHARE * allowed)
        split &= (sum_by_element(split, element, size) <= budget)[..., element]
        split = _with_dependents(split) & is_finite
        further, can_extend = scheme.extensions(panels)
        extend = is_finite & (remainder.error > _REMAINDER_SHARE * allowed) & can_extend
        extend = _with_dependents(extend) & is_finite

        kept = Sums(*(_sum_where(is_active & ~split, x, element, size) for x in found))
        total, error = (_sum_where(is_active & ~extend, x, element, size) for x in remainder)
        kept = Sums(kept.total + total, kept.error + error, kept.magnitude)
        accepted = Sums(*map(np.add, accepted, kept))
        if not (split.any() or extend.any()):
            break
        middle, closed = scheme.midpoint(panels), np.zeros_like(panels.is_open)
        halves = panels._replace(stop=middle), panels._replace(start=middle)
        candidates = [*(half._replace(is_open=closed) for half in halves), *further]
        is_active = np.concatenate([split, split, *[extend] * len(further)], axis=-1)
        is_needed = is_active.any(axis=(0, 1))
        panels, is_active = Panels.joined(*candidates).select(is_needed), is_active[..., is_needed]
    return accepted


def sum_by_element(table: Array, element: Array, size: int) -> Array:
    """Sums the last axis by element. Each element's terms are added in their order."""
    rows = table.shape[0] * table.shape[1]
    cells = (np.arange(rows)[:, None] * size + element).ravel()
    return np.bincount(cells, table.ravel(), rows * size).reshape(*table.shape[:2], size)


def _sum_where(mask: Mask, table: Array, element: Array, size: int) -> Array:
    return sum_by_element(np.where(mask, table, 0.0), element, size)


def _with_dependents(mask: Mask) -> Mask:
    return mask | mask[:, :1] | mask[:1, :1]
