"""The regularised incomplete gamma functions in mpmath, whose own stall at large shapes."""

from functools import lru_cache

from mpmath import mp

_LONGEST_SERIES = 1e7


def lower_gamma(a, x):
    return _tails(mp.mpf(a), mp.mpf(x), mp.prec)[0]


def upper_gamma(a, x):
    return _tails(mp.mpf(a), mp.mpf(x), mp.prec)[1]


@lru_cache(4096)
def _tails(a, x, bits):
    with mp.workprec(bits + 100 + 2 * abs(mp.mag(a))):
        kernel = mp.exp(a * mp.log(x) - x - _log_gamma(a, mp.prec))
        if a > _LONGEST_SERIES and abs(x - a) < 5 * mp.sqrt(a):
            lower = _by_quadrature(a, x, kernel, bits)
        elif x > a + 4 * mp.sqrt(a) + 30:
            upper = kernel / _fraction(bits, lambda n: (n * (a - n), x - a + 2 * n + 1))
            return 1 - upper, upper
        elif a > _LONGEST_SERIES and x < a:
            lower = kernel / _fraction(bits, lambda n: (n * x, a - x + n))
        else:
            lower = kernel / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return lower, 1 - lower


@lru_cache(64)
def _log_gamma(a, bits):
    return mp.loggamma(a)


def _fraction(bits, terms):
    """b₀ + a₁ / (b₁ + a₂ / ···), where `terms(n)` is aₙ and bₙ, by Lentz's method."""
    total = ahead = terms(0)[1]
    behind, n, tolerance = 0, 0, mp.ldexp(1, -bits - 10)
    while True:
        n += 1
        numerator, denominator = terms(n)
        ahead, behind = denominator + numerator / ahead, 1 / (denominator + numerator * behind)
        change = ahead * behind
        total *= change
        if abs(change - 1) < tolerance:
            return total


def _by_quadrature(a, x, kernel, bits):
    """The lower tail at a point that a fraction can reach, and the density's integral from it."""
    anchor = a - 30 * mp.sqrt(a)

    def density(t):
        with mp.extraprec(2 * mp.mag(a)):
            t = anchor + t * (x - anchor)
            return mp.exp((a - 1) * mp.log(t / x) - (t - x))

    with mp.workprec(bits + 30):
        area = mp.quad(density, [0, 1], method="gauss-legendre")
    return _tails(a, anchor, bits)[0] + area * (x - anchor) * kernel / x
