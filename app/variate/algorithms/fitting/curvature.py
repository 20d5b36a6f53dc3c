"""The score and the curvature, which is minus the Hessian, in the coordinates of the bijections.

The score is exact, and the curvature comes from its differences. Those are taken along the
eigenvectors of an earlier estimate, with shorter steps where that is steep, so that a long thin
ridge is measured as accurately as a round hill. The curvature stays in that basis: as a matrix in
the parameters, the rounding of its steep part would swamp the rest.
"""

from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.objective import Function, Problems
from variate.numerics.arithmetic.array import Array, all_of, any_of
from variate.runtime.tensors import Doubles, Flags

_FORWARD_STEP, _LONGEST_FORWARD_STEP = 1e-6, 1e-2
# A step spans at least this many doubles, so that rounding cannot change it much.
_LEAST_ULPS = 16
# A step that met this many times the curvature that it expected has left the ridge. Curvatures
# below the given share of what it met are then mere error, so the probe is repeated on better axes.
_UNEXPECTED, _RESOLVED_SHARE, _MOST_PROBES = 1e4, 0.03, 8
# A rough curvature can be told from 0 down to this share of the greatest.
CLEARLY_CURVED = 1e-4
# One-sided differences over this step that agree so well leave less than 1e-8 in their mean.
_SHORT_CENTRAL_STEP, _ONE_SIDED_AGREEMENT = 2.0**-17, 2e-4
# The central differences try these steps in turn, as powers of 2, and whether each goes along a
# tangent. That is for a ridge that keeps a sum or a difference, and so is curved in logarithms.
_CENTRAL_STEPS = [(-10, False), (-10, True), (-14, True)]
_CENTRAL_STEPS += [(power, False) for power in (-14, -18, -6, -22, -26)]
# A ridge is thin if its curvatures differ by this factor.
_THIN = 1e6
# On a very thin ridge a step must be this many times the noise in the score, within reason.
_LEAST_NOISES, _LONGEST_CENTRAL_STEP = 200, 0.25
# Two differences that agree to this leave about its square once they are extrapolated.
_GOOD_AGREEMENT = 2e-5
# Beyond this, the curvature cannot be told from rounding error.
_LEAST_AGREEMENT, _LEAST_SHARE = 1e-2, 1e-12
# The noise on a very thin ridge excuses no more than this.
_WORST_AGREEMENT = 0.3
# A direction with less curvature than this has no effect that a likelihood could show.
_LEAST_CURVATURE = 1e-24
# A curvature below the first counts only if it is this many times the score.
_FAINT_CURVATURE, _CLEAR_OF_SCORE = 1e-8, 10


class Axes(NamedTuple):
    """The eigenvalues of a curvature in rising order, and its eigenvectors as columns."""

    sizes: Doubles
    vectors: Doubles

    @classmethod
    def of(cls, matrices: Doubles) -> "Axes":
        """The matrices must be finite. If their entries grow along the diagonal, so may errors."""
        if matrices.shape[1] != 2 or len(matrices) < 8:
            # Starting from the last column, LAPACK keeps the digits of the small eigenvalues.
            return cls(*np.linalg.eigh(matrices, "U"))
        # Most families have two parameters, and LAPACK takes microseconds for each matrix. One
        # Jacobi rotation does the same.
        a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
        angle = np.arctan2(2 * b, c - a) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        cross = 2 * b * cos * sin
        sizes = [a * cos * cos - cross + c * sin * sin, a * sin * sin + cross + c * cos * cos]
        return cls(np.stack(sizes, 1), np.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2))

    @classmethod
    def identity(cls, count: int, rank: int) -> "Axes":
        vectors = np.zeros((count, rank * rank))
        vectors[:, :: rank + 1] = 1
        return cls(np.ones((count, rank)), vectors.reshape(count, rank, rank))

    def take(self, index: Array) -> "Axes":
        return Axes(self.sizes[index], self.vectors[index])

    def put(self, index: Array, others: "Axes") -> None:
        self.sizes[index], self.vectors[index] = others

    def inverse_root(self) -> Doubles:
        """A matrix whose product with its transpose is the inverse. NaN unless there is one."""
        root: Doubles = (
            self.vectors / np.sqrt(np.where(self.sizes > 0, self.sizes, np.nan))[:, None]
        )
        return root


