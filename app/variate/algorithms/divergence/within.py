"""Closed forms between two distributions of one family.

Each is a sum of terms that are never negative, so nothing cancels as q nears p. The support of q
holds that of p.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from variate.families.bases.chance import Chance
from variate.families.continuous.beta import Beta
from variate.families.continuous.cauchy import Cauchy
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli
from variate.families.continuous.exponential import Exponential
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.gumbel import Gumbel
from variate.families.continuous.half_cauchy import HalfCauchy
from variate.families.continuous.half_normal import HalfNormal
from variate.families.continuous.inverse_gamma import InverseGamma
from variate.families.continuous.laplace import Laplace
from variate.families.continuous.log_normal import LogNormal
from variate.families.continuous.normal import Normal
from variate.families.continuous.pareto import Pareto
from variate.families.continuous.uniform import Uniform
from variate.families.continuous.weibull import Weibull
from variate.families.discrete.bernoulli import Bernoulli
from variate.families.discrete.binomial import Binomial
from variate.families.discrete.geometric import Geometric
from variate.families.discrete.poisson import Poisson
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, log_ratio, side, square
from variate.numerics.special.bregman import (
    TWO_NODES,
    by_curvature,
    deviance_of_logs,
    expm1mx,
    itakura_saito,
    shape_divergence,
)
from variate.numerics.special.gamma import (
    deviance,
    digamma_excess,
    log_gamma_1p,
    trigamma_excess_slope,
    trigamma_less_reciprocal,
)

Formula = Callable[[Any, Any], Array]

# A beta's shape this many times smaller than the other hardly changes their sum.
_LOPSIDED = 2.0**-12


def _normals(p: Normal, q: Normal) -> Array:
    return 0.5 * square((p.loc - q.loc) / q.scale) + _normal_scales(p, q)


def _normal_scales(p: Normal | HalfNormal, q: Normal | HalfNormal) -> Array:
    return 0.5 * square((p.scale - q.scale) / q.scale) + itakura_saito(p.scale, q.scale)


def _laplaces(p: Laplace, q: Laplace) -> Array:
    gap = p.loc - q.loc
    return itakura_saito(p.scale, q.scale) + _extra_distance(side(gap) * gap, p.scale) / q.scale


def _extra_distance_slope(_: Array, gap: Array, scale: Array) -> Array:
    z = gap / scale
    return where(z < 1, -exp(-z) * expm1mx(np.minimum(z, 1.0)), (1 + z) * exp(-z) - 1)


@primitive(lambda y, gap, scale: -expm1(-gap / scale), _extra_distance_slope)
def _extra_distance(gap: Array, scale: Array) -> Array:
    """How much further a Laplace variable is, on average, from a point than from its centre."""
    return scale * expm1mx(-gap / scale)


def _cauchys(gap: Array, p: Cauchy | HalfCauchy, q: Cauchy | HalfCauchy) -> Array:
    return log1p((square(gap) + square(p.scale - q.scale)) / (4 * p.scale * q.scale))


def _uniforms(p: Uniform, q: Uniform) -> Array:
    return log1p(((q.high - p.high) + (p.low - q.low)) / (p.high - p.low))


def _paretos(p: Pareto, q: Pareto) -> Array:
    return itakura_saito(q.alpha, p.alpha) + q.alpha * log_ratio(p.scale, q.scale)


def _gumbels(p: Gumbel, q: Gumbel) -> Array:
    return _extremes(p.scale, q.scale, (q.loc - p.loc) / q.scale)


def _weibulls(p: Weibull, q: Weibull) -> Array:
    shift = q.concentration * log_ratio(p.scale, q.scale)
    return _extremes(q.concentration, p.concentration, shift)


def _extremes(top: Array, bottom: Array, shift: Array) -> Array:
    """From a Gumbel variable with scale top/bottom and mode -shift to the standard one."""
    ratio, step = top / bottom, primal(top - bottom) / primal(bottom)
    log_gamma = patch(
        log_gamma_1p(ratio),
        abs(step) < 0.2,
        lambda x: log_gamma_1p(x) + log1p(x),
        with_value(ratio, step),
    )
    # log Γ(ratio) + γ·(ratio - 1), in two parts.
    stretch = shape_divergence(np.float64(1), ratio, step) + deviance(top, bottom) / bottom
    return stretch + expm1mx(log_gamma + shift)


def _gammas(p: Gamma | InverseGamma, q: Gamma | InverseGamma) -> Array:
    a, b = p.concentration, q.concentration
    rates = log_ratio(q.rate, p.rate)
    means = deviance_of_logs(
        log(b), log(a) + rates, log_ratio(primal(a), primal(b)) + primal(rates)
    )
    return means + shape_divergence(a, b, primal(b - a))


def _betas(p: Beta, q: Beta) -> Array:
    (a, b), (c, d) = p._shapes, q._shapes
    # q's shapes against p's, once those are scaled to the same sum.
    gap = log_ratio(primal(a), primal(c)) - log_ratio(primal(b), primal(d))
    logs = -log1p(d / c), -log1p(c / d), -log1p(b / a), -log1p(a / b)
    ones, zeros = _log_ratios(gap, *map(primal, logs))
    means = deviance_of_logs(logs[0], logs[2], ones) + deviance_of_logs(logs[1], logs[3], zeros)
    swap = a > b
    lesser, greater = (where(swap, b, a), where(swap, d, c)), (where(swap, a, b), where(swap, c, d))
    return (c + d) * means + _beta_shapes(*lesser, *greater)


def _beta_shapes(a: Array, c: Array, b: Array, d: Array) -> Array:
    """The part that is left between shapes a, b and c, d when the means agree. a is the lesser."""

    def subtracted(a: Array, c: Array, b: Array, d: Array) -> Array:
        step = primal(d - b)
        return shape_divergence(a + b, c + d, step + primal(c - a)) - shape_divergence(b, d, step)

    def integrated(a: Array, c: Array, b: Array, d: Array) -> Array:
        def slope(share: float) -> Array:
            """That of the shapes' divergence, on the way from b and d to the sums."""
            start, stop, step = b + share * a, d + share * c, (d - b) + share * (c - a)
            rise = side(step) * digamma_excess(where(step < 0, stop, start), side(step) * step)
            bend = rise - step * trigamma_less_reciprocal(start)
            is_close = abs(primal(step)) < 0.15 * primal(start)
            bend = patch(bend, is_close, partial(by_curvature, trigamma_excess_slope), start, step)
            return (c - a) * rise + a * bend

        return sum(map(slope, TWO_NODES)) / 2

    lopsided = (a < _LOPSIDED * primal(b)) & (c < _LOPSIDED * primal(d))
    return shape_divergence(a, c, primal(c - a)) - branch(
        lopsided, integrated, subtracted, a, c, b, d
    )


