"""What the oracles of counts on a finite range share."""

from mpmath import mp

from tests.oracles.derived import MassOracle, remembered


def log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


class FiniteCountOracle(MassOracle):
    """A subclass writes `log_prob`, `support`, `ratio` of P(k + 1) to P(k), and `has_one_peak`."""

    series = ("entropy",)
    digits = 90

    def skewness(self):
        return super().skewness() if len(set(self.support())) > 1 else mp.nan

    def excess_kurtosis(self):
        return super().excess_kurtosis() if len(set(self.support())) > 1 else mp.nan

    def _masses(self, k, step):
        lower, upper = self.support()
        mass = first = mp.exp(self.log_prob(k)) if lower <= k <= upper else 0
        while mass:
            yield k, mass
            if not lower <= k + step <= upper or (self.has_one_peak() and mass < 1e-60 * first):
                return
            mass = mass * self.ratio(k) if step > 0 else mass / self.ratio(k - 1)
            k += step

    @remembered
    def outer_tail(self, k, upper):
        return mp.fsum(mass for _, mass in self._masses(k + upper, 1 if upper else -1))

    def _from(self, start, step, function):
        rows = [[p * y for y in function(k, mp.log(p))] for k, p in self._masses(start, step)]
        return [mp.fsum(row[n] for row in rows) for n in range(len(function(start, mp.zero)))]

    def mode(self):
        (lower, upper), k = self.support(), mp.floor(self.guide()[0])
        if not self.has_one_peak():
            return upper if self.log_prob(upper) > self.log_prob(lower) + 1e-60 else lower
        while k < upper and self.ratio(k) > 1:
            k += 1
        while k > lower and self.ratio(k - 1) <= 1:
            k -= 1
        return k