class Probe(NamedTuple):
    """A function near a point. A parameter on a bound has the curvature of the identity."""

    point: Doubles
    value: Doubles
    score: Doubles
    sizes: Doubles
    vectors: Doubles
    units: Doubles
    # The least step that is sure to change each parameter.
    resolution: Doubles

    @property
    def axes(self) -> Axes:
        return Axes(self.sizes, self.vectors)

    def take(self, index: Array) -> "Probe":
        return Probe(*(x[index] for x in self))


def rounding(resolution: Array, sizes: Doubles) -> Doubles:
    """How far rounding moves a parameter or a row, in widths of the peak. A score is as noisy."""
    found: Doubles = resolution * np.sqrt(np.maximum(sizes[:, -1], 1))
    return found


def probe(
    function: Function, problems: Problems, point: Doubles, axes: Axes, tries: int = _MOST_PROBES
) -> Probe:
    """The value, the score and a curvature good to about six digits, as a rule in one pass."""
    stencil = _Stencil(function, problems, point, axes)
    length = np.maximum(np.sqrt(rounding(stencil.resolution, axes.sizes)), _FORWARD_STEP)
    steps = stencil.steps(np.minimum(length, _LONGEST_FORWARD_STEP)[:, None])
    values, scores, moved = stencil.scores(np.concatenate([0 * steps[:, :1], steps], 1))
    score = np.where(problems.lower < problems.upper, scores[:, 0], 0.0)
    curvature = stencil.curvature(moved[:, 1:], scores[:, :1] - scores[:, 1:])
    value = values[:, 0]
    if not isfinite(values.sum() + score.sum() + curvature.sum()):
        is_fine = np.isfinite(values.sum(1) + score.sum(1) + curvature.sum((1, 2)))
        # A step left the support. Trusting no direction more than another keeps the search moving.
        value = np.where(np.isfinite(score.sum(1)), value, -inf)
        score = np.where(value[:, None] > -inf, score, 0.0)
        curvature[~is_fine] = 0
    sizes, turn = Axes.of(curvature)
    found = Probe(
        point, value, score, sizes, axes.vectors @ turn, stencil.units, stencil.resolution
    )
    met = abs(curvature.diagonal(0, 1, 2))
    if tries > 1 and any_of(is_unexpected := met > _UNEXPECTED * stencil.expected):
        least = _RESOLVED_SHARE * met.max(1, where=is_unexpected, initial=0.0, keepdims=True)
        is_unresolved = abs(sizes) < least
        if len(index := np.flatnonzero(is_unresolved.any(1))):
            better = Axes(np.where(is_unresolved, 0.0, sizes), found.vectors).take(index)
            again = probe(function, problems.take(index), point[index], better, tries - 1)
            for mine, theirs in zip(found[1:], again[1:], strict=True):
                mine[index] = theirs
    return found


def first_probe(function: Function, problems: Problems) -> Probe:
    """A probe at each problem's point, with no earlier axes to go by."""
    point, objective = problems.point, function.objective
    axes = Axes.identity(*point.shape)
    found = probe(function, problems, point, axes, _MOST_PROBES if function is objective else 1)
    if function is objective or (abs(found.sizes) < _UNEXPECTED).all():
        return found
    # Only the likelihood itself is smooth enough to show a ridge's direction from far beside it.
    return probe(function, problems, point, first_probe(objective, problems).axes)


