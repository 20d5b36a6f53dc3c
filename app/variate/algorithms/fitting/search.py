"""The maximize of a smooth objective, and its curvature there."""

from functools import lru_cache
from math import inf

import numpy as np

from variate.algorithms.fitting.objective import Objective, Point
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Doubles

# A step this short is the last. It is taken, so the error that remains is far smaller.
_SETTLED = 1e-10
_MOST_STEPS = 30
_MOST_HALVINGS = 4
# Further than this from where it began, Newton's method is following a slope that never ends.
_REACH = 3.0
# The share of a value that may be rounding.
_NOISE = 1e-12
_NUDGE = 1e-6
# A rough curvature can be told from 0 down to this share of the greatest.
_PLAINLY_CURVED = 1e-4
_STRIDES = (2.0**-10, 2.0**-14, 2.0**-18, 2.0**-22, 2.0**-26)
# Differences that agree this well leave about its square once they are extrapolated.
_AGREEMENT = 2e-5


def maximize(objective: Objective) -> Doubles:
    """The place of a local maximum, at which the score vanishes."""
    start = objective.at(np.zeros(len(objective.free)))
    if start.value == -inf:
        detail = "has a row outside the support or on its end, given the parameters that are fixed"
        raise InvalidInput(("value",), detail)
    if not objective.free:
        return start.place
    rough = _rough_curvature(objective, start)
    sizes = np.linalg.eigvalsh(rough)
    top = _bfgs(objective, start, rough) if sizes[0] > _PLAINLY_CURVED * sizes[-1] else None
    if top is not None:
        return top
    near = _trust_region(objective, start)
    hessian = curvature(objective, near)
    top = None if hessian is None else _bfgs(objective, near, hessian)
    if top is None or curvature(objective, objective.at(top)) is None:
        raise no_maximum(objective, near.place)
    return top


def curvature(objective: Objective, point: Point) -> Doubles | None:
    """Minus the Hessian, if it is positive definite beyond doubt.

    It is Richardson's extrapolation of differences of the exact score. Those go along its own axes,
    so that a long thin ridge is measured as well as a round hill.
    """
    if point.value == -inf:
        return None
    sizes, axes = np.linalg.eigh(_rough_curvature(objective, point))
    directions = axes / np.sqrt(np.maximum(sizes, 1.0))
    for stride in _STRIDES:
        far, near = (_differences(objective, point, h * directions) for h in (stride, stride / 2))
        if far is None or near is None:
            continue
        hessian = near + (near - far) / 3
        sizes, axes = np.linalg.eigh(hessian)
        if sizes[0] > 0:
            whitened = axes / np.sqrt(sizes)
            if abs(whitened.T @ (near - far) @ whitened).max() < _AGREEMENT:
                return hessian
    return None


def no_maximum(objective: Objective, place: Doubles) -> InvalidInput:
    furthest = int(np.argmax(abs(place)))
    name = objective.free[furthest]
    detail = "gives a likelihood with no maximum that a search could converge on"
    if abs(place[furthest]) > _REACH:
        value = objective.parameters(place)[name]
        detail += f": it levels off or keeps rising as {name} goes on past {value:.3g}"
    return InvalidInput(("value",), detail)


def _bfgs(objective: Objective, point: Point, hessian: Doubles) -> Doubles | None:
    """Newton's method, with the BFGS update of the curvature. None if it goes astray."""
    origin, inverse = point.place, np.linalg.inv(hessian)
    settled = _SETTLED + 4 * objective.resolution(origin)
    before = 0.0
    for _ in range(_MOST_STEPS):
        step = inverse @ point.score
        length = max(map(abs, step.tolist()))
        # The next step would be shorter than this one by about as much as this is than the last.
        if length < settled or (length < 100 * settled and length**2 < _SETTLED / 100 * before):
            return point.place + step
        before = length
        if max(map(abs, (point.place + step - origin).tolist())) > _REACH:
            return None
        for halvings in range(_MOST_HALVINGS):
            ahead = objective.at(point.place + step / 2**halvings)
            if ahead.value >= point.value - _NOISE * (1 + abs(point.value)):
                break
        else:
            return None
        moved, fall = ahead.place - point.place, point.score - ahead.score
        if not (work := moved @ fall) > 0:
            return None
        expected = inverse @ fall
        shift = (moved * ((1 + expected @ fall / work) / 2) - expected)[:, None] * (moved / work)
        point, inverse = ahead, inverse + shift + shift.T
    return None


def _trust_region(objective: Objective, start: Point) -> Point:
    """Where a trust region method comes to rest."""
    from scipy.optimize import minimize

    @lru_cache(2)
    def point(*place: float) -> Point:
        return objective.at(np.array(place))

    outcome = minimize(
        lambda place: -point(*place).value,
        start.place,
        method="trust-exact",
        jac=lambda place: -point(*place).score,
        hess=lambda place: _rough_curvature(objective, point(*place)),
        options={"initial_trust_radius": 0.5, "max_trust_radius": 4, "gtol": 1e-8, "maxiter": 200},
    )
    return point(*outcome.x)


def _rough_curvature(objective: Objective, point: Point) -> Doubles:
    """By one difference of the score along each axis, or the identity where that fails."""
    identity = np.eye(len(point.place))
    if point.value == -inf:
        return identity
    nudge = _NUDGE + 16 * objective.resolution(point.place)
    rows = []
    for axis, direction in enumerate(identity):
        beside = objective.at(point.place + nudge * direction)
        if beside.value == -inf:
            beside = objective.at(point.place - nudge * direction)
        rows.append((point.score - beside.score) / (beside.place[axis] - point.place[axis]))
    hessian = _symmetric(np.array(rows))
    return hessian if abs(hessian).max() < 1e100 else identity


def _differences(objective: Objective, point: Point, steps: Doubles) -> Doubles | None:
    pairs = [
        (objective.at(point.place - step), objective.at(point.place + step)) for step in steps.T
    ]
    moved = np.array([ahead.place - behind.place for behind, ahead in pairs])
    if any(end.value == -inf for pair in pairs for end in pair) or not np.linalg.det(moved):
        return None
    return _symmetric(np.linalg.solve(moved, [a.score - b.score for a, b in pairs]))


def _symmetric(matrix: Array) -> Doubles:
    mean: Doubles = (matrix + matrix.T) / 2
    return mean
