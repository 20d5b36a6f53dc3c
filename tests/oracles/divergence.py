"""The divergence by its definition: a sum or an integral of the oracles' densities, in mpmath."""

from functools import cache
from itertools import count, pairwise

from mpmath import mp

from tests.oracles.base import ORACLES

_DIGITS = 70
_NUDGE = "1e-35"
# Below this, the terms of the definition cancel by more than the rule's own error allows.
_SMALL = 1e-4


def true_divergence(p, q):
    """The divergence between two of the library's distributions, and its derivatives.

    A derivative is taken from the side on which the divergence stays finite.
    """
    sides = {"p": p, "q": q}
    # These only place the nodes.
    medians, width = [float(p.median), float(q.median)], float(p.icdf(0.75) - p.icdf(0.25))

    def at(inputs, balanced):
        first, second = (
            ORACLES[d.family](**{name: inputs[f"{side}.{name}"] for name in d.batch.inputs})
            for side, d in sides.items()
        )
        (lower, upper), (least, greatest) = first.support(), second.support()
        if lower < least or upper > greatest:
            return mp.inf
        if p.discrete:
            return _sum(first, second)
        return _integral(first, second, medians, width, balanced)

    with mp.workdps(_DIGITS):
        inputs = {
            f"{side}.{name}": mp.mpf(float(getattr(d, name)))
            for side, d in sides.items()
            for name in d.batch.inputs
        }
        value, derivatives = at(inputs, False), {}
        if balanced := value < _SMALL:
            value = at(inputs, True)
        for name in (
            f"{side}.{name}"
            for side, d in sides.items()
            for name in d.batch.formulas.differentiable()
        ):
            for step in (mp.mpf(_NUDGE), -mp.mpf(_NUDGE)):
                if (moved := at(inputs | {name: inputs[name] + step}, balanced)) < mp.inf:
                    derivatives[name] = float((moved - value) / step)
                    break
        return float(value), derivatives


def _term(p, q, x, balanced=False):
    """p·log(p/q), and if `balanced` q - p too."""
    log_p = p.log_prob(x)
    mass = mp.exp(log_p) if log_p > -5000 else 0
    if not (mass or balanced):
        return mp.zero
    log_q = q.log_prob(x)
    surplus = mp.exp(log_q) - mass if balanced and log_q > -5000 else 0
    return mass * (log_p - log_q) + surplus


def _sum(p, q):
    lower, upper = p.support()
    total, mean = mp.zero, p.mean()
    for integers in (count(0), count(-1, -1)):
        for k in map(mp.mpf, integers):
            if not lower <= k <= upper or (abs(k) > mean and p.log_prob(k) < -100):
                break
            total += _term(p, q, k)
    return total


def _integral(p, q, medians, width, balanced):
    lower, upper = p.support()
    kinks = [d.loc for d in (p, q) if "laplace" in d.family.family]
    cuts = [lower, *sorted({mp.mpf(x) for x in medians + kinks if lower < x < upper}), upper]
    total = mp.zero
    for piece in pairwise(cuts):
        start, stop = sorted(piece, key=lambda x: abs(x - medians[0]))
        span, sign = abs(stop - start), mp.sign(stop - start)
        for s, weight in _nodes():
            gone = 1 / (1 / span + (1 / width + 1 / span) / s)
            if (x := start + sign * gone) not in piece:
                total += weight * gone * (1 - gone / span) * _term(p, q, x, balanced)
    if balanced:
        least, greatest = q.support()
        total += (q.cdf(lower) if lower > least else 0) + (q.sf(upper) if upper < greatest else 0)
    return total


@cache
def _nodes():
    """Points s of (0, ∞) with weights for d(log s). A fixed rule's errors cancel in differences."""
    times = (mp.mpf(k) / 20 for k in range(-92, 93))
    return [(mp.exp(mp.pi / 2 * mp.sinh(t)), mp.pi / 40 * mp.cosh(t)) for t in times]
