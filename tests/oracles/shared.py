"""Parts that several oracles have in common."""

from mpmath import mp

from tests.oracles.base import Oracle

ANY_SIZE = (1e-308, 1e308)
ANY_PLACE = {"loc": ANY_SIZE, "scale": ANY_SIZE}
_FAR = mp.mpf(2) ** 5000


class LocationScaleOracle(Oracle):
    """The parameter sets of a family that has a location and a scale alone."""

    digits = 1100
    typical = (
        {"loc": 0.0, "scale": 1.0},
        {"loc": -3.25, "scale": 0.02},
        {"loc": 40.0, "scale": 17.0},
    )
    extreme = ({"loc": 0.0, "scale": 1e-308}, {"loc": -1.25e308, "scale": 1e308})
    slow = (
        {"loc": 0.0, "scale": 1e-320},
        {"loc": 1e-200, "scale": 1e-205},
        {"loc": 1e15, "scale": 0.5},
        {"loc": 1.0, "scale": 1e160},
        {"loc": 1.7e308, "scale": 4e305},
    )
    magnitudes = ANY_PLACE


class RawMoments(Oracle):
    """Statistics from `raw(order)`, the moments of (X - loc) / scale, infinite if they diverge."""

    loc = 0

    def placed(self, z):
        # Far past the doubles, z only keeps its direction, so that a difference still sees loc.
        if mp.isfinite(z) and abs(z) > _FAR:
            z = mp.sign(z) * _FAR * (1 + mp.log(abs(z) / _FAR))
        return mp.fadd(self.loc, self.scale * z, prec=mp.prec + 10_000)

    def mean(self):
        return self.placed(self.raw(1))

    def variance(self):
        return self.scale**2 * self._central(2) if mp.isfinite(self.raw(2)) else mp.inf

    def skewness(self):
        return self._standardised(3)

    def excess_kurtosis(self):
        return self._standardised(4) - 3

    def _standardised(self, order):
        exists = mp.isfinite(self.raw(order))
        return self._central(order) / mp.sqrt(self._central(2)) ** order if exists else mp.nan

    def _central(self, order):
        mean = self.raw(1)
        return sum(
            mp.binomial(order, j) * self.raw(j) * (-mean) ** (order - j) for j in range(order + 1)
        )


def exp(x):
    """`mp.exp`, levelled off far past the range of doubles, where mpmath would take for ever."""
    return mp.exp(max(min(x, 10**5), -(10**5)))


def one_minus_exp(x):
    return -mp.expm1(max(x, -(10**5)))
