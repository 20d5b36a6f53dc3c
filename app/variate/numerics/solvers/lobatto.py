"""The Gauss-Lobatto rule on one panel, with an estimate of its error (DLMF 3.5(v)).

The estimate is the size of the last Legendre coefficients of the polynomial through the nodes. For
a smooth integrand the true error is about the square of that, and for a kink or a jump it is of
the same order. Both edges of a panel are nodes, so no kink can hide between an edge and a node, as
it can from the Gauss-Kronrod rules.
"""

from math import inf

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from variate.numerics.arithmetic.array import Array
from variate.numerics.solvers.adaptive import Panels, Remainder, Sums

NODE_COUNT = 24

_ROOTS = np.concatenate([[-1.0], special.roots_jacobi(NODE_COUNT - 2, 1, 1)[0], [1.0]])
_NODES = (_ROOTS + 1) / 2
_LEGENDRE = legendre.legvander(_ROOTS, NODE_COUNT - 1)
_WEIGHTS = 1 / (NODE_COUNT * (NODE_COUNT - 1) * _LEGENDRE[:, -1] ** 2)
# Three coefficients, since symmetry makes every other one vanish and chance may do so for a third.
_LAST_COEFFICIENTS = [_WEIGHTS * p / np.sum(_WEIGHTS * p * p) for p in _LEGENDRE.T[-3:]]
# The rate of decay at a panel's edge is measured from this node on.
_NEAR_EDGE = -4
# A remainder is extrapolated beyond this, and its error is this many times the doubt about it.
_FAR, _SAFETY = 1e4, 64
# A remainder that is left out may hide a slower tail, so it counts this many times.
_BOUND_SAFETY = 1024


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


def remainder_of(panels: Panels, terms: Array) -> Remainder:
    """The integral beyond each open panel, as if the integrand fell as a power from there.

    Close in, all of that counts as error. Far out an exponential has died and a power is nearly
    pure, so it is added, and the error is how much it depends on the nodes that it is fitted to.
    """
    edge = terms[..., -1]
    if not panels.is_open.any():
        return Remainder(np.zeros_like(edge), np.zeros_like(edge))
    ratios = panels.stop[:, None] / nodes_of(panels)

    def rate(node: int) -> tuple[Array, Array]:
        """For u^-power·exp(correction·stop/u), the first is power + correction times the second."""
        span = np.log(ratios[:, node])
        return np.log(abs(terms[..., node] / edge)) / span, (ratios[:, node] - 1) / span

    def beyond(power: Array, correction: Array = 0.0) -> Array:
        return np.where(
            power > 1, edge * abs(panels.stop) * (1 - correction / power) / (power - 1), inf
        )

    def fitted(inner: int, outer: int) -> Array:
        (first, first_lever), (second, second_lever) = rate(inner), rate(outer)
        correction = (first - second) / (first_lever - second_lever)
        return beyond(first - correction * first_lever, correction)

    is_far = abs(panels.stop) > _FAR
    total, other = fitted(0, NODE_COUNT // 2), fitted(NODE_COUNT // 4, NODE_COUNT // 2)
    doubt = _SAFETY * abs(total - other)
    bound = _BOUND_SAFETY * abs(
        beyond(np.where(is_far, rate(NODE_COUNT // 2)[0], rate(_NEAR_EDGE)[0]))
    )
    is_added = is_far & (doubt < 1e-2 * abs(total))
    counts = panels.is_open & (abs(edge) > 0)
    error = np.where(counts, np.where(is_added, doubt, bound), 0.0)
    return Remainder(np.where(counts & is_added, total, 0.0), error)
