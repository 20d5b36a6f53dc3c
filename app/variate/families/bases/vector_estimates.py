"""Maximum likelihood estimates of the families of classes, proportions and counts."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from variate.core.multivariate import MOST_CLASSES, EventEstimate, Sample
from variate.families.bases.classes import is_on_simplex
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.chances import share_covariance
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.vectors import others
from variate.numerics.special.bregman import itakura_saito
from variate.numerics.special.gamma import trigamma_less_reciprocal
from variate.numerics.special.gamma_differences import digamma_excess
from variate.runtime.errors import InvalidInput
from variate.runtime.stopping import checkpoint

_NEWTON_STEPS, _NEWTON_TOLERANCE = 200, 1e-9


def categorical_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    """There are as many classes as the greatest index needs."""
    k = data.values
    is_index = (k == np.floor(k)) & (k >= 0) & (k < MOST_CLASSES)
    data.require(is_index, f"must be a whole number from 0 to {MOST_CLASSES - 1}")
    return _shares(np.bincount(k.astype(np.intp), data.weights))


def one_hot_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    return _shares(_class_counts(data, 1.0))


def multinomial_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    """Unless it is fixed, `total_count` is the sum of the first row."""
    count = fixed.get("total_count", data.values[0].sum())
    advice = "" if fixed else ", as the first row does. Or fix a total_count for each row"
    if not (counts := _class_counts(data, count, advice)).any():
        raise InvalidInput(("value",), "has no trials")
    found = _shares(counts)
    return found._replace(parameters={"total_count": np.asarray(count), **found.parameters})


def _class_counts(data: Sample, count: Array, advice: str = "") -> Array:
    data.require(data.values == np.floor(abs(data.values)), "must hold whole numbers, at least 0")
    demand = "its total_count" if np.ndim(count) else f"{count:.0f}"
    data.require(data.values.sum(-1) == count, f"must sum to {demand}{advice}")
    return data.weights @ data.values


def _shares(counts: Array) -> EventEstimate:
    trials = counts.sum()
    shares = counts / trials
    variances = shares * (others(counts) / trials)

    def covariance() -> dict[tuple[str, str], Array]:
        return {("probs", "probs"): share_covariance(shares, variances) / trials}

    errors = {"probs": np.sqrt(variances / trials)}
    return EventEstimate({"probs": shares}, errors, len(counts) - 1, covariance)


def dirichlet_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    """Newton's method, in which the Hessian is a diagonal and a constant (Minka, 2000)."""
    data.require(is_on_simplex(data.values), "must be on the simplex")
    data.require(data.values > 0, "must have no entry of 0, where the likelihood has no maximum")
    x = data.values / data.values.sum(-1, keepdims=True)
    if x.shape[1] < 2 or np.all(x == x[0]):
        raise InvalidInput(("value",), "has no maximum likelihood: its rows are all the same")
    mean = data.mean(x)
    # log(mean) less the mean of log x, from terms that are never negative and so do not cancel.
    gaps = data.mean(elementwise(itakura_saito, x, mean))
    a = mean * (len(mean) - 1) / (2 * mean @ gaps)
    for _ in range(_NEWTON_STEPS):
        checkpoint()
        whole, bends = a.sum(), special.polygamma(1, a)
        ratios = mean * whole / a
        # The mean of ratios - 1, weighted by a, is 0 but for rounding, which would not be harmless.
        logs = (ratios - 1) - a @ (ratios - 1) / whole - elementwise(itakura_saito, ratios, 1.0)
        score = logs - gaps + elementwise(digamma_excess, a, others(a))
        # 1/ψ′(whole) - Σ 1/ψ′(a), without its leading terms, which cancel.
        slack = np.sum(_shortfall(a)) - _shortfall(whole)
        step = (score + np.sum(score / bends) / slack) / bends
        a = np.maximum(a + step, a / 4)
        if np.max(abs(step) / a) < _NEWTON_TOLERANCE:
            return _concentrations(a, bends, slack, data.n)
    raise InvalidInput(("value",), "has no maximum likelihood that the search converges to")


def _concentrations(a: Array, trigammas: Array, slack: Array, n: float) -> EventEstimate:
    name, own = "concentration", 1 / trigammas

    def covariance() -> dict[tuple[str, str], Array]:
        return {(name, name): (np.diag(own) + np.outer(own, own / slack)) / n}

    return EventEstimate(
        {name: a}, {name: np.sqrt((1 + own / slack) * own / n)}, len(a), covariance
    )


def _shortfall(a: Array) -> Array:
    """a - 1/ψ′(a): about ½."""
    return a * elementwise(trigamma_less_reciprocal, a) / special.polygamma(1, a)
