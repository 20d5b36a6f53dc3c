"""Integrals between breakpoints, with derivatives, to a checked accuracy.

Each path is integrated in u = log(distance / unit). That variable is the same for any location and
scale, and in it a pole or a power tail of any order decays exponentially. Panels are halved until
their error estimates are small, and a path is extended for as long as what remains of it counts.
In extended range that reaches distances of exp(±1e14).
"""

from functools import partial
from math import inf, nan
from typing import Any

import numpy as np

from variate.algorithms.integration.evaluator import TOLERANCE, Evaluator, Integrand, Nodes
from variate.algorithms.integration.paths import Paths, lay_out
from variate.core.support import Breakpoints, Point
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import take
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import log
from variate.numerics.solvers.adaptive import (
    Panels,
    Remainder,
    Scheme,
    Sums,
    refine,
    sum_by_element,
)
from variate.numerics.solvers.lobatto import NODE_COUNT, nodes_of, remainder_of, sums_of

# About how many nodes an integral takes for each breakpoint. Costs are declared from this.
NODES_PER_BREAKPOINT = 250

# The edges of the first panels in u: outward, and inward to a singular origin.
_OUTWARD = np.array([0, 1, 2, 3.5, 7, 16, 40, 120, 360, 1500])
_INWARD = np.array([0.0, -4, -14, -40])
# An endless path starts with its panels up to this edge.
_OPEN_EDGE = 40
# Each panel that extends a path ends this many times further out, up to the greatest u.
_GROWTH, _MAX_POWER = 3, 2.0**48
# The first node stands this share of its panel off a regular origin, on its own side of a kink.
_BESIDE = 2.0**-70
# More rounding than this leaves an integral too few digits to be worth having.
MAX_ROUNDING = 1e-5


def integrate(
    integrand: Integrand, lower: Point, upper: Point, breakpoints: Breakpoints, *arguments: Any
) -> list[Array]:
    """The integral of each `Term` of `integrand(point, *arguments)` between two limits.

    Whatever varies by element must be among `arguments`. Results have derivatives in those, in the
    limits and in the breakpoints' ends. Each value and derivative is within `TOLERANCE` of the
    integral of its magnitude, plus the breakpoints' `rounding`, or else is NaN.

    The integrand may run in extended range, but the integrals must fit doubles, so scale them.

    >>> from variate.algorithms.integration.evaluator import Term
    >>> from variate.numerics.arithmetic.elementary import exp
    >>> decay = lambda x, rate: [Term(exp(-rate * x.rounded()))]
    >>> integrate(decay, Point(0.0), Point(inf), Breakpoints(), np.array([2.0, 1e-9]))[0]
    array([5.e-01, 1.e+09])
    """
    evaluator = Evaluator(integrand, arguments, (lower, upper, breakpoints))
    # Far nodes always leave the range of doubles, and the evaluator recomputes those itself.
    with np.errstate(all="ignore"):
        paths, undefined = lay_out(evaluator, lower, upper, breakpoints)
        is_laid_out = np.bincount(paths.element, minlength=evaluator.size) > 0
        if not is_laid_out.any():
            # A stand-in path, which tells how many outputs there are.
            one = np.ones(1)
            paths = Paths(np.zeros(1, int), Point(one, one), one, one, one, one < 0)
        scheme = Scheme(partial(_estimate, evaluator, paths), _midpoint, _extensions)
        sums = refine(scheme, _first_panels(paths), evaluator.size, TOLERANCE)
        sums = _with_moving_edges(evaluator, paths, sums)
        sums = sums._replace(total=np.where(undefined | ~is_laid_out, nan, sums.total))
        rounding = np.fmin(evaluator.row(breakpoints.rounding), MAX_ROUNDING)
        return evaluator.judged(sums, TOLERANCE + rounding)


