"""Sums over a range of integers, with derivatives, to a checked accuracy.

Long runs of terms are summed in strides, which needs the terms to be smooth. A mixture of counts
that lie on every 2nd or every 10th integer is not, but it is on each residue class of the common
period. So each class between two cuts is a panel of its own.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from variate.algorithms.integration.evaluator import TOLERANCE, Evaluator, Integrand, Nodes
from variate.core.support import Lattice, Point, Span
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.dual import primal
from variate.numerics.solvers.adaptive import (
    Panels,
    Remainder,
    Scheme,
    Sums,
    refine,
    sum_by_element,
)
from variate.numerics.solvers.integers import MAX_EXACT_INTEGER
from variate.numerics.solvers.summation import TERMS_PER_STRIDE, sum_nodes

# A sum that would take more terms than this is NaN.
MAX_TERMS = 2**21


def add_up(
    integrand: Integrand,
    first: Array,
    last: Array,
    cuts: Sequence[Array],
    *arguments: Any,
    lattices: Sequence[Lattice] = (),
    irregular: Sequence[Span] = (),
) -> list[Array]:
    """The sum of each `Term` of `integrand(point, *arguments)` from `first` to `last`.

    The range is split at `cuts`, which should mark every peak and jump. If there are `lattices`,
    only their points are summed. No term in an `irregular` span is skipped. Results are judged as
    those of `integrate` are.

    >>> from variate.algorithms.integration.evaluator import Term
    >>> print(add_up(lambda k: [Term(1 / k.anchor)], 1.0, 1e12, [])[0].round(10))
    28.2082367808
    """
    spans = [(primal(x.lower.rounded()), primal(x.upper.rounded()) + 1) for x in irregular]
    cuts = [*cuts, *(end for span in spans for end in span)]
    evaluator = Evaluator(integrand, arguments, (first, last, cuts, lattices))
    with np.errstate(all="ignore"):
        first, stop = evaluator.row(first), evaluator.row(last) + 1
        edges = np.array([first, stop, *(np.floor(evaluator.row(cut)) for cut in cuts)])
        edges = np.sort(np.fmin(np.fmax(edges, first), stop), axis=0)
        is_summable = (first < stop) & (np.maximum(-first, stop) < MAX_EXACT_INTEGER)
        # An element that cannot be summed keeps one term, so that there is always a panel.
        edges = np.where(is_summable, edges, np.arange(len(edges))[:, None] > 0)
        columns = np.array([list(map(evaluator.row, lattice)) for lattice in lattices])
        element, origin, period, count = _classes(edges, columns.reshape(-1, 3, evaluator.size))
        is_summable &= np.bincount(element, period == 0, evaluator.size) == 0

        is_irregular = np.zeros(element.size, bool)
        for start, end in (map(evaluator.row, span) for span in spans):
            is_irregular |= (start[element] <= origin) & (origin < end[element])
        panels = _panels(element, count, is_irregular)
        scheme = Scheme(partial(_estimate, evaluator, origin, period), _midpoint)
        sums = refine(scheme, panels, evaluator.size, TOLERANCE)
        sums = sums._replace(total=np.where(is_summable, sums.total, np.nan))
        return evaluator.judged(sums, TOLERANCE)


def _panels(element: Array, count: Array, is_irregular: Array) -> Panels:
    """A panel for each run. An irregular run has many, each too short to be summed in strides."""
    length = np.where(is_irregular, TERMS_PER_STRIDE, count)
    pieces = np.ceil(count / length).astype(int)
    path = np.repeat(np.arange(element.size), pieces)
    start = (np.arange(path.size) - (np.cumsum(pieces) - pieces)[path]) * length[path]
    return Panels(
        element[path], path, start, np.minimum(start + length[path], count[path]), path < 0
    )


def _classes(edges: Array, lattices: Array) -> list[Array]:
    """Runs of evenly spaced integers: their elements, first terms, periods and lengths."""
    _, step, is_summed = lattices.transpose(1, 0, 2)
    is_plain = ((step == 1) | np.isnan(step)).all(axis=0) | ~is_summed.any(axis=0)
    row, element = np.nonzero((edges[1:] > edges[:-1]) & is_plain)
    start = edges[row, element]
    groups = [(element, start, np.ones_like(start), edges[row + 1, element] - start)]
    for number in np.flatnonzero(~is_plain):
        origin, period, count = _on_lattices(edges[:, number], lattices[..., number])
        groups.append((np.full(origin.size, number), origin, np.full(origin.size, period), count))
    return list(map(np.concatenate, zip(*groups, strict=True)))


def _on_lattices(edges: Array, lattices: Array) -> tuple[Array, float, Array]:
    """One element's runs. If they have too many terms, there is one run of period 0."""
    refused = np.zeros(1), 0.0, np.ones(1)
    span = edges[-1] - edges[0]
    if not np.isfinite(lattices).all():
        return refused
    period = float(min(math.lcm(*map(int, lattices[:, 1])), int(span)))
    summed = {((x - edges[0]) % step, step) for x, step, is_summed in lattices if is_summed}
    if sum(period / step for _, step in summed) > MAX_TERMS:
        return refused
    residues = np.unique(np.concatenate([np.arange(x, period, step) for x, step in summed]))
    origins, counts, terms = [], [], 0.0
    for start, stop in pairwise(edges):
        origin = start + (residues - (start - edges[0])) % period
        origins.append(origin[origin < stop])
        counts.append(count := np.ceil((stop - origins[-1]) / period))
        strides = 1 + np.log2(np.maximum(count / TERMS_PER_STRIDE, 1))
        if (terms := terms + np.minimum(count, TERMS_PER_STRIDE * strides).sum()) > MAX_TERMS:
            return refused
    return (np.concatenate(origins), period, np.concatenate(counts)) if terms else refused


def _estimate(
    evaluator: Evaluator, origin: Array, period: Array, panels: Panels
) -> tuple[Sums, Remainder]:
    def of_run(run: Panels) -> Array:
        sums = 0.0
        for row, index, weight, sign in sum_nodes(run.stop - run.start):
            k = origin[run.path[row]] + period[run.path[row]] * (run.start[row] + index)
            found = evaluator.at(Nodes(run.element[row], Point(k)))
            # An infinite term makes the sum infinite, even where its weight has faded to 0.
            terms, magnitudes = (np.where(np.isinf(x), x, x * weight) for x in found)
            tables = terms, terms * sign, magnitudes
            total, error, magnitude = (sum_by_element(x, row, run.path.size) for x in tables)
            sums = sums + np.array([total, abs(error), magnitude])
        return sums

    terms_so_far = np.cumsum(np.minimum(panels.stop - panels.start, TERMS_PER_STRIDE))
    starts = np.flatnonzero(np.diff(terms_so_far // evaluator.nodes_per_call)) + 1
    runs = map(panels.select, np.split(np.arange(panels.path.size), starts))
    sums = Sums(*np.concatenate(list(map(of_run, runs)), axis=-1))
    return sums, Remainder(*np.zeros((2, *sums.error.shape)))


def _midpoint(panels: Panels) -> Array:
    return panels.start + np.floor((panels.stop - panels.start) / 2)
