"""The Kolmogorov-Smirnov and Anderson-Darling statistics of a fit to rows that are not censored.

Each row is mapped through the fitted CDF of what could have been seen in that row, and the results
are compared with a uniform distribution. A weight counts as that many rows.
"""

from math import inf

import numpy as np

from variate.algorithms.fitting.objective import Objective
from variate.algorithms.fitting.targets import run_on
from variate.core.masses import log_between
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch
from variate.runtime.tensors import Doubles


def goodness_of_fit(objective: Objective, point: Doubles) -> tuple[Doubles, Doubles]:
    """Both statistics for each group, or NaN for a group that has censored rows."""
    template, rows = objective.template, objective.rows
    groups, values = rows.groups, dict(rows.columns)
    for path, x in template.named(point).items():
        values[path] = x[0] if rows.count == 1 else groups.expand(x)
    (log_below,) = run_on(template, "share below", _log_share_below, values, [])
    (log_above,) = run_on(template, "share above", _log_share_above, values, [])
    order = groups.argsort(log_below - log_above)
    log_below, log_above = log_below[order], log_above[order]
    n = rows.each(rows.data.total)
    if (weights := rows.columns.get("weights")) is None:
        step, after = groups.expand(1 / n), (groups.positions + 1) / groups.expand(n)
    else:
        step = weights[order] / groups.expand(n)
        after = groups.running_sums(step)
    middle = after - step / 2
    ks = groups.reduce(np.maximum, abs(np.exp(log_below) - middle) + step / 2)
    terms = step * (middle * log_below + (1 - middle) * log_above)
    anderson_darling = -n * (1 + 2 * groups.reduce(np.add, terms))
    is_exact = rows.reduce(np.logical_and, rows.is_exact)
    return np.where(is_exact, ks, np.nan), np.where(is_exact, anderson_darling, np.nan)


def _log_share_below(formulas: Univariate, row: dict[str, Array]) -> Array:
    return _log_share(formulas, row, "log_cdf")


def _log_share_above(formulas: Univariate, row: dict[str, Array]) -> Array:
    return _log_share(formulas, row, "log_sf")


def _log_share(formulas: Univariate, row: dict[str, Array], tail: str) -> Array:
    x = row["value"]
    if "truncated_below" not in row and "truncated_above" not in row:
        return formulas.at_point(tail, x)
    floor = row.get("truncated_below", np.float64(-inf))
    ceiling = row.get("truncated_above", np.float64(inf))
    first, last = (floor, x) if tail == "log_cdf" else (x, ceiling)
    part = branch(first < last, log_between, lambda *_: -inf, formulas, first, last)
    return part - log_between(formulas, floor, ceiling)
