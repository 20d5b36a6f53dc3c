"""Fits a family: checks what is fixed, asks the family, and searches if it must."""

from collections.abc import Mapping
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from variate.algorithms.fitting.kinks import kinked_summit
from variate.algorithms.fitting.objective import Surface
from variate.algorithms.fitting.result import Family, Fit
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.search import summit
from variate.algorithms.observations import Observations
from variate.core.estimate import Above, Edge, Fixed, Kink, Solution
from variate.core.hints import parameter_hint
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.rules import enforce
from variate.runtime.tensors import as_tensor
from variate.runtime.tiles import Tile

if TYPE_CHECKING:
    from variate.distribution import Distribution


@np.errstate(all="ignore")
def fit(
    family: type[Family], observations: Observations, given: Mapping[str, Any] | None
) -> Fit[Family]:
    fixed = _checked(family, given or {})
    rows = Rows(family, fixed, observations)
    if len(fixed) + len(family._alternatives) == len(family.parameters):
        return Fit(family, rows, _searched(family, rows, fixed, []), [])
    if rows.is_constant:
        raise InvalidInput(("value",), "is constant: a fit needs two different values")

    estimate = family._fit(rows.sample, fixed)
    best: dict[str, float] = estimate
    if fixed:
        taken = {name for pair in family._alternatives if fixed.keys() & pair for name in pair}
        best = {name: x for name, x in estimate.items() if name not in taken} | fixed
    free = [name for name in family.parameters if name in best and name not in fixed]
    bad = _first_invalid(family, best)
    if bad and not rows.is_complete and rows.sample.least < rows.sample.greatest:
        # These rows may have a maximum, though the same values taken for exact have none.
        held = {bad: family.parameters[bad].example} | fixed
        best = best | {k: x for k, x in family._fit(rows.sample, held).items() if k in free} | held
        bad = _first_invalid(family, best)
    if bad:
        detail = f"gives a likelihood with no maximum: {bad} would be {estimate[bad]:g}"
        raise InvalidInput(("value",), detail)
    if not (isinstance(estimate, Solution) and rows.is_complete):
        best = _searched(family, rows, best, free)
    return Fit(family, rows, best, free)


def _checked(family: type["Distribution"], given: Mapping[str, Any]) -> dict[str, float]:
    fixed = {}
    try:
        for name, number in given.items():
            if name not in family.parameters:
                hint = parameter_hint(name, family.parameters, family.family)
                raise InvalidInput((shortened(name),), f"is not a parameter of the family: {hint}")
            if number is not None:
                if (tensor := as_tensor(name, number)).shape:
                    raise InvalidInput((name,), "must be one number")
                fixed[name] = tensor.read(Tile((), (), 0, 1))[0]
        if fixed:
            rules = [rule for rule in family._family_rules if fixed.keys() >= set(rule.names)]
            enforce(rules, {name: as_tensor(name, x) for name, x in fixed.items()})
        for first, second in family._alternatives:
            if first in fixed and second in fixed:
                raise InvalidInput((), f"may have only one of {first} and {second}")
        for name, parameter in family.parameters.items():
            if parameter.constraint.integer and name not in fixed:
                raise InvalidInput((name,), "is required: an integer parameter must be fixed")
    except InvalidInput as error:
        raise error.under("fixed") from None
    return fixed


def _first_invalid(family: type["Distribution"], estimate: Fixed) -> str | None:
    for name, x in estimate.items():
        if not family.parameters[name].constraint.holds(x):
            return name
    return None


def _searched(
    family: type["Distribution"], rows: Rows, start: dict[str, float], free: list[str]
) -> dict[str, float]:
    upper = family.bounds.upper
    if isinstance(upper, str) and upper in free:
        # Censored rows may draw an upper end away from the data.
        edge = Surface(family, rows, start, [upper]).at(np.zeros(1))
        if edge.height == -inf or edge.score[0] > 0:
            reach = start[upper] - rows.sample.least
            start = start | {upper: Above(start[upper] + reach / 2, start[upper])}
    moving = [name for name in free if not isinstance(start[name], Edge)]
    for name in moving:
        if isinstance(start[name], Kink):
            best = kinked_summit(family, rows, start, moving, name)
            return best | {name: Kink(best[name])}
    surface = Surface(family, rows, start, moving)
    best = surface.parameters(summit(surface))
    floors = {name: x.floor for name, x in start.items() if isinstance(x, Above)}
    return best | {name: Above(best[name], floor) for name, floor in floors.items()}
