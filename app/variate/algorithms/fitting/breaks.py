"""Finds the parameters that move a kink or a jump of the density, from the formulas alone."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.template import Template
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles


class Break(NamedTuple):
    """A free parameter that moves one of the distribution's breakpoints."""

    axis: int
    # The place of that point in `_breakpoints`, and whether it is the parameter itself.
    number: int
    is_identity: bool
    is_kink: bool
    # -1 or 1 if the parameter is the lower or the upper end of the whole support, and otherwise 0.
    side: int


@lru_cache(256)
@np.errstate(all="ignore")
def breaks_of(template: Template) -> list[Break]:
    """Found by moving each parameter, and seeing which breakpoints move with it."""
    formulas, found = template.formulas, []
    for axis, path in enumerate([] if formulas.discrete else template.free):
        each, start = template.inputs[path], template.example[axis]
        x = template.bijections[axis].move(start, np.array([0, 2.0**-20]), 1 + abs(start))
        is_kink = is_end = False
        if each.is_of_family and isinstance(each.part, Univariate):
            part = each.part.bind({**each.part.block, each.parameter.name: x})
            is_kink = any(np.all(point == x) for point in part.kinks())
            is_end = any(np.all(point == x) for point in part.support()[:2])
            if not (is_kink or is_end):
                continue
        moved = formulas.bind({**formulas.block, path: x})
        centres, ends = _breakpoints(moved)
        points = [np.broadcast_to(point, 2) for point in (*centres, *ends)]
        places = range(len(centres)) if is_kink else range(len(centres), len(points))
        numbers = [n for n in places if np.all(points[n] == x)]
        is_identity = bool(numbers)
        if not numbers and (is_kink or is_end):
            numbers = [n for n in places if points[n][0] != points[n][1]]
        if not numbers and not each.is_of_family and _has_kinks(template):
            numbers = [n for n in range(len(centres)) if np.all(points[n] == x)]
            is_kink = is_identity = True
        if numbers:
            lower, upper, _ = moved.support()
            side = 0 if template.shares else int(np.all(upper == x)) - int(np.all(lower == x))
            found.append(Break(axis, numbers[0], is_identity, is_kink, side))
    return found


def _has_kinks(template: Template) -> bool:
    parts = (each.part for each in template.inputs.values() if each.is_of_family)
    return any(isinstance(part, Univariate) and part.kinks() for part in parts)


def _breakpoints(formulas: Univariate) -> tuple[list[Array], list[Array]]:
    if formulas.is_composed:
        found = formulas.breakpoints()
        return [x.point.rounded() for x in found.centres], [x.rounded() for x in found.ends]
    return formulas.kinks(), list(formulas.support()[:2])


def breakpoint_at(template: Template, each: Break, parameter: Doubles) -> Doubles:
    formulas = template.formulas
    centres, ends = _breakpoints(
        formulas.bind({**formulas.block, template.free[each.axis]: parameter})
    )
    return np.broadcast_to([*centres, *ends][each.number], parameter.shape)


def knots_at(template: Template, each: Break, x: Doubles) -> Doubles:
    """The parameter that puts the breakpoint on each value, by bisection over the doubles."""
    start, (low, high) = template.example[each.axis], template.ends[:, each.axis]
    near = template.bijections[each.axis].move(start, np.array([0, 2.0**-20]), 1 + abs(start))
    direction = np.sign(np.diff(breakpoint_at(template, each, near)))
    # An end must stop on the side of the value that leaves the row in the support.
    is_upper_end = not each.is_kink and (each.number - len(_breakpoints(template.formulas)[0])) % 2
    sign = -1 if is_upper_end else 1
    good, bad = (np.full(len(x), _ordinal(end)) for end in (low, high)[:: int(sign * direction[0])])
    for _ in range(64):
        middle = (good >> 1) + (bad >> 1) + (good & bad & 1)
        is_good = sign * breakpoint_at(template, each, _ordinal(middle)) <= sign * x
        good, bad = np.where(is_good, middle, good), np.where(is_good, bad, middle)
    knots: Doubles = _ordinal(good)
    return knots


def _ordinal(x: Array) -> Array:
    """Doubles as integers in the same order, or the reverse."""
    if x.dtype == np.float64:
        return np.where(x < 0, -abs(x).view(np.int64), abs(x).view(np.int64))
    return np.copysign(abs(x).view(np.float64), x)
