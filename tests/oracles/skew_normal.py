from functools import cache

from mpmath import mp

from tests.oracles.derived import DensityOracle, integral, remembered, sets
from tests.oracles.normal import standard_cdf
from tests.oracles.room import RoomyOracle
from variate.families import SkewNormal


@cache
@mp.workdps(30)
def _scaled_wedge(h, a):
    """Owen's integral from a on, over its first exponential, and its derivatives in h and in a.

    It varies slowly, so a tangent serves all the differences about one point.
    """

    def integrand(s):
        term = mp.exp(-(h**2) * s * (a + s / 2)) / (spread := 1 + (a + s) ** 2)
        return [term, -term * h * s * (2 * a + s), -term * (h**2 * s + 2 * (a + s) / spread)]

    return integral(integrand, mp.zero, mp.inf, 1 / (h + h**2 * a + 1 / (1 + a)))


class SkewNormalOracle(RoomyOracle, DensityOracle):
    family = SkewNormal
    typical = sets(SkewNormal, (0, 1, 3), (-3.25, 0.02, -0.6), (40, 17, 12))
    # Boost's lower tail has cancelled to 0 at slant 1, and its quantile has been 1e142 at 500.
    extreme = sets(SkewNormal, (0, 1, 1), (0, 1, 500), (1e9, 0.5, -1e6), (1e-290, 1e-290, 1e-5))
    magnitudes = {"loc": (1e-9, 1e9), "scale": (1e-9, 1e9), "slant": (1e-9, 1e8)}
    series = ("entropy",)
    pinned_draws = (1.7593357462002317, 0.3643458802778129, -0.04762708032953098)

    def sizes(self, x):
        z = (x - self.loc) / self.scale
        # On the long side, the slant moves the answer by about this share.
        share = mp.exp(-(min(max(self.slant * z, 0), 40) ** 2) / 2)
        return [x, z**2, self.slant**2, share]

    def marks(self):
        return [self.loc]

    def log_density(self, x):
        z = (x - self.loc) / self.scale
        w = self.slant * z
        log_share = mp.log(standard_cdf(w)) if w < 0 else mp.log1p(-standard_cdf(-w))
        return mp.log(2 * mp.npdf(z) / self.scale) + log_share

    def lower_tail(self, x):
        return self._standard_cdf((x - self.loc) / self.scale, self.slant)

    def upper_tail(self, x):
        return self._standard_cdf((self.loc - x) / self.scale, -self.slant)

    def _standard_cdf(self, z, a):
        wedge = self._wedge(abs(z), abs(a))
        if a < 0:
            return 2 * standard_cdf(z) - wedge if z < 0 else 1 - wedge
        return wedge if z < 0 else 2 * standard_cdf(z) - 1 + wedge

    @remembered
    def _wedge(self, h, a):
        """The lower tail at -h for the slant a ≥ 0: from the tail at 0, or as Owen's integral."""
        if h * max(a, 1) < 1e-3:
            # Integrate the product of the Taylor series of φ(t) and of Φ(a·t).
            terms = [(-0.5) ** n / mp.factorial(n) for n in range(8)]
            odd = mp.fsum(
                b
                * c
                * h ** (2 * m + 1)
                * (a * h) ** (2 * n + 1)
                / (2 * n + 1)
                / (2 * m + 2 * n + 2)
                for m, b in enumerate(terms)
                for n, c in enumerate(terms)
            )
            return (mp.atan2(1, a) + odd) / mp.pi - mp.erf(h / mp.sqrt(2)) / 2

        near_h, near_a = (mp.fadd(x, 0, prec=64) for x in (h, a))
        area, in_h, in_a = _scaled_wedge(near_h, near_a)
        area += in_h * (h - near_h) + in_a * (a - near_a)
        return area * mp.exp(-(h**2) * (1 + a**2) / 2) / mp.pi

    def _shift(self):
        return self.slant * mp.sqrt(2 / mp.pi / (1 + self.slant**2))

    def mean(self):
        return self.loc + self.scale * self._shift()

    def variance(self):
        return self.scale**2 * (1 - self._shift() ** 2)

    def skewness(self):
        return (4 - mp.pi) / 2 * self._shift() ** 3 / (1 - self._shift() ** 2) ** 1.5

    def excess_kurtosis(self):
        return 2 * (mp.pi - 3) * self._shift() ** 4 / (1 - self._shift() ** 2) ** 2

    def mode(self):
        a = self.slant

        def balance(w):
            return mp.log(a**2 * mp.npdf(mp.exp(w)) / mp.ncdf(mp.exp(w))) - w

        start = mp.log(mp.log1p(a**2)) / (2 if abs(a) > 1 else 1)
        return self.loc + (
            self.scale * mp.exp(mp.findroot(balance, (start, start + 0.1))) / a if a else 0
        )
