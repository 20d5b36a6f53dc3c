"""What the oracles of counts share."""

from functools import wraps
from itertools import pairwise

from mpmath import mp
from numpy.polynomial.legendre import leggauss

from tests.oracles.base import Oracle

# A long tail is summed this far, and then integrated with Gregory's corrections at the joint.
_HEAD, _CORRECTIONS = 200, 30


def with_room(method):
    """At a large count some terms dwarf others, which a finite difference must still resolve."""

    @wraps(method)
    def roomy(self, k):
        bits = mp.mag(k + 1) + abs(mp.mag(getattr(self, "total_count", 1) or 1))
        with mp.extraprec(bits // 32 * 32):
            return method(self, k)

    return roomy


class CountOracle(Oracle):
    """A count from 0 on, whose entropy has no closed form."""

    def support(self):
        return mp.zero, mp.inf

    def prob(self, k):
        # Near 1, keep enough bits for a finite difference to resolve.
        log_mass = self.log_prob(k)
        return mp.exp(log_mass) if log_mass < -1 else mp.fadd(1, mp.expm1(log_mass), prec=3000)

    log_cdf = with_room(Oracle.log_cdf)
    log_sf = with_room(Oracle.log_sf)

    def entropy(self):
        return _summed_entropy(self)


def _summed_entropy(oracle):
    """-Σ mass·log(mass), from the mode outward."""

    def term(k):
        log_mass = oracle.log_prob(k)
        return -mp.exp(log_mass) * log_mass

    def onward(k, stride):
        total = mp.zero
        while 0 <= k <= oracle.support()[1]:
            total += (last := term(k))
            if last <= mp.eps * total:
                break
            k += stride
        return total * abs(stride)

    mode, stddev = oracle.mode(), oracle.stddev()
    is_bell = mode > 9 * stddev
    is_endless = mp.isinf(oracle.support()[1])
    if is_endless and not is_bell and oracle.log_prob(2001) - oracle.log_prob(2000) > -0.1:
        return _head_and_integral(term, oracle.mean(), oracle.variance() / oracle.mean())
    # For a bell-shaped mass function, summing with a stride well below its width gives the same
    # sum.
    stride = max(1, mp.floor(stddev / 8)) if is_bell else 1
    return onward(mode, stride) + onward(mode - stride, -stride)


def _head_and_integral(term, mean, decay_length):
    differences = [term(mp.mpf(_HEAD + k)) for k in range(_CORRECTIONS)]
    total = mp.fsum(term(mp.mpf(k)) for k in range(_HEAD))
    # Gregory's coefficients are those of x / log(1 + x).
    weights = [mp.one]
    for n in range(1, _CORRECTIONS + 1):
        weights.append(-mp.fsum(weights[n - k] * (-1) ** k / (k + 1) for k in range(1, n + 1)))
        total += weights[n] * differences[0]
        differences = [after - before for before, after in pairwise(differences)]
    # The panels stay put as the parameters move, so their error drops out of a difference.
    start, stop = mp.log(_HEAD), mp.log(_HEAD + 4 * mean + 80 * decay_length)
    panels = int(2 * (stop - start)) + 1
    rule = list(zip(*leggauss(20), strict=True))
    points = [(mp.exp(start + (n + (x + 1) / 2) / 2), w) for n in range(panels) for x, w in rule]
    return total + mp.fsum(term(k) * k * weight for k, weight in points) / 4
