"""Doubles with a separate exponent, so that no intermediate overflows or underflows.

Within the range of doubles every operation rounds exactly as it does on plain ones. An element's
result therefore never depends on whether it was computed in extended range.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.jit.exponentials import LN2_HIGH, LN2_LOW, exp, expm1, log, log1p

# Zero gets an exponent below all others, so that it never sets the scale of a sum.
_ZERO_EXPONENT = np.int64(-(2**60))
_NORMAL_EXPONENTS = 1021
# Below 2^_LINEAR_EXPONENT, a function through the origin is linear to double precision.
_LINEAR_EXPONENT = -900
# `exp` is 0 below -_EXP_LIMIT and saturates above _EXP_LIMIT. Staying finite there keeps the
# derivative of exp(-exp(x)) at 0, where infinity would make it NaN.
_EXP_LIMIT = 2.0**50


class Wide(NDArrayOperatorsMixin):
    """The number `mantissa * 2**exponent`. NumPy's and SciPy's ufuncs accept it.

    A ufunc with no wide form here sees the nearest double.

    >>> float(narrow(Wide(1e300) * 1e300 / 1e299 / 1e300))
    10.0
    """

    __slots__ = ("exponent", "mantissa")

    def __init__(self, mantissa: Array, exponent: Array = 0) -> None:
        self.mantissa, shift = np.frexp(mantissa * 1.0)
        exponent = np.where(np.isfinite(self.mantissa), shift.astype(np.int64) + exponent, 0)
        self.exponent = np.where(self.mantissa == 0, _ZERO_EXPONENT, exponent)

    @property
    def ndim(self) -> int:
        return int(self.mantissa.ndim)

    def __getitem__(self, index: Array) -> "Wide":
        return Wide(self.mantissa[index], self.exponent[index])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Array, **options: Any) -> Any:
        # `out` comes from in-place operators such as `+=`, which use the value that is returned.
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        name = ufunc.__name__
        if name in _WIDE_FORMS:
            return _WIDE_FORMS[name](*map(widen, inputs))
        if name in _COMPARISONS:
            return ufunc(*_aligned(*map(widen, inputs))[:2])
        if name in _CLASSIFIERS:
            return ufunc(self.mantissa)
        if name in _THROUGH_ORIGIN:
            return _through_origin(ufunc, self)
        return Wide(ufunc(*map(narrow, inputs)))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _where(*args) if function is np.where else NotImplemented


def widen(x: Array) -> Wide:
    return x if isinstance(x, Wide) else Wide(x)


def narrow(x: Array) -> Array:
    """The nearest double: 0 or infinite where `x` is out of range."""
    return np.ldexp(x.mantissa, x.exponent) if isinstance(x, Wide) else x


def _where(mask: Mask, chosen: Array, other: Array) -> Wide:
    a, b = widen(chosen), widen(other)
    return Wide(np.where(mask, a.mantissa, b.mantissa), np.where(mask, a.exponent, b.exponent))


def _aligned(a: Wide, b: Wide) -> tuple[Array, Array, Array]:
    """Both mantissas under the larger of the two exponents, and that exponent."""
    top = np.maximum(a.exponent, b.exponent)
    return np.ldexp(a.mantissa, a.exponent - top), np.ldexp(b.mantissa, b.exponent - top), top


def _in_range(x: Wide) -> Mask:
    return (abs(x.exponent) <= _NORMAL_EXPONENTS) | (x.mantissa == 0)


def _add(a: Wide, b: Wide) -> Wide:
    first, second, exponent = _aligned(a, b)
    return Wide(first + second, exponent)


def _sqrt(x: Wide) -> Wide:
    return Wide(np.sqrt(np.ldexp(x.mantissa, x.exponent & 1)), x.exponent >> 1)


def _exp(x: Wide) -> Wide:
    t = narrow(x)
    plain = exp(t)
    bounded = np.fmin(np.fmax(t, -_EXP_LIMIT), _EXP_LIMIT)
    twos = np.rint(bounded / LN2_HIGH)
    rest = bounded - twos * LN2_HIGH - twos * LN2_LOW
    # From about 1e9 on, the low part of log 2 adds up to whole powers of 2.
    more = np.trunc(rest / LN2_HIGH)
    far = Wide(exp(rest - more * LN2_HIGH), (twos + more).astype(np.int64))
    out_of_range = (plain < np.finfo(float).tiny) | np.isinf(plain)
    return _where(out_of_range & (t > -_EXP_LIMIT) & np.isfinite(x.mantissa), far, plain)


def _log(x: Wide) -> Wide:
    plain = narrow(x)
    far = x.exponent * LN2_HIGH + (log(x.mantissa) + x.exponent * LN2_LOW)
    # The true logarithm of a value at which `exp` saturated is unknown, so give infinity.
    far = np.where(far > _EXP_LIMIT / 2, np.inf, far)
    return Wide(np.where(Wide(plain) == x, log(plain), far))


def _through_origin(function: np.ufunc, x: Wide) -> Wide:
    shift = np.minimum(x.exponent - _LINEAR_EXPONENT, 0)
    return Wide(function(np.ldexp(x.mantissa, x.exponent - shift)), shift)


def _expm1(x: Wide) -> Wide:
    near = _through_origin(expm1, x)
    return _where(np.isinf(near.mantissa), _exp(x), near)


def _log1p(x: Wide) -> Wide:
    return _where(np.isinf(narrow(x)), _log(x), _through_origin(log1p, x))


def _power(base: Wide, power: Wide) -> Wide:
    plain = Wide(np.power(narrow(base), narrow(power)))
    sign = np.power(np.sign(base.mantissa), narrow(power))
    far = sign * _exp(power * _log(abs(base)))
    exact = (base.mantissa == 0) | ~np.isfinite(base.mantissa)
    return _where(exact | (_in_range(base) & _in_range(far)), plain, far)


_WIDE_FORMS: dict[str, Callable[..., Wide]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, -b),
    "multiply": lambda a, b: Wide(a.mantissa * b.mantissa, a.exponent + b.exponent),
    "divide": lambda a, b: Wide(a.mantissa / b.mantissa, a.exponent - b.exponent),
    "negative": lambda x: Wide(-x.mantissa, x.exponent),
    "absolute": lambda x: Wide(abs(x.mantissa), x.exponent),
    "copysign": lambda a, b: Wide(np.copysign(a.mantissa, b.mantissa), a.exponent),
    "maximum": lambda a, b: _where((a >= b) | np.isnan(a), a, b),
    "minimum": lambda a, b: _where((a <= b) | np.isnan(a), a, b),
    "sqrt": _sqrt,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "power": _power,
}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_CLASSIFIERS = {"isfinite", "isinf", "isnan", "signbit"}
_THROUGH_ORIGIN = {"sin", "tan", "arctan", "sinh", "tanh", "arctanh", "erf", "erfinv"}
