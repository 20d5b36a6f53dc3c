from mpmath import mp

from tests.oracles.derived import DensityOracle, sets
from tests.oracles.mills import mills_ratio, normal_sf
from tests.oracles.room import RoomyOracle
from variate import ExponentiallyModifiedNormal


class ExponentiallyModifiedNormalOracle(RoomyOracle, DensityOracle):
    family = ExponentiallyModifiedNormal
    typical = sets(family, (0, 1, 0.5), (-3.25, 0.02, 200), (400, 17, 0.004))
    # scipy has given NaN, 0 and negative tails once scale·rate is 40 or more.
    extreme = sets(family, (0, 1, 40), (0, 1, 1e11), (0, 1e-9, 1), (1e9, 0.5, 3))
    magnitudes = {"loc": (1e-12, 1e12), "scale": (1e-12, 1e12), "rate": (1e-12, 1e12)}
    series = ("entropy",)
    pinned_draws = (1.495770364247011, 2.6439619498577227, 3.3679959374016306)

    def sizes(self, x):
        return [x, ((x - self.loc) / self.scale) ** 2, (self.scale * self.rate) ** 3]

    def marks(self):
        return [self.loc, self.loc + 10 * self.scale]

    def _tilted(self, x):
        z, k = (x - self.loc) / self.scale, self.scale * self.rate
        return mp.exp(k**2 / 2 - k * z) * normal_sf(k - z)

    def log_density(self, x):
        return mp.log(self.rate * self._tilted(x))

    def lower_tail(self, x):
        return normal_sf((self.loc - x) / self.scale) - self._tilted(x)

    def upper_tail(self, x):
        return normal_sf((x - self.loc) / self.scale) + self._tilted(x)

    def mean(self):
        return self.loc + 1 / self.rate

    def variance(self):
        return self.scale**2 + self.rate**-2

    def skewness(self):
        return 2 * self.rate**-3 / self.variance() ** 1.5

    def excess_kurtosis(self):
        return 6 * self.rate**-4 / self.variance() ** 2

    def mode(self):
        """Where the density is that of the normal part."""
        k = self.scale * self.rate

        def misfit(b):
            return mp.log(k * (mills_ratio(b) if b > 0 else normal_sf(b) / mp.npdf(b)))

        with mp.extraprec(3 * abs(mp.mag(k))):
            start = k if k > 0.3 else -mp.sqrt(-2 * mp.log(2.5 * k))
            return self.loc + self.scale * (k - mp.findroot(misfit, (start, start - 0.1)))
