from mpmath import mp

from tests.oracles.derived import DensityOracle, sets
from tests.oracles.room import RoomyOracle
from tests.oracles.shared import exp, one_minus_exp
from variate import Gompertz


class GompertzOracle(RoomyOracle, DensityOracle):
    family = Gompertz
    typical = sets(Gompertz, (0.2, 1), (1, 40), (6, 0.03))
    # scipy's entropy has overflowed from a concentration of 700 on.
    extreme = sets(Gompertz, (1e10, 1), (1e-30, 1e-100), (2.9, 1e100))
    magnitudes = {"concentration": (1e-12, 1e12), "rate": (1e-300, 1e300)}
    integrals = ("variance", "stddev", "skewness", "excess_kurtosis")
    pinned_draws = (2.5786167629267505, 1.9424717659631392, 1.2445769673829863)

    def support(self):
        return mp.zero, mp.inf

    def sizes(self, x):
        return [self.rate * x]

    def _hazard(self, x):
        return self.concentration * mp.expm1(min(self.rate * x, 2000 + mp.log(x * self.rate + 1)))

    def log_density(self, x):
        return mp.log(self.concentration * self.rate) + self.rate * x - self._hazard(x)

    def lower_tail(self, x):
        return one_minus_exp(-self._hazard(x))

    def upper_tail(self, x):
        return exp(-self._hazard(x))

    def log_sf(self, x):
        return -self._hazard(x)

    def icdf(self, p):
        return mp.log1p(-mp.log1p(-p) / self.concentration) / self.rate

    def isf(self, q):
        return mp.log1p(-mp.log(q) / self.concentration) / self.rate

    def entropy(self):
        c = self.concentration
        return 1 - mp.log(c * self.rate) - mp.exp(c) * mp.e1(c)

    def mode(self):
        return max(-mp.log(self.concentration), 0) / self.rate
