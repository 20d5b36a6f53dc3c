"""Maxima at which a parameter meets one of the two that it must lie between.

A triangle's peak may fall on its lower end, for example. No step of the search reaches that point:
the rule is not a bound on one parameter, and the likelihood is infinitely steep beside it.
"""

from collections.abc import Iterator

import numpy as np

from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.template import Template
from variate.runtime.tensors import Doubles, Flags


def corners(objective: Objective, problems: Problems) -> Iterator[Problems]:
    """The searches again, each time with such a pair of parameters held together."""
    template, fixed = objective.template, objective.fixed_at(problems.group)
    for inner, end, is_upper in _pairs(template):
        if end in fixed:
            place = fixed[end]
        elif inner in fixed:
            place = fixed[inner]
        else:
            # The end comes as near to the data as they allow.
            place = (problems.lower if is_upper else problems.upper)[:, template.free.index(end)]
        if axes := [template.free.index(path) for path in (inner, end) if path in template.free]:
            cornered = problems
            for axis in axes:
                cornered = cornered.within(axis, place, place)
            yield cornered


def is_in_corner(template: Template, rows: Rows, point: Doubles) -> Flags:
    """For a point of each group, which parameters equal one that they may not pass."""
    found, values = np.zeros(point.shape, bool), rows.fixed | template.named(point)
    for inner, end, _ in _pairs(template):
        if free := [path for path in (inner, end) if path in template.free]:
            found[:, template.free.index(free[0])] |= values[inner] == values[end]
    return found


def _pairs(template: Template) -> Iterator[tuple[str, str, bool]]:
    for path, each in template.inputs.items():
        for is_upper, name in zip((False, True), each.parameter.between or (), strict=False):
            yield path, each.prefix + name, is_upper
