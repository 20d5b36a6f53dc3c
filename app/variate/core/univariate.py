"""The interface of a univariate distribution. The algorithms know nothing else of a family."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import inf, nan
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from variate.core.dataset import Dataset
from variate.core.estimate import Estimate, Fixed, Straightening
from variate.core.formulas import Formulas
from variate.core.operations import UNIVARIATE_OPERATIONS
from variate.core.support import Breakpoints, Centre, Lattice, Point, Span, Support
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, sqrt

# A function of the formulas of p and of q, both on one block.
PairFormula = Callable[[Any, Any], Array]
# For each family that is a special case of another, the map from its formulas to the other's.
SpecialCases = Mapping[type["Univariate"], Callable[[Any], "Univariate"]]


class Method(NamedTuple):
    """A way to compute a divergence, and its approximate cost in nanoseconds per element."""

    formula: PairFormula
    cost: int = 100


class Univariate(Formulas):
    """What a family writes. Each formula serves values and gradients alike.

    Parameters are valid, points are inside the support, and a probability is in [0, 1]. Products
    and quotients may leave the range of doubles: the elements concerned are computed again with an
    extended range. What is left to the formula is to avoid cancellation, in its value and in its
    derivatives, and to keep the logarithm of an exponential as a logarithm.
    """

    operations: ClassVar[Sequence[str]] = UNIVARIATE_OPERATIONS
    is_composed: ClassVar[bool] = False
    # Roughly how many evaluations of `sf` take as long as one of `layer`.
    layer_cost_in_tails: ClassVar[int] = 1000

    def scalar_formulas(self) -> Self:
        return self

    # Statistics

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def variance(self) -> Array: ...

    def stddev(self) -> Array:
        return sqrt(self.variance())

    @abstractmethod
    def skewness(self) -> Array: ...

    @abstractmethod
    def excess_kurtosis(self) -> Array: ...

    @abstractmethod
    def mode(self) -> Array: ...

    def median(self) -> Array:
        return self.icdf(np.float64(0.5))

    @abstractmethod
    def entropy(self) -> Array: ...

    # Points, quantiles and draws

    @abstractmethod
    def log_prob(self, x: Array) -> Array: ...

    def prob(self, x: Array) -> Array:
        return exp(self.log_prob(x))

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def sf(self, x: Array) -> Array: ...

    @abstractmethod
    def log_cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def log_sf(self, x: Array) -> Array: ...

    @abstractmethod
    def icdf(self, p: Array) -> Array: ...

    @abstractmethod
    def isf(self, q: Array) -> Array: ...

    @abstractmethod
    def at_level(self, operation: str, p: Array) -> Array:
        """One of `QUANTILES` at any `p`. It is NaN outside [0, 1]."""

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.icdf(uniforms[0])

    def from_levels(self, levels: Array) -> Array:
        return self.at_level("icdf", levels)

    # What integrals need to know

    def support(self) -> Support:
        lower, upper, _ = self.bounds
        return Support(
            getattr(self, lower) if isinstance(lower, str) else np.float64(lower),
            getattr(self, upper) if isinstance(upper, str) else np.float64(upper),
            self.discrete,
        )

    def reach(self) -> Support:
        """The support as constants, widened to any part of weight 0 that has a derivative."""
        return self.detached().support()

    def spans(self) -> list[Span]:
        lower, upper, _ = self.detached().support()
        return [Span(Point(lower), Point(upper))]

    def kinks(self) -> list[Array]:
        """The points inside the support at which the density is not smooth, in rising order."""
        return []

    def bulk(self) -> Centre:
        """Roughly where the mass is and how wide. Integrals work in these units.

        A family whose quantiles themselves come from integrals overrides this.
        """
        plain = self.detached()
        low, middle, high = (plain.at_level("icdf", np.float64(p)) for p in (0.25, 0.5, 0.75))
        return Centre(Point(middle), high - low)

    def breakpoints(self) -> Breakpoints:
        """The first centre is the `bulk`."""
        bulk, (lower, upper, _) = self.bulk(), self.support()
        kinks = [Centre(Point(primal(kink)), bulk.width) for kink in self.kinks()]
        return Breakpoints([bulk, *kinks], [Point(lower), Point(upper)], lattices=[Lattice()])

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        """The log density at anchor + offset.

        A family overrides this if it can keep the digits of `offset` that the sum would round away.
        """
        return self.at_point("log_prob", anchor + offset)

    def log_prob_change(self, x: Array, step: Array) -> Array:
        """log_prob(x + step) - log_prob(x), for a family that has this without cancellation.

        It is optional, and is used far in a tail, where both logarithms are huge.
        """
        raise NotImplementedError

    def log_mass_between(self, first: Array, last: Array) -> Array:
        """log P(first ≤ X ≤ last). It is optional, and replaces a difference of two tails."""
        raise NotImplementedError

    def possible_between(self, first: Array, last: Array) -> tuple[Array, Array]:
        """The least and the greatest value of a discrete family between bounds in its support."""
        return np.ceil(first), np.floor(last)

    def peaks_between(self, first: Array, last: Array) -> list[Array]:
        """Points among which are the likeliest between two bounds, once they are moved to those."""
        mode, (lower, upper, _) = self.mode(), self.support()
        if self.discrete:
            return [mode, mode + 1]
        return [where((mode > lower) & (mode < upper), mode, nan)]

    def irregular_count(self) -> int:
        """How many masses follow no smooth law. A sum must take every one of them."""
        return 0

    def piece_count(self) -> int:
        """How many plain families this is made of. Each splits an integral's range further."""
        return 1

    # Tail risk

    @abstractmethod
    def layer(self, start: Array, stop: Array) -> Array:
        """The integral of `sf`, if it is finite, between two constants in the support."""

    @abstractmethod
    def shortfall(self, level: Array) -> Array:
        """The expected shortfall, if it is finite, at a level in (0, 1)."""

    @abstractmethod
    def shortfall_from(self, x: Array, level: Array, surplus: Array) -> Array:
        """The shortfall, given the quantile `x` as a constant and `surplus` = cdf(x) - level."""

    def has_infinite_upper_mean(self) -> Mask:
        """Where the integral of `sf` to infinity diverges. An undefined mean counts as that."""
        return ~np.less(self.detached().mean(), inf)

    def cost_of_layer(self) -> int:
        return self.cost("sf") * self.layer_cost_in_tails

    # Closed forms of the divergence. All are optional, and may assume that q's support contains
    # p's.

    def divergence(self, q: Self) -> Array:
        """KL(self ‖ q) within the family. It must not cancel as q nears this distribution."""
        raise NotImplementedError

    def is_divergence_closed(self, q: Self) -> Mask:
        """Where `divergence` applies. Elsewhere the answer is integrated or summed."""
        return np.True_

    @classmethod
    def special_cases(cls) -> SpecialCases:
        """The families that are special cases of this one. A divergence converts them to it."""
        return {}

    def divergence_to(self, q: "Univariate") -> Method | None:
        """A method for KL(self ‖ q), where q is of another family."""
        return None

    def cross_entropy_from(self, p: "Univariate") -> PairFormula | None:
        """A formula for E[-log q] under the plain family p, where q is this distribution."""
        return None

    def mean_log_gap(self) -> Array:
        """E[log X] - log E[X], for the cross entropies that need it."""
        raise NotImplementedError

    def log_mean_decay(self, loc: Array, scale: Array) -> Array:
        """log E[exp(-(X - loc) / scale)], for the cross entropies that need it."""
        raise NotImplementedError

    @classmethod
    def provides(cls, hook: str) -> bool:
        """Whether the family overrides one of these optional methods."""
        return next(base for base in cls.__mro__ if hook in vars(base)) is not Univariate

    # Fitting

    straightening: ClassVar[Straightening | None] = None

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """An estimate of each parameter, for each data set. Without it, a fit makes a guess.

        The values are in the support. If they are all the same, the estimate may be invalid.
        """
        raise NotImplementedError

    def fisher_information(self) -> list[list[Array]]:
        """The expected information in one observation, in the coordinates of `Equations`.

        It has a row for each parameter of the block. It gives the standard errors of an exact
        estimate, and of one on a kink, where no curvature can be measured.
        """
        raise NotImplementedError
