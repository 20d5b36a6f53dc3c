"""Closed forms between two families: minus p's entropy, less the mean under p of q's log density.

That mean needs only the means of q's sufficient statistics. The support of q holds that of p.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from scipy import special

from variate.algorithms.divergence.within import WITHIN, Formula
from variate.distribution import Distribution
from variate.families.continuous.beta import Beta
from variate.families.continuous.chi2 import Chi2
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli
from variate.families.continuous.exponential import Exponential
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.gumbel import Gumbel
from variate.families.continuous.laplace import Laplace
from variate.families.continuous.log_normal import LogNormal
from variate.families.continuous.normal import Normal
from variate.families.continuous.pareto import Pareto
from variate.families.continuous.uniform import Uniform
from variate.families.continuous.weibull import Weibull
from variate.families.discrete.bernoulli import Bernoulli
from variate.families.discrete.binomial import Binomial
from variate.families.discrete.poisson import Poisson
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, log, log1p, square
from variate.numerics.arithmetic.stable import exprel, log1pmx, polynomial
from variate.numerics.special.bregman import expm1mx
from variate.numerics.special.gamma import deviance, digamma_excess, log_gamma_1p
from variate.numerics.special.normal import LOG_SQRT_2PI, SQRT_HALF, normal_density

_NARROW = 0.1
_UNIFORM_LOG_GAP = [0.0, *(-1 / (2 * n * (2 * n + 1)) for n in range(1, 9))]


def cross_entropy(p: type[Distribution], q: type[Distribution]) -> Formula | None:
    """The formula for the mean of -log q under p, if these continuous families have one."""
    if q in (Uniform, Exponential, ContinuousBernoulli):
        return _to_log_linear
    if q is Normal:
        return _to_normal
    if q in (Gamma, Chi2) and p in _LOG_GAPS:
        return _to_gamma
    if q is Gumbel and p in _LOG_MEAN_INTENSITIES:
        return _to_gumbel
    return _OF_PAIRS.get((p, q))


def _bernoulli_to_poisson(p: Bernoulli, q: Poisson) -> Array:
    log_q = primal(p._log_q)
    at_zero = where(
        log_q == -inf,
        1.0,
        where(log_q > -1, exp(log_q) * expm1mx(-log_q), 1 - exp(log_q) * (1 - log_q)),
    )
    return deviance(p._p, q.rate) + with_partials(at_zero, (p._p, lambda: -log_q))


def _poisson_to_bounded(p: Poisson, q: Distribution) -> Array:
    at_zero = with_partials(0.0, (p.rate, lambda: inf)) - q._at_point("log_prob", np.float64(0))
    return where(p.rate > 0, inf, at_zero)


def _gamma_to_normal(p: Gamma, q: Normal) -> Array:
    """By way of the normal distribution that has p's mean and variance."""
    return WITHIN[Normal](Normal._on(loc=p._mean(), scale=p._stddev()), q) + p._negentropy()


def _to_log_linear(p: Distribution, q: Distribution) -> Array:
    return -q._log_prob(p._mean())


def _to_normal(p: Distribution, q: Normal) -> Array:
    stddev = p._stddev()
    mean_square = square((p._mean() - q.loc) / q.scale) + square(stddev / q.scale)
    return where(stddev < inf, 0.5 * mean_square + log(q.scale) + LOG_SQRT_2PI, inf)


def _to_gamma(p: Distribution, q: Gamma) -> Array:
    mean = p._mean()
    return where(
        mean < inf, -q._log_prob(mean) - (q.concentration - 1) * _LOG_GAPS[type(p)](p), inf
    )


def _to_gumbel(p: Distribution, q: Gumbel) -> Array:
    intensity = exp(_LOG_MEAN_INTENSITIES[type(p)](p, q))
    return log(q.scale) + q._standardise(p._mean()) + intensity


def _uniform_to_pareto(p: Uniform, q: Pareto) -> Array:
    return (q.alpha + 1) * _uniform_log_gap(p.low, p.high) - q._log_prob(p._mean())


def _uniform_to_beta(p: Uniform, q: Beta) -> Array:
    near_0 = (q.concentration1 - 1) * _uniform_log_gap(p.low, p.high)
    near_1 = (q.concentration0 - 1) * _uniform_log_gap(1 - p.high, 1 - p.low)
    return -q._log_prob(p._mean()) - near_0 - near_1


def _normal_to_laplace(p: Normal, q: Laplace) -> Array:
    return log(2 * q.scale) + _normal_mean_size(p.loc - q.loc, p.scale) / q.scale


@primitive(
    lambda y, loc, scale: special.erf(SQRT_HALF * loc / scale),
    lambda y, loc, scale: 2 * normal_density(loc / scale),
)
def _normal_mean_size(loc: Array, scale: Array) -> Array:
    """E|X| for a normal variable X."""
    return loc * special.erf(SQRT_HALF * loc / scale) + 2 * scale * normal_density(loc / scale)


def _uniform_log_gap(low: Array, high: Array) -> Array:
    def narrow(low: Array, high: Array) -> Array:
        return polynomial(square((high - low) / (high + low)), _UNIFORM_LOG_GAP)

    def broad(low: Array, high: Array) -> Array:
        mean = 0.5 * (low + high)
        return (deviance(high, mean) - deviance(low, mean)) / (high - low)

    return branch(high - low < _NARROW * (high + low), narrow, broad, low, high)


# E[log X] - log E[X].
_LOG_GAPS: dict[type, Callable[[Any], Array]] = {
    Beta: lambda p: -digamma_excess(*p._shapes),
    LogNormal: lambda p: -0.5 * square(p.scale),
    Pareto: lambda p: log1pmx(-1 / p.alpha),
    Uniform: lambda p: _uniform_log_gap(p.low, p.high),
    Weibull: lambda p: -np.euler_gamma / p.concentration - log_gamma_1p(1 / p.concentration),
}


def _gamma_log_intensity(concentration: Array, rate: Array, q: Gumbel) -> Array:
    return q.loc / q.scale - concentration * log1p(1 / (rate * q.scale))


# log E[exp(-Z)], where Z is X in the units of a Gumbel distribution q.
_LOG_MEAN_INTENSITIES: dict[type, Formula] = {
    Exponential: lambda p, q: _gamma_log_intensity(1.0, p.rate, q),
    **dict.fromkeys([Gamma, Chi2], lambda p, q: _gamma_log_intensity(p.concentration, p.rate, q)),
    Normal: lambda p, q: 0.5 * square(p.scale / q.scale) - q._standardise(p.loc),
    Uniform: lambda p, q: log(exprel((p.low - p.high) / q.scale)) - q._standardise(p.low),
}

_OF_PAIRS: dict[tuple[type, type], Formula] = {
    (Normal, Laplace): _normal_to_laplace,
    (Uniform, Beta): _uniform_to_beta,
    (Uniform, Pareto): _uniform_to_pareto,
}

# Whole divergences, for discrete families and for those where the difference would often cancel.
ACROSS: dict[tuple[type, type], Formula] = {
    (Bernoulli, Poisson): _bernoulli_to_poisson,
    (Chi2, Normal): _gamma_to_normal,
    (Gamma, Normal): _gamma_to_normal,
    (Poisson, Bernoulli): _poisson_to_bounded,
    (Poisson, Binomial): _poisson_to_bounded,
}
