"""Layers and shortfalls at any arguments, so that a family's formulas need no edge cases."""

from math import inf, nan

import numpy as np

from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_partials, with_value


def layer_mean(family: Univariate, attachment: Array, exhaustion: Array) -> Array:
    """The integral of the upper tail between two points that are in order."""
    a, b = primal(attachment), primal(exhaustion)
    plain = family.detached()
    lower, upper, _ = family.reach()
    # The ends of the support are cut off as constants: the tail is continuous across them.
    start, stop = np.maximum(a, lower), np.minimum(b, upper)
    paid_in_full = where((a < b) & ((a < lower) | (a == -inf)), np.minimum(b, start) - a, 0.0)
    inside = (start < stop) & (a > -inf)
    total = paid_in_full + branch(inside, _inside, lambda *_: np.float64(0), family, start, stop)
    total = patch_rare(total, (a == -inf) & (a < b), lambda: inf)
    total = patch_rare(total, np.isnan(a) | np.isnan(b), lambda: nan)
    if attachment is a and exhaustion is b:
        return total
    ends = (attachment, lambda: -_height(plain, a)), (exhaustion, lambda: _height(plain, b))
    return total + with_partials(0.0, *ends)


def expected_shortfall(family: Univariate, level: Array) -> Array:
    """The mean of the quantiles above a level. It is NaN outside [0, 1]."""

    def inside(family: Univariate, level: Array) -> Array:
        return branch(
            family.has_infinite_upper_mean(), _infinite, type(family).shortfall, family, level
        )

    within = (level > 0) & (level < 1)
    return patch_rare(inside(family, where(within, level, 0.5)), ~within, _on_end, family, level)


def _inside(family: Univariate, start: Array, stop: Array) -> Array:
    def unlimited(family: Univariate, start: Array, stop: Array) -> Array:
        return branch(family.has_infinite_upper_mean(), _infinite, layer, family, start, stop)

    layer = type(family).layer
    return branch(stop == inf, unlimited, layer, family, start, stop)


def _height(family: Univariate, x: Array) -> Array:
    """The upper tail, halfway down its step if there is one at `x`."""
    tail = family.at_point("sf", x)
    return tail + family.at_point("prob", x) / 2 if family.discrete else tail


def _on_end(family: Univariate, level: Array) -> Array:
    def at_zero(family: Univariate, level: Array) -> Array:
        def derivative_in_level() -> Array:
            plain = family.detached()
            gap = primal(mean) - plain.support().lower
            return where(plain.variance() == 0, 0.0, gap) if family.discrete else gap

        mean = family.mean()
        return mean + with_partials(0.0, (level, derivative_in_level))

    def at_one(family: Univariate, level: Array) -> Array:
        # Near level 1 the shortfall moves half as fast as the quantile. A NaN level gets here too.
        return family.at_level("icdf", with_value(level / 2, primal(level)))

    return branch(level == 0, at_zero, at_one, family, level)


def _infinite(*_: object) -> Array:
    return np.float64(inf)
