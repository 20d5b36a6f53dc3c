"""Tells whether the divergence's integral is infinite at an end of p's support.

No node can tell that: the terms may not start to rise until far past the range of doubles. So two
wide probes, much further out, compare how fast -log q grows with how fast p's mass fades. They
take both rates from slopes, which stay true where even a wide exponential levels off.
"""

import numpy as np

from variate.algorithms.divergence.pair import Pair
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.wide import Wide, narrow

# The probes are 2 to these powers from a finite end, or toward an infinite one.
_NEARER, _FURTHER = 4000, 8000
# The logarithm and its powers grow more slowly than this out there, and every p outruns them.
_LOGARITHMIC = 2e-3
_ROUNDING = 1e-13


def diverges_toward(pair: Pair, end: Array, outward: float) -> Mask:
    """`outward` is 1 for the upper end, and -1 for the lower."""
    nearer, further = (
        _growth_over_fading(pair, primal(end), outward, n) for n in (_NEARER, _FURTHER)
    )
    return (further >= 1 - _ROUNDING) & (further >= nearer * (1 - 1e-6))


def _growth_over_fading(pair: Pair, end: Array, outward: float, power: int) -> Array:
    """Both are rates in the logarithm of the distance."""
    is_finite = np.isfinite(end)
    offset = where(is_finite, Wide(-outward, -power), Wide(outward, power))
    stretch = where(is_finite, -1.0, 1.0)
    anchor, probe = where(is_finite, end, 0.0), Dual(offset, {"out": stretch * offset})
    log_p, log_q = (d.detached().shifted_log_prob(anchor, probe) for d in (pair.p, pair.q))
    fading = -tangents(log_p).get("out", 0.0) - stretch
    growth = tangents(log_q).get("out", 0.0) / primal(log_q)
    return where((growth > _LOGARITHMIC) & (fading > 0), narrow(growth / fading), 0.0)
