"""To and from MPFR numbers, on which a long loop is several times as quick as on mpmath's."""

import gmpy2
from mpmath import mp


def to_mpfr(x):
    mantissa, exponent = abs(x := mp.mpf(x)).man_exp
    return (-1 if x < 0 else 1) * gmpy2.mpfr(mantissa) * gmpy2.exp2(max(exponent, -(10**8)))


def from_mpfr(x):
    return mp.ldexp(*map(int, x.as_mantissa_exp()))
