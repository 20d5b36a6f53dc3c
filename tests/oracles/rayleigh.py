from mpmath import mp

from tests.oracles.derived import DensityOracle, sets
from tests.oracles.shared import exp, one_minus_exp
from variate.families import Rayleigh


class RayleighOracle(DensityOracle):
    """Its statistics are derived from the density. Closed forms only make an oracle faster."""

    family = Rayleigh
    typical = sets(Rayleigh, [1], [40])
    extreme = sets(Rayleigh, [1e-300], [1e300])
    magnitudes = {"scale": (1e-300, 1e300)}
    pinned_draws = (2.2071607108150233, 1.5460883092041393, 0.9942768116271088)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, x):
        return mp.log(x / self.scale**2) + self.log_sf(x)

    def log_sf(self, x):
        return -((x / self.scale) ** 2) / 2

    def lower_tail(self, x):
        return one_minus_exp(self.log_sf(x))

    def upper_tail(self, x):
        return exp(self.log_sf(x))
