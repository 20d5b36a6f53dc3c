"""Starts from which a search may find a higher ridge than the one that a profile has followed."""

from collections.abc import Iterator
from itertools import product
from math import inf

import numpy as np

from variate.algorithms.fitting.closed_form import as_points
from variate.algorithms.fitting.newton import Peaks
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.starts import Source, candidates, promising
from variate.algorithms.fitting.straightened import Straightened
from variate.core.estimate import Estimate
from variate.core.segments import Index
from variate.runtime.tensors import Doubles, Flags

_SHORT_STEP, _STEP = 0.4, 1.5
# A start near a one-sided limit: the step in its shape, and its gap from the data in spreads.
_TO_EDGE, _OFF_EDGE = 4.0, 0.02


def may_have_rivals(objective: Objective, estimate: Estimate | None) -> Flags:
    """Which groups' likelihoods may have several ridges. A caller's start says which is meant."""
    template, rows = objective.template, objective.rows
    is_sure = np.bool_(template.has_start or len(template.free) < 2)
    if estimate:
        is_solved = estimate.is_exact | bool(estimate.equations and not estimate.others)
        is_sure = is_sure | rows.is_complete & is_solved & (len(template.free) == 2)
        is_sure = is_sure | ~rows.is_truncated & estimate.has_one_peak
    found: Flags = ~rows.each(is_sure)
    return found


def profile_starts(
    objective: Objective, problems: Problems, ends: Peaks, estimate: Estimate | None
) -> tuple[Index, Problems]:
    """The promising starts, and whose each is. The profiles led from the problems to the `ends`."""
    rows, at_ends = objective.rows, problems._replace(point=ends.point)
    ends = ends._replace(value=objective.value(problems.group, ends.point))
    sources = list(candidates(objective, at_ends, ends, estimate))
    if straight := Straightened.of(objective):
        sources += [_along_ridges(straight, x) for x in (problems, at_ends)]
    else:
        sources += _at_edges(objective, at_ends)
    if len(index := np.flatnonzero(rows.each(rows.is_truncated)[problems.group])):
        # Truncated rows may be the mere tail of a distribution that lies far from them.
        for length in (_SHORT_STEP, _STEP):
            owners, moved = _stepped(objective, at_ends.take(index), length, held=None)
            sources.append((index[owners], moved, 4))
    if estimate:
        # No search leaves the plateau around a maximum that is on an end of a range.
        guess = as_points(objective.template, rows, estimate.parameters)
        sources.append((np.arange(len(problems.group)), guess[problems.group], 1))
    return promising(objective, problems, ends, sources)


def _along_ridges(straight: Straightened, problems: Problems) -> Source:
    """Towards the limiting families."""
    problems = problems._replace(point=straight.forward(problems.point))
    owners, moved = _stepped(straight, problems, _STEP)
    return owners, straight.backward(moved), 3


def _at_edges(objective: Objective, problems: Problems) -> Iterator[Source]:
    """Near the limits that have one tail cut off, with the location on an extreme value."""
    template, rows = objective.template, objective.rows
    if "loc" not in template.free or template.formulas.bounds.lower != -inf:
        return
    owners, moved = _stepped(objective, problems, _TO_EDGE)
    for side, edge in zip((-1, 1), rows.sample(template.formulas).ends, strict=True):
        point, place = moved.copy(), rows.each(edge) + side * _OFF_EDGE * objective.spread
        point[:, template.free.index("loc")] = place[problems.group[owners]]
        yield owners, point, 2


def _stepped(
    objective: Objective, problems: Problems, length: float, held: str | None = "loc"
) -> tuple[Index, Doubles]:
    """Steps in each parameter but the `held`, and in each pair, as one may make up for another."""
    template, (group, point, *_) = objective.template, problems
    ways = np.array(list(product(*([0] if x == held else [-1, 0, 1] for x in template.free))))
    ways = ways[np.isin(abs(ways).sum(1), (1, 2))]
    owners, steps = np.arange(len(group)).repeat(len(ways)), np.tile(length * ways, (len(group), 1))
    return owners, template.move(point[owners], steps, objective.units(group, point)[owners])
