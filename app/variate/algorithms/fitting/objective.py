"""The log likelihood over coordinates that are free of bounds and of units."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.differentiate import differentiated, never
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.likelihood import row_terms
from variate.core.batch import Batch
from variate.core.bijections import Bijection, onto_half_line
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.reduction import totals
from variate.runtime.tensors import Doubles


class Point(NamedTuple):
    """A place on the objective. `value` is the log likelihood for a unit of weight."""

    place: Doubles
    value: float
    score: Doubles


class Objective:
    """The likelihood as the `free` parameters vary. The origin is at `start`."""

    def __init__(
        self,
        family: type[Univariate],
        rows: Rows,
        start: Estimate,
        free: Sequence[str],
    ) -> None:
        self.free, declared = free, family.declaration.parameters
        self._start, self._n = start.parameters, rows.n
        self._axes = [_bijection(declared[name], start) for name in free]
        self._holds = [declared[name].constraint.holds for name in free]
        # The job reads the free parameters from these, so one job serves every point.
        self._cells: list[Array] = [np.array(self._start[name], float) for name in free]
        terms = row_terms(
            member_of(family, {**self._start, **dict(zip(free, self._cells, strict=True))}),
            rows.tensors,
        )
        self._job = differentiated(terms, free, never)

    def parameters(self, place: Doubles) -> dict[str, float]:
        moved = zip(self.free, self._axes, place, strict=True)
        return {**self._start, **{name: axis.value(u) for name, axis, u in moved}}

    def jacobian(self, place: Doubles) -> Doubles:
        """The slope of each parameter in its coordinate."""
        pairs = zip(self._axes, place, strict=True)
        return np.array([axis.derivative(axis.value(u)) for axis, u in pairs])

    def resolution(self, place: Doubles) -> float:
        """The least step that is sure to change each parameter."""
        values = [axis.value(u) for axis, u in zip(self._axes, place, strict=True)]
        return float(max(abs(np.spacing(values)) / self.jacobian(place)))

    def at(self, place: Doubles) -> Point:
        """The point nearest to `place` whose parameters are doubles. A hopeless one is at -∞."""
        values = [axis.value(u) for axis, u in zip(self._axes, place.tolist(), strict=True)]
        if all(holds(x) for holds, x in zip(self._holds, values, strict=True)):
            total, *derivatives = totals(self._job_at(values)).tolist()
            each = list(zip(self._axes, values, derivatives, strict=True))
            score = [derivative / self._n * axis.derivative(x) for axis, x, derivative in each]
            landed = [axis.coordinate(x) for axis, x, _ in each]
            if abs(total + sum(score) + sum(landed)) < inf:
                return Point(np.array(landed), total / self._n, np.array(score))
        return Point(place, -inf, np.zeros(len(place)))

    def _job_at(self, values: Sequence[float]) -> Job:
        for cell, x in zip(self._cells, values, strict=True):
            cell[()] = x
        return self._job


def _bijection(parameter: Parameter, start: Estimate) -> Bijection:
    origin = start.parameters[parameter.name]
    if parameter.name in start.floors:
        return onto_half_line(origin, start.floors[parameter.name])
    if parameter.constraint.bijection is None:
        raise InvalidInput(("fixed", parameter.name), "is required: it cannot be searched for")
    unit = start.parameters[parameter.unit] if parameter.unit else max(1.0, abs(origin))
    return parameter.constraint.bijection(origin, unit)


def member_of(family: type[Univariate], parameters: Mapping[str, Any]) -> Batch[Univariate]:
    """The family at these parameters. An array among them is not copied."""
    names = (name for name in family.declaration.parameters if name in parameters)
    formulas = family(**{name: as_tensor(name, parameters[name]) for name in names})
    return Batch(formulas, formulas.input_rules(), validate_args=True)
