from mpmath import mp

from tests.oracles.fisher_snedecor import FisherSnedecorOracle
from tests.oracles.incomplete_beta import beta_tail, log_beta
from tests.oracles.room import RoomyOracle
from tests.oracles.shared import RawMoments
from variate.families.continuous.student_t import StudentT


def _sets(*triples):
    return tuple(dict(zip(("df", "loc", "scale"), map(float, t), strict=True)) for t in triples)


class StudentTOracle(RoomyOracle):
    family = StudentT
    typical = _sets((5, 0, 1), (0.7, -3.25, 0.02), (90, 40, 17))
    extreme = _sets((1e-3, 0, 1), (2, 1e15, 0.5), (6e15, 0, 1))
    slow = _sets(
        *((df, 0, 1) for df in (0.05, 3, 4, 19.5, 750, 1e6)),
        *((order + 2.0**-40, 1, 2) for order in (1, 2, 3, 4)),
        *((1, 1e-300, 1e-300), (3.5, -1.25e308, 1e308), (30, 3e-308, 1e-308)),
    )
    magnitudes = {"loc": (1e-300, 1e300), "scale": (1e-300, 1e300)}
    pinned_draws = (0.42230926159245474, -0.4115315992084679, -1.3219103423568244)

    def sizes(self, x):
        return [x, self.loc, ((x - self.loc) / self.scale) ** 2]

    def log_density(self, x):
        z, df = (x - self.loc) / self.scale, self.df
        width = mp.log(self.scale * mp.sqrt(df)) + log_beta(df / 2, 0.5)
        return -(df + 1) / 2 * mp.log1p(z**2 / df) - width

    def lower_tail(self, x):
        return self._standard_cdf((x - self.loc) / self.scale)

    def upper_tail(self, x):
        return self._standard_cdf((self.loc - x) / self.scale)

    def _standard_cdf(self, z):
        total = self.df + z**2
        beyond = beta_tail(self.df / 2, 0.5, self.df / total, z**2 / total) / 2
        return beyond if z < 0 else 1 - beyond

    placed = RawMoments.placed

    def icdf(self, p):
        return self.placed(self._standard_icdf(p))

    def isf(self, q):
        return self.placed(-self._standard_icdf(q))

    def _standard_icdf(self, p):
        squared = FisherSnedecorOracle(df1=1, df2=self.df).isf(2 * min(p, 1 - p))
        return mp.sign(p - 0.5) * mp.sqrt(squared)

    def mean(self):
        return self.loc if self.df > 1 else mp.nan

    def mode(self):
        return self.loc

    def variance(self):
        if self.df <= 2:
            return mp.inf if self.df > 1 else mp.nan
        return self.scale**2 * self.df / (self.df - 2)

    def skewness(self):
        return mp.zero if self.df > 3 else mp.nan

    def excess_kurtosis(self):
        return 6 / (self.df - 4) if self.df > 4 else mp.nan

    def entropy(self):
        half = self.df / 2
        pull = (half + 0.5) * (mp.digamma(half + 0.5) - mp.digamma(half))
        return pull + mp.log(self.scale * mp.sqrt(self.df)) + log_beta(half, 0.5)
