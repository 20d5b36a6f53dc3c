from mpmath import mp

from tests.oracles.incomplete_beta import beta_tail, log_beta
from tests.oracles.inversion import InvertedOracle
from tests.oracles.room import RoomyOracle
from variate.families.continuous.beta import Beta


def _sets(*pairs):
    return tuple({"concentration1": float(a), "concentration0": float(b)} for a, b in pairs)


class BetaOracle(RoomyOracle, InvertedOracle):
    family = Beta
    typical = _sets((2.5, 4), (0.6, 0.75), (300, 700))
    extreme = _sets((1e-3, 1e-3), (1, 1), (3, 5e11))
    slow = _sets(
        *((4e-4, 4e-4), (1e-3, 1e6), (1e6, 1e6), (1e6, 101), (3.5, 1), (2, 2), (1, 0.5)),
        *((1, 2.5), (1e6, 0.03), (1.001, 0.999)),
        *((12, 15), (1e-12, 2), (1e-20, 1e-25), (3e14, 40), (0.5, 1e40), (1e7, 3e14)),
    )
    pinned_draws = (0.6206814257430711, 0.6415794528103743, 0.32528742866693533)

    @property
    def shapes(self):
        return self.concentration1, self.concentration0

    def support(self):
        return mp.zero, mp.one

    def sizes(self, x):
        return [x]

    def log_density(self, x):
        a, b = self.shapes
        log_y = mp.log1p(-x) if x < 0.5 else mp.log(1 - x)
        return (a - 1) * mp.log(x) + (b - 1) * log_y - log_beta(a, b)

    def lower_tail(self, x):
        return beta_tail(*self.shapes, x, 1 - x)

    def upper_tail(self, x):
        return beta_tail(*reversed(self.shapes), 1 - x, x)

    def mean(self):
        return self.concentration1 / sum(self.shapes)

    def variance(self):
        a, b = self.shapes
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def skewness(self):
        a, b = self.shapes
        return 2 * (b - a) * mp.sqrt(a + b + 1) / ((a + b + 2) * mp.sqrt(a * b))

    def excess_kurtosis(self):
        a, b = self.shapes
        top = (a - b) ** 2 * (a + b + 1) - a * b * (a + b + 2)
        return 6 * top / (a * b * (a + b + 2) * (a + b + 3))

    def mode(self):
        a, b = self.shapes
        # The nearest doubles choose the case, so that a difference does not straddle a jump.
        if max(float(a), float(b)) > 1:
            return max(a - 1, 0) / (max(a - 1, 0) + max(b - 1, 0))
        return mp.nan if float(a) == float(b) == 1 else mp.mpf(float(a) == 1)

    def entropy(self):
        a, b = self.shapes
        pulls = (a - 1) * mp.digamma(a) + (b - 1) * mp.digamma(b)
        return log_beta(a, b) - pulls + (a + b - 2) * mp.digamma(a + b)
