from functools import cache

from mpmath import mp

from tests.oracles.derived import DensityOracle, integral, remembered, sets
from tests.oracles.room import RoomyOracle
from variate.families import VonMises


@cache
def _constant(kappa, bits):
    return mp.log(2 * mp.pi * mp.besseli(0, kappa)) - kappa


@cache
def _coefficients(kappa, bits):
    """I_n(κ) / I_0(κ) from n = 1 on, by the backward recurrence of their ratios."""
    ratios, found = [mp.zero], [mp.one]
    for n in range(int(kappa) + bits // 3, 0, -1):
        ratios.append(1 / (2 * n / kappa + ratios[-1]))
    while len(ratios) > 1 and found[-1] > mp.eps:
        found.append(found[-1] * ratios.pop())
    return found[1:]


class VonMisesOracle(RoomyOracle, DensityOracle):
    family = VonMises
    typical = sets(VonMises, (0.25, 2), (-2, 0.1), (7, 17))
    # SciPy's CDF is a normal approximation from 50 on.
    extreme = sets(VonMises, (0, 1e-9), (0, 60))
    magnitudes = {"loc": (1e-6, 1e6), "concentration": (1e-9, 1e4)}
    is_unitless = True
    pinned_draws = (0.2822442679933238, 0.740879012646527, -0.0013113768199861653)

    def support(self):
        return self.loc - mp.pi, self.loc + mp.pi

    def sizes(self, x):
        return [x**2]

    def log_density(self, x):
        kappa = self.concentration
        return -2 * kappa * mp.sin((x - self.loc) / 2) ** 2 - _constant(kappa, mp.prec)

    def _tail(self, x, is_above, upper):
        beyond = self._beyond(abs(x - self.loc))
        return beyond if upper == (x > self.loc) else 1 - beyond

    @remembered
    def _beyond(self, angle):
        """By the Fourier series with room for its cancellation, or else by an integral."""
        kappa, rest = self.concentration, mp.pi - angle
        if rest < 1e-25:
            return max(rest, mp.eps**9) * mp.exp(self.log_density(self.loc + angle))
        if angle**2 * (1 + kappa) < 1e-30:
            return 0.5 - angle * mp.exp(self.log_density(self.loc))
        if kappa > 200:
            reach = 1 / (mp.sqrt(kappa) + kappa * mp.sin(angle))
            height = self.log_density(self.loc + angle)

            def relative(t):
                return [mp.exp(max(self.log_density(self.loc + t) - height, -1e9))]

            return mp.exp(height) * integral(relative, angle, +mp.pi, reach)[0]
        with mp.extraprec(int(3 * kappa) // 32 * 32 + 64):
            turn, power, total = mp.expj(angle), 1, (mp.pi - angle) / 2
            for n, coefficient in enumerate(_coefficients(kappa, mp.prec), 1):
                power *= turn
                total -= coefficient * power.imag / n
            return total / mp.pi

    def _quantile(self, direction, level):
        # A quantile this far out is nearer to the end than the working precision can tell.
        end = self.support()[direction < 0]
        gap = level / mp.exp(self.log_density(end))
        if gap < 1e-20:
            return mp.fadd(end, direction * gap, prec=mp.prec + 1100)
        return self.loc if level == 0.5 else super()._quantile(direction, level)

    def mean(self):
        return self.loc

    median = mode = mean

    def skewness(self):
        return mp.zero

    @remembered
    def _powers(self, order):
        """By the Fourier series of θ² and θ⁴, about loc."""
        terms = [(-1) ** n * a for n, a in enumerate(_coefficients(self.concentration, mp.prec), 1)]
        squares, fourths = (mp.fsum(a / n**p for n, a in enumerate(terms, 1)) for p in (2, 4))
        fourth = mp.pi**4 / 5 + 8 * mp.pi**2 * squares - 48 * fourths
        return [0, mp.pi**2 / 3 + 4 * squares, 0, fourth][:order]

    def entropy(self):
        kappa = self.concentration
        resultant = mp.besseli(1, kappa) / mp.besseli(0, kappa)
        return _constant(kappa, mp.prec) + kappa * (1 - resultant)
