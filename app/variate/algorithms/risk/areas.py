"""A layer from the tails alone: by quadrature, or by adding up the steps of a discrete family."""

from math import inf

import numpy as np

from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.compensated import two_sum
from variate.numerics.arithmetic.elementary import exp, expm1, log1p
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.integers import MAX_EXACT_INTEGER
from variate.numerics.solvers.quadrature import integrate
from variate.numerics.solvers.summation import approximate_sum

# A tail below this is near enough to underflow to be taken from its logarithm.
_FAINT = 1e-290
# Past this no length can lift a tail back into the range of doubles.
_LOG_LOST = -1500
# The bulk of a tail's area lies within the distance over which it falls to this share.
_FALL = 2.0**-4
# Beyond this share of it, the tail of a discrete family adds nothing.
_NEGLIGIBLE = 2.0**-80
_LEAST_LEVEL = 1e-320
# From this ratio of a point to that distance on, the gaps between doubles show in an integrand.
_COARSE = 2.0**8
# Quantiles and tails that are good to 1e-12 let two rounds agree to this and no better.
TOLERANCE = 1e-10


def tail(family: Univariate, x: Array, upper: bool) -> Array:
    """The upper or lower tail. A faint one is taken so that a wide run can rescue it."""

    def by_logarithm(family: Univariate, x: Array, share: Array) -> Array:
        log_tail = family.at_point(f"log_{name}", x)
        # Far out a density's slopes may be 0·∞. A count that is certain has true ones.
        return where(log_tail <= _LOG_LOST, share if family.discrete else 0.0, exp(log_tail))

    name = "sf" if upper else "cdf"
    share = family.at_point(name, x)
    return patch(share, share < _FAINT, by_logarithm, family, x, share)


def numerical_layer(family: Univariate, start: Array, stop: Array) -> Array:
    """Below the median the lower tail is what has the digits, so the layer is split there."""

    def area(upper: bool, near: Array, far: Array) -> Array:
        method = _summed if family.discrete else _integrated
        return branch(near == far, lambda *_: np.float64(0), method, family, near, far, upper)

    median = family.detached().at_level("icdf", np.float64(0.5))
    middle = np.minimum(np.maximum(median, start), stop)
    return (middle - start) - area(False, middle, start) + area(True, middle, stop)


def _integrated(family: Univariate, near: Array, far: Array, upper: bool) -> Array:
    """The area under a tail, which falls from `near` to `far`."""
    direction = 1.0 if upper else -1.0

    def between_doubles(family: Univariate, x: Array, error: Array, height: Array) -> Array:
        beside = np.nextafter(x, np.copysign(inf, error))
        return height + (tail(family, beside, upper) - height) * (error / (beside - x))

    def integrand(t: Array, family: Univariate, near: Array, unit: Array, finite: Array) -> Array:
        # A finite layer may span many orders of magnitude, and each of them may count.
        steps = where(finite, expm1(t), t)
        x, error = two_sum(near, direction * unit * steps)
        height = tail(family, x, upper)
        coarse = (abs(near) > _COARSE * unit) & (height > 0) & (error != 0)
        height = patch(height, coarse, between_doubles, family, x, error, height)
        return height * where(finite, 1 + steps, 1.0)

    width, reach = abs(far - near), direction * (_fallen(family, near, _FALL, upper) - near)
    # Where the quantile is of no use, the point itself is the only length that is known.
    reach = where((reach > 0) & (reach < inf), reach, where(near == 0, 1.0, abs(near) * 2.0**-20))
    unit = np.minimum(reach, width)
    # Nothing can be asked beyond what one ulp of the point moves the answer by.
    tolerance = np.maximum(TOLERANCE, 2.0**-52 * abs(near) / reach)
    end, arguments = log1p(width / unit), (family, near, unit, width < inf)
    return unit * integrate(integrand, 0.0, end, *arguments, tolerance=tolerance)


def _summed(family: Univariate, near: Array, far: Array, upper: bool) -> Array:
    """The same for a tail that is constant from each integer to the next."""
    direction = 1.0 if upper else -1.0

    def step(n: Array, family: Univariate, first: Array) -> Array:
        return tail(family, first + direction * n, upper)

    def between(count: Array, family: Univariate, first: Array) -> Array:
        return approximate_sum(step, np.float64(1), count, family, first).within(TOLERANCE)

    def by_steps(family: Univariate, near: Array, stop: Array) -> Array:
        # Counted in the direction of the fall, step 0 holds the start and step `last` the stop.
        start, stop = narrow(direction * near), narrow(stop)
        whole = np.floor(start)
        first, last = whole if upper else -whole - 1, np.ceil(stop) - 1 - whole
        head = step(0.0, family, first) * (np.minimum(stop, whole + 1) - start)
        foot = where(last > 0, step(last, family, first) * (stop - (whole + last)), 0.0)
        return head + foot + patch(0.0, last > 1, between, last - 1, family, first)

    spent = direction * _fallen(family, near, _NEGLIGIBLE, upper) + 2
    stop = np.minimum(direction * far, np.maximum(spent, direction * near + 2))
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


def _fallen(family: Univariate, x: Array, share: float, upper: bool) -> Array:
    """Where the tail has fallen to a share of what it is at `x`."""
    plain = family.detached()
    level = np.maximum(share * tail(plain, x, upper), _LEAST_LEVEL)
    return plain.at_level("isf" if upper else "icdf", level)
