from collections.abc import Mapping
from math import inf, nan
from typing import ClassVar

import numpy as np

from variate.core.constraints import non_negative_integer
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.support import Bounds
from variate.families.bases.derived.recurrent import Recurrent
from variate.families.bases.tail_areas import Centred
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.compensated import two_product
from variate.numerics.arithmetic.elementary import sqrt
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.contingency import table_deviance
from variate.numerics.special.factorials import whole_factorial_excess


class Hypergeometric(Family):
    """The number of successes among items drawn without replacement.

    The mass is C(K, k)·C(N - K, n - k) / C(N, n), where N is `population`, K is `successes` and n
    is `total_count`.

    >>> aces = Hypergeometric(population=52, successes=4, total_count=5)
    >>> print(aces.prob(2).round(6), aces.sf(0).round(6))
    0.03993 0.341158
    """

    population: Parameter = Parameter(
        non_negative_integer,
        "the number of items",
        example=60,
        if_unbounded="These counts set no limit to it, as if drawn with replacement: fit binomial",
    )
    successes: Parameter = Parameter(
        non_negative_integer, "how many of them are successes", example=25, at_most="population"
    )
    total_count: Parameter = Parameter(
        non_negative_integer, "the number of items drawn", example=20, at_most="population"
    )
    scipy = Equivalent("hypergeom", M="population", n="successes", N="total_count")


@Hypergeometric.implemented_by
class HypergeometricFormulas(Recurrent, Centred):
    population: Array
    successes: Array
    total_count: Array
    bounds = Bounds(
        "least",
        "greatest",
        "[max(0, total_count + successes - population), min(total_count, successes)]",
    )
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 100,
        "direct_tail": 1000,
        "sample": 300,
        "mode": 10,
    }

    @property
    def spare(self) -> Array:
        """The failures less the number drawn, taken in the order that keeps a small one exact."""
        return (self.population - np.maximum(self.successes, self.total_count)) - self.greatest

    @property
    def least(self) -> Array:
        return np.maximum(0 - self.spare, 0.0)

    @property
    def greatest(self) -> Array:
        return np.minimum(self.successes, self.total_count)

    def is_degenerate(self) -> Mask:
        return self.least == self.greatest

    def mean(self) -> Array:
        regular = self.total_count * self.successes / self.population
        return where(self.is_degenerate(), self.greatest, regular)

    def variance(self) -> Array:
        size, (of_kinds, of_draws) = self.population, self._spreads()
        return where(self.is_degenerate(), 0.0, of_kinds * of_draws * size * (size / (size - 1)))

    def skewness(self) -> Array:
        size = self.population
        lean = (size - 2 * self.successes) / size * (size - 2 * self.total_count)
        regular = lean / np.maximum(size - 2, 1.0) / sqrt(self.variance())
        return where(self.is_degenerate(), nan, regular)

    def excess_kurtosis(self) -> Array:
        size, (a, b) = self.population, self._spreads()
        weight = size + 1 - 6 * size * (a + b) + 6 * a * b * size * (5 * size - 6) / (size - 1)
        # Among three items or fewer the count takes just two values, as a Bernoulli's does.
        regular = where(
            size > 3,
            weight / self.variance() * (size / (size - 2)) / (size - 3),
            1 / self.variance() - 6,
        )
        return where(self.is_degenerate(), nan, regular)

    def _spreads(self) -> tuple[Array, Array]:
        """p·(1 - p) for the share that are successes, and for the share that are drawn."""
        size, kind, drawn = self.population, self.successes, self.total_count
        return kind / size * ((size - kind) / size), drawn / size * ((size - drawn) / size)

    def mode(self) -> Array:
        size, factors = self.population + 2, (self.total_count + 1, self.successes + 1)
        k = np.ceil(narrow(factors[0] * factors[1] / size)) - 1
        # The quotient may have been rounded down to a whole number.
        (product, error), (reached, its_error) = two_product(*factors), two_product(k + 1, size)
        k = k + ((product - reached) + (error - its_error) > 0)
        return np.minimum(np.maximum(k, self.least), self.greatest)

    def log_mass(self, k: Array) -> Array:
        size, kind, drawn = self.population, self.successes, self.total_count
        cells = k, kind - k, drawn - k, self.spare + k
        margins = sum(map(whole_factorial_excess, (kind, size - kind, drawn, size - drawn)))
        inner = sum(map(whole_factorial_excess, cells))
        return (margins - whole_factorial_excess(size)) - inner - table_deviance(*cells)

    def mass_ratio(self, k: Array) -> tuple[Array, Array]:
        return (self.successes - k) * (self.total_count - k), (k + 1) * (self.spare + (k + 1))

    distant_quantile = Recurrent.expanded_quantile

    def centred_partial_mean(self, k: Array) -> Array:
        remaining = (self.successes - k) * (self.total_count - k)
        return remaining / np.maximum(self.population, 1.0) * self.at_point("prob", k)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """Matches the mean, as nearly as leaves every count possible."""
        least, greatest = data.ends
        mean = np.maximum(data.mean(), 0.1 / (1 + data.total))
        size, kind, drawn = map(fixed.get, ("population", "successes", "total_count"))
        # The other two play the same part.
        known = kind if drawn is None else drawn
        if known is None:
            known = greatest if size is None else np.maximum(np.floor(sqrt(mean * size)), greatest)
        other = None if drawn is None else kind
        if other is None:
            most = inf if size is None else size - known + least
            share = mean / np.maximum(known, 1.0)
            wanted = 4 * greatest if size is None else np.rint(share * size)
            other = np.minimum(np.maximum(wanted, greatest), most)
        if size is None:
            size = np.maximum(np.rint(known * other / mean), known + other - least)
        counts = (known, other) if drawn is None and kind is not None else (other, known)
        return Estimate({"population": size, "successes": counts[0], "total_count": counts[1]})
