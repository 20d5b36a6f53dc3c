from math import copysign

import gmpy2
from mpmath import mp

from tests.oracles.derived import DensityOracle, remembered, sets
from tests.oracles.mpfr import from_mpfr, to_mpfr
from tests.oracles.room import RoomyOracle
from variate.core.operations import POINTS, QUANTILES
from variate.families import NormalInverseGaussian


def _bessel_integral(y, factor):
    """The integral of exp(-y·c)·factor(c) over τ > 0, where c = cosh τ - 1, and the rule's step."""
    step = 1 / mp.sqrt(50 + 4 * y)
    with gmpy2.context(precision=mp.prec + 32):
        y_, half, total = to_mpfr(y), to_mpfr(step) / 2, 0
        # sinh(τ/2) at the midpoints, by its three-term recurrence.
        growth, sine = 2 * gmpy2.cosh(half), gmpy2.sinh(half / 2)
        before = -sine
        while True:
            c, sine, before = 2 * sine**2, growth * sine - before, sine
            total += gmpy2.exp(-y_ * c) * factor(c)
            if y_ * c > 75:
                return from_mpfr(total) * step, step


class NormalInverseGaussianOracle(RoomyOracle, DensityOracle):
    family = NormalInverseGaussian
    typical = sets(NormalInverseGaussian, (1, 2, 1.5, 0.5), (0, 0.01, 3, -2.9), (-3, 10, 40, 7))
    extreme = sets(
        NormalInverseGaussian,
        *[(0, 1, 1, 0), (0, 1, 1e-8, 3e-9), (0, 1, 1e6, 6e5), (0, 2, 5, 4.99999)],
        *[(3e-150, 1e-150, 2e150, -1e150), (0, 1, 0.1, 1e-9)],
    )
    magnitudes = {"scale": (1e-4, 1e4), "tailweight": (1e-4, 1e4), "slant": (1e-6, 1e4)}
    series = (*POINTS[2:], *QUANTILES, "median", "entropy")
    unit_powers = {"tailweight": -1, "slant": -1}
    pinned_draws = (2.3466053424525124, 2.104430282081435, 1.818644313348126)

    @classmethod
    def arranged(cls, parameters):
        small, large = sorted([abs(parameters["slant"]), parameters["tailweight"]])
        return parameters | {"tailweight": large, "slant": copysign(small, parameters["slant"])}

    def _gamma(self):
        return mp.sqrt(self.tailweight**2 - self.slant**2)

    def guide(self):
        middle = self.scale / (self._gamma() + 0.5 / self.scale)
        spread = mp.sqrt(middle + (self.slant * middle) ** 2 / (1 + self.scale * self._gamma()))
        return self.loc + self.slant * middle, spread

    def marks(self):
        middle, width = self.guide()
        widths = abs(middle - self.loc) / width
        return [self.loc] * (widths < 20) + [middle] * (widths > 1)

    def sizes(self, x):
        return [x**2, 1 + abs(x - self.loc) * self.tailweight]

    def log_density(self, x):
        radius = mp.hypot(self.scale, x - self.loc)
        bessel, _ = _bessel_integral(self.tailweight * radius, lambda c: 1 + c)
        return mp.log(self.tailweight * self.scale * bessel / (mp.pi * radius)) + self._exponent(x)

    def _exponent(self, x):
        z = x - self.loc
        return (
            self.scale * self._gamma() + self.slant * z - self.tailweight * mp.hypot(self.scale, z)
        )

    @remembered
    def outer_tail(self, x, upper):
        """Inverts the moment generating function along its path of steepest descent.

        The integrand has two poles, and the midpoint rule's error from each is known exactly.
        """
        sign = 1 if upper else -1
        point, mean = (
            mp.atan2(sign * (x - self.loc), self.scale),
            mp.asin(sign * self.slant / self.tailweight),
        )
        y = self.tailweight * mp.hypot(self.scale, x - self.loc)
        poles = point - mean, mp.pi - abs(point + mean)
        numbers = mp.sin(point), mp.sin(mean), *(2 * mp.sin(pole / 2) ** 2 for pole in poles)
        with gmpy2.context(precision=mp.prec + 32):
            p, m, near, far = map(to_mpfr, numbers)
        total, step = _bessel_integral(y, lambda c: (p - m - m * c) / ((c + near) * (c + far)))
        tail = total * mp.cos(point) / mp.pi * mp.exp(self._exponent(x))
        residues = 1, -mp.sign(point + mean) * mp.exp(2 * self.scale * self._gamma())
        for pole, residue in zip(poles, residues, strict=True):
            if pole < mp.pi / 2 and (pole < 0 or y * mp.sin(pole) < 2 * mp.pi / step):
                tail += residue / (1 + mp.exp(2 * mp.pi * pole / step))
        return tail

    def _quantile(self, direction, level):
        if level == 0.5 and self.slant == 0:
            return self.loc
        standard = type(self)(
            loc=0, scale=1, tailweight=self.tailweight * self.scale, slant=self.slant * self.scale
        )
        return self.loc + self.scale * DensityOracle._quantile(standard, direction, level)

    def _cumulant(self, order):
        def generating(s):
            return -self.scale * mp.sqrt(self.tailweight**2 - (self.slant + s * unit) ** 2)

        unit = self.tailweight - abs(self.slant)
        return mp.diff(generating, 0, order) / unit**order

    def mean(self):
        return self.loc + self._cumulant(1)

    def variance(self):
        return self._cumulant(2)

    def skewness(self):
        return self._cumulant(3) / self.variance() ** 1.5

    def excess_kurtosis(self):
        return self._cumulant(4) / self.variance() ** 2

    def mode(self):
        return self.peak_near(self.family(**{k: float(x) for k, x in vars(self).items()}).mode)