def _continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Array:
    def at(log_odds: Array) -> ContinuousBernoulli:
        return ContinuousBernoulli._on(logits=log_odds)

    def close(start: Array, _: Array, step: Array) -> Array:
        return by_curvature(lambda t: at(t)._variance(), start, step)

    def apart(start: Array, stop: Array, _: Array) -> Array:
        return -at(start)._entropy() - at(stop)._log_prob(at(start)._mean())

    # Mirrored, so that p's mean is on the side of 0, where it keeps its digits.
    sign = -side(p._log_odds)
    start, stop = sign * p._log_odds, sign * q._log_odds
    step = with_value(stop - start, sign * _log_odds_gap(p, q))
    return branch(abs(primal(step)) < 1 - 0.15 * primal(start), close, apart, start, stop, step)


def _trials(p: Chance, q: Chance) -> Array:
    """The divergence of one trial."""
    gap = _log_odds_gap(p, q)
    p1, p0, q1, q0 = map(primal, (p._log_p, p._log_q, q._log_p, q._log_q))
    ones, zeros = _log_ratios(gap, p1, p0, q1, q0)

    def outcome(log_p: Array, log_q: Array, gap: Array) -> Array:
        return where(log_p == -inf, exp(log_q), deviance_of_logs(log_p, log_q, gap))

    def in_q() -> Array:
        if q.logits is None:
            return where(p0 == -inf, -1.0, expm1(-zeros)) - where(p1 == -inf, -1.0, expm1(-ones))
        return where(gap > 0, -exp(q1 + p0) * expm1(-gap), exp(p1 + q0) * expm1(gap))

    value = outcome(p1, q1, ones) + outcome(p0, q0, zeros)
    return with_partials(
        value, (p._p, lambda: -gap), (q.probs if q.logits is None else q.logits, in_q)
    )


def _log_odds_gap(p: Chance, q: Chance) -> Array:
    """q's log odds less p's, as a constant."""
    if p.logits is not None or q.logits is not None:
        return primal(q._log_odds) - primal(p._log_odds)
    start, stop = primal(p.probs), primal(q.probs)
    growth = abs(stop - start) / (np.minimum(start, stop) * (1 - np.maximum(start, stop)))
    return np.copysign(log1p(growth), stop - start)


def _log_ratios(gap: Array, p1: Array, p0: Array, q1: Array, q0: Array) -> tuple[Array, Array]:
    """log(q/p) for both outcomes of a trial, from their log chances and the gap in log odds."""
    is_close = abs(gap) < 1
    return (
        where(is_close, log1p(exp(q0) * expm1(gap)), q1 - p1),
        where(is_close, log1p(exp(q1) * expm1(-gap)), q0 - p0),
    )


WITHIN: dict[type, Formula] = {
    Bernoulli: _trials,
    Beta: _betas,
    # For the same number of trials.
    Binomial: lambda p, q: p.total_count * _trials(p, q),
    Cauchy: lambda p, q: _cauchys(p.loc - q.loc, p, q),
    ContinuousBernoulli: _continuous_bernoullis,
    Exponential: lambda p, q: itakura_saito(q.rate, p.rate),
    Gamma: _gammas,
    Geometric: lambda p, q: _trials(p, q) / p._p,
    Gumbel: _gumbels,
    HalfCauchy: lambda p, q: _cauchys(0.0, p, q),
    HalfNormal: _normal_scales,
    InverseGamma: _gammas,
    Laplace: _laplaces,
    LogNormal: _normals,
    Normal: _normals,
    Pareto: _paretos,
    Poisson: lambda p, q: deviance(p.rate, q.rate),
    Uniform: _uniforms,
    Weibull: _weibulls,
}
