"""A beta variable whose first shape is a plus a Poisson count with mean m.

The density and the tails are sums of positive terms over the count. If the largest terms are among
the first hundred or so, a recurrence gives them all. Otherwise they vary so smoothly that the
trapezoidal rule on a fixed number of them is exact to a double, however large m is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import iterate, where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials, with_value
from variate.numerics.arithmetic.elementary import log, log_ratio, sqrt, square
from variate.numerics.arithmetic.stable import log_add_exp
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.special.beta import BetaPoint, share
from variate.numerics.special.gamma_kernel import deviance
from variate.numerics.special.incomplete_beta import beta_tail
from variate.numerics.special.normal import LOG_SQRT_2PI
from variate.numerics.special.stirling import stirling_remainder

# A sum whose largest term comes later than this is taken in strides.
LONGEST_SERIES = 110.0
_TERMS_PER_ROUND, _MAX_ROUNDS = 4, 60
# Terms that peak at n have a standard deviation between √(n/2) and √n. A stride of √n / 2 then
# leaves an error of exp(-4·π²), and this many strides to each side reach ten deviations.
_STRIDES = 20


class Series(NamedTuple):
    """A tail, and the sizes of its derivatives in the log-odds and in m.

    The unit is the first weight times x^a·y^b / (a·B(a, b)). `tail` has the derivatives in the
    shapes, those of the unit included.
    """

    tail: Array
    in_log_odds: Array
    in_mean: Array


class NoncentralPoint(NamedTuple):
    """The point at which the odds x / y are `ratio` times a / b."""

    a: Array
    b: Array
    m: Array
    ratio: Array

    def constant(self) -> "NoncentralPoint":
        return NoncentralPoint(*map(primal, self))

    def at_count(self, count: Array) -> BetaPoint:
        """The same x, in the beta distribution whose first shape is larger by `count`."""
        return BetaPoint.at_ratio(self.a + count, self.b, self.ratio * share(self.a, count))

    def is_above_middle(self) -> Mask:
        a, b, m, ratio = self.constant()
        return log(ratio * share(a, m)) > _log_median(a + m) - _log_median(b)

    def peak(self) -> Array:
        """About the count of the density's largest term, where m·x·(a + b + n) = n·(a + n)."""
        a, b, m, ratio = self.constant()
        # With b below 1, terms fall no faster than they do at 1.
        x, y, bound = share(a * ratio, b), share(b, a * ratio), np.maximum(b, 1.0)
        root = sqrt(square(a - m * x) + 4 * m * x * (a + bound))
        # Solved for n - m, which has to be right to within √m.
        return np.maximum(m - 2 * m * ((a + m) * y - bound * x) / (a + m + m * y + root), 0.0)

    def tail_peak(self, upper: Mask) -> Array:
        peak = self.peak()
        return where(upper, np.maximum(peak, primal(self.m)), peak)

    def density_series(self, peak: Array) -> Array:
        """₁F₁(a + b; a; m·x) - 1: the sum of the later terms over the first."""

        def advance(n: Array, term: Array, total: Array, fixed: Any) -> Any:
            a, mx, mbx, count = fixed
            for _ in range(_TERMS_PER_ROUND):
                term = term * ((mx + mbx / (a + n)) / (n + 1))
                n, total = n + 1, total + term
            return total, ~(n < count), (n, term, total, fixed)

        x, bx = self._x_and_bx()
        fixed = self.a, self.m * x, self.m * bx, _term_count(peak)
        return iterate(advance, 0.0, 1.0, 0.0, fixed, limit=_MAX_ROUNDS)

    def tail_series(self, upper: Mask, peak: Array, first_count: float = 0.0) -> Series:
        """The weights w(n) are those of the Poisson counts `first_count` + n.

        Neighbouring beta tails differ by d(n) = x^(a+n)·y^b / ((a + n)·B(a + n, b)) (DLMF
        8.17.20). So one of them is computed, the smallest, and the others follow by addition:
        `running` is w(n)·(d(0) + … + d(n)) for an upper tail, and d(n)·(w(0) + … + w(n)) for a
        lower one. `term` is w(n)·d(n), and `weight` is w(n) for an upper tail.
        """

        def advance(n: Array, term: Array, running: Array, weight: Array, *rest: Any) -> Any:
            total, terms, moment, weights, fixed = rest
            a, x, bx, m, upper, count = fixed
            for _ in range(_TERMS_PER_ROUND):
                shape = a + n
                of_weight, of_step = m / (n + (1 + first_count)), (bx + shape * x) / (shape + 1)
                factor = where(upper, of_weight, of_step)
                terms, moment = terms + primal(term), moment + primal(term) * primal(shape)
                weights, weight = weights + weight, weight * primal(factor)
                carried, term = running * factor, term * (of_weight * of_step)
                total = total + where(upper, carried, running)
                n, running = n + 1, carried + term
            answer = total, moment, terms, where(upper, weights, primal(running))
            state = n, term, running, weight, total, terms, moment, weights, fixed
            return answer, ~(n < count), state

        plain, count = self._replace(m=primal(self.m), ratio=primal(self.ratio)), _term_count(peak)
        fixed = self.a, *plain._x_and_bx(), plain.m, upper, count
        start = 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0
        total, moment, terms, weight = iterate(advance, *start, fixed, limit=_MAX_ROUNDS)

        smallest = plain.at_count(where(upper, 0.0, count))
        log_tail, rate = beta_tail(smallest, upper)
        log_tail = smallest.with_point_derivatives(log_tail, rate)
        first = BetaPoint.at_ratio(self.a, self.b, plain.ratio)
        log_unit = first.with_kernel_derivatives(0.0) - log(self.a)
        rest = weight * (primal(smallest.a) / abs(rate)) * with_value(log_tail, 1.0)
        return Series(total * with_value(log_unit, 1.0) + rest, moment, terms)

    def log_kernel_in_strides(self, peak: Array) -> Array:
        """The log density of the log-odds."""
        return self._in_strides(BetaPoint.log_kernel, peak)

    def log_tail_in_strides(self, upper: Mask, peak: Array) -> Array:
        def log_tail(point: BetaPoint, upper: Mask) -> Array:
            return point.with_point_derivatives(*beta_tail(point, upper))

        return self._in_strides(log_tail, peak, upper)

    def _in_strides(self, log_term: Callable[..., Array], peak: Array, *arguments: Any) -> Array:
        def advance(n: Array, total: Array, fixed: Any) -> Any:
            point, peak, stride, arguments = fixed
            m, offset = primal(point.m), n * stride
            count = peak + offset
            # Next to a huge count, part of the offset is rounded away.
            lost = (peak - count) + offset
            fall = deviance(count, m) + lost * (log_ratio(count, m) + 0.5 * lost / count)
            # The nodes move in proportion to m. At fixed ones, the derivative in m would cancel.
            count = with_partials(count, (point.m, lambda: count / m))
            fall = with_partials(fall, (point.m, lambda: fall / m))
            log_weight = -(fall + stirling_remainder(count) + 0.5 * log(count / point.m))
            total = log_add_exp(total, log_weight + log_term(point.at_count(count), *arguments))
            return total, ~(n + 0 * narrow(stride / peak) < _STRIDES), (n + 1, total, fixed)

        stride = 0.5 * sqrt(peak)
        fixed = self, peak, stride, arguments
        total = iterate(advance, -float(_STRIDES), -np.inf, fixed, limit=2 * _STRIDES + 1)
        return total + (log(stride / primal(self.m)) + 0.5 * log(self.m) - LOG_SQRT_2PI)

    def _x_and_bx(self) -> tuple[Array, Array]:
        scaled = self.a * self.ratio
        return share(scaled, self.b), _parallel_sum(scaled, self.b)


@primitive(lambda y, p, q: square(share(q, p)), lambda y, p, q: square(share(p, q)))
def _parallel_sum(p: Array, q: Array) -> Array:
    return q * share(p, q)


def _log_median(shape: Array) -> Array:
    """Roughly the logarithm of a gamma variable's median over its mean."""
    return -(1 + 1 / (1 + 16 * shape)) / (3 * shape)


def _term_count(peak: Array) -> Array:
    """Enough whole rounds to leave 1e-17 of a Poisson distribution with this mean."""
    count = narrow(peak + 8.7 * sqrt(peak) + 10)
    return _TERMS_PER_ROUND * np.ceil(count / _TERMS_PER_ROUND)
