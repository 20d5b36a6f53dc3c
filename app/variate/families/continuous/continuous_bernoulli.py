from math import nan, perm, pi
from typing import Self

from scipy import special

from variate.core.constraints import open_unit_interval
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed
from variate.core.univariate import PairFormula, Univariate
from variate.families.bases.chance import (
    Chance,
    as_chance,
    log_odds_gap,
    logits_parameter,
    probs_parameter,
)
from variate.families.bases.continuous import OnUnitInterval, log_linear_cross_entropy
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, side, sqrt, square
from variate.numerics.arithmetic.stable import exprel, log1prel, polynomial
from variate.numerics.special.bregman import bregman_from_curvature

# With t for the log odds, K(t) = log(sinh(t/2) / (t/2)) generates the cumulants of X - ½. These are
# its coefficients of t², t⁴ and so on: enough for |t| < _SERIES_LIMIT.
_K = [(-1) ** (n + 1) * special.zeta(2 * n) / n / (2 * pi) ** (2 * n) for n in range(1, 37)]
_SERIES_LIMIT = 3
_SHORT_SERIES_LIMIT, _SHORT_SERIES_TERMS = 0.5, 7
# Above these log odds the quantile is always measured from 1, because exp(t) overflows.
_HUGE_LOG_ODDS = 2000


class ContinuousBernoulli(Family):
    """An exponential curve on the unit interval, flat when `probs` is one half.

    The density is proportional to probs^x·(1 - probs)^(1 - x) on [0, 1].

    >>> ContinuousBernoulli(probs=[0.2, 0.5, 0.8]).mean.round(4)
    array([0.388, 0.5  , 0.612])
    """

    probs: Parameter = probs_parameter(
        open_unit_interval, "the weight of the end at 1", example=0.3
    )
    logits: Parameter = logits_parameter(example=-1)
    in_torch = True


@ContinuousBernoulli.implemented_by
class ContinuousBernoulliFormulas(Chance, OnUnitInterval):
    costs = dict.fromkeys(["cdf", "sf", "log_cdf", "log_sf", "icdf", "isf", "sample"], 40)

    def mean(self) -> Array:
        def closed_form(t: Array) -> Array:
            sign = side(t)
            return (1 + sign) / 2 - sign * (1 - _inverse_exprel(sign * t)) / (sign * t)

        t = self.log_odds
        return branch(
            square(t) < _SERIES_LIMIT**2, lambda t: 0.5 + _k_derivative(t, 1), closed_form, t
        )

    def variance(self) -> Array:
        t = self.log_odds
        return _cumulant(t, 2) / where(square(t) < _SERIES_LIMIT**2, 1.0, square(t))

    def skewness(self) -> Array:
        variance = _cumulant(self.log_odds, 2)
        return _cumulant(self.log_odds, 3) / (variance * sqrt(variance))

    def excess_kurtosis(self) -> Array:
        return _cumulant(self.log_odds, 4) / square(_cumulant(self.log_odds, 2))

    def mode(self) -> Array:
        return where(self.log_odds > 0, 1.0, where(self.log_odds < 0, 0.0, nan))

    def entropy(self) -> Array:
        rate = side(self.log_odds) * self.log_odds
        return branch(
            rate < _SERIES_LIMIT,
            lambda rate: (
                square(rate) * polynomial(square(rate), _K) - rate * _k_derivative(rate, 1)
            ),
            lambda rate: 1 - _inverse_exprel(rate) + log(exprel(-rate)),
            rate,
        )

    def log_prob(self, x: Array) -> Array:
        t = self.log_odds
        rate = side(t) * t
        flat = rate < _SHORT_SERIES_LIMIT
        log_total = branch(
            flat,
            lambda rate: square(rate) * polynomial(square(rate), _K[:_SHORT_SERIES_TERMS]),
            lambda rate: log((1 - exp(-rate)) / rate),
            rate,
        )
        return t * (x - where(flat, 0.5, (t > 0) * 1.0)) - log_total

    def cdf(self, x: Array) -> Array:
        lower, share, decay = self._small_tail(x)
        tail = share * exp(-decay)
        return where(lower, tail, 1 - tail)

    def sf(self, x: Array) -> Array:
        lower, share, decay = self._small_tail(x)
        tail = share * exp(-decay)
        return where(lower, 1 - tail, tail)

    def log_cdf(self, x: Array) -> Array:
        return _log_tail(*self._small_tail(x))

    def log_sf(self, x: Array) -> Array:
        lower, share, decay = self._small_tail(x)
        return _log_tail(~lower, share, decay)

    def icdf(self, p: Array) -> Array:
        return _quantile(self.log_odds, p, 1 - p)

    def isf(self, q: Array) -> Array:
        return _quantile(self.log_odds, 1 - q, q)

    def _small_tail(self, x: Array) -> tuple[Mask, Array, Array]:
        """A tail of at most 0.64, as (whether it is the lower, share, decay). It is
        share·exp(-decay).
        """
        sign = side(self.log_odds)
        rate, rising = sign * self.log_odds, sign > 0
        from_mode = where(rising, 1 - x, x)
        near = from_mode < 1 / (2 + rate)
        lower = near ^ rising
        width = where(lower, x, 1 - x)
        share = width * exprel(-rate * width) / exprel(-rate)
        return lower, share, where(near, 0.0, rate * from_mode)

    def log_prob_below_one(self, gap: Array) -> Array:
        return type(self)(logits=-self.log_odds).at_point("log_prob", gap)

    def divergence(self, q: Self) -> Array:
        def at(log_odds: Array) -> ContinuousBernoulliFormulas:
            return ContinuousBernoulliFormulas(logits=log_odds)

        def close(start: Array, _: Array, step: Array) -> Array:
            return bregman_from_curvature(lambda t: at(t).variance(), start, step)

        def apart(start: Array, stop: Array, _: Array) -> Array:
            return -at(start).entropy() - at(stop).log_prob(at(start).mean())

        # Reflect both so that p's mean is below ½, where it has full relative precision.
        sign = -side(self.log_odds)
        start, stop = sign * self.log_odds, sign * q.log_odds
        step = with_value(stop - start, sign * log_odds_gap(self, q))
        return branch(abs(primal(step)) < 1 - 0.15 * primal(start), close, apart, start, stop, step)

    def cross_entropy_from(self, p: Univariate) -> PairFormula | None:
        return log_linear_cross_entropy

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        mean = data.mean()
        return Estimate(as_chance(1 / (1 - mean) - 1 / mean))


