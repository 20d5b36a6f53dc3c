from functools import cache

from mpmath import mp

from tests.oracles.generalized_pareto import Bent
from tests.oracles.gumbel import GumbelTails
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValue


@cache
def _gamma_taylor(n, precision):
    """The coefficient of x^n in Γ(1 - x)."""
    if n == 0:
        return mp.one
    zetas = [mp.euler, *map(mp.zeta, range(2, n + 1))]
    return mp.fdot(zetas, [_gamma_taylor(j, precision) for j in reversed(range(n))]) / n


class GeneralizedExtremeValueOracle(GumbelTails, Bent):
    family = GeneralizedExtremeValue
    pinned_draws = (2.7858238763445824, 1.088301681271302, 0.060387222834449555)

    def support(self):
        xi = self.concentration
        return self.end() if xi > 0 else -mp.inf, self.end() if xi < 0 else mp.inf

    def log_prob(self, x):
        return -(1 + self.concentration) * self.reduced(x) - self.intensity(x) - mp.log(self.scale)

    def icdf(self, p):
        return self.restored(-mp.log(-mp.log(p)))

    def isf(self, q):
        return self.restored(-mp.log(-mp.log1p(-q)))

    def raw(self, order):
        xi = self.concentration
        if order * xi >= 1:
            return mp.inf
        weights = [(-1) ** (order - j) * mp.binomial(order, j) for j in range(order + 1)]
        if abs(xi) > 1e-50:
            return sum(w * mp.gamma(1 - j * xi) for j, w in enumerate(weights)) / xi**order
        return sum(
            _gamma_taylor(n, mp.prec)
            * xi ** (n - order)
            * mp.fdot(weights, [j**n for j in range(5)])
            for n in range(order, order + 4)
        )

    def mode(self):
        xi = self.concentration
        return self.restored(-mp.log1p(xi)) if xi > -1 else self.end()

    def entropy(self):
        return mp.log(self.scale) + mp.euler * (self.concentration + 1) + 1
