"""A Poisson mixture of beta tails, term by term."""

import gmpy2
from mpmath import mp

from tests.oracles.incomplete_beta import beta_tail, log_beta
from tests.oracles.mpfr import from_mpfr, to_mpfr


def mixed_tail(a, b, m, x, y, upper, first=0):
    """Σ exp(-m)·m^n / Γ(first + n + 1) times a tail of the beta with the shapes a + n and b."""
    if upper:
        return _upward(a, b, m, x, y, first)
    # Lower tails fall as n grows, so the sum can stop where the weights have become negligible.
    last = int(abs(m) + mp.sqrt(2 * abs(m) * mp.prec)) + mp.prec // 4
    step = _step(a + last, b, x, y)
    tail = beta_tail(a + last, b, x, y) / step
    with gmpy2.context(precision=mp.prec + 32):
        a_, b_, m_, x_, total = map(to_mpfr, (a, b, m, x, tail))
        # Each is a multiple of the current step, which grows by its own recurrence.
        tail = total
        for n in range(last - 1, -1, -1):
            ratio = x_ * (a_ + b_ + n) / (a_ + n + 1)
            tail = 1 + ratio * tail
            total = tail + total * ratio * m_ / (n + 1 + first)
    return from_mpfr(total) * _step(a, b, x, y) * mp.exp(-m) / mp.gamma(1 + first)


def _step(a, b, x, y):
    """I_x(a, b) - I_x(a + 1, b)."""
    return mp.exp(a * mp.log(x) + b * mp.log(y) - log_beta(a, b)) / a


def _upward(a, b, m, x, y, first):
    unit = _step(a, b, x, y)
    tail, factor = beta_tail(b, a, y, x) / unit, unit * mp.exp(-m) / mp.gamma(1 + first)
    with gmpy2.context(precision=mp.prec + 32):
        a, b, m, x, tail = map(to_mpfr, (a, b, m, x, tail))
        total, weight, step, tolerance = tail, 1, 1, gmpy2.exp2(-mp.prec)
        n, term = 0, total
        while abs(term) > tolerance * total:
            weight, tail = weight * m / (n + 1 + first), tail + step
            step = step * x * (a + b + n) / (a + n + 1)
            n, total = n + 1, total + (term := weight * tail)
    return factor * from_mpfr(total)
