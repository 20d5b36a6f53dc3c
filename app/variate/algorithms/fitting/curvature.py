"""The score and the curvature, which is minus the Hessian, in the coordinates of the bijections.

The score is exact, and the curvature comes from its differences. Those are taken along the
eigenvectors of an earlier estimate, with shorter steps where that is steep, so that a long thin
ridge is measured as accurately as a round hill.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.objective import Function, Problems
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles

_FORWARD_STEP = 1e-6
# A step spans at least this many doubles, so that rounding cannot change it much.
_LEAST_ULPS = 16
# A rough curvature can be told from 0 down to this share of the greatest.
CLEARLY_CURVED = 1e-4
# One-sided differences over this step that agree so well leave less than 1e-8 in their mean.
_SHORT_CENTRAL_STEP, _ONE_SIDED_AGREEMENT = 2.0**-17, 2e-4
# The central differences try these steps in turn.
_CENTRAL_STEPS = (2.0**-10, 2.0**-14, 2.0**-18, 2.0**-6, 2.0**-22, 2.0**-26)
# Two differences that agree to this leave about its square once they are extrapolated.
_GOOD_AGREEMENT = 2e-5
# Beyond this, the curvature cannot be told from rounding error.
_LEAST_AGREEMENT, _LEAST_SHARE = 1e-2, 1e-12
# A direction with less curvature than this has no effect that a likelihood could show.
_LEAST_CURVATURE = 1e-24


class Axes(NamedTuple):
    """The eigenvalues of a curvature in rising order, and its eigenvectors as columns."""

    sizes: Doubles
    vectors: Doubles

    @classmethod
    def of(cls, matrices: Doubles) -> "Axes":
        """The matrices must be finite."""
        if matrices.shape[1] != 2 or len(matrices) < 8:
            return cls(*np.linalg.eigh(matrices))
        # Most families have two parameters, and LAPACK takes microseconds for each matrix.
        a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
        angle, radius = np.arctan2(2 * b, a - c) / 2, np.hypot((a - c) / 2, b)
        cos, sin = np.cos(angle), np.sin(angle)
        sizes = np.stack([(a + c) / 2 - radius, (a + c) / 2 + radius], 1)
        return cls(sizes, np.stack([-sin, cos, cos, sin], 1).reshape(-1, 2, 2))

    @classmethod
    def identity(cls, count: int, rank: int) -> "Axes":
        return cls(np.ones((count, rank)), np.tile(np.eye(rank), (count, 1, 1)))

    def take(self, index: Array) -> "Axes":
        return Axes(self.sizes[index], self.vectors[index])


class Probe(NamedTuple):
    """A function near a point. A parameter on a bound has the curvature of the identity."""

    point: Doubles
    value: Doubles
    score: Doubles
    curvature: Doubles
    units: Doubles
    # The least step that is sure to change each parameter.
    resolution: Doubles

    def take(self, index: Array) -> "Probe":
        return Probe(*(x[index] for x in self))


def probe(function: Function, problems: Problems, point: Doubles, axes: Axes) -> Probe:
    """The value, the score and a curvature that is good to about six digits, in one pass."""
    stencil = _Stencil(function, problems, point)
    steps = stencil.steps(axes, _FORWARD_STEP)
    values, scores, moved = stencil.scores(np.concatenate([0 * steps[:, :1], steps], 1))
    score = np.where(problems.lower < problems.upper, scores[:, 0], 0.0)
    curvature = stencil.curvature(moved[:, 1:], scores[:, :1] - scores[:, 1:])
    value = values[:, 0]
    if not (is_fine := np.isfinite(values.sum(1) + score.sum(1) + curvature.sum((1, 2)))).all():
        # A step left the support. Trusting no direction more than another keeps the search moving.
        value = np.where(np.isfinite(score.sum(1)), value, -inf)
        score = np.where(value[:, None] > -inf, score, 0.0)
        curvature[~is_fine] = 0
    return Probe(point, value, score, curvature, stencil.units, stencil.resolution)


def accurate_curvature(function: Function, problems: Problems, axes: Axes | None = None) -> Doubles:
    """The curvature at each problem's point, or NaN unless it is positive definite beyond doubt.

    Unless it is plainly round, it is Richardson's extrapolation of central differences.
    """
    count, rank = problems.point.shape
    best, errors = np.full((count, rank, rank), np.nan), np.full(count, _LEAST_AGREEMENT)
    if rank == 0:
        return best
    running = np.arange(count)
    if axes is None:
        best, is_accurate, axes = _first_central(function, problems)
        if is_accurate.all():
            return best
        running = np.flatnonzero(~is_accurate)
        best[running], problems, axes = np.nan, problems.take(running), axes.take(running)
    for length in _CENTRAL_STEPS:
        stencil = _Stencil(function, problems, problems.point)
        steps = stencil.steps(axes, length)
        far, near = (stencil.central(share * steps) for share in (1, 0.5))
        estimate = near + (near - far) / 3
        is_finite, found, error = _compared(estimate, near - far)
        # The least eigenvalue must also be more than rounding in the entries that it comes from.
        entries = (found.vectors[:, :, 0] ** 2 * estimate.diagonal(0, 1, 2)).sum(1)
        is_better = (error < errors[running]) & (
            found.sizes[:, 0] > _LEAST_SHARE * entries + _LEAST_CURVATURE
        )
        best[running[is_better]], errors[running[is_better]] = estimate[is_better], error[is_better]
        if not len(rest := np.flatnonzero(errors[running] > _GOOD_AGREEMENT)):
            break
        axes = Axes(*(select(is_finite, new, old) for new, old in zip(found, axes, strict=True)))
        running, problems, axes = running[rest], problems.take(rest), axes.take(rest)
    return best


def _first_central(function: Function, problems: Problems) -> tuple[Doubles, Array, Axes]:
    """One short central difference along each coordinate, where that is enough, and its axes."""
    count, rank = problems.point.shape
    stencil = _Stencil(function, problems, problems.point)
    steps = stencil.steps(Axes.identity(count, rank), _SHORT_CENTRAL_STEP)
    values, scores, moved = stencil.scores(np.concatenate([0 * steps[:, :1], steps, -steps], 1))
    ahead, behind = (
        stencil.curvature(moved[:, side], scores[:, :1] - scores[:, side])
        for side in (slice(1, rank + 1), slice(rank + 1, None))
    )
    estimate = (ahead + behind) / 2
    _, axes, error = _compared(estimate, ahead - behind)
    is_round = axes.sizes[:, 0] > CLEARLY_CURVED * axes.sizes[:, -1]
    return estimate, is_round & (error < _ONE_SIDED_AGREEMENT) & np.isfinite(values.sum(1)), axes


def _compared(estimate: Doubles, difference: Doubles) -> tuple[Array, Axes, Doubles]:
    """Where an estimate is finite, its axes, and the size of a difference relative to it."""
    is_finite = np.isfinite(estimate.sum((1, 2)))
    axes = Axes.of(select(is_finite, estimate, np.zeros(1)))
    whitening = axes.vectors / np.sqrt(axes.sizes)[:, None]
    return is_finite, axes, abs(whitening.swapaxes(1, 2) @ difference @ whitening).max((1, 2))


def select(mask: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for a mask of the first axis."""
    return np.where(mask.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)


