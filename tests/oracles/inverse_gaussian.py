from mpmath import mp

from tests.oracles.derived import DensityOracle, sets
from tests.oracles.mills import mills_ratio, normal_sf
from tests.oracles.room import RoomyOracle
from variate import InverseGaussian


class InverseGaussianOracle(RoomyOracle, DensityOracle):
    family = InverseGaussian
    typical = sets(InverseGaussian, (1, 3), (40, 0.5), (0.02, 3))
    # scipy's tails have been NaN for a narrow one, where exp(2·concentration / loc) overflows.
    extreme = sets(InverseGaussian, (1e-9, 1), (1e12, 1), (1e-200, 3e-200))
    magnitudes = {"loc": (1e-10, 1e10), "concentration": (1e-10, 1e10)}
    unit_powers = {"concentration": 1}
    pinned_draws = (0.46569420909423914, 1.3461966923592046, 1.1747948643334873)

    def support(self):
        return mp.zero, mp.inf

    def sizes(self, x):
        return [(x / self.loc) ** 2, (self.concentration / self.loc) ** 2]

    def log_density(self, x):
        mean, shape = self.loc, self.concentration
        return (mp.log(shape / (2 * mp.pi * x**3)) - shape * (x / mean - 1) ** 2 / x) / 2

    def _terms(self, x):
        root, ratio = mp.sqrt(self.concentration / x), x / self.loc
        return root * (ratio - 1), mills_ratio(root * (ratio + 1))

    def lower_tail(self, x):
        a, reflected = self._terms(x)
        return normal_sf(-a) + mp.npdf(a) * reflected

    def upper_tail(self, x):
        a, reflected = self._terms(x)
        return mp.npdf(a) * (mills_ratio(a) - reflected) if a > 0 else 1 - self.lower_tail(x)

    def mean(self):
        return self.loc

    def variance(self):
        return self.loc**3 / self.concentration

    def skewness(self):
        return 3 * mp.sqrt(self.loc / self.concentration)

    def excess_kurtosis(self):
        return 15 * self.loc / self.concentration

    def entropy(self):
        t = 2 * self.concentration / self.loc
        return mp.log(2 * mp.pi * mp.e * self.variance()) / 2 - 1.5 * mp.exp(t) * mp.e1(t)

    def mode(self):
        r = 1.5 * self.loc / self.concentration
        with mp.extraprec(400):
            return self.loc * (mp.sqrt(1 + r**2) - r)
