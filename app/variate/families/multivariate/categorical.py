from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Self

import numpy as np

from variate.core.boundaries import OUTSIDE
from variate.core.declaration import Parameter
from variate.core.multivariate import Multivariate, PairMethod, Stream, Work
from variate.core.operations import UNIVARIATE_OPERATIONS
from variate.core.support import Support
from variate.families.bases.class_formulas import ClassFormulas
from variate.families.bases.classes import WithClasses, logits_parameter, probs_parameter
from variate.families.bases.multivariate import MultivariateFamily, common_size
from variate.families.bases.vector_estimates import categorical_estimate
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.elementary import log1p
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.elementwise import elementwise, exp, log, sqrt
from variate.numerics.multivariate.reverse import (
    concatenate,
    constant,
    replace,
    select,
    times,
    with_gradient_of,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import (
    coarse_part,
    count_below,
    entry,
    expand,
    inner,
    largest,
    look_up,
    running_total,
    total,
)
from variate.runtime.tiles import Shape

# The logarithm of a tail below this is summed from the logarithms of its terms.
_NEAR_UNDERFLOW = 1e-280
# Below this variance, its powers and their derivatives would leave the range of doubles.
_NEARLY_CERTAIN = 1e-100


class Categorical(MultivariateFamily):
    """One of K classes, as its index from 0 to K - 1.

    >>> die = Categorical(probs=[1, 1, 2])
    >>> print(die.prob(2), die.cdf(1), die.mean)
    0.5 0.5 1.25
    """

    probs: Parameter = probs_parameter()
    logits: Parameter = logits_parameter()
    in_torch = True


@Categorical.implemented_by
class CategoricalFormulas(WithClasses):
    operations = UNIVARIATE_OPERATIONS
    estimate = staticmethod(categorical_estimate)
    event_rank = 0
    discrete = True
    support_text = "the integers from 0 to K - 1"

    def event_shape(self) -> Shape:
        common_size(self.block, self.given_name)
        return ()

    def work(self, operation: str) -> Work:
        size = self.size
        if operation in ("expected_shortfall", "layer_mean"):
            return Work(10 * size + 50, 30 * size, size)
        scans = size.bit_length() if operation in ("log_cdf", "log_sf") else 1
        work = Work(20 + 8 * size.bit_length(), 30 * size * scans)
        return work._replace(temporaries=6) if operation == "log_prob" else work

    def class_count(self) -> int:
        return self.size

    def scalar_formulas(self) -> ClassFormulas:
        return ClassFormulas(self, self.block)

    def support(self) -> Support:
        is_possible, last = ~self.chances.is_masked, self.indices[-1]
        ends = np.argmax(is_possible, axis=-1), np.argmax(is_possible[..., ::-1], axis=-1)
        return Support(ends[0] + 0.0, last - ends[1], integer=True)

    # Statistics

    def mean(self) -> Array:
        return inner(self.chances.probs(), self.indices)

    def variance(self) -> Array:
        return _central_moment(*self._about_mode(), 2)

    def _about_mode(self) -> tuple[Array, Array, Array]:
        """The chances, each class's offset from the mode, and the mean offset.

        Measured so, a nearly certain class leaves no rounding behind.
        """
        probs, offsets = self.chances.probs(), self.indices - expand(self.mode())
        return probs, offsets, inner(probs, offsets)

    def stddev(self) -> Array:
        found, is_masked = self._of_moments(_stddev, 0.5), self.chances.is_masked
        if not any_of(is_certain := total(1.0 - is_masked) == 1):
            return found
        # It is 0, and grows like the root of any chance that another class is given.
        growth = np.where(is_masked & (self.given_name == "probs"), inf, 0.0)
        zero = np.zeros_like(constant(found))
        rising = with_pullbacks(zero, (self.chances.given, lambda g: times(expand(g), growth)))
        return select(is_certain, rising, found)

    def skewness(self) -> Array:
        return self._of_moments(_skewness, -0.5)

    def excess_kurtosis(self) -> Array:
        return self._of_moments(_kurtosis, -1.0) - 3

    def _of_moments(self, formula: Callable[[Array, Array, Array], Array], power: float) -> Array:
        """`formula(weights, offsets, mean)`, however small the variance is.

        Scaling the weights by c must scale it by c to this power.
        """
        probs, offsets, mean = self._about_mode()
        found = formula(probs, offsets, mean)
        variance = _central_moment(constant(probs), offsets, constant(mean), 2)
        if not any_of(is_tiny := variance < _NEARLY_CERTAIN):
            return found
        # The mean is then the mode, and the other classes' chances are taken over their greatest.
        logs = select(offsets == 0, -inf, self.chances.log_probs())
        is_tiny = is_tiny & ((top := largest(logs)) > -inf)
        top = np.where(is_tiny, top, 0.0)
        scaled = formula(exp(logs - expand(top)), offsets, np.float64(0))
        return select(is_tiny, scaled * exp(power * top), found)

    def mode(self) -> Array:
        return self.chances.likeliest() + 0.0

    def median(self) -> Array:
        return self.at_level("icdf", np.float64(0.5))

    def entropy(self) -> Array:
        return self.chances.entropy()

    def divergence_method(self, q: Multivariate) -> PairMethod | None:
        """With another count of classes, it is a sum as for any other discrete family."""
        is_alike = isinstance(q, CategoricalFormulas) and q.size == self.size
        return super().divergence_method(q) if is_alike else None

    def divergence(self, q: Self) -> Array:
        return self.chances.divergence(q.chances)

    # Points and quantiles

    def log_prob(self, x: Array) -> Array:
        return self.chances.log_prob_of(x)

    def at_point(self, operation: str, x: Array) -> Array:
        if operation == "log_prob":
            return self.log_prob(x)
        if operation == "prob":
            return look_up(self.chances.probs(), x, 0.0)
        below, above = OUTSIDE[operation]
        found = look_up(self._table(operation), np.floor(x), below)
        return replace(found, x >= self.indices[-1], above)

    @lazy_property
    def _tails(self) -> tuple[Array, Array]:
        """The mass up to each class, and above it."""

        def summed(from_end: bool) -> Array:
            coarse = coarse_part(p := self.chances.p)
            parts = (running_total(x, from_end=from_end) for x in (coarse, p - coarse))
            return with_gradient_of(running_total(probs, from_end=from_end), sum(parts))

        probs = self.chances.probs()
        return summed(False), concatenate([summed(True)[..., 1:], np.zeros(1)])

    def _table(self, operation: str) -> Array:
        """A tail at each class. One above a half comes from the other, which has more digits."""
        own, other = self._tails if operation.endswith("cdf") else self._tails[::-1]
        is_small = constant(own) <= 0.5
        if not operation.startswith("log"):
            return select(is_small, own, 1 - other)
        logs = select(is_small, log(own), elementwise(log1p, -other))
        if any_of((self.chances.p < _NEAR_UNDERFLOW) & ~self.chances.is_masked):
            is_tiny = constant(own) < _NEAR_UNDERFLOW
            logs = select(is_tiny, self._log_tails(upper=operation == "log_sf"), logs)
        return replace(logs, constant(logs) == -inf, -inf)

    def _log_tails(self, upper: bool) -> Array:
        """The logarithm of each tail, by a scan whose reach doubles at each step."""

        def moved(x: Array, step: int) -> Array:
            padding = np.full(step, -inf)
            return concatenate([x[..., step:], padding] if upper else [padding, x[..., :-step]])

        logs, step = self.chances.log_probs(), 1
        while step < logs.shape[-1]:
            logs, step = elementwise(log_add_exp, logs, moved(logs, step)), 2 * step
        return moved(logs, 1) if upper else logs

    def at_level(self, operation: str, level: Array) -> Array:
        sign, tail = (1, "cdf") if operation == "icdf" else (-1, "sf")
        first, last, _ = self.support()
        k = count_below(sign * constant(self._table(tail)), sign * level)
        k = np.where(level == (1 + sign) / 2, last, np.minimum(np.maximum(k, first), last))
        return np.where((level >= 0) & (level <= 1), k, nan)

    def from_levels(self, levels: Array) -> Array:
        return self.at_level("icdf", levels)

    def streams(self) -> list[Stream]:
        return [Stream(())]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        return self.chances.draw(uniforms[0])

    # Tail risk

    def layer_mean(self, attachment: Array, exhaustion: Array) -> Array:
        start, stop = expand(attachment), expand(exhaustion)
        reached = select(self.indices > constant(stop), stop, self.indices)
        payouts = select(constant(reached) <= constant(start), 0.0, reached - start)
        found = replace(
            total(self.chances.probs() * payouts), constant(payouts)[..., -1] == inf, inf
        )
        return replace(found, np.isnan(constant(exhaustion)), nan)

    def expected_shortfall(self, level: Array) -> Array:
        quantile = self.at_level("icdf", constant(level))
        excess = self.layer_mean(quantile, np.float64(inf))
        return quantile + excess / replace(1 - level, constant(level) == 1, 1.0)


def _central_moment(weights: Array, offsets: Array, mean: Array, order: int) -> Array:
    powers = gaps = offsets - expand(mean)
    for _ in range(order - 1):
        powers = powers * gaps
    return inner(weights, powers)


def _stddev(weights: Array, offsets: Array, mean: Array) -> Array:
    return sqrt(_central_moment(weights, offsets, mean, 2))


def _kurtosis(weights: Array, offsets: Array, mean: Array) -> Array:
    second, fourth = (_central_moment(weights, offsets, mean, n) for n in (2, 4))
    return fourth / second / second


def _skewness(weights: Array, offsets: Array, mean: Array) -> Array:
    """Its derivative in a class's weight has the factor gap - 1.5·third/second.

    If one class makes nearly all the variance, that factor nearly vanishes for the class 1.5 times
    as far out. So the ratio of the moments is taken as the first class's offset and a remainder.
    """
    w, centre = constant(weights), constant(mean)
    second, third = (_central_moment(w, offsets, centre, n) for n in (2, 3))

    def to_weights(g: Array) -> Array:
        gaps = offsets - expand(centre)
        shares = w * gaps * gaps / expand(second)
        anchor = expand(entry(offsets, np.argmax(shares, axis=-1)))
        remainder = inner(shares, (offsets - anchor) - expand(centre))
        factor = (offsets - 1.5 * anchor) - expand(centre + 1.5 * remainder)
        return times(expand(g), gaps * gaps * factor / expand(second * sqrt(second)))

    return with_pullbacks(
        third / second / sqrt(second),
        (weights, to_weights),
        (mean, lambda g: times(g, -3 / sqrt(second))),
    )
