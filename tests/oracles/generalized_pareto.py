from mpmath import mp

from tests.oracles.shared import ANY_PLACE, RawMoments
from variate.families.continuous.generalized_pareto import GeneralizedPareto


def shapes(*values):
    return tuple({"loc": 0.0, "scale": 3.0, "concentration": xi} for xi in values)


class Bent(RawMoments):
    """loc + scale·(exp(ξ·H) - 1) / ξ."""

    digits = 1100
    typical = (
        {"loc": 0.0, "scale": 1.0, "concentration": 0.125},
        {"loc": -3.25, "scale": 0.5, "concentration": -0.25},
        {"loc": 40.0, "scale": 17.0, "concentration": 0.0},
    )
    extreme = (*shapes(4e-9, -1.0, 1e6), {"loc": -3.0, "scale": 1.0, "concentration": -0.3})
    slow = (
        *shapes(1e-200, -1e-30, 2e-5, -0.01, 0.12, 0.25, 1 / 3, 0.5, 1.0, 2.5, 1e3, 1e30),
        *shapes(-0.49, -0.5, -0.51, -1 + 1e-9, -2.5, -9.9, -150.0, -500.0, -1e6, -1e30),
        *shapes(*(1 / order - 2.0**-40 for order in (1, 2, 3, 4))),
        {"loc": 1.0, "scale": 1.0, "concentration": 1.0},
        {"loc": 0.0, "scale": 1e-308, "concentration": 0.2},
        {"loc": -1.25e308, "scale": 1e308, "concentration": -0.4},
        {"loc": 1e15, "scale": 0.5, "concentration": 0.1},
    )
    magnitudes = ANY_PLACE | {"concentration": (1e-30, 1e9)}

    def end(self):
        return self.loc - self.scale / self.concentration

    def reduced(self, x):
        z, xi = (x - self.loc) / self.scale, self.concentration
        return mp.log1p(xi * z) / xi if xi else z

    def restored(self, h):
        xi = self.concentration
        return self.placed(mp.expm1(xi * h) / xi if xi else h)


class GeneralizedParetoOracle(Bent):
    family = GeneralizedPareto
    pinned_draws = (2.8472754937832234, 1.289092458666174, 0.5098829689722475)

    def support(self):
        return self.loc, self.end() if self.concentration < 0 else mp.inf

    def log_prob(self, x):
        return -(1 + self.concentration) * self.reduced(x) - mp.log(self.scale)

    def lower_tail(self, x):
        return -mp.expm1(-self.reduced(x))

    def upper_tail(self, x):
        return mp.exp(-self.reduced(x))

    def icdf(self, p):
        return self.restored(-mp.log1p(-p))

    def isf(self, q):
        return self.restored(-mp.log(q))

    def raw(self, order):
        if order * self.concentration >= 1:
            return mp.inf
        return mp.fprod(j / (1 - j * self.concentration) for j in range(1, order + 1))

    def mode(self):
        if self.concentration == -1:
            return mp.nan
        return self.loc if self.concentration > -1 else self.end()

    def entropy(self):
        return mp.log(self.scale) + self.concentration + 1
