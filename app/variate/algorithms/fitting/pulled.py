"""The likelihood with a quadratic penalty that pulls a target towards a goal, and its searches.

Wherever such a search ends, it ends on the target's profile. So no constraint has to be solved.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.breaks import breaks_of
from variate.algorithms.fitting.corners import along_corners, beside_corners
from variate.algorithms.fitting.curvature import select
from variate.algorithms.fitting.knots import Knots
from variate.algorithms.fitting.newton import Contest, Peaks, Status
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.profile_starts import profile_starts
from variate.algorithms.fitting.rows import data_edge
from variate.algorithms.fitting.straightened import Straightened
from variate.algorithms.fitting.targets import Target
from variate.core.estimate import Estimate
from variate.core.segments import Index, Segments
from variate.runtime.tensors import Doubles, Flags

# The columns of a problem's `goal`, after the estimate and its scale. The stiffness is the
# penalty's curvature, as a multiple of the profile's own near the estimate.
GOAL, STIFFNESS = 2, 3
# Another ridge counts if its log likelihood is higher by this.
_CLEAR_GAIN = 1e-5
# An end of the support has met the data if it is within this share of their spread.
_TOUCHING = 1e-6


class Pulled(NamedTuple):
    """The target's place is the asinh of its distance in scales, so that far ends are in reach."""

    objective: Objective
    knots: Knots
    target: Target

    def place(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The target, its place, and the gradient of that."""
        centre, scale = problems.goal.T[:GOAL, :, None]
        value, gradient = self.target.measure(problems.group, points)
        distance = self.target.bijection.distance(centre, value, 1.0) / scale
        length = self.target.bijection.derivative(value, 1.0) * scale * np.hypot(1, distance)
        return value, np.arcsinh(distance), gradient / length[..., None]

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        value, gradient = self.objective.gradient(problems, points)
        _, place, derivatives = self.place(problems, points)
        goal, stiffness = problems.goal.T[GOAL:, :, None]
        miss = place - goal
        pull = miss * stiffness / self.objective.rows.events[problems.group, None]
        value = value - pull * miss / 2
        return np.where(np.isnan(value), -inf, value), gradient - pull[..., None] * derivatives

    def maximize(
        self, problems: Problems, contest: Contest | None = None, *, everywhere: bool = False
    ) -> Peaks:
        """The peak near each problem's point. With `everywhere`, a kink is tried all over."""
        if straight := Straightened.of(self.objective):
            return straight.maximize(self, problems, contest)
        starts = beside_corners(self.objective, problems)
        found = self.knots.maximize(self, starts, contest, everywhere=everywhere)
        along_corners(self, problems, found)
        return found

    def has_collapsed(self, problems: Problems, found: Peaks) -> Flags:
        """Where a shift has run into the data, at which a density may grow without bound."""
        template, is_near = self.objective.template, np.zeros(len(found.value), bool)
        for each in breaks_of(template) if template.formulas.is_composed else ():
            if each.side:
                edge = data_edge(self.objective.rows, each.side > 0)[problems.group]
                gap = abs(found.point[:, each.axis] - edge) / self.objective.spread[problems.group]
                is_near |= (gap > 0) & (gap < _TOUCHING)
        is_near &= found.status == Status.FAILED
        return is_near

    def rival(
        self, problems: Problems, known: Peaks, estimate: Estimate | None
    ) -> tuple[Index, Problems]:
        """The problems for which a fuller search beats the `known` peak, and starts on its ridge.

        They are given at the maxima of the likelihood itself.
        """
        objective = self.objective
        if self.knots:
            owners, starts = np.arange(len(known.value)), problems
            found = self.maximize(starts, everywhere=True)
        else:
            owners, starts = profile_starts(objective, problems, known, estimate)
            if not len(owners):
                return owners, starts
            found = self.maximize(starts, Contest(known.take(owners)))
        # The likelihood is unbounded past a floor, and a fit never goes there.
        found.status[(found.point <= objective.template.floors + 1e-6).any(1)] = Status.FAILED
        index, counts = np.unique(owners, return_counts=True)
        best = Segments(counts).argmin(-found.merit)
        found, starts = found.take(best), starts.take(best)
        gain = (found.merit - known.merit[index]) * objective.rows.events[starts.group]
        # No search can move along a ridge from so near its limit, so it must go there afresh.
        point = select(found.status == Status.CONVERGED, found.point, starts.point)
        return index[gain > _CLEAR_GAIN], starts._replace(point=point).take(gain > _CLEAR_GAIN)
