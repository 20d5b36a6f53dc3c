"""Fits a family: checks what is fixed, asks the family, and searches if it must."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from variate.algorithms.fitting.kinks import maximize_with_kink
from variate.algorithms.fitting.objective import Objective
from variate.algorithms.fitting.result import Fit, Fitted
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.search import maximize
from variate.algorithms.observations import Observations
from variate.core.declaration import Declaration
from variate.core.estimate import Estimate, Fixed
from variate.core.hints import parameter_hint
from variate.core.univariate import Univariate
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.rules import enforce
from variate.runtime.tiles import Tile


@np.errstate(all="ignore")
def fit(
    family: type[Univariate],
    observations: Observations,
    given: Mapping[str, Any] | None,
    make: Callable[..., Fitted],
) -> Fit[Fitted]:
    """`make` is what turns the parameters into the fit's `distribution`."""
    declaration = family.declaration
    fixed = _checked(declaration, given or {})
    rows = Rows(family, fixed, observations)
    if len(fixed) + len(declaration.alternatives) == len(declaration.parameters):
        return Fit(family, make, rows, _searched(family, rows, Estimate(fixed), []), [])
    if rows.is_constant:
        raise InvalidInput(("value",), "is constant: a fit needs two different values")

    estimate = family.estimate(rows.sample, fixed)
    values = dict(estimate.parameters)
    if fixed:
        taken = {name for pair in declaration.alternatives if fixed.keys() & pair for name in pair}
        values = {name: x for name, x in values.items() if name not in taken} | fixed
    free = [name for name in declaration.parameters if name in values and name not in fixed]
    bad = _first_invalid(declaration, values)
    if bad and not rows.is_complete and rows.sample.least < rows.sample.greatest:
        # These rows may have a maximum, though the same values taken for exact have none.
        held = {bad: declaration.parameters[bad].example} | fixed
        retried = family.estimate(rows.sample, held).parameters
        values |= {name: x for name, x in retried.items() if name in free} | held
        bad = _first_invalid(declaration, values)
    if bad:
        detail = f"gives a likelihood with no maximum: {bad} would be {estimate.parameters[bad]:g}"
        raise InvalidInput(("value",), detail)
    estimate.parameters = values
    if not (estimate.is_exact and rows.is_complete):
        estimate = _searched(family, rows, estimate, free)
    return Fit(family, make, rows, estimate, free)


def _checked(family: Declaration, given: Mapping[str, Any]) -> dict[str, float]:
    fixed = {}
    try:
        for name, number in given.items():
            if name not in family.parameters:
                hint = parameter_hint(name, family.parameters, family)
                raise InvalidInput((shortened(name),), f"is not a parameter of the family: {hint}")
            if number is not None:
                if (tensor := as_tensor(name, number)).shape:
                    raise InvalidInput((name,), "must be one number")
                fixed[name] = tensor.read(Tile((), (), 0, 1))[0]
        if fixed:
            enforce(family.rules(fixed), {name: as_tensor(name, x) for name, x in fixed.items()})
        for first, second in family.alternatives:
            if first in fixed and second in fixed:
                raise InvalidInput((), f"may have only one of {first} and {second}")
        for name, parameter in family.parameters.items():
            if parameter.constraint.integer and name not in fixed:
                raise InvalidInput((name,), "is required: an integer parameter must be fixed")
    except InvalidInput as error:
        raise error.under("fixed") from None
    return fixed


def _first_invalid(family: Declaration, estimate: Fixed) -> str | None:
    for name, x in estimate.items():
        if not family.parameters[name].constraint.holds(x):
            return name
    return None


def _searched(family: type[Univariate], rows: Rows, start: Estimate, free: list[str]) -> Estimate:
    upper = family.bounds.upper
    if isinstance(upper, str) and upper in free:
        # Censored rows may draw an upper end away from the data.
        edge = Objective(family, rows, start, [upper]).at(np.zeros(1))
        if edge.value == -inf or edge.score[0] > 0:
            end = start.parameters[upper]
            start = replace(
                start,
                parameters={**start.parameters, upper: end + (end - rows.sample.least) / 2},
                on_edge=set(start.on_edge) - {upper},
                floors={**start.floors, upper: end},
            )
    moving = [name for name in free if name not in start.on_edge]
    if start.kink and start.kink in moving:
        return replace(
            start, parameters=maximize_with_kink(family, rows, start, moving, start.kink)
        )
    objective = Objective(family, rows, start, moving)
    return replace(start, parameters=objective.parameters(maximize(objective)))