class _Stencil:
    """Points around each problem's point. A parameter that is on a bound stays there."""

    def __init__(self, function: Function, problems: Problems, point: Doubles) -> None:
        self._function, self._problems, self._point = function, problems, point[:, None]
        self._template = function.objective.template
        self.units = function.objective.units(problems.group, point)
        moves = (point > problems.lower) & (point < problems.upper)
        self._moves, self._all_move = moves[:, None], bool(moves.all())
        ulps = np.spacing(abs(point)) / self._template.jacobian(point, self.units)
        self.resolution: Doubles = np.fmin(ulps.max(1, where=moves, initial=0.0), 1.0)

    def steps(self, axes: Axes, length: float) -> Doubles:
        """A step along each axis, as the rows of a matrix."""
        lengths = length / np.sqrt(np.maximum(abs(axes.sizes), 1.0))
        lengths += _LEAST_ULPS * self.resolution[:, None]
        steps: Doubles = axes.vectors.swapaxes(1, 2) * lengths[:, :, None]
        return steps

    def scores(self, steps: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The values and scores at these steps, and the steps as rounding has left them."""
        template, units = self._template, self.units[:, None]
        points = template.move(self._point, steps * self._moves, units)
        values, gradients = self._function.gradient(self._problems, points)
        moved = template.distance(self._point, points, units)
        moved = np.where(self._moves & np.isfinite(moved), moved, steps)
        return values, gradients * template.jacobian(points, units), moved

    def curvature(self, moved: Doubles, falls: Doubles) -> Doubles:
        """The symmetric matrix that maps each step to the fall in the score along it."""
        if self._all_move:
            found = _solve(moved, falls)
        else:
            found = _solve(moved, np.where(self._moves, falls, 0.0))
            both = self._moves & self._moves.swapaxes(1, 2)
            found = np.where(both, found, np.eye(moved.shape[1]))
        return (found + found.swapaxes(1, 2)) / 2

    def central(self, steps: Doubles) -> Doubles:
        rank = steps.shape[1]
        values, scores, moved = self.scores(np.concatenate([-steps, steps], 1))
        falls = select(np.isfinite(values.sum(1)), scores[:, :rank] - scores[:, rank:], np.nan)
        return self.curvature(moved[:, rank:] - moved[:, :rank], falls)


def _solve(matrices: Doubles, sides: Doubles) -> Doubles:
    """NaN for a singular matrix, where NumPy would raise an error for the whole stack."""
    is_singular = np.linalg.slogdet(matrices)[0] == 0
    if is_singular.any():
        matrices = select(is_singular, np.full(matrices.shape, np.nan), matrices)
    return np.linalg.solve(matrices, sides).astype(float, copy=False)
