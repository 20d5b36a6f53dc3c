"""Means by a fixed Gauss-Legendre grid on the public densities, which shares nothing with the
product's quadrature. It answers only where it can show that it is right."""

import numpy as np

from tests.composed.random.generator import families_in, parts_of
from tests.oracles.composed import built

_LEVELS = 1 / (1 + np.exp(np.append(np.arange(0, 12, 0.25), np.geomspace(12, 400, 150))))
_RULES = [np.polynomial.legendre.leggauss(count) for count in (11, 16)]
_MOST_TERMS = 3e6


def grids(spec, *others, cuts=()):
    """Two sets of points of different fineness, each with the probabilities of `spec` there."""
    distribution = built(spec)
    if distribution.discrete:
        first, last = distribution.icdf(1e-40), distribution.isf(1e-40)
        points = np.arange(first - 100, min(last + 100, first + _MOST_TERMS))
        return [(points, distribution.prob(points))] * 2
    edges = [
        *cuts,
        *(x["loc"] for each in (spec, *others) for x in families_in(each) if "loc" in x),
    ]
    for part in (built(x) for each in (spec, *others) for x in parts_of(each)):
        edges += [*part.support[:2], *part.icdf(_LEVELS), *part.isf(_LEVELS)]
    edges = np.unique(np.clip(edges, *distribution.support[:2]))
    edges = edges[abs(edges) < 1e70]
    half = np.diff(edges)[:, None] / 2
    found = []
    for nodes, weights in _RULES:
        points = (edges[:-1, None] + half * (1 + nodes)).ravel()
        found.append((points, distribution.prob(points) * (half * weights).ravel()))
    return found


def mean_on(grid, function):
    """The mean of `function` and of its magnitude, or None if the grid cannot vouch for them."""
    means = []
    for points, masses in ((x[p > 0], p[p > 0]) for x, p in grid):
        terms = masses * function(points)
        if not (abs(masses.sum() - 1) < 1e-11 and np.isfinite(terms).all()):
            return None
        means.append(terms.sum())
    size = abs(terms).sum()
    # The terms of the outermost 1e-25 of the mass show whether a tail was cut short.
    is_outer = (masses.cumsum() < 1e-25) | (masses[::-1].cumsum()[::-1] < 1e-25)
    is_complete = abs(terms[is_outer]).sum() <= 1e-11 * size
    return (means[1], size) if is_complete and abs(means[1] - means[0]) <= 1e-11 * size else None
