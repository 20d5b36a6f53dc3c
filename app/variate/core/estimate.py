"""What a family can say about its fit to data with no censored or truncated rows.

Every number here is one for each data set: a scalar, or an array if the `Dataset` has groups.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where

# The parameters that the caller has fixed.
Fixed = Mapping[str, Array]

Matrix = Sequence[Sequence[Array]]
# The likelihood equations. Given the estimate's parameters, in order, this returns the mean score
# and a matrix that equals the mean observed information wherever the score is 0. Both are in the
# coordinates of the bijections: loc / scale, the logarithm of a positive parameter, and log odds.
Equations = Callable[..., tuple[Sequence[Array], Matrix]]


@dataclass(slots=True)
class Estimate:
    """A value for each parameter. The value given for a fixed parameter is ignored."""

    parameters: Mapping[str, Array]
    # Where this is the maximum itself, given the fixed parameters. Elsewhere a search starts here.
    is_exact: Array = False
    # The shared Newton iteration solves these, and they give the standard errors. Their root is the
    # fit, unless there are `others`: then it is the first peak of the search.
    equations: Equations | None = None
    # Whether the likelihood has one peak under any censoring, as with a log-concave density.
    has_one_peak: bool = False
    # Further starts, near other peaks that the likelihood may have. They are computed on demand.
    others: Callable[[], Sequence[Mapping[str, Array]]] | None = None
    # For a parameter that lies between two others: a mean log likelihood that no fit exceeds while
    # it equals the upper one, or else the lower one.
    corner_ceiling: Callable[[bool], Array] | None = None


class Straightening(NamedTuple):
    """Other coordinates for all of a family's parameters, in which its ridges are straight.

    Towards a limiting family the parameters may run off together along a curve, which Newton's
    method follows only in very short steps. Each coordinate stands in for one parameter and has
    that one's range. Both maps take and give them in the family's order.
    """

    forward: Callable[..., Sequence[Array]]
    # This one must be differentiable.
    backward: Callable[..., Sequence[Array]]
    # Whether they are good from any start. If not, only the profiles are traced in them.
    serves_fits: bool = False


def positive_or(x: Array, fallback: Array) -> Array:
    """`x`, or `fallback` where tied data have left it at 0."""
    return where(x > 0, x, fallback)
