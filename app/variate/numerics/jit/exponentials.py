"""exp, expm1, log and log1p as ufuncs that vectorise, good to within two ulps.

NumPy's own take one double at a time on all but AVX-512 processors. Formulas use these in their
place whether they are compiled or not, which is why compiling a formula changes none of its bits.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from variate.numerics.jit.trace import Symbol, apply, bits_of
from variate.numerics.jit.ufuncs import compiled

# ln 2 in two parts. The first ends in zeros, so its product with an exponent is exact.
LN2_HIGH = float.fromhex("0x1.62e42feep-1")
LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")

_BIAS = 1023
_MANTISSA_BITS = 52
# Adding this rounds to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
# Keeps the high powers of a tiny number from underflowing, which would raise the flag.
_UNDERFLOW_GUARD = 2.0**-100
_EXP_VANISHES, _LEAST_NORMAL = -746.0, 2.0**-1022
_ROOT_HALF = bits_of(math.sqrt(0.5))
# (e^r - 1 - r) / r² in r, and (2·artanh(s) - 2s) / s³ in s².
_EXP_SERIES = [1 / math.factorial(n) for n in range(2, 14)]
_LOG_SERIES = [2 / (2 * n + 1) for n in range(1, 11)]


def _reduced(x: Any) -> tuple[Any, Any, Any]:
    """The integer k, and e^r - 1 in two parts, for x = k·ln 2 + r with the smallest |r|."""
    twos = _multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    lead, low = _multiply_add(twos, -LN2_HIGH, x), twos * -LN2_LOW
    r = lead + low
    return twos, lead, _multiply_add(r * r, series(r + _UNDERFLOW_GUARD, _EXP_SERIES), low)


def _exp_parts(x: Any) -> tuple[Any, Any]:
    """The integer k, and e^x / 2^k."""
    twos, lead, rest = _reduced(x)
    rounded = 1 + lead
    return twos, rounded + ((1 - rounded) + lead + rest)


def _log(x: Any, extra_twos: Any, correction: Any) -> Any:
    """log x + extra_twos·ln 2 + correction, for a normal x = 2^k·(1 + f) with the smallest |f|."""
    shifted = apply("add_bits", "i64", apply("to_bits", "i64", x), bits_of(1.0) - _ROOT_HALF)
    exponent = apply(
        "or", "i64", apply("shift_right", "i64", shifted, _MANTISSA_BITS), bits_of(_ROUNDER)
    )
    twos = apply("from_bits", "double", exponent) - (_ROUNDER + _BIAS - extra_twos)
    mantissa = apply("and", "i64", shifted, 2**_MANTISSA_BITS - 1)
    f = apply("from_bits", "double", apply("add_bits", "i64", mantissa, _ROOT_HALF)) - 1

    # log(1 + f) = 2·artanh(s), and 2s = f - s·f keeps the leading term exact.
    s = f / (2 + f)
    small = twos * LN2_LOW if correction is None else _multiply_add(twos, LN2_LOW, correction)
    tail = _multiply_add(s, _multiply_add(s * s, series(s * s, _LOG_SERIES), -f), small)
    return _multiply_add(twos, LN2_HIGH, f + tail)


def _with_special_cases(x: Any, logarithm: Any) -> Any:
    return np.where(
        x > 0, np.where(x < math.inf, logarithm, x), np.where(x == 0, -math.inf, math.nan)
    )


def series(x: Any, coefficients: Sequence[float]) -> Any:
    """The polynomial with these coefficients, lowest first. Estrin's scheme shortens the chain."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [_multiply_add(odd, x, even) for even, odd in pairs] + terms[len(terms) // 2 * 2 :]
        x = x * x
    return terms[0]


def _two_to(power: Any) -> Any:
    biased = apply("to_bits", "i64", power + (_ROUNDER + _BIAS))
    return apply("from_bits", "double", apply("shift_left", "i64", biased, _MANTISSA_BITS))


def _clamped(x: Any, low: float, high: float) -> Any:
    """NaN stays NaN."""
    raised = np.where(low > x, low, x)
    return np.where(high < raised, high, raised)


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    return apply("multiply_add", "double", a, b, c)


@compiled
def power_of_two(power: Any) -> Any:
    """2^power, exactly, for a whole power from -1022 to 1023."""
    return _two_to(power)


@compiled
def exp(x: Any) -> Any:
    twos, mantissa = _exp_parts(_clamped(x, _EXP_VANISHES, 710.0))
    # In two factors, as 2^twos itself may be out of range where the result is not.
    half = np.floor(0.5 * twos)
    # At an infinite x the result is exact, so it must raise neither overflow nor underflow.
    limit = np.where(x > 0, math.inf, 0.0)
    return mantissa * _two_to(half) * np.where(abs(x) < math.inf, _two_to(twos - half), limit)


@compiled
def expm1(x: Any) -> Any:
    twos, lead, rest = _reduced(_clamped(x, -40.0, 710.0))
    half_power = _two_to(twos - 1)
    half = _multiply_add(half_power, rest, _multiply_add(half_power, lead, half_power - 0.5))
    return np.copysign(np.where(twos == 0, lead + rest, 2 * half), x)


@compiled
def log(x: Any) -> Any:
    subnormal = x < _LEAST_NORMAL
    normal = x * np.where(subnormal, 2.0**54, 1.0)
    return _with_special_cases(x, _log(normal, np.where(subnormal, -54.0, 0.0), None))


@compiled
def log1p(x: Any) -> Any:
    rounded = 1 + x
    logarithm = _log(rounded, 0.0, (x - (rounded - 1)) / rounded)
    return np.copysign(_with_special_cases(rounded, logarithm), x)


def exp_of_negative(x: Any) -> Any:
    """`exp` of x ≤ 0, to the bit, in fewer steps of a loop whose underflow flag nobody reads."""
    if type(x) is not Symbol:
        return exp(x)
    twos, mantissa = _exp_parts(np.where(x < _EXP_VANISHES, _EXP_VANISHES, x))
    return mantissa * _two_to(twos + 64) * 2.0**-64


def log_of_normal(x: Any) -> Any:
    """`log` of a finite x, to the bit and in fewer steps. NaN below the least normal double."""
    return np.where(
        x >= _LEAST_NORMAL, _log(x, 0.0, None) if type(x) is Symbol else log(x), math.nan
    )
