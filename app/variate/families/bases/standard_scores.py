"""The likelihood equations of a location and a scale, from the derivatives of a standard law."""

from collections.abc import Callable
from typing import NamedTuple

from variate.core.dataset import Dataset
from variate.core.estimate import Matrix
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.fused import LEAST_BLOCK, as_loop


class StandardScore(NamedTuple):
    """What a fit needs to know of a standard law."""

    # The first two derivatives of minus the log density.
    derivatives: Callable[[Array], tuple[Array, Array]]
    # The mean and the standard deviation, if the density is log-concave.
    moments: tuple[float, float] | None = None

    def negated(self) -> "StandardScore":
        """The same for the law of -Z."""

        def derivatives(z: Array) -> tuple[Array, Array]:
            first, second = self.derivatives(-z)
            return -first, second

        return StandardScore(derivatives, self.moments and (-self.moments[0], self.moments[1]))

    def matched(self, data: Dataset) -> tuple[Array, Array]:
        """The loc and scale that give the data's mean and standard deviation."""
        assert self.moments
        mean = data.mean()
        scale = data.deviation(mean) / self.moments[1]
        return mean - scale * self.moments[0], scale

    def equations(self, data: Dataset, loc: Array, scale: Array) -> tuple[list[Array], Matrix]:
        """The score and the information in loc / scale and log scale."""

        def terms(x: Array, loc: Array, scale: Array) -> Array:
            z = (x - loc) / scale
            first, second = self.derivatives(z)
            return first, first * z, second, (second := second * z), second * z

        means = data.mean(lambda *at: as_loop(terms, self.derivatives, at, LEAST_BLOCK), loc, scale)
        in_loc, in_scale, loc_loc, loc_scale, scale_scale = means
        return [in_loc, in_scale - 1], [[loc_loc, loc_scale], [loc_scale, scale_scale + 1]]
