"""Searches in the coordinates of a family's `Straightening`."""

from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.newton import Contest, Peaks, Status, maximize
from variate.algorithms.fitting.objective import Function, Objective, Problems
from variate.core.estimate import Straightening
from variate.core.segments import Index
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents
from variate.runtime.tensors import Doubles

# Coordinates that are known no better than this can make a peak of a plateau.
_COARSE = 1e-12


class Straightened(Objective):
    """For Newton's method, an objective whose points are in those coordinates."""

    def __init__(self, plain: Objective, maps: Straightening) -> None:
        super().__init__(plain.template, plain.rows)
        self._plain, self._maps = plain, maps

    @classmethod
    def of(cls, plain: Objective) -> "Straightened | None":
        """None if a parameter is fixed or bounded, since that would limit no one coordinate."""
        template, maps = plain.template, plain.template.formulas.straightening
        return cls(plain, maps) if maps and not (template.fixed or template.bounds) else None

    def forward(self, point: Doubles) -> Doubles:
        return np.stack(self._maps.forward(*point.T), 1)

    def backward(self, point: Doubles) -> Doubles:
        return np.stack(self._maps.backward(*point.T), 1)

    def maximize(self, function: Function, problems: Problems, contest: Contest | None) -> Peaks:
        """Like Newton's `maximize`. Its arguments and its result are in the parameters."""
        if contest:
            contest = contest._replace(
                peaks=contest.peaks._replace(point=self.forward(contest.peaks.point))
            )
        problems = problems._replace(point=self.forward(problems.point))
        peaks = maximize(_Function(function, self), problems, contest)
        return peaks._replace(point=self.backward(peaks.point))

    def fit(self, problems: Problems, contest: Contest | None) -> Peaks:
        """The likelihood's own peaks. One that could be rounding is judged in the parameters."""
        peaks = self.maximize(self._plain, problems, contest)
        point = self.forward(peaks.point)
        ulps = self.spacing(point) / self.template.jacobian(
            point, self.units(problems.group, point)
        )
        is_doubtful = (peaks.status == Status.CONVERGED) & (ulps.max(1) > _COARSE)
        ends = problems._replace(point=peaks.point).take(is_doubtful)
        peaks.put(is_doubtful, maximize(self._plain, ends))
        return peaks

    def units(self, group: Index, points: Doubles) -> Doubles:
        """A location's unit is still its scale. Any other real coordinate is a pure number."""
        is_location = np.array(self.template.free) == "loc"
        return np.where(is_location, self._plain.units(group, points), 1.0)

    def spacing(self, point: Doubles) -> Doubles:
        """Far along a ridge, the next double of a parameter is many doubles away in these."""
        here = self.backward(point)[:, None]
        moved = here + np.spacing(here) * np.eye(point.shape[1])
        gaps = np.stack(self._maps.forward(*moved.T)).T - point[:, None]
        found: Doubles = np.fmax(abs(gaps).max(1), super().spacing(point))
        return found

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        return self.gradient_of(self._plain, problems, points)

    def gradient_of(
        self, function: Function, problems: Problems, points: Doubles
    ) -> tuple[Doubles, Doubles]:
        """The value and the gradient of any function of the parameters."""
        coordinates = self.template.named(points).items()
        parameters = self._maps.backward(*(Dual(x, {name: ONE}) for name, x in coordinates))
        value, plain = function.gradient(problems, np.stack(list(map(primal, parameters)), -1))
        gradient = np.zeros(points.shape)
        for axis, parameter in enumerate(parameters):
            for name, derivative in tangents(parameter).items():
                gradient[..., self.template.free.index(name)] += plain[..., axis] * derivative
        return value, gradient


class _Function(NamedTuple):
    plain: Function
    objective: Straightened

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        return self.objective.gradient_of(self.plain, problems, points)
