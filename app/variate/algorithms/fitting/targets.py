"""The quantities that get a standard error and an interval: parameters and quantiles."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.differentiate import differentiated
from variate.algorithms.fitting.objective import Objective
from variate.algorithms.fitting.template import Template
from variate.core.bijections import Bijection, onto_reals, onto_unit_interval
from variate.core.segments import Index
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.runtime.job import Job
from variate.runtime.tensors import Dense, Doubles

# A quantile with an ordinary binary exponent needs no unit, and no unit has more than the most.
_ORDINARY_EXPONENT, _MOST_EXPONENT = 300, 900


class Target(NamedTuple):
    """A function of the parameters, with the coordinate and the ends of its own range."""

    # (groups, points): the value, and its gradient in the parameters.
    measure: Callable[[Index, Doubles], tuple[Doubles, Doubles]]
    bijection: Bijection
    ends: tuple[float, float]


def parameter_target(objective: Objective, axis: int) -> Target:
    template = objective.template
    path, unit_vector = template.free[axis], np.eye(len(template.free))[axis]
    siblings = next((paths for paths in template.shares if path in paths), None)
    lower, upper = np.clip(template.ends[:, axis], *template.box[:, axis])
    if siblings is None:
        return Target(
            lambda _, points: (points[..., axis], np.broadcast_to(unit_vector, points.shape)),
            template.bijections[axis],
            (lower, upper),
        )

    def share(group: Index, points: Doubles) -> tuple[Doubles, Doubles]:
        values = _inputs(objective, group, points)
        total = np.expand_dims(sum(values[name] for name in siblings), -1)
        found = values[path][..., None] / total
        gradient = (unit_vector - found * np.isin(template.free, siblings)) / total
        return found[..., 0], template.pulled_back(points, gradient)

    for simplex in template.constrained:
        if axis in simplex.axes:
            others = np.array(simplex.axes) != axis
            lower = max(lower, simplex.room - simplex.upper[others].sum())
            upper = min(upper, simplex.room - simplex.lower[others].clip(0).sum())
    return Target(share, onto_unit_interval, (lower, min(upper, 1.0)))


def quantile_units(objective: Objective, level: float, point: Doubles) -> Doubles:
    """For each group, a power of 2 in which its quantile's derivatives are within range.

    That in a rate is the quantile over the rate, and so has twice the exponent of the data.
    """
    template, count = objective.template, objective.rows.count
    if template.formulas.discrete or not set(_support_ends(template)) <= {-inf, 0, inf}:
        return np.ones(count)
    values = _inputs(objective, np.arange(count), point[:, None]) | {"level": np.float64(level)}
    _, exponent = np.frexp(run_on(template, "quantile", _quantile, values | {"per": 1.0}, [])[0])
    exponent = np.broadcast_to(exponent, (count, 1))[:, 0].clip(-_MOST_EXPONENT, _MOST_EXPONENT)
    return np.ldexp(1.0, np.where(abs(exponent) > _ORDINARY_EXPONENT, exponent, 0))


def quantile_target(objective: Objective, level: float, units: Doubles | None = None) -> Target:
    """For a discrete family this is smooth in the parameters, and its ceiling is the quantile."""
    template = objective.template

    def measure(group: Index, points: Doubles) -> tuple[Doubles, Doubles]:
        values = _inputs(objective, group, points) | {"level": np.float64(level)}
        values["per"] = 1.0 if units is None else 1 / units[group, None]
        wrt = [] if template.is_whole else template.free
        value, *gradient = run_on(template, "quantile", _quantile, values, wrt)
        if not gradient:
            return value, np.empty((*value.shape, 0))
        return value, template.pulled_back(points, np.stack(gradient, -1))

    return Target(measure, onto_reals, _support_ends(template))


def _support_ends(template: Template) -> tuple[float, float]:
    lower, upper = (x if not isinstance(x, str) else None for x in template.formulas.bounds[:2])
    return -inf if lower is None else lower, inf if upper is None else upper


def run_on(
    template: Template,
    name: str,
    formula: Callable[[Univariate, dict[str, Array]], Array],
    values: dict[str, Array],
    wrt: list[str],
) -> list[Doubles]:
    """A formula with its derivatives, on arrays that broadcast. Invalid parameters give NaN."""
    formulas = template.formulas

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [formula(formulas.bind({path: block[path] for path in formulas.block}), block)]

    inputs = {path: Dense(np.asarray(x)) for path, x in values.items()}
    shape = np.broadcast_shapes(*(x.shape for x in inputs.values()))
    identity, cost = (formulas.structure(), name, *inputs), formulas.cost("icdf")
    job = differentiated(Job(kernel, identity, inputs, shape, [name], cost, template.rules), wrt)
    return [output.values for output in job.run().values()]


def _inputs(objective: Objective, group: Index, points: Doubles) -> dict[str, Array]:
    fixed = objective.fixed_at(group).items()
    values = {path: np.broadcast_to(x, group.shape)[:, None] for path, x in fixed}
    return values | objective.template.named(objective.template.shared(points))


def _quantile(formulas: Univariate, block: dict[str, Array]) -> Array:
    level = block["level"]
    if not formulas.discrete:
        return formulas.at_level("icdf", level) * block["per"]
    # Each integer's mass is spread evenly over the unit interval below it.
    k = primal(formulas.detached().at_level("icdf", level))
    excess = (1 - level) - formulas.at_point("sf", k)
    if_low = formulas.at_point("cdf", k) - level
    return k - where(level < 0.5, if_low, excess) / formulas.at_point("prob", k)