def _log_tail(small: Mask, share: Array, decay: Array) -> Array:
    return branch(small, lambda s, d: log(s) - d, lambda s, d: log1p(-s * exp(-d)), share, decay)


def _quantile(t: Array, below: Array, above: Array) -> Array:
    x = _from_zero(t, below, above)
    # Near 1, compute the distance from 1 instead, whose derivatives do not cancel.
    far = ~(x < 0.9) | ((t > _HUGE_LOG_ODDS) & (below > 0))
    return patch(x, far, lambda t, p, q: 1 - _from_zero(-t, q, p), t, below, above)


def _from_zero(t: Array, below: Array, above: Array) -> Array:
    linear = below * exprel(t)
    growth = linear * t
    x = linear * log1prel(growth)
    return patch(x, growth < -0.9, lambda t, p, q: log(q + p * exp(t)) / t, t, below, above)


def _k_derivative(t: Array, order: int) -> Array:
    """The derivative of K of this order, for |t| < `_SERIES_LIMIT`."""
    terms = [c * perm(2 * n, order) for n, c in enumerate(_K, 1) if 2 * n >= order]
    series = polynomial(square(t), terms)
    return t * series if order % 2 else series


def _cumulant(t: Array, order: int) -> Array:
    """The cumulant of order 2, 3 or 4. For large |t| it is that of |t|·X, which has a limit."""

    def closed_form(t: Array) -> Array:
        rate = side(t) * t
        damped = _inverse_exprel(rate)
        bump = damped * (rate + damped)
        if order == 3:
            return side(t) * (bump * (rate + 2 * damped) - 2)
        return 1 - bump if order == 2 else 6 - bump * (square(rate) + 6 * bump)

    return branch(square(t) < _SERIES_LIMIT**2, lambda t: _k_derivative(t, order), closed_form, t)


def _inverse_exprel(rate: Array) -> Array:
    """rate / (exp(rate) - 1)."""
    return rate * exp(-rate) / -expm1(-rate)