def accurate_curvature(function: Function, problems: Problems, axes: Axes | None = None) -> Axes:
    """The curvature at each problem's point. Its sizes are NaN unless all are clearly positive.

    Unless it is plainly round, it is Richardson's extrapolation of central differences.
    """
    count, rank = problems.point.shape
    best, errors = Axes.identity(count, rank), np.full(count, _WORST_AGREEMENT)
    if rank == 0:
        return best
    running = np.arange(count)
    if axes is None:
        rough, is_accurate = _first_central(function, problems, best)
        if is_accurate.all():
            return rough
        running = np.flatnonzero(~is_accurate)
        problems = problems.take(running)
        best, axes = rough, rough.take(running)
        if not (axes.sizes[:, 0] > axes.sizes[:, -1] / _UNEXPECTED**2).all():
            axes = first_probe(function, problems).axes
    best.sizes[running] = np.nan
    for power, is_tangent in _CENTRAL_STEPS:
        is_tried = (axes.sizes[:, -1] > _THIN * abs(axes.sizes[:, 0])) | (not is_tangent)
        if not is_tried.any():
            continue
        stencil = _Stencil(function, problems, problems.point, axes, is_tangent=is_tangent)
        noise = rounding(np.spacing(1.0), axes.sizes)
        length = (_LEAST_NOISES * noise).clip(2.0**power, _LONGEST_CENTRAL_STEP)
        far, near = stencil.central(stencil.steps(length[:, None]))
        is_finite, found, error = _compared(axes, near + (near - far) / 3, near - far)
        # The least eigenvalue must also be more than rounding in the scores that it comes from.
        diagonal = (np.square(found.vectors) * found.sizes[:, None]).sum(2)
        entries = (np.square(found.vectors[:, :, 0]) * diagonal).sum(1)
        least = np.minimum(_LEAST_SHARE * entries, CLEARLY_CURVED) + _LEAST_CURVATURE
        # Two differences of pure rounding error can agree by chance, as on a plateau.
        least += _LEAST_ULPS * np.spacing(1.0) / length * np.minimum(found.sizes[:, -1], 1.0)
        error = np.where(error < _LEAST_AGREEMENT + _LEAST_NOISES * noise, error, inf)
        is_better = is_tried & (error < errors[running]) & (found.sizes[:, 0] > least)
        best.put(running[is_better], found.take(is_better))
        errors[running[is_better]] = error[is_better]
        if not len(rest := np.flatnonzero(errors[running] > _GOOD_AGREEMENT)):
            break
        is_new = is_finite & is_tried
        axes = Axes(*(select(is_new, new, old) for new, old in zip(found, axes, strict=True)))
        running, problems, axes = running[rest], problems.take(rest), axes.take(rest)
    return best


def is_curved(function: Function, problems: Problems, axes: Axes) -> Flags:
    """Whether each point is a peak in every direction, and not on a plateau or a level ridge.

    Towards a limit the score fades along with the curvature. And on a ridge that bends, a score
    across it passes for curvature along it. So a faint curvature must be well above every score.
    On the thinnest ridges, it is faint if either of two measurements finds it so.
    """
    sizes = accurate_curvature(function, problems, axes).sizes
    least, greatest = sizes[:, 0], sizes[:, -1]
    if len(index := np.flatnonzero((least < _FAINT_CURVATURE) | (least < _LEAST_SHARE * greatest))):
        some = problems.take(index)
        here = probe(function, some, some.point, axes.take(index), tries=1)
        is_faint = np.minimum(least[index], abs(here.sizes[:, 0])) < _FAINT_CURVATURE
        is_free = (some.point > some.lower) & (some.point < some.upper) & is_faint[:, None]
        least[index] -= _CLEAR_OF_SCORE * abs(here.score).max(1, where=is_free, initial=0.0)
    return least > 0


def _first_central(function: Function, problems: Problems, axes: Axes) -> tuple[Axes, Array]:
    """One short central difference along each axis, and where that is enough."""
    rank = problems.point.shape[1]
    stencil = _Stencil(function, problems, problems.point, axes)
    steps = stencil.steps(_SHORT_CENTRAL_STEP)
    values, scores, moved = stencil.scores(np.concatenate([0 * steps[:, :1], steps, -steps], 1))
    ahead, behind = (
        stencil.curvature(moved[:, side], scores[:, :1] - scores[:, side])
        for side in (slice(1, rank + 1), slice(rank + 1, None))
    )
    _, found, error = _compared(axes, (ahead + behind) / 2, ahead - behind)
    is_round = found.sizes[:, 0] > CLEARLY_CURVED * found.sizes[:, -1]
    return found, is_round & (error < _ONE_SIDED_AGREEMENT) & np.isfinite(values.sum(1))


