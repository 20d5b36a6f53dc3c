"""The base of families that have a density."""

from abc import abstractmethod
from math import nan
from typing import Self

import numpy as np

from variate.core.boundaries import OUTSIDE, extend_to_boundary, with_derivatives_of
from variate.core.support import Bounds, Centre, Point, Support
from variate.core.univariate import Univariate
from variate.families.bases.defaults import WithDefaults
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import branch, patch_uncommon, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.runtime.stopping import checkpoint

_PROBABILITIES = Support(np.float64(0), np.float64(1))


class Continuous(WithDefaults):
    """A distribution with a density on an interval."""

    def at_point(self, operation: str, x: Array) -> Array:
        # A composition can spend minutes on one tile, so check here whether to stop.
        checkpoint()
        formula = getattr(type(self), operation)
        return extend_to_boundary(formula, self, x, self.support(), OUTSIDE[operation])

    def at_level(self, operation: str, p: Array) -> Array:
        formula = getattr(type(self), operation)
        level, is_end = p, (p == 0) | (p == 1)
        if any_of(is_end) and not any(map(tangents, (p, *self.block.values()))):
            # Only derivatives need the formula's limit on an end, which can take milliseconds.
            level = where(is_end, 0.5, p)
        quantile = extend_to_boundary(formula, self, level, _PROBABILITIES, (nan, nan))
        return patch_uncommon(quantile, is_end, _on_end, self, operation, p, quantile)


class Located(Continuous):
    """A family with a location parameter: changing `loc` only shifts it."""

    loc: Array

    def bulk(self) -> Centre:
        (median, _), width = Continuous.bulk(self.bind({**self.block, "loc": np.float64(0)}))
        return Centre(Point(self.loc, median), width)

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        return self.bind({**self.block, "loc": self.loc - anchor}).at_point("log_prob", offset)


class OnUnitInterval(Continuous):
    """A family on [0, 1]. It may have much of its mass within one ulp of 1."""

    bounds = Bounds(0, 1)

    @abstractmethod
    def log_prob_below_one(self, gap: Array) -> Array:
        """The log density at 1 - gap, accurate even where 1 - gap would round to 1."""

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        def from_one(at: Self, anchor: Array, offset: Array) -> Array:
            return at.log_prob_below_one((1 - anchor) - offset)

        from_zero = Continuous.shifted_log_prob
        return branch(anchor + offset > 0.5, from_one, from_zero, self, anchor, offset)


def log_linear_cross_entropy(p: Univariate, q: Continuous) -> Array:
    """E[-log q] under p, where the log density of q is linear."""
    return -q.log_prob(p.mean())


def _on_end(family: Continuous, operation: str, p: Array, quantile: Array) -> Array:
    """The quantile at 0 or 1: the exact end of the support, which a formula may round past."""
    lower, upper, _ = family.support()
    end = where((p == 0) == (operation == "icdf"), lower, upper)
    quantile = with_value(quantile, primal(end))
    return with_derivatives_of(end, np.isfinite(primal(end)), quantile, but_in=[p])
