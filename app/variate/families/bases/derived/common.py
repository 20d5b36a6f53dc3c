"""What derived densities and derived masses share: their costs, tails and moments."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from variate.core.support import Centre, Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch
from variate.numerics.arithmetic.elementary import exp, expm1, log1mexp, sqrt, square

Formula = TypeVar("Formula", bound=Callable[..., Any])

# The mean of a standardised power may be 0, so its error is judged against this as well.
MOMENT_FLOOR = 1e-3


def costing(**calls: int) -> Callable[[Formula], Formula]:
    """Declare a formula's cost as so many calls of other formulas, by their names."""

    def declare(formula: Formula) -> Formula:
        vars(formula)["calls"] = calls
        return formula

    return declare


class LogTail(NamedTuple):
    """The logarithm of the lower or the upper tail, accurate enough for the other to follow."""

    log: Array
    is_upper: Mask

    def probability(self, upper: Mask) -> Array:
        return branch(self.is_upper == upper, exp, lambda t: 0 - expm1(t), self.log)

    def log_probability(self, upper: Mask) -> Array:
        return patch(self.log, self.is_upper != upper, log1mexp, self.log)


class Derived(Univariate):
    """The four tail formulas follow from `direct_tail`, and the moments from `expectation`.

    A derived moment that diverges is NaN, so a family with heavy tails states where it exists.
    """

    def cost(self, operation: str) -> int:
        """A family's `costs` may also name the hooks that it writes, such as `direct_tail`."""
        calls = getattr(getattr(type(self), operation, None), "calls", None)
        if operation in self.costs or calls is None:
            return super().cost(operation)
        return sum(count * self.cost(name) for name, count in calls.items())

    @abstractmethod
    def direct_tail(self, x: Array) -> LogTail:
        """Whichever tail is the easier to compute at `x`, which is usually the smaller."""

    @abstractmethod
    def expectation(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """The mean of `function(point, *arguments)`, which should be of the order of 1."""

    def rough_bulk(self) -> tuple[Array, Array]:
        """Roughly the middle of the mass and its width. Any `loc` is 0 here.

        A family must write this if its mean or its variance is derived, or may be infinite.
        """
        if self.derives("mean") or self.derives("variance"):
            raise NotImplementedError("rough_bulk is required to derive a mean or a variance")
        return self.mean(), self.stddev()

    def sharp_points(self) -> list[Centre]:
        """Where the density, though it has no kink, turns within far less than its width."""
        return []

    @classmethod
    def derives(cls, operation: str) -> bool:
        """Whether this formula is the derived one."""
        return hasattr(getattr(cls, operation), "calls")

    @costing(log_prob=1)
    def prob(self, x: Array) -> Array:
        return exp(self.log_prob(x))

    @costing(direct_tail=1)
    def cdf(self, x: Array) -> Array:
        return self.direct_tail(x).probability(False)

    @costing(direct_tail=1)
    def sf(self, x: Array) -> Array:
        return self.direct_tail(x).probability(True)

    @costing(direct_tail=1)
    def log_cdf(self, x: Array) -> Array:
        return self.direct_tail(x).log_probability(False)

    @costing(direct_tail=1)
    def log_sf(self, x: Array) -> Array:
        return self.direct_tail(x).log_probability(True)

    @costing(expectation=1)
    def mean(self) -> Array:
        point, _ = self._mean_point()
        return point.rounded()

    @costing(expectation=2)
    def variance(self) -> Array:
        centre = self._mean_point()
        return square(centre.width) * self._moment(2, centre)

    @costing(variance=1)
    def stddev(self) -> Array:
        return sqrt(self.variance())

    @costing(expectation=3)
    def skewness(self) -> Array:
        centre = self._mean_point()
        second = self._moment(2, centre)
        return self._moment(3, centre) / second / sqrt(second)

    @costing(expectation=3)
    def excess_kurtosis(self) -> Array:
        centre = self._mean_point()
        return self._moment(4, centre) / square(self._moment(2, centre)) - 3

    def _mean_point(self) -> Centre:
        """The mean as a sum, so that a narrow distribution far from 0 keeps its digits."""
        bulk = self.bulk()
        (anchor, offset), width = bulk
        return Centre(Point(anchor, offset + width * self._moment(1, bulk)), width)

    def _moment(self, order: int, centre: Centre) -> Array:
        def power(x: Point, centre: Centre) -> Array:
            z = total = x.minus(centre.point) / centre.width
            for _ in range(order - 1):
                total = total * z
            return total

        return self.expectation(power, centre)
