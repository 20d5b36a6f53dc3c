"""The log likelihood over coordinates that are free of bounds and of units."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from variate.algorithms.evaluate import differentiated
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.likelihood import never, row_terms
from variate.core.constraints import real
from variate.core.estimate import Above
from variate.numerics.arithmetic.array import Array
from variate.runtime.job import Job
from variate.runtime.reduction import grand_totals
from variate.runtime.tensors import Doubles

if TYPE_CHECKING:
    from variate.distribution import Distribution


class Axis(NamedTuple):
    """A parameter as a function of its coordinate, the inverse of that, and the former's slope."""

    value: Callable[[Array], Array]
    coordinate: Callable[[Array], Array]
    slope: Callable[[Array], Array]


class Point(NamedTuple):
    """A place on the surface. `height` is the log likelihood for a unit of weight."""

    place: Doubles
    height: float
    score: Doubles


class Surface:
    """The likelihood as the `free` parameters vary. The origin is at `start`."""

    def __init__(
        self,
        family: type["Distribution"],
        rows: Rows,
        start: Mapping[str, float],
        free: Sequence[str],
    ) -> None:
        self.free = free
        self._start, self._n = start, rows.n
        self._axes = [_axis(family, name, start) for name in free]
        self._holds = [family.parameters[name].constraint.holds for name in free]
        # The job reads the free parameters from these, so one job serves every point.
        self._cells: list[Array] = [np.array(start[name], float) for name in free]
        terms = row_terms(
            family(**{**start, **dict(zip(free, self._cells, strict=True))}), rows.tensors
        )
        self._job = differentiated(terms, free, never)

    def parameters(self, place: Doubles) -> dict[str, float]:
        moved = zip(self.free, self._axes, place, strict=True)
        return {**self._start, **{name: axis.value(u) for name, axis, u in moved}}

    def stretch(self, place: Doubles) -> Doubles:
        """The slope of each parameter in its coordinate."""
        pairs = zip(self._axes, place, strict=True)
        return np.array([axis.slope(axis.value(u)) for axis, u in pairs])

    def resolution(self, place: Doubles) -> float:
        """The least step that is sure to change each parameter."""
        values = [axis.value(u) for axis, u in zip(self._axes, place, strict=True)]
        return float(max(abs(np.spacing(values)) / self.stretch(place)))

    def at(self, place: Doubles) -> Point:
        """The point nearest to `place` whose parameters are doubles. A hopeless one is at -∞."""
        values = [axis.value(u) for axis, u in zip(self._axes, place.tolist(), strict=True)]
        if all(holds(x) for holds, x in zip(self._holds, values, strict=True)):
            total, *slopes = grand_totals(self._job_at(values)).tolist()
            each = list(zip(self._axes, values, slopes, strict=True))
            score = [slope / self._n * axis.slope(x) for axis, x, slope in each]
            landed = [axis.coordinate(x) for axis, x, _ in each]
            if abs(total + sum(score) + sum(landed)) < inf:
                return Point(np.array(landed), total / self._n, np.array(score))
        return Point(place, -inf, np.zeros(len(place)))

    def _job_at(self, values: Sequence[float]) -> Job:
        for cell, x in zip(self._cells, values, strict=True):
            cell[()] = x
        return self._job


def _axis(family: type["Distribution"], name: str, start: Mapping[str, float]) -> Axis:
    origin, constraint = start[name], family.parameters[name].constraint
    if isinstance(origin, Above):
        return _above(origin, origin.floor)
    if constraint is real:
        unit = start["scale"] if name == "loc" else max(1.0, abs(origin))
        return Axis(lambda u: origin + unit * u, lambda x: (x - origin) / unit, lambda _: unit)
    if constraint.holds(2.0):
        return _above(origin, 0.0)
    odds = np.float64(origin) / (1 - origin)
    return Axis(
        lambda u: origin / (origin + (1 - origin) * np.exp(-u)),
        lambda x: np.log(x / (1 - x) / odds),
        lambda x: x * (1 - x),
    )


def _above(origin: float, floor: float) -> Axis:
    room = origin - floor
    return Axis(
        # The first form has all the digits of a value near the origin, and the second near 0.
        lambda u: origin + room * np.expm1(u) if floor else room * np.exp(u),
        lambda x: np.log((x - floor) / room),
        lambda x: x - floor,
    )
