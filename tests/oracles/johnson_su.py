from functools import cache

from mpmath import mp

from tests.oracles.derived import integral, sets
from tests.oracles.normal import standard_cdf, standard_quantile
from tests.oracles.shared import RawMoments
from variate import JohnsonSu


class JohnsonSuOracle(RawMoments):
    family = JohnsonSu
    digits = 1100
    brief = True
    typical = sets(JohnsonSu, (0, 1, -0.5, 1.2), (-3.25, 0.02, 2, 0.7), (40, 17, 1, 6))
    extreme = sets(
        JohnsonSu, (0, 1, 0, 1e6), (1, 1e-9, -30, 1), (1e9, 0.5, 1e-6, 0.1), (0, 1, -3, 0.2)
    )
    magnitudes = {
        "loc": (1e-300, 1e300),
        "scale": (1e-300, 1e300),
        "gamma": (1e-6, 1e3),
        "delta": (1e-3, 1e6),
    }
    series = ("entropy",)
    pinned_draws = (2.2416754139956963, 0.9524392203027869, 0.18493491031342868)

    @classmethod
    def digits_for(cls, inputs):
        # A difference must see gamma move the moments by a share of exp(-1/delta²) or so.
        return max(super().digits_for(inputs), int(min(3 / inputs["delta"] ** 2, 6000)))

    def marks(self):
        return [self.loc]

    def _normal(self, x):
        return self.gamma + self.delta * mp.asinh((x - self.loc) / self.scale)

    def log_prob(self, x):
        return mp.log(self.delta * mp.npdf(self._normal(x)) / mp.hypot(self.scale, x - self.loc))

    def lower_tail(self, x):
        return standard_cdf(self._normal(x))

    def upper_tail(self, x):
        return standard_cdf(-self._normal(x))

    def icdf(self, p):
        return self.placed(mp.sinh((standard_quantile(p) - self.gamma) / self.delta))

    def isf(self, q):
        return self.placed(mp.sinh((-standard_quantile(q) - self.gamma) / self.delta))

    def median(self):
        return self.placed(mp.sinh(-self.gamma / self.delta))

    def raw(self, order):
        """The binomial expansion of sinh, whose terms are log-normal moments."""
        powers = [(j, (order - 2 * j) / self.delta) for j in range(order + 1)]
        terms = (
            (-1) ** j * mp.binomial(order, j) * mp.exp(t**2 / 2 - t * self.gamma) for j, t in powers
        )
        return mp.fsum(terms) / 2**order

    def mode(self):
        def balance(t):
            return self.delta * (self.gamma + self.delta * t) + mp.tanh(t)

        t = -self.gamma / (self.delta + 1 / self.delta)
        # The function is concave on the side of the root, so Newton's method rises to it.
        while abs(step := balance(t) / (self.delta**2 + mp.sech(t) ** 2)) > mp.eps**0.75 * abs(t):
            t -= step
        return self.placed(mp.sinh(t))

    def entropy(self):
        mean, in_gamma, in_delta = _mean_log_cosh(
            *(near := [mp.fadd(x, 0, prec=64) for x in (self.gamma, self.delta)])
        )
        mean += in_gamma * (self.gamma - near[0]) + in_delta * (self.delta - near[1])
        return mp.log(self.scale / self.delta * mp.sqrt(2 * mp.pi * mp.e)) + mean


@cache
@mp.workdps(40)
def _mean_log_cosh(gamma, delta):
    """E[log cosh((Z - gamma) / delta)] and its derivatives, for a tangent."""

    def terms(z):
        t = (z - gamma) / delta
        return [
            mp.npdf(z) * y
            for y in (mp.log(mp.cosh(t)), -mp.tanh(t) / delta, -t * mp.tanh(t) / delta)
        ]

    low, high = sorted([gamma, mp.zero])
    stretches = [(low, -mp.inf), (high, mp.inf), *[(mp.zero, gamma)] * bool(gamma)]
    return list(map(mp.fsum, zip(*(integral(terms, a, b, 1) for a, b in stretches), strict=True)))