def _compared(basis: Axes, estimate: Doubles, difference: Doubles) -> tuple[Array, Axes, Doubles]:
    """Where an estimate is finite, its axes, and the size of a difference relative to it."""
    is_finite = np.isfinite(estimate.sum((1, 2)))
    turn = Axes.of(select(is_finite, estimate, np.zeros(1)))
    whitening = turn.inverse_root()
    error = abs(whitening.swapaxes(1, 2) @ difference @ whitening).max((1, 2))
    return is_finite, Axes(turn.sizes, basis.vectors @ turn.vectors), error


def select(mask: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for a mask of the first axis."""
    return np.where(mask.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)


class _Stencil:
    """Points along some axes from each problem's point. A parameter on a bound stays there."""

    def __init__(
        self,
        function: Function,
        problems: Problems,
        point: Doubles,
        axes: Axes,
        *,
        is_tangent: bool = False,
    ) -> None:
        self._is_tangent = is_tangent
        self._function, self._problems, self._point = function, problems, point[:, None]
        self._template, self._basis = function.objective.template, axes.vectors
        self.units = function.objective.units(problems.group, point)
        self.expected: Doubles = np.maximum(abs(axes.sizes), 1.0)
        moves = (point > problems.lower) & (point < problems.upper)
        self._moves, self._all_move = moves[:, None], all_of(moves)
        ulps = function.objective.spacing(point) / self._template.jacobian(point, self.units)
        self.resolution: Doubles = np.fmin(ulps.max(1, where=moves, initial=0.0), 1.0)

    def steps(self, length: Array) -> Doubles:
        """A step along each axis, as the rows of a matrix."""
        lengths = length / np.sqrt(self.expected) + _LEAST_ULPS * self.resolution[:, None]
        steps: Doubles = self._basis.swapaxes(1, 2) * lengths[:, :, None]
        return steps

    def scores(self, steps: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The values and scores at these steps, and the steps as rounding has left them."""
        template, units = self._template, self.units[:, None]
        taken = steps if self._all_move else steps * self._moves
        if self._is_tangent:
            jacobian = template.jacobian(self._point, units)
            points = self._point + taken * jacobian
            moved = (points - self._point) / jacobian
        else:
            points = template.move(self._point, taken, units)
            moved = template.distance(self._point, points, units)
            jacobian = template.jacobian(points, units)
        values, gradients = self._function.gradient(self._problems, points)
        if not (self._all_move and isfinite(moved.sum())):
            moved = np.where(self._moves & np.isfinite(moved), moved, steps)
        return values, gradients * jacobian, moved

    def curvature(self, moved: Doubles, falls: Doubles) -> Doubles:
        """On the axes, the symmetric matrix that maps each step to the fall in the score."""
        basis = self._basis
        if self._all_move:
            found = _solve(moved @ basis, falls @ basis)
        else:
            found = _solve(moved @ basis, np.where(self._moves, falls, 0.0) @ basis)
            free, held = (basis.swapaxes(1, 2) * x @ basis for x in (self._moves, ~self._moves))
            found = free @ found + held
        return (found + found.swapaxes(1, 2)) / 2

    def central(self, steps: Doubles) -> tuple[Doubles, Doubles]:
        """By central differences over these steps, and over half of them."""
        count, rank, _ = steps.shape
        found = self.scores(np.concatenate([share * steps for share in (-1, 1, -0.5, 0.5)], 1))
        values, scores, moved = (x.reshape(count, 2, 2, rank, *x.shape[2:]) for x in found)
        is_finite = np.isfinite(values.sum((2, 3)))[..., None, None]
        falls = np.where(is_finite, scores[:, :, 0] - scores[:, :, 1], np.nan)
        spans = moved[:, :, 1] - moved[:, :, 0]
        return self.curvature(spans[:, 0], falls[:, 0]), self.curvature(spans[:, 1], falls[:, 1])


def _solve(matrices: Doubles, sides: Doubles) -> Doubles:
    """NaN for a singular matrix, where NumPy would raise an error for the whole stack."""
    try:
        return np.linalg.solve(matrices, sides).astype(float, copy=False)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.slogdet(matrices)[0] == 0
        return _solve(select(is_singular, np.full(matrices.shape, np.nan), matrices), sides)
