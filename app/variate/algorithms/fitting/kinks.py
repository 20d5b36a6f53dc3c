"""Likelihoods with a kink at each observed value, in one parameter: Laplace's location."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from variate.algorithms.differentiate import differentiated, never
from variate.algorithms.fitting.objective import Objective, Point
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.search import maximize
from variate.algorithms.likelihood import row_terms
from variate.core.batch import Batch
from variate.core.dataset import Dataset
from variate.core.estimate import Estimate
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.reduction import totals
from variate.runtime.tensors import Dense, Doubles

# Neighbouring kinks may each be a local maximum, so this many on either side are compared.
_NEIGHBOURS = 4
# Slopes and differences of value that are only rounding, and slopes that are surely not.
_FLAT, _STEEP = 1e-13, 1e-5
_NO_MAXIMUM = "gives a likelihood with no maximum near the data"


def maximize_with_kink(
    family: type[Univariate],
    rows: Rows,
    start: Estimate,
    free: Sequence[str],
    kink: str,
) -> dict[str, float]:
    """The parameters at a maximum of the profile likelihood in `kink`."""
    smooth = [name for name in free if name != kink]

    @cache
    def profile(place: float) -> tuple[dict[str, float], Point] | None:
        best = {**start.parameters, kink: place}
        if smooth:
            objective = Objective(family, rows, replace(start, parameters=best), smooth)
            try:
                best = objective.parameters(maximize(objective))
            except InvalidInput:
                return None
        return best, Objective(family, rows, replace(start, parameters=best), [kink]).at(
            np.zeros(1)
        )

    def derivative(place: float, side: float = 0) -> float:
        """The slope there, or just to one `side`."""
        if (found := profile(np.nextafter(place, side * np.inf) if side else place)) is None:
            # The other parameters have no maximum out here, so the way to one leads back.
            return float(np.sign(start.parameters[kink] - place))
        score = float(found[1].score[0])
        return score if abs(score) > _FLAT else 0.0

    def value(place: float) -> float:
        return found[1].value if (found := profile(place)) else -np.inf

    knots = Dataset(rows.columns["value"]).ordered.values
    best = _highest_nearby(value, knots, _turning_point(derivative, knots))
    if (found := profile(best)) is None or max(derivative(best, 1), -derivative(best, -1)) > _STEEP:
        raise InvalidInput(("value",), _NO_MAXIMUM)
    return found[0]


def score_products(
    batch: Batch[Univariate], rows: Rows, free: Sequence[str], units: Doubles
) -> Doubles:
    """The sum over the rows of the outer product of each one's score, in these units."""
    unweighted = {name: x for name, x in rows.tensors.items() if name != "weights"}
    job = differentiated(row_terms(batch, unweighted), free, never)
    scales = {f"unit {axis}": Dense(np.array(unit)) for axis, unit in enumerate(units)}

    def kernel(block: dict[str, Array]) -> list[Array]:
        _, *derivatives = job.kernel({name: block[name] for name in job.inputs})
        score = [
            derivative * block[name] for derivative, name in zip(derivatives, scales, strict=True)
        ]
        return [block.get("weights", 1.0) * a * b for a in score for b in score]

    inputs, outputs = {**job.inputs, **rows.tensors, **scales}, [a + b for a in free for b in free]
    identity = job.identity, "products", *inputs
    sums = totals(Job(kernel, identity, inputs, job.shape, outputs, job.cost))
    return sums.reshape(len(free), len(free))


def _turning_point(derivative: Callable[..., float], knots: Array) -> float:
    """Where the slope stops being positive: at a knot, between two, or amid a level stretch."""
    from scipy.optimize import brentq

    turn = bisect_left(knots, True, key=lambda knot: derivative(knot, 1) <= 0)
    if turn < len(knots) and derivative(knot := knots[turn], -1) >= 0:
        after = knots[min(knots.searchsorted(knot, "right"), len(knots) - 1)]
        return float(
            knot / 2 + after / 2 if derivative(knot, 1) == 0 == derivative(after, -1) else knot
        )
    reach = knots[-1] - knots[0]
    low = knots[turn - 1] if turn else _beyond(derivative, knots[0], -reach)
    high = knots[turn] if turn < len(knots) else _beyond(derivative, knots[-1], reach)
    inside = np.nextafter([low, high], [high, low])
    return float(brentq(derivative, *inside, xtol=1e-14 * (high - low), rtol=1e-15, disp=False))


def _highest_nearby(value: Callable[[float], float], knots: Array, best: float) -> float:
    while True:
        at = knots.searchsorted(best)
        rival = max(knots[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1], key=value)
        if not value(rival) > value(best) + _FLAT * (1 + abs(value(rival))):
            return best
        best = float(rival)


def _beyond(derivative: Callable[..., float], end: float, reach: float) -> float:
    """A place past an end of the data, from which the slope leads back."""
    for doublings in range(8):
        if derivative(place := end + reach * 2**doublings, -np.sign(reach)) * reach < 0:
            return float(place)
    raise InvalidInput(("value",), _NO_MAXIMUM)
