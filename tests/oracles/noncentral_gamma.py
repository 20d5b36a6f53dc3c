"""A gamma variable whose shape is a plus a Poisson count with mean m, in mpmath."""

from functools import cache
from itertools import count

from mpmath import mp


def log_density(a, m, y):
    return (
        (a - 1) * mp.log(y) - y - m - mp.loggamma(a) + mp.log(mp.hyp0f1(a, m * y, maxterms=10**6))
    )


def tail(a, m, y, upper):
    is_upper = y > a + m
    share = _outer_tail(a, m, y, is_upper, mp.prec)
    return share if upper == is_upper else 1 - share


@cache
def _outer_tail(a, m, y, upper, bits):
    if upper and y > 1e9 * (1 + a + abs(m)):
        # The log density is so nearly straight that this is right to more than 1e-14.
        height = log_density(a, m, y)
        return mp.exp(height) / (1 - (a - 1 + m * mp.exp(log_density(a + 1, m, y) - height)) / y)
    # The mixture of gamma tails. Each is the last plus `step`, which is also a term of the series
    # of the lower ones.
    step = mp.exp(a * mp.log(y) - y - mp.loggamma(a + 1))
    weight, total, eps = mp.exp(-m), mp.zero, mp.eps
    running = mp.gammainc(a, y, mp.inf, regularized=True) if upper else weight
    for n in count(1):
        total += (term := running * (weight if upper else step))
        if n > 3 and abs(term) <= eps * total:
            break
        weight *= m / n
        running += step if upper else weight
        step *= y / (a + n)
    return total
