"""Many searches that differ only in where one parameter is held, of which few could win.

With many rows they all have nearly the same curvature. So each takes its first step with that of
the best, which costs one pass over the rows where a step of Newton's method costs several.
"""

from math import inf

import numpy as np

from variate.algorithms.fitting.curvature import first_probe
from variate.algorithms.fitting.newton import Contest, Peaks, Status, maximize
from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.starts import is_vague
from variate.core.segments import Index, Segments
from variate.runtime.tensors import Doubles

# A search has lost if it is behind by this many times what its next step promises.
_HOPELESS = 3.0
# They are judged at their starts, and again after one step.
_ROUNDS = 2


def maximize_shortlist(objective: Objective, tried: Problems, known: Peaks, owners: Index) -> Peaks:
    """Like Newton's `maximize` in a contest. `owners` must be in rising order."""
    template, rows = objective.template, objective.rows
    is_plain = rows.each(rows.is_complete & ~is_vague(rows))[tried.group]
    is_plain &= known.status == Status.CONVERGED
    if not is_plain.any():
        return maximize(objective, tried, Contest(known, owners))
    runs = Segments(np.unique(owners, return_counts=True)[1])
    value, score = _scored(objective, tried)
    root = first_probe(objective, tried.take(runs.argmin(-value))).axes.inverse_root()[runs.labels]
    point, has_lost = tried.point.copy(), np.zeros(len(value), bool)
    is_going = is_plain & (value > -inf)
    for rounds_left in reversed(range(_ROUNDS)):
        along = (score[:, None] @ root)[:, 0]
        top = np.maximum(known.value, runs.expand(runs.reduce(np.maximum, value)))
        has_lost |= is_going & (value + _HOPELESS * np.square(along).sum(1) / 2 < top)
        if not (rounds_left and len(index := np.flatnonzero(is_going & ~has_lost))):
            break
        step = (root[index] @ along[index, :, None])[:, :, 0]
        units = objective.units(tried.group[index], point[index])
        moved = tried.take(index).starting_at(template.move(point[index], step, units))
        new_value, new_score = _scored(objective, moved)
        # Where a step does not gain, the curvature is not shared after all.
        is_going[index] = gains = new_value > value[index]
        index = index[gains]
        point[index] = moved.point[gains]
        value[index], score[index] = new_value[gains], new_score[gains]
    found, index = Peaks(point, value, np.full(len(value), Status.LEVELLED)), ~has_lost
    contest = Contest(known.take(index), owners[index])
    found.put(index, maximize(objective, tried._replace(point=point).take(index), contest))
    return found


def _scored(objective: Objective, problems: Problems) -> tuple[Doubles, Doubles]:
    """The value at each point, and the score in the parameters that are not held."""
    point = problems.point
    value, gradient = (x[:, 0] for x in objective.gradient(problems, point[:, None]))
    jacobian = objective.template.jacobian(point, objective.units(problems.group, point))
    return value, np.where(problems.lower < problems.upper, gradient * jacobian, 0.0)
