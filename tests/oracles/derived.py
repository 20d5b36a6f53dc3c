"""Oracles that derive from the density, or from the masses, whatever a subclass does not write."""

from functools import cache
from itertools import count, pairwise

from mpmath import mp

from tests.oracles.base import Oracle
from tests.oracles.inversion import InvertedOracle

# Two rules that agree to this leave about its square as the error of the finer one.
_AGREEMENT = 1e-11
_NEGLIGIBLE = 1e-40
_MOST_HALVINGS = 9


def sets(family, *rows):
    """Parameter sets from rows of numbers, in the order of the family's parameters."""
    return tuple(dict(zip(family.parameters, map(float, row), strict=True)) for row in rows)


def integral(function, start, stop, reach):
    """The integrals of the list `function(x)` between a finite `start` and `stop`, in any order.

    `reach` is roughly how far from `start` the mass lies. The nodes move smoothly with the limits,
    so the rule's error drops out of a finite difference.
    """
    sign, span = mp.sign(stop - start), abs(stop - start)
    reach = min(mp.ldexp(1, int(mp.nint(mp.log(reach, 2)))), span)

    def terms(t):
        # The distance gone is reach·odds at first, and nears the span as the odds grow.
        odds, stretch = _node(t, mp.prec)
        left = 1 / (1 + odds * reach / span)
        gone = reach * odds * left
        x = start + sign * gone if left > 0.5 else stop - sign * span * left
        return None if x in (start, stop) else [y * (gone * left * stretch) for y in function(x)]

    rows, step, before = [terms(0.0)], 0.25, None
    for halvings in range(_MOST_HALVINGS):
        size = [max(map(abs, column)) for column in zip(*rows, strict=True)]
        for direction in (-1, 1):
            for n in count(1, 2 if halvings else 1):
                if (row := terms(direction * n * step)) is None:
                    break
                rows.append(row)
                size = [max(a, abs(b)) for a, b in zip(size, row, strict=True)]
                if n * step > 1 and all(
                    abs(y) <= _NEGLIGIBLE * a for y, a in zip(row, size, strict=True)
                ):
                    break
        totals = [step * mp.fsum(column) for column in zip(*rows, strict=True)]
        if before and all(
            abs(a - b) <= _AGREEMENT * c for a, b, c in zip(totals, before, size, strict=True)
        ):
            return totals
        before, step = totals, step / 2
    raise ArithmeticError("the oracle's integral did not converge")


@cache
def _node(t, bits):
    return mp.exp(mp.pi / 2 * mp.sinh(t)), mp.pi / 2 * mp.cosh(t)


def remembered(method):
    """Computes it once for each set of parameters, arguments and precision."""
    found = {}

    def lookup(self, *arguments):
        key = type(self), *vars(self).values(), *arguments, mp.prec
        if key not in found:
            found[key] = method(self, *arguments)
        return found[key]

    return lookup


class DerivedOracle(Oracle):
    """Tails from `outer_tail`, and statistics from `expectations`.

    The family says where its mass lies. That only places nodes, so it could fail a test but not
    pass one.
    """

    digits = 72
    brief = True
    resolution = 1e-18

    @remembered
    def guide(self):
        """The family's median and about its interquartile range, to few enough bits to stay put."""
        distribution = self.family(
            **{k: float(x) for k, x in vars(self).items()}, validate_args=False
        )
        low, middle, high = map(mp.mpf, distribution.icdf([0.25, 0.5, 0.75]))
        width = mp.ldexp(1, mp.mag(high - low or 1))
        is_coarse = abs(middle) > width / 4
        return (mp.nint(middle / width * 256) * width / 256 if is_coarse else middle), width

    def lower_tail(self, x):
        return self._tail(x, x >= self.guide()[0], upper=False)

    def upper_tail(self, x):
        return self._tail(x, x >= self.guide()[0], upper=True)

    def _tail(self, x, is_above, upper):
        tail = self.outer_tail(x, is_above)
        return tail if upper == is_above else 1 - tail

    def mean(self):
        return self.guide()[0] + self._powers(1)[0]

    def variance(self):
        first, second = self._powers(2)
        return second - first**2

    def skewness(self):
        a, b, c = self._powers(3)
        return (c - 3 * a * b + 2 * a**3) / (b - a**2) ** 1.5

    def excess_kurtosis(self):
        a, b, c, d = self._powers(4)
        return (d - 4 * a * c + 6 * a**2 * b - 3 * a**4) / (b - a**2) ** 2 - 3

    @remembered
    def entropy(self):
        return self.expectations(lambda x, log_prob: [-log_prob])[0]

    @remembered
    def _powers(self, order):
        centre = self.guide()[0]
        return self.expectations(lambda x, _: [(x - centre) ** n for n in range(1, order + 1)])


