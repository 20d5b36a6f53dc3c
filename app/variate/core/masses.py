"""The probability of an interval, and sums of probabilities, all by their logarithms."""

import math
from collections.abc import Sequence
from functools import reduce
from math import inf
from operator import add

import numpy as np

from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, patch_uncommon, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, log, log1mexp, log1p
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.special.bregman import TWO_NODES

# Two tails whose logarithms are closer than this leave too few digits to their difference.
NARROW_INTERVAL = 2.0**-8
# What rounding may move the logarithm of a tail by, as a share of it.
_ROUNDING = 2.0**-46


def log_between(family: Univariate, first: Array, last: Array) -> Array:
    """log P(first ≤ X ≤ last), far in a tail too, and however near the two are.

    The bounds are in order. For a discrete family they are whole or infinite.
    """

    def difference(tail: str, family: Univariate, near: Array, far: Array) -> tuple[Array, Array]:
        larger, smaller = (family.at_point(f"log_{tail}", x) for x in (near, far))
        gap = smaller - larger
        rest = log1mexp(with_value(gap, np.minimum(primal(gap), 0.0)))
        if tangents(smaller):
            # On an end of the support a tail has a derivative, though its logarithm has none.
            rest = patch(
                rest, smaller == -inf, _log_without_empty_tail, family, tail, far, primal(larger)
            )
        return larger + rest, primal(larger)

    if family.provides("log_mass_between"):
        return family.log_mass_between(first, last)
    before = first - 1 if family.discrete else first
    log_mass, log_tail = branch(
        family.at_point("sf", primal(before)) < 0.5,
        lambda family, before, last: difference("sf", family, before, last),
        lambda family, before, last: difference("cdf", family, last, before),
        family,
        before,
        last,
    )
    cancels = primal(log_mass) - log_tail < math.log(NARROW_INTERVAL)
    narrow = cancels & np.isfinite(primal(last - first))
    log_mass = patch_uncommon(
        log_mass, narrow, _by_density, family, first, last, log_mass, log_tail
    )
    return where(log_tail == -inf, -inf, log_mass)


def weighted_sum(weights: Sequence[Array], terms: Sequence[Array]) -> Array:
    """A term of weight 0 adds nothing, even if it is infinite or NaN, except to a derivative."""

    def only_derivatives(weight: Array, term: Array) -> Array:
        rates = tangents(weight).items()
        return Dual(
            np.float64(0), {name: where(x == 0, 0.0, x * primal(term)) for name, x in rates}
        )

    def product(weight: Array, term: Array) -> Array:
        is_absent = (weight == 0) & ~np.isfinite(primal(term))
        if tangents(weight):
            return patch_rare(weight * term, is_absent, only_derivatives, weight, term)
        return where(is_absent, 0.0, weight * term)

    return reduce(add, (product(*pair) for pair in zip(weights, terms, strict=True)))


def log_weighted_sum(weights: Sequence[Array], logs: Sequence[Array]) -> Array:
    """log Σ weight·exp(log). The weights are plain, so that one of 0 still has a derivative."""
    pairs = zip(weights, logs, strict=True)
    top = reduce(np.maximum, (where(weight > 0, primal(x), -inf) for weight, x in pairs))
    terms = [where(x == -inf, 0.0, exp(x - top)) for x in logs]
    return where(np.isinf(top), top, top + log(weighted_sum(weights, terms)))


def _log_without_empty_tail(family: Univariate, tail: str, end: Array, log_larger: Array) -> Array:
    empty_tail = family.at_point(tail, end)
    return log1p(-empty_tail * where(log_larger > -inf, exp(-log_larger), 0.0))


def _by_density(
    family: Univariate, first: Array, last: Array, rough: Array, log_tail: Array
) -> Array:
    """The mass from a few densities, where that is within the rounding error of `rough`."""
    if family.discrete:
        fine = _under_parabola(family, first, last)
    elif family.is_composed:
        fine = _gauss(family, first, last)
    else:
        # A density has its kink, if any, at the mode.
        mode = primal(family.mode())
        split = (mode > first) & (mode < last)
        fine = branch(split, _gauss_around_mode, _gauss, family, first, last)
    error = abs(exp(primal(fine) - log_tail) - exp(primal(rough) - log_tail))
    return where(error <= _ROUNDING * (1 + abs(log_tail)), fine, rough)


def _gauss_around_mode(family: Univariate, first: Array, last: Array) -> Array:
    mode = family.mode()
    return log_add_exp(_gauss(family, first, mode), _gauss(family, mode, last))


def _gauss(family: Univariate, first: Array, last: Array) -> Array:
    """The logarithm of the mass, by the two-point Gauss-Legendre rule."""
    width = last - first
    heights = (family.at_point("log_prob", first + node * width) for node in TWO_NODES)
    return log_add_exp(*heights) + log(width / 2)


def _under_parabola(family: Univariate, first: Array, last: Array) -> Array:
    """The logarithm of a sum of masses, from the first, the last and one in the middle."""
    width = last - first
    half = np.floor(width / 2)
    start, centre, stop = (family.at_point("log_prob", k) for k in (first, first + half, last))
    start, stop = exp(start - centre), exp(stop - centre)
    sag = (start + (stop - start) * half / width - 1) * width * (width - 1) / (width - half) / half
    return centre + log((width + 1) * ((start + stop) / 2 - where(width > 1, sag / 6, 0.0)))
