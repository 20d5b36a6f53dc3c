"""A layer from the tails alone: by quadrature, or by adding up the steps of a discrete family."""

from math import inf

import numpy as np

from variate.algorithms.integration.density import rounding_at
from variate.algorithms.integration.driver import integrate
from variate.algorithms.integration.evaluator import Term
from variate.algorithms.integration.sums import add_up
from variate.core.support import Breakpoints, Centre, Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.compensated import two_sum
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.solvers.integers import MAX_EXACT_INTEGER

# A tail below this is near enough to underflow to be taken from its logarithm.
_NEAR_UNDERFLOW = 1e-290
# A tail below the exponential of this stays under the range of doubles, times any length.
_LOG_NEGLIGIBLE = -1500
# The bulk of a tail's area lies within the distance over which it falls to this share.
_BULK_SHARE = 2.0**-4
# Beyond this share of it, the tail of a discrete family adds nothing.
_NEGLIGIBLE_SHARE = 2.0**-80
_MIN_LEVEL = 1e-320
# From this ratio of a point to that distance on, the gaps between doubles show in an integrand.
_COARSE = 2.0**8


def tail(family: Univariate, x: Array, upper: bool) -> Array:
    """The upper or lower tail. One near underflow keeps its digits in extended range."""

    def by_logarithm(family: Univariate, x: Array, share: Array) -> Array:
        log_tail = family.at_point(f"log_{name}", x)
        # Far out a density's derivatives may be 0·∞. A certain count or weight 0 has true ones.
        if not family.discrete:
            share = map_components(lambda x: where(np.isfinite(x), x, 0.0), share)
            share = share if family.is_composed else 0.0
        return where(log_tail <= _LOG_NEGLIGIBLE, share, exp(log_tail))

    name = "sf" if upper else "cdf"
    share = family.at_point(name, x)
    return patch(share, share < _NEAR_UNDERFLOW, by_logarithm, family, x, share)


def numerical_layer(family: Univariate, start: Array, stop: Array) -> Array:
    """Below the median the lower tail is what has the digits, so the layer is split there."""
    median = family.detached().at_level("icdf", np.float64(0.5))
    middle = np.minimum(np.maximum(median, start), stop)
    below = tail_area(family, middle, start, upper=False)
    return (middle - start) - below + tail_area(family, middle, stop, upper=True)


def tail_area(family: Univariate, near: Array, far: Array, *, upper: bool) -> Array:
    """The area under the upper or lower tail, which falls from `near` to `far`."""
    method = _summed if family.discrete else _integrated
    return branch(near == far, lambda *_: np.float64(0), method, family, near, far, upper)


def _integrated(family: Univariate, near: Array, far: Array, upper: bool) -> Array:
    def between_doubles(family: Univariate, x: Array, error: Array, height: Array) -> Array:
        beside = np.nextafter(x, np.copysign(inf, error))
        return height + (tail(family, beside, upper) - height) * (error / (beside - x))

    def integrand(point: Point, family: Univariate, is_coarse: Array, size: Array) -> list[Term]:
        x, error = two_sum(*point)
        height = tail(family, x, upper)
        is_between = is_coarse & (height > 0) & (error != 0)
        return [Term(patch(height, is_between, between_doubles, family, x, error, height) / size)]

    plain = family.detached()
    reach = (1.0 if upper else -1.0) * (_fallen(plain, near, _BULK_SHARE, upper) - near)
    # Where the quantile is of no use, the point itself is the only length that is known.
    reach = where((reach > 0) & (reach < inf), reach, where(near == 0, 1.0, abs(near) * 2.0**-20))
    height = tail(plain, near, upper)
    size = np.minimum(reach, abs(far - near)) * where(height > 0, height, 1.0)
    known, bulk = plain.breakpoints(), Centre(Point(near), reach)
    breakpoints = Breakpoints([bulk, *known.centres], known.ends, rounding_at(bulk))
    first, last = map(Point, (near, far) if upper else (far, near))
    is_coarse = abs(near) > _COARSE * reach
    return size * integrate(integrand, first, last, breakpoints, family, is_coarse, size)[0]


def _summed(family: Univariate, near: Array, far: Array, upper: bool) -> Array:
    """The area under a tail that is constant from each integer to the next."""
    direction = 1.0 if upper else -1.0

    def step(n: Array, family: Univariate, first: Array) -> Array:
        return tail(family, first + direction * n, upper)

    def whole_steps(count: Array, family: Univariate, first: Array, height: Array) -> Array:
        def term(n: Point, family: Univariate, first: Array, size: Array) -> list[Term]:
            return [Term(step(narrow(n.anchor), family, first) / size)]

        size = where(height > 0, height, 1.0)
        return size * add_up(term, np.float64(1), count, [], family, first, size)[0]

    def by_steps(family: Univariate, near: Array, stop: Array) -> Array:
        # Counted in the direction of the fall, step 0 holds the start and step `last` the stop.
        start, stop = narrow(direction * near), narrow(stop)
        whole = np.floor(start)
        first, last = whole if upper else -whole - 1, np.ceil(stop) - 1 - whole
        height = step(0.0, family, first)
        head = height * (np.minimum(stop, whole + 1) - start)
        foot = where(last > 0, step(last, family, first) * (stop - (whole + last)), 0.0)
        between = patch(0.0, last > 1, whole_steps, last - 1, family, first, primal(height))
        return head + foot + between

    last_needed = direction * _fallen(family.detached(), near, _NEGLIGIBLE_SHARE, upper) + 2
    stop = np.minimum(direction * far, np.maximum(last_needed, direction * near + 2))
    # Where doubles skip integers, the steps are too fine to show.
    return branch(
        abs(near) + abs(stop) < MAX_EXACT_INTEGER,
        lambda family, near, stop, _: by_steps(family, near, stop),
        lambda family, near, _, far: _integrated(family, near, far, upper),
        family,
        near,
        stop,
        far,
    )


def _fallen(plain: Univariate, x: Array, share: float, upper: bool) -> Array:
    """Where the tail has fallen to a share of what it is at `x`."""
    level = np.maximum(share * tail(plain, x, upper), _MIN_LEVEL)
    return plain.at_level("isf" if upper else "icdf", level)
