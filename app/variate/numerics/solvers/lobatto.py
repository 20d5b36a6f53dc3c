"""The Gauss-Lobatto rule on one panel, with an estimate of its error (DLMF 3.5(v)).

The estimate is the size of the last Legendre coefficients of the polynomial through the nodes. For
a smooth integrand the true error is about the square of that, and for a kink or a jump it is of
the same order. Both edges of a panel are nodes, so no kink can hide between an edge and a node, as
it can from the Gauss-Kronrod rules.
"""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.solvers.adaptive import Panels, Sums

NODE_COUNT = 24

_ROOTS = np.concatenate([[-1.0], special.roots_jacobi(NODE_COUNT - 2, 1, 1)[0], [1.0]])
_NODES = (_ROOTS + 1) / 2
_LEGENDRE = legendre.legvander(_ROOTS, NODE_COUNT - 1)
_WEIGHTS = 1 / (NODE_COUNT * (NODE_COUNT - 1) * _LEGENDRE[:, -1] ** 2)
# Three coefficients, since symmetry makes every other one vanish and chance may do so for a third.
_LAST_COEFFICIENTS = [_WEIGHTS * p / np.sum(_WEIGHTS * p * p) for p in _LEGENDRE.T[-3:]]
# The rate of decay at a panel's edge is measured from this node on.
_NEAR_EDGE = -4


def nodes_of(panels: Panels) -> Array:
    """A row of nodes for each panel."""
    return panels.start[:, None] + (panels.stop - panels.start)[:, None] * _NODES


def sums_of(panels: Panels, terms: Array, magnitudes: Array) -> Sums:
    """The rule applied to tables whose last axis runs over the nodes."""
    length = abs(panels.stop - panels.start)
    # A matrix product would round differently for blocks of different sizes.
    error = sum(abs((terms * row).sum(axis=-1)) for row in _LAST_COEFFICIENTS)
    total, magnitude = ((x * _WEIGHTS).sum(axis=-1) for x in (terms, magnitudes))
    return Sums(total * length, error * length, magnitude * length)


def remainder_of(panels: Panels, magnitudes: Array) -> Array:
    """A bound on the integral beyond each open panel, as if it fell only as a power from there."""
    inner, edge = magnitudes[..., _NEAR_EDGE], magnitudes[..., -1]
    power = np.log(inner / edge) / np.log(panels.stop / nodes_of(panels)[:, _NEAR_EDGE])
    bound = np.where(power > 1, edge * abs(panels.stop) / (power - 1), np.inf)
    return np.where(panels.is_open & (edge > 0), bound, 0.0)
