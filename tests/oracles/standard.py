"""The accuracy standard, as a check of one operation against an oracle."""

import math
import sys
from functools import cache

import numpy as np
from mpmath import mp

from variate.core.operations import POINTS

VALUE_RTOL = 1e-12
GRADIENT_RTOL = 1e-10
INTEGRAL_RTOL = 1e-9
# An integral's derivative near 0 may have an absolute error of this share of result / input.
FLAT = 1e-13
# An answer may also be off by this many times what one ulp of each input moves it.
ULPS = 4
# Subnormal results have few digits to give.
ATOL = 1e-310

_UNITLESS = ("skewness", "excess_kurtosis", "entropy")
_STEPS = ("icdf", "isf", "median", "mode")


def exact(oracle, operation, inputs, wrt=None):
    """The operation's value at `inputs`, or its derivative in the input `wrt`."""
    if wrt is None:
        return _value(oracle, operation, tuple(inputs.items()), mp.dps)
    if not mp.isfinite(exact(oracle, operation, inputs)):
        # A discrete tail is constant from the last integer of the support on.
        return mp.zero if oracle.family.discrete and "value" in inputs else mp.nan
    centre = mp.mpf(inputs[wrt])
    step = mp.ldexp(abs(centre) or 1, -mp.prec // 3)
    ahead, behind = (exact(oracle, operation, inputs | {wrt: centre + h}) for h in (step, -step))
    if operation == "mode" and oracle(**inputs).support() == (0, 1) and abs(ahead - behind) > 0.5:
        # A mode that jumps from one end to the other is given the derivative of a step.
        return mp.zero
    return (ahead - behind) / (2 * step)


@cache
def _value(oracle, operation, inputs, digits):
    parameters = dict(inputs)
    arguments = [mp.mpf(parameters.pop("value"))] if "value" in parameters else []
    return getattr(oracle(**parameters), operation)(*arguments)


def shortfall(oracle, operation, inputs, got, wrt=None):
    """What is wrong with `got`, or None if it meets the standard."""
    with mp.workdps(oracle.digits_for(inputs)):
        if oracle.family.discrete and operation in _STEPS:
            fine = (
                _is_flat(oracle, operation, inputs, got)
                if wrt
                else _is_on_its_step(oracle, operation, inputs, float(got))
            )
            return None if fine else f"{operation} {wrt or ''} at {inputs}: got {got!r}"
        want = exact(oracle, operation, inputs, wrt)
        nearest = float(want)
        if got == nearest or (math.isnan(got) and math.isnan(nearest)):
            return None
        error = abs(mp.mpf(float(got)) - want)
        tolerance = GRADIENT_RTOL if wrt else VALUE_RTOL
        tolerance = INTEGRAL_RTOL if operation in oracle.integrals + oracle.series else tolerance
        if error <= max(tolerance * abs(want), ATOL) < mp.inf:
            return None
        if error <= _floor(oracle, operation, inputs, wrt) < mp.inf:
            return None
        if error <= ULPS * _moved_by_one_ulp(oracle, operation, inputs, wrt, want):
            return None
        for nearby in oracle.neighbours(inputs) if operation in POINTS else ():
            want = exact(oracle, operation, nearby, wrt)
            if got == float(want) or abs(mp.mpf(float(got)) - want) <= tolerance * abs(want):
                return None
    name = f"d {operation} / d {wrt}" if wrt else operation
    return f"{name} at {inputs}: got {got!r}, want {nearest!r}"


def _floor(oracle, operation, inputs, wrt):
    """The absolute error that an integral leaves, in the family or in the oracle."""
    share = (
        FLAT
        if operation in oracle.integrals + oracle.series
        else oracle.resolution * (operation not in POINTS)
    )
    if not share:
        return 0
    size = abs(exact(oracle, operation, inputs)) + (operation in _UNITLESS)
    return share * size / (abs(inputs[wrt]) or 1) if wrt else share * size


def _moved_by_one_ulp(oracle, operation, inputs, wrt, want):
    # Estimated from the local derivative, so that crossing a kink or an end cannot widen the
    # tolerance.
    moved = mp.zero
    for name, number in inputs.items():
        if name in _exact_inputs(oracle) or number == 0:
            continue
        nudged = inputs | {name: mp.mpf(number) * (1 + mp.ldexp(1, -mp.prec // 4))}
        change = abs(exact(oracle, operation, nudged, wrt) - want)
        change *= mp.ldexp(min(math.ulp(number) / abs(number), 2**-52), -(-mp.prec // 4))
        moved += change if mp.isfinite(change) and change < 1e6 * abs(want) + 1 else 0
    return moved


def _exact_inputs(oracle):
    counts = {name for name, p in oracle.family.parameters.items() if p.constraint.integer}
    return counts | {"value"} if oracle.family.discrete else counts


def _is_flat(oracle, operation, inputs, derivative):
    """A step has derivative 0. A statistic past the largest double has none."""
    if "value" in inputs or math.isfinite(getattr(oracle.family(**inputs), operation)):
        return derivative == 0
    return derivative == 0 or math.isnan(derivative)


def _is_on_its_step(oracle, operation, inputs, k):
    """Whether `k` is the exact integer, for inputs or tails within their allowances."""
    if math.isnan(k) or k != np.floor(k):
        return False
    if operation == "mode":
        return _is_mode(oracle, inputs, k)
    parameters = {"value": 0.5} | inputs
    level = parameters.pop("value")
    name, direction = ("sf", -1) if operation == "isf" else ("cdf", 1)
    lower, upper = oracle(**parameters).support()

    def surplus(k):
        """How far past the level the tail at `k` is, in allowances."""
        if k < lower or k >= upper:
            return mp.inf if k >= upper else -mp.inf
        at = parameters | {"value": k}
        tail = exact(oracle, name, at)
        allowance = VALUE_RTOL * min(level, 1 - level) + math.ulp(level)
        if abs(tail - level) > allowance:
            allowance += ULPS * _moved_by_one_ulp(oracle, name, at, None, tail)
        return direction * (tail - level) / allowance

    # Where doubles skip integers, a quantile is a value like any other.
    finite = mp.mpf(np.clip(k, -sys.float_info.max, sys.float_info.max))
    slack = mp.floor(VALUE_RTOL * abs(finite)) if abs(k) > 2**53 else 0
    reaches = k == math.inf or surplus(finite + slack) >= -1
    return reaches and (k == -math.inf or surplus(finite - slack - 1) <= 1)


def _is_mode(oracle, inputs, k):
    nearby = [
        inputs | {name: inputs[name] * (1 + sign * mp.ldexp(ULPS, -52))}
        for name in inputs.keys() - _exact_inputs(oracle)
        for sign in (-1, 1)
    ]
    modes = [float(exact(oracle, "mode", each)) for each in (inputs, *nearby)]
    return min(modes) <= k <= max(modes)


def shortfalls(oracle, operation, parameters, values=None):
    """Everything that is wrong with an operation and its gradients, at each of `values`."""
    distribution = oracle.family(**parameters)
    arguments = () if values is None else (np.array(values, float),)
    plain = distribution.evaluate([operation], *arguments)[operation]
    result, gradient = distribution.gradient(operation, *arguments)
    found = []
    for index in np.ndindex(np.shape(plain)):
        inputs = parameters if values is None else parameters | {"value": float(values[index[0]])}
        answers = [(None, plain), (None, result), *gradient.items()]
        found += [shortfall(oracle, operation, inputs, got[index], wrt) for wrt, got in answers]
    return [text for text in dict.fromkeys(found) if text]
