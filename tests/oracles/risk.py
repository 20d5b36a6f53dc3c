"""Layers and shortfalls of any oracle, from its density or its masses."""

import math
from functools import cache
from itertools import pairwise

from mpmath import mp

from tests.oracles.derived import integral
from tests.profiles import is_thorough

RTOL = 1e-9
# A derivative near 0 may have an absolute error of this fraction of result / input.
FLAT = 1e-13
_DIGITS = 75
_NODES_PER_UNIT = 20 if is_thorough() else 12


class Payouts:
    """The two operations on an oracle.

    `guide` is the family at about the same parameters. It only says where to put the nodes, so it
    could fail a test but not pass one. The nodes stay put as the inputs move, and their error drops
    out of a difference.
    """

    def __init__(self, oracle, guide):
        self.oracle, self.guide = oracle, guide

    def layer_mean(self, attachment, exhaustion):
        if mp.isinf(exhaustion) and not self.oracle.mean() < mp.inf:
            return mp.inf
        # Laplace's kink is at `loc`.
        has_kink = "laplace" in self.guide.family and not self.guide.discrete
        centre = self.oracle.loc if has_kink else mp.mpf(self.guide.median)
        middle = min(max(centre, attachment), exhaustion)
        return middle - attachment - self._area(middle, attachment) + self._area(middle, exhaustion)

    def expected_shortfall(self, value, quantile):
        # Rockafellar and Uryasev's minimum, in which the quantile's own movement does not show.
        mean = self.oracle.mean()
        if value < 0.01 and mean < mp.inf:
            return (mean - value * quantile + self._area(quantile, -mp.inf)) / (1 - value)
        return quantile + self.layer_mean(quantile, mp.inf) / (1 - value)

    def _area(self, near, far):
        """E[min(|X - near|, |far - near|)] on the side of `near` that `far` is on."""
        lower, upper = self.oracle.support()
        end = min(max(far, lower), upper)
        if (end - near) * mp.sign(far - near) <= 0:
            return mp.zero
        within = self._summed(near, far) if self.guide.discrete else self._integrated(near, end)
        last = mp.floor(far) if self.guide.discrete else far
        if end != far or mp.isinf(far) or last >= upper:
            return within
        return within + abs(far - near) * (self.oracle.sf if far > near else self.oracle.cdf)(last)

    def _summed(self, near, far):
        if hasattr(self.oracle, "distance_within"):
            return self.oracle.distance_within(near, far)
        lower, upper = self.oracle.support()
        step = 1 if far > near else -1
        total, k = mp.zero, mp.floor(near) + (step > 0)
        while lower <= k <= upper and min(near, far) < k <= max(near, far):
            total += (term := abs(k - near) * self.oracle.prob(k))
            if term < 1e-30 * total:
                break
            k += step
        return total

    def _integrated(self, near, end):
        marks = [x for x in self.oracle.marks() if min(near, end) < x < max(near, end)]
        stretches = pairwise([near, *sorted(marks, reverse=end < near), end])
        return sum(self._stretch(start, stop, abs(start - near)) for start, stop in stretches)

    def _stretch(self, near, end, before):
        sign = 1 if end > near else -1
        reach = mp.ldexp(1, math.frexp(self._reach(float(near), sign))[1])
        if self.oracle.brief:
            # The fixed rule below is too coarse for several of these families' tails.
            least = self.oracle.log_prob(near + sign * min(reach, abs(end - near)) / 4) - 10**6

            def payout(x):
                return [(before + abs(x - near)) * mp.exp(max(self.oracle.log_prob(x), least))]

            return integral(payout, near, end, reach)[0]
        span, total = mp.log1p(abs(end - near) / reach), mp.zero
        for odds, weight in _nodes():
            if mp.isinf(span) or (span > 15 and end in self.oracle.support()):
                gone = reach * mp.sqrt(odds)
                stride = gone / 2
            else:
                gone = reach * mp.expm1(span * odds / (1 + odds))
                stride = (gone + reach) * span * odds / (1 + odds) ** 2
            if (end - (x := near + sign * gone)) * sign > 0 and x != near:
                total += (
                    term := (before + gone) * mp.exp(self.oracle.log_prob(x)) * stride * weight
                )
                # Further out, a double exponential would take mpmath for ever.
                if term < 1e-55 * total:
                    break
        return total

    def _reach(self, x, sign):
        """About how far from `x` the tail has fallen to a twentieth."""
        guide = self.guide
        log_tail, quantile = (
            (guide.log_sf(x), guide.isf) if sign > 0 else (guide.log_cdf(x), guide.icdf)
        )
        if log_tail < -700:
            return 3 * math.exp(log_tail - guide.log_prob(x))
        return abs(quantile(math.exp(log_tail) / 20) - x) or abs(x) * 2**-50


@cache
def _nodes():
    last = int(4.4 * _NODES_PER_UNIT)
    steps = [mp.mpf(n) / _NODES_PER_UNIT for n in range(-last, last + 1)]
    return [(mp.exp(mp.pi * mp.sinh(t)), mp.pi * mp.cosh(t) / _NODES_PER_UNIT) for t in steps]


def faults(oracle, parameters, operation, rtol=RTOL, **arguments):
    """Everything that is wrong with an operation and its gradients at one set of arguments."""
    distribution = oracle.family(**parameters)
    plain = getattr(distribution, operation)(**arguments)
    result, gradient = distribution.gradient(operation, **arguments)
    inputs = parameters | arguments
    held = [] if operation == "layer_mean" else [_quantile(oracle, parameters, inputs["value"])]

    def exact(moved):
        at = {name: mp.mpf(x) for name, x in (inputs | moved).items()}
        payouts = Payouts(oracle(**{name: at[name] for name in parameters}), distribution)
        return getattr(payouts, operation)(*map(at.get, arguments), *held)

    def derivative(name):
        if mp.isinf(value) or math.isinf(inputs[name]):
            return mp.nan if mp.isinf(value) else 0
        step = mp.ldexp(abs(inputs[name]) or 1, -mp.prec // 3)
        if distribution.discrete:
            ahead, behind = (exact({name: inputs[name] + h}) for h in (step, -step))
            return (ahead - behind) / (2 * step)
        if name in ("attachment", "exhaustion"):
            return _tail(oracle(**parameters), inputs[name]) * (-1 if name == "attachment" else 1)
        return (exact({name: inputs[name] + step}) - value) / step

    with mp.workdps(_DIGITS):
        value = exact({})
        checks = [("value", plain, value, rtol, 0), ("value", result, value, rtol, 0)]
        for name, got in gradient.items():
            flat = FLAT * abs(value / inputs[name]) if inputs[name] else 0
            checks.append((f"derivative in {name}", got, derivative(name), RTOL, flat))
    return [
        f"{operation} at {inputs}, {what}: got {got!r}, want {float(want)!r}"
        for what, got, want, *tolerances in checks
        if not _agrees(got, float(want), *tolerances)
    ]


def _tail(oracle, x):
    lower, upper = oracle.support()
    return oracle.sf(mp.mpf(x)) if lower < x < upper else mp.mpf(x <= lower)


def _agrees(got, want, rtol, atol):
    if not math.isfinite(want):
        return got == want or (math.isnan(got) and math.isnan(want))
    return abs(got - want) <= max(rtol * abs(want), atol, 1e-300)


def _quantile(oracle, parameters, level):
    distribution = oracle.family(**parameters)
    if distribution.discrete:
        return mp.mpf(distribution.icdf(level) if level < 0.5 else distribution.isf(1 - level))
    with mp.workdps(oracle.digits):
        return oracle(**parameters).icdf(mp.mpf(level))
