"""Default formulas from the shared algorithms, for families that do not define their own."""

from variate.algorithms.risk.areas import numerical_layer
from variate.algorithms.risk.shortfall import by_layer, general_shortfall
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array


class WithDefaults(Univariate):
    """A univariate distribution whose tail risk follows from its tails and quantiles."""

    def layer(self, start: Array, stop: Array) -> Array:
        return numerical_layer(self, start, stop)

    def shortfall(self, level: Array) -> Array:
        return general_shortfall(self, level)

    def shortfall_from(self, x: Array, level: Array, surplus: Array) -> Array:
        return by_layer(self, x, level)