class DensityOracle(DerivedOracle, InvertedOracle):
    """A subclass writes `log_prob`, and `support` unless that is the whole line."""

    @remembered
    def outer_tail(self, x, upper):
        end = self.support()[upper]
        marks = sorted(
            (m for m in self.marks() if min(x, end) < m < max(x, end)), reverse=not upper
        )
        stretches = pairwise([x, *marks, end])
        return mp.fsum(self._between(a, b, lambda *_: [1])[0] for a, b in stretches)

    def expectations(self, function):
        lower, upper = self.support()
        points = sorted({m for m in self.marks() if lower < m < upper}) or [self.guide()[0]]
        stretches = [(points[0], lower), *pairwise([*points, upper])]
        parts = (self._between(a, b, function) for a, b in stretches)
        return list(map(mp.fsum, zip(*parts, strict=True)))

    def mode(self):
        """By golden sections, so the density must have one peak."""
        lower, upper = self.support()
        middle, width = self.guide()
        with mp.extraprec(mp.prec + 60):
            a, b = max(lower, middle - 64 * width), min(upper, middle + 64 * width)
            for _ in range(int(0.75 * mp.prec)):
                left, right = b - (b - a) / mp.phi, a + (b - a) / mp.phi
                a, b = (left, b) if self.log_prob(left) < self.log_prob(right) else (a, right)
        return lower if a == lower else upper if b == upper else a

    def peak_near(self, start):
        """The mode by Newton's method on differences, which is far quicker from a good start."""
        x, step = mp.mpf(float(start)), mp.ldexp(self.guide()[1], -mp.prec // 3)
        for _ in range(3):
            behind, here, ahead = (self.log_prob(x + n * step) for n in (-1, 0, 1))
            x += step / 2 * (ahead - behind) / (2 * here - ahead - behind)
        return x

    def _between(self, start, stop, function):
        def weighted(x):
            log_prob = self.log_prob(x)
            return [y * mp.exp(max(log_prob, least)) for y in function(x, log_prob)]

        # Far in a tail the density falls by a factor of e within much less than its width.
        middle, width = self.guide()
        reach = width + abs(start - middle)
        step = mp.sign(stop - start) * min(reach, abs(stop - start)) * 2**-70
        height = self.log_prob(start + step)
        fall = (height - self.log_prob(start + 2 * step)) / abs(step)
        # mpmath would take for ever over the exponential of a double exponential.
        least = height - 10**9
        return integral(weighted, start, stop, min(reach, 1 / fall) if fall > 0 else reach)


class MassOracle(DerivedOracle):
    """A subclass writes `log_prob` and `support`. Sums are term by term, so keep them short."""

    @remembered
    def outer_tail(self, k, upper):
        return self._from(k + upper, 1 if upper else -1, lambda *_: [1])[0]

    def expectations(self, function):
        middle = mp.floor(self.guide()[0])
        parts = self._from(middle, -1, function), self._from(middle + 1, 1, function)
        return [a + b for a, b in zip(*parts, strict=True)]

    def mode(self):
        (lower, upper), k = self.support(), mp.floor(self.guide()[0])
        while k < upper and self.log_prob(k + 1) > self.log_prob(k):
            k += 1
        while k > lower and self.log_prob(k - 1) >= self.log_prob(k):
            k -= 1
        return k

    def _from(self, start, step, function):
        (lower, upper), mass = self.support(), mp.zero
        totals = [mp.zero for _ in function(start, mp.zero)]
        for k in (start + n * step for n in count()):
            if not lower <= k <= upper:
                break
            log_prob = self.log_prob(k)
            mass += (term := mp.exp(log_prob))
            if term:
                totals = [a + term * y for a, y in zip(totals, function(k, log_prob), strict=True)]
            if term <= _NEGLIGIBLE * mass and mp.isinf(upper if step > 0 else lower):
                break
        return totals
