"""Statistics for the oracles that know their raw moments."""

from mpmath import mp

from tests.oracles.base import Oracle


class RawMomentsOracle(Oracle):
    """A subclass writes `raw_moments`: the first four, with the bits that differences lose."""

    def mean(self):
        return self.raw_moments()[0]

    def variance(self):
        return _standardised(*self.raw_moments())[0]

    def skewness(self):
        return _standardised(*self.raw_moments())[1]

    def excess_kurtosis(self):
        return _standardised(*self.raw_moments())[2]


@mp.extraprec(8000)
def _standardised(a, b, c, d):
    variance = b - a**2
    third, fourth = c - 3 * a * b + 2 * a**3, d - 4 * a * c + 6 * a**2 * b - 3 * a**4
    return variance, third / variance / mp.sqrt(variance), fourth / variance**2 - 3
