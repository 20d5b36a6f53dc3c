"""The formulas that make a family, as they run on one block."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import inf
from typing import ClassVar, Self

import numpy as np

from variate.algorithms.risk.areas import numerical_layer
from variate.algorithms.risk.shortfall import by_layer, general_shortfall
from variate.core.dataset import Sample
from variate.core.declaration import Bounds, Support
from variate.core.estimate import Estimate, Fixed
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import take
from variate.numerics.arithmetic.dual import primal
from variate.numerics.arithmetic.elementary import exp, sqrt
from variate.numerics.uniforms import Lane
from variate.runtime.job import CLOSED_FORM_COST

POINTS = ("log_prob", "prob", "cdf", "sf", "log_cdf", "log_sf")
QUANTILES = ("icdf", "isf")
STATISTICS = (
    "mean", "variance", "stddev", "skewness", "excess_kurtosis", "mode", "median", "entropy",
)  # fmt: skip


class Formulas(ABC):
    """What a family writes. Each formula serves values and gradients alike.

    Parameters are valid, points are inside the support, and a probability is in [0, 1]. Products
    and quotients may leave the range of doubles: the elements concerned are computed again, wide.
    What is left to the formula is to avoid cancellation, in its value and in its derivatives, and
    to keep the logarithm of an exponential as a logarithm.
    """

    bounds: ClassVar[Bounds] = Bounds()
    # Rough nanoseconds an element, for the operations that take far longer than a closed form.
    costs: ClassVar[Mapping[str, int]] = {}
    # How many uniforms one draw takes.
    uniforms_per_draw: ClassVar[int] = 1
    # Roughly how many tails one layer is worth in time.
    tails_per_layer: ClassVar[int] = 1000

    discrete: bool = False
    _block: Mapping[str, Array]

    @abstractmethod
    def _mean(self) -> Array: ...

    @abstractmethod
    def _variance(self) -> Array: ...

    def _stddev(self) -> Array:
        return sqrt(self._variance())

    @abstractmethod
    def _skewness(self) -> Array: ...

    @abstractmethod
    def _excess_kurtosis(self) -> Array: ...

    @abstractmethod
    def _mode(self) -> Array: ...

    def _median(self) -> Array:
        return self._icdf(np.float64(0.5))

    @abstractmethod
    def _entropy(self) -> Array: ...

    @abstractmethod
    def _log_prob(self, x: Array) -> Array: ...

    def _prob(self, x: Array) -> Array:
        return exp(self._log_prob(x))

    @abstractmethod
    def _cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _sf(self, x: Array) -> Array: ...

    @abstractmethod
    def _log_cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _log_sf(self, x: Array) -> Array: ...

    @abstractmethod
    def _icdf(self, p: Array) -> Array: ...

    @abstractmethod
    def _isf(self, q: Array) -> Array: ...

    def _sample(self, uniforms: Sequence[Array]) -> Array:
        return self._icdf(uniforms[0])

    def _layer(self, start: Array, stop: Array) -> Array:
        """The integral of the upper tail, if finite, between two constants of the support."""
        return numerical_layer(self, start, stop)

    def _shortfall(self, level: Array) -> Array:
        """The expected shortfall, if finite, at a level in (0, 1)."""
        return general_shortfall(self, level)

    def _shortfall_from(self, x: Array, level: Array, surplus: Array) -> Array:
        """The same, given a constant quantile and what its CDF exceeds the level by."""
        return by_layer(self, x, level)

    def _has_endless_tail(self) -> Mask:
        """Where the area under the upper tail is infinite. An undefined mean says so too."""
        return ~np.less(self._without_slopes()._mean(), inf)

    @abstractmethod
    def _at_point(self, operation: str, x: Array) -> Array:
        """One of `POINTS` at any `x`: outside the support, on its ends, infinite or NaN."""

    @abstractmethod
    def _at_level(self, operation: str, p: Array) -> Array:
        """One of `QUANTILES` at any `p`. It is NaN outside [0, 1]."""

    @classmethod
    def _fit(cls, data: Sample, fixed: Fixed) -> Estimate:
        """An estimate of each parameter, from values in the support that are not all the same."""
        raise NotImplementedError

    def _information(self) -> list[list[Array]]:
        """One value's expected information, where `_fit` has a `Kink`.

        It is in loc / scale, and in the logarithms of the other parameters.
        """
        raise NotImplementedError

    def _support(self) -> Support:
        lower, upper, _ = self.bounds
        return Support(
            getattr(self, lower) if isinstance(lower, str) else np.float64(lower),
            getattr(self, upper) if isinstance(upper, str) else np.float64(upper),
            self.discrete,
        )

    def _lanes(self) -> list[Lane]:
        """The lanes whose uniforms `_sample` is given."""
        return [(), *((lane,) for lane in range(1, self.uniforms_per_draw))]

    def _cost(self, operation: str) -> int:
        return self.costs.get(operation, CLOSED_FORM_COST)

    def _cost_of_layer(self) -> int:
        return self._cost("sf") * self.tails_per_layer

    def _piece_count(self) -> int:
        """How many plain families this is made of. Each splits an integral's range further."""
        return 1

    @classmethod
    def _on(cls, **block: Array) -> Self:
        """The family's formulas on one block of its parameters, unchecked."""
        formulas = object.__new__(cls)
        vars(formulas).update(block, _block=block, _inputs={})
        return formulas

    def _bind(self, block: Mapping[str, Array]) -> Self:
        """This distribution's formulas on one block of its inputs, named by their paths."""
        return self._on(**block)

    def _take(self, index: Array) -> Self:
        return self._bind(take(self._block, index))

    def _without_slopes(self) -> Self:
        return self._bind({name: primal(x) for name, x in self._block.items()})
