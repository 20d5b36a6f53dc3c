"""The base of families that have a density."""

from math import nan

import numpy as np

from app.distributions.base import Distribution
from app.distributions.declaration import Support
from app.distributions.edges import OUTSIDE, extended, with_slopes_of
from app.numerics.array import Array, any_of
from app.numerics.branching import where
from app.numerics.dual import primal, with_value

_PROBABILITIES = Support(np.float64(0), np.float64(1))


class Continuous(Distribution):
    """A distribution with a density on an interval."""

    def _at_point(self, operation: str, x: Array) -> Array:
        formula = getattr(type(self), f"_{operation}")
        return extended(formula, self, x, self._support(), OUTSIDE[operation])

    def _at_level(self, operation: str, p: Array) -> Array:
        formula = getattr(type(self), f"_{operation}")
        quantile = extended(formula, self, p, _PROBABILITIES, (nan, nan))
        on_end = (p == 0) | (p == 1)
        if not any_of(on_end):
            return quantile
        # A formula may round on its way to an end of the support.
        lower, upper, _ = self._support()
        first, last = (lower, upper) if operation == "icdf" else (upper, lower)
        end = where(p == 0, first, last)
        quantile = with_value(quantile, where(on_end, primal(end), primal(quantile)))
        return with_slopes_of(end, on_end & np.isfinite(primal(end)), quantile, but_in=[p])
