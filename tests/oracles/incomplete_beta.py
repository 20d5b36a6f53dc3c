"""The incomplete beta function in mpmath. Its own `betainc` does not finish at large shapes."""

from functools import cache
from itertools import count

import gmpy2
from mpmath import mp

from tests.oracles.mpfr import from_mpfr, to_mpfr


def log_beta(a, b):
    return _log_beta(mp.mpf(a), mp.mpf(b), mp.prec)


def beta_tail(a, b, x, y):
    """I_x(a, b), where y is 1 - x and the smaller of the two has all its digits.

    The upper tail is `beta_tail(b, a, y, x)`. Within a deviation of the mean the cost grows as the
    cube root of the smaller shape.
    """
    return _beta_tail(*map(mp.mpf, (a, b, x, y)))


def _guard_bits(a, b):
    return 120 + max(abs(mp.mag(a)), abs(mp.mag(b)))


@cache
def _log_beta(a, b, bits):
    with mp.workprec(bits + _guard_bits(a, b)):
        return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _beta_tail(a, b, x, y):
    if x == 0 or y == 0:
        return mp.mpf(y == 0)
    with mp.extraprec(_guard_bits(a, b)):
        # Six deviations or so past the mean, the fraction in the smaller of x and y is still the
        # quicker one, and its complement loses few bits. At a large variance it would stall there
        # on minus the other tail.
        variance = (a + b) * x * y
        reach = 6 * mp.sqrt(variance) + 20 * max(1 - 4 * min(x, y), 0) if variance < 1000 else 0
        if b * x - a * y < (reach if x < y else -reach):
            return _by_fraction(a, b, x, y, mp.prec)
        return 1 - _by_fraction(b, a, y, x, mp.prec)


@cache
def _by_fraction(a, b, x, y, bits):
    """The classical fraction, by Lentz's method in MPFR numbers, which are the quicker."""
    log_x, log_y = (mp.log(x), mp.log1p(-x)) if x < y else (mp.log1p(-y), mp.log(y))
    front = mp.exp(a * log_x + b * log_y - log_beta(a, b)) / a
    with gmpy2.context(precision=bits + 64):
        a, b, x = to_mpfr(a), to_mpfr(b), to_mpfr(x) if x < y else 1 - to_mpfr(y)
        tolerance = gmpy2.exp2(-bits)
        # The leading denominator vanishes at one x, so perturb it slightly there.
        upper, lower = 1, 1 / (1 - (a + b) * x / (a + 1) or tolerance)
        fraction = lower
        for m in count(1):
            previous = fraction
            for d in (
                m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)),
                -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)),
            ):
                upper, lower = 1 + d / upper or tolerance, 1 / (1 + d * lower or tolerance)
                fraction *= upper * lower
            if abs(fraction - previous) <= tolerance * abs(fraction):
                break
    return front * from_mpfr(fraction)
