from mpmath import mp

from tests.oracles import noncentral_gamma
from tests.oracles.derived import DensityOracle, remembered, sets
from tests.oracles.room import RoomyOracle
from variate.families import Rice


class RiceOracle(RoomyOracle, DensityOracle):
    family = Rice
    typical = sets(Rice, (3, 1.5), (0.01, 0.02), (400, 40))
    extreme = sets(Rice, (0, 2), (3e-200, 1e-200))
    magnitudes = {"distance": (1e-6, 30), "scale": (0.3, 1e6)}
    series = ("entropy",)
    unit_powers = {"distance": 1}
    pinned_draws = (5.5111468728332955, 3.822185712122411, 2.9766669143487503)

    def support(self):
        return mp.zero, mp.inf

    def guide(self):
        # The family cannot guide a difference that steps below a distance of 0.
        return mp.fadd(mp.hypot(self.distance, self.scale), 0, prec=10), self.scale

    def sizes(self, x):
        return [self._energy(x)]

    def _energy(self, x):
        return (x / self.scale) ** 2 / 2

    def log_density(self, x):
        bessel = mp.besseli(0, x * self.distance / self.scale**2)
        return mp.log(x * bessel / self.scale**2) - self._energy(x) - self._energy(self.distance)

    def _tail(self, x, is_above, upper):
        return noncentral_gamma.tail(mp.one, self._energy(self.distance), self._energy(x), upper)

    @remembered
    def _powers(self, order):
        centre, m = self.guide()[0], self._energy(self.distance)
        raw = [
            (mp.sqrt(2) * self.scale) ** n * mp.gamma(1 + n / 2) * mp.hyp1f1(-n / 2, 1, -m)
            for n in range(order + 1)
        ]
        return [
            mp.fsum(mp.binomial(n, j) * raw[j] * (-centre) ** (n - j) for j in range(n + 1))
            for n in range(1, order + 1)
        ]

    def mode(self):
        b = self.distance / self.scale
        start = mp.sqrt(1 + b**2)

        def score(z):
            return 1 / z - z + b * mp.besseli(1, b * z) / mp.besseli(0, b * z)

        return self.scale * mp.findroot(score, (start, start - 0.01))
