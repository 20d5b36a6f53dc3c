"""What every formula of a mixture starts from: its weights, and averages by them."""

from collections.abc import Sequence
from functools import reduce
from operator import add

from variate.composed.statistics import Integrated
from variate.core.masses import weighted_sum
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property


class Weighted(Integrated):
    """A composition whose parts are components, each with a weight."""

    def share_inputs(self) -> Sequence[str]:
        return [f"components.{number}.weight" for number in range(len(self.parts))]

    def weight_inputs(self) -> list[str]:
        return [*self.share_inputs(), *super().weight_inputs()]

    @lazy_property
    def weights(self) -> list[Array]:
        return [self.block[name] for name in self.share_inputs()]

    @lazy_property
    def total_weight(self) -> Array:
        return reduce(add, self.weights)

    @lazy_property
    def shares(self) -> list[Array]:
        return [weight / self.total_weight for weight in self.weights]

    def average(self, terms: Sequence[Array]) -> Array:
        # Dividing last keeps the average of ones at exactly 1.
        return weighted_sum(self.weights, terms) / self.total_weight