def _first_panels(paths: Paths) -> Panels:
    """The panel next to a regular origin is in distance / unit, and has ~path for its path."""

    def panels(path: Array, start: Array, stop: Array, is_open: Mask) -> Panels:
        columns = paths.element[np.maximum(path, ~path)], path, start, stop, is_open
        return Panels(*np.broadcast_arrays(*columns))

    is_endless = primal(paths.length) == inf
    top = log(primal(paths.length) / paths.unit)
    top = np.where(top < inf, top, log(primal(paths.length)) - log(paths.unit))
    top = np.where(is_endless, _OPEN_EDGE, top)
    path, edge = np.nonzero(top[:, None] > _OUTWARD[:-1])
    stop = np.minimum(_OUTWARD[edge + 1], top[path])
    outward = panels(path, _OUTWARD[edge], stop, is_endless[path] & (stop == _OPEN_EDGE))
    path, edge = np.nonzero(paths.is_singular[:, None] & (_INWARD[1:] < 0))
    inward = panels(path, _INWARD[edge], _INWARD[edge + 1], _INWARD[edge + 1] == _INWARD[-1])
    linear = panels(~np.flatnonzero(~paths.is_singular), 0.0, 1.0, False)
    return Panels.joined(outward, inward, linear)


def _estimate(evaluator: Evaluator, paths: Paths, panels: Panels) -> tuple[Sums, Remainder]:
    def of_run(run: Panels) -> tuple[Array, ...]:
        index, t = np.repeat(run.path, NODE_COUNT), nodes_of(run).ravel()
        beside = _BESIDE * np.repeat(run.stop, NODE_COUNT)
        is_linear, path = index < 0, take(paths._replace(length=0.0), np.maximum(index, ~index))
        step = path.direction * path.unit * np.where(is_linear, np.maximum(t, beside), 1.0)
        nodes = Nodes(path.element, path.origin, step, np.where(is_linear, 0.0, t), path.unit)
        terms, magnitudes = (x.reshape(*x.shape[:2], -1, NODE_COUNT) for x in evaluator.at(nodes))
        return *sums_of(run, terms, magnitudes), *remainder_of(run, terms)

    count = evaluator.nodes_per_call // NODE_COUNT
    runs = (panels.select(slice(at, at + count)) for at in range(0, panels.path.size, count))
    *sums, total, error = (np.concatenate(x, axis=-1) for x in zip(*map(of_run, runs), strict=True))
    return Sums(*sums), Remainder(total, error)


def _midpoint(panels: Panels) -> Array:
    return (panels.start + panels.stop) / 2


def _extensions(panels: Panels) -> tuple[list[Panels], Mask]:
    """Two panels at a time, since a round costs more than a panel."""
    middle = _GROWTH * panels.stop
    first = panels._replace(start=panels.stop, stop=middle, is_open=np.zeros_like(panels.is_open))
    second = panels._replace(start=middle, stop=_GROWTH * middle)
    return [first, second], panels.is_open & (abs(second.stop) < _MAX_POWER)


def _with_moving_edges(evaluator: Evaluator, paths: Paths, sums: Sums) -> Sums:
    """Adds Leibniz's term for each path's change of length. Its nodes move with its origin."""
    if not tangents(paths.length):
        return sums
    zero = np.zeros_like(paths.unit)
    rates = np.array([zero, *(tangents(paths.length).get(x, zero) for x in evaluator.names)])
    moving = np.flatnonzero(rates.any(axis=0))
    if not moving.size:
        return sums
    path, rates = take(paths, moving), rates[:, moving]
    heights, _ = evaluator.at(
        Nodes(path.element, path.origin, path.direction * primal(path.length))
    )
    terms = np.where(rates == 0, 0.0, heights[:, :1] * rates)
    total, magnitude = (
        sum_by_element(x, path.element, evaluator.size) for x in (terms, abs(terms))
    )
    return Sums(sums.total + total, sums.error, sums.magnitude + magnitude)
