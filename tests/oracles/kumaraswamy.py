from mpmath import mp

from tests.oracles.moments import RawMomentsOracle
from variate.families.continuous.kumaraswamy import Kumaraswamy

# Enough digits to resolve 1e-600 next to 1.
_roomy = mp.extraprec(2400)


def _pair(a, b):
    return {"concentration1": a, "concentration0": b}


def _log1mexp(x):
    return mp.log1p(-mp.exp(x)) if x < -1 else mp.log(-mp.expm1(x))


class KumaraswamyOracle(RawMomentsOracle):
    family = Kumaraswamy
    typical = (_pair(2.5, 4.0), _pair(0.5, 0.7), _pair(1.0, 3.0), _pair(6.0, 1.0))
    extreme = (
        *(_pair(a, b) for a in (1e-3, 1e6) for b in (1e-3, 1e6)),
        _pair(1.0, 1.0),
        _pair(0.1, 30.0),
    )
    slow = (
        *(_pair(a, b) for a in (1e-12, 0.02, 1 + 2**-30, 1e15) for b in (1e-12, 2.0, 1e15)),
        _pair(1.0, 0.5),
        _pair(400.0, 1e30),
    )
    pinned_draws = (0.7304907001998437, 0.5818939975626156, 0.42281163545567096)

    def support(self):
        return mp.zero, mp.one

    @_roomy
    def log_prob(self, x):
        a, b = self.concentration1, self.concentration0
        return mp.log(a * b) + (a - 1) * mp.log(x) + (b - 1) * _log1mexp(a * mp.log(x))

    prob = _roomy(RawMomentsOracle.prob)

    def log_sf(self, x):
        return self.concentration0 * _log1mexp(self.concentration1 * mp.log(x))

    def lower_tail(self, x):
        return -mp.expm1(self.log_sf(x))

    def upper_tail(self, x):
        return mp.exp(self.log_sf(x))

    @_roomy
    def icdf(self, p):
        return self.isf(1 - p)

    @_roomy
    def isf(self, q):
        return mp.exp(_log1mexp(mp.log(q) / self.concentration0) / self.concentration1)

    @mp.extraprec(400)
    def raw_moments(self):
        a, b = self.concentration1, self.concentration0
        return [b * mp.beta(1 + k / a, b) for k in range(1, 5)]

    def mode(self):
        a, b = self.concentration1, self.concentration0
        if a > 1 and b > 1:
            return ((a - 1) / (a * b - 1)) ** (1 / a)
        return mp.nan if a == b == 1 else mp.zero if a < 1 or b > 1 else mp.one

    def entropy(self):
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * mp.harmonic(b) - mp.log(a * b)
