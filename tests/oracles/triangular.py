from mpmath import mp

from tests.oracles.three_point import ThreePointOracle
from variate import Triangular


class TriangularOracle(ThreePointOracle):
    family = Triangular
    digits = 1100
    pinned_draws = (2.275308959671926, 1.6524576260527946, 1.0868843563796229)

    def marks(self):
        return [self.peak]

    def log_prob(self, x):
        end = self.low if x < self.peak else self.high
        return mp.log(2 * (x - end) / (self.peak - end) / self.scale)

    def _beyond(self, x, end):
        return (x - end) ** 2 / abs(self.peak - end) / self.scale

    def lower_tail(self, x):
        return self._beyond(x, self.low) if x < self.peak else 1 - self._beyond(x, self.high)

    def upper_tail(self, x):
        return 1 - self._beyond(x, self.low) if x < self.peak else self._beyond(x, self.high)

    def icdf(self, p):
        if p * self.scale < self.peak - self.low:
            return self.low + mp.sqrt(p * self.scale * (self.peak - self.low))
        return self.high - mp.sqrt((1 - p) * self.scale * (self.high - self.peak))

    def isf(self, q):
        return self.icdf(1 - q)

    def raw(self, order):
        c = (self.peak - self.low) / self.scale
        return 2 * mp.fsum(c**n for n in range(order + 1)) / ((order + 1) * (order + 2))

    def entropy(self):
        return 0.5 + mp.log(self.scale / 2)
