"""The divergence by its definition: a sum or an integral of the oracles' densities, in mpmath."""

from functools import cache
from itertools import count, pairwise

from mpmath import mp

from tests.oracles.base import ORACLES

_DIGITS = 100
_NUDGE = "1e-40"


def true_divergence(p, q):
    """The divergence between two of the library's distributions, and its slopes.

    A slope is taken from the side on which the divergence stays finite.
    """
    with mp.workdps(_DIGITS):
        inputs = {
            f"{side}.{name}": mp.mpf(float(getattr(d, name)))
            for side, d in (("p", p), ("q", q))
            for name in d._inputs
        }

        def at(inputs):
            first, second = (
                ORACLES[d.family](**{name: inputs[f"{side}.{name}"] for name in d._inputs})
                for side, d in (("p", p), ("q", q))
            )
            (lower, upper), (least, greatest) = first.support(), second.support()
            if lower < least or upper > greatest:
                return mp.inf
            if p.discrete:
                return _sum(first, second)
            kinks = [d.loc for d in (first, second) if hasattr(d, "loc")]
            inner = {x for x in (float(p.median), float(q.median), *kinks) if lower < x < upper}
            cuts = [lower, *sorted(map(mp.mpf, inner)), upper]
            width = float(p.icdf(0.75) - p.icdf(0.25))
            return sum(_integral(first, second, *piece, width) for piece in pairwise(cuts))

        value, slopes = at(inputs), {}
        for side, d in (("p", p), ("q", q)):
            for name in (f"{side}.{name}" for name in d._differentiable()):
                for step in (mp.mpf(_NUDGE), -mp.mpf(_NUDGE)):
                    if (moved := at(inputs | {name: inputs[name] + step})) < mp.inf:
                        slopes[name] = float((moved - value) / step)
                        break
        return float(value), slopes


def _term(p, q, x):
    log_p = p.log_prob(x)
    return mp.exp(log_p) * (log_p - q.log_prob(x)) if log_p > -5000 else mp.zero


def _sum(p, q):
    lower, upper = p.support()
    total = mp.zero
    for start, step in ((0, 1), (-1, -1))[: 1 + (lower < 0)]:
        for k in map(mp.mpf, count(start, step)):
            if k > upper or (abs(k) > p.mean() and p.log_prob(k) < -100):
                break
            total += _term(p, q, k)
    return total


def _integral(p, q, left, right, width):
    if left == -mp.inf or right == mp.inf:
        start, step = (right, -width) if left == -mp.inf else (left, width)
        return width * mp.fsum(w * _term(p, q, start + step * s) for s, w in _nodes())
    span = right - left
    return span * mp.fsum(
        w / (1 + s) ** 2 * _term(p, q, left + span * s / (1 + s)) for s, w in _nodes()
    )


@cache
def _nodes():
    """Points of (0, ∞) and their weights. A fixed rule has errors that differences cancel."""
    step = mp.mpf(1) / 24
    points = [(mp.exp(mp.pi / 2 * mp.sinh(k * step)), k * step) for k in range(-130, 131)]
    return [(s, s * step * mp.pi / 2 * mp.cosh(t)) for s, t in points]
