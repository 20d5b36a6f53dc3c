from mpmath import mp

from tests.oracles.beta import BetaOracle
from tests.oracles.incomplete_beta import beta_tail, log_beta
from tests.oracles.room import EdgedOracle
from tests.oracles.three_point import ThreePointOracle
from variate import Pert


class PertOracle(EdgedOracle, ThreePointOracle):
    family = Pert
    edges = ("low", "high")
    pinned_draws = (1.9004967240764465, 1.9736386044998575, 0.9802266789098386)

    def sizes(self, x):
        return [x / self.scale, (x - self.low) / self.scale, (self.high - x) / self.scale]

    def _shapes(self):
        a = 1 + 4 * (self.peak - self.low) / self.scale
        return a, 6 - a

    def _shares(self, x):
        return (x - self.low) / self.scale, (self.high - x) / self.scale

    def log_density(self, x):
        (a, b), (gone, left) = self._shapes(), self._shares(x)
        return (a - 1) * mp.log(gone) + (b - 1) * mp.log(left) - log_beta(a, b) - mp.log(self.scale)

    def lower_tail(self, x):
        return beta_tail(*self._shapes(), *self._shares(x))

    def upper_tail(self, x):
        return beta_tail(*self._shapes()[::-1], *self._shares(x)[::-1])

    def _quantile(self, p, q):
        a, b = self._shapes()
        end, width, shapes = (
            (self.low, self.scale, (a, b)) if p < q else (self.high, -self.scale, (b, a))
        )
        share = BetaOracle(concentration1=shapes[0], concentration0=shapes[1]).icdf(min(p, q))
        return mp.fadd(end, width * share, prec=mp.prec + 2000)

    def icdf(self, p):
        return self._quantile(p, 1 - p)

    def isf(self, q):
        return self._quantile(1 - q, q)

    def raw(self, order):
        return mp.rf(self._shapes()[0], order) / mp.rf(6, order)

    def entropy(self):
        a, b = self._shapes()
        return BetaOracle(concentration1=a, concentration0=b).entropy() + mp.log(self.scale)
