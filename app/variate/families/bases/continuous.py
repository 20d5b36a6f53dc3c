"""The base of families that have a density."""

from math import nan

import numpy as np

from variate.core.boundaries import OUTSIDE, extended, with_slopes_of
from variate.core.declaration import Support
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.runtime.stopping import checkpoint

_PROBABILITIES = Support(np.float64(0), np.float64(1))


class Continuous(Distribution):
    """A distribution with a density on an interval."""

    def _at_point(self, operation: str, x: Array) -> Array:
        # A composition may come here for minutes within one tile.
        checkpoint()
        formula = getattr(type(self), f"_{operation}")
        return extended(formula, self, x, self._support(), OUTSIDE[operation])

    def _at_level(self, operation: str, p: Array) -> Array:
        formula = getattr(type(self), f"_{operation}")
        quantile = extended(formula, self, p, _PROBABILITIES, (nan, nan))
        return patch_rare(quantile, (p == 0) | (p == 1), _on_end, self, operation, p, quantile)


def _on_end(family: Continuous, operation: str, p: Array, quantile: Array) -> Array:
    """The end of the support itself, where a formula may round on its way there."""
    lower, upper, _ = family._support()
    end = where((p == 0) == (operation == "icdf"), lower, upper)
    quantile = with_value(quantile, primal(end))
    return with_slopes_of(end, np.isfinite(primal(end)), quantile, but_in=[p])
