from mpmath import mp

from tests.oracles.shared import ANY_SIZE, RawMoments
from variate.families.continuous.lomax import Lomax


class LomaxOracle(RawMoments):
    family = Lomax
    digits = 1100
    typical = (
        {"scale": 1.0, "alpha": 2.0},
        {"scale": 0.7, "alpha": 0.4},
        {"scale": 250.0, "alpha": 7.5},
    )
    extreme = ({"scale": 1e-300, "alpha": 1e-3}, {"scale": 1e200, "alpha": 1e180})
    slow = (
        *({"scale": 3.0, "alpha": alpha} for alpha in (1e-305, 1e-12, 1.0, 3.0, 4.0, 1e6, 1e300)),
        *({"scale": 3.0, "alpha": order + 2.0**-40} for order in (1, 2, 3, 4)),
        {"scale": 5e-324, "alpha": 2.5},
        {"scale": 1e308, "alpha": 6.0},
    )
    magnitudes = {"scale": ANY_SIZE, "alpha": ANY_SIZE}
    pinned_draws = (2.380046953077095, 0.8177459871693393, 0.28036679379599216)

    def support(self):
        return mp.zero, mp.inf

    def log_prob(self, x):
        return mp.log(self.alpha / self.scale) - (self.alpha + 1) * mp.log1p(x / self.scale)

    def lower_tail(self, x):
        return -mp.expm1(-self.alpha * mp.log1p(x / self.scale))

    def upper_tail(self, x):
        return mp.exp(-self.alpha * mp.log1p(x / self.scale))

    def icdf(self, p):
        return self.scale * mp.expm1(-mp.log1p(-p) / self.alpha)

    def isf(self, q):
        return self.scale * mp.expm1(-mp.log(q) / self.alpha)

    def raw(self, order):
        if self.alpha <= order:
            return mp.inf
        return mp.fprod(j / (self.alpha - j) for j in range(1, order + 1))

    def mode(self):
        return mp.zero

    def entropy(self):
        return mp.log(self.scale / self.alpha) + 1 + 1 / self.alpha
