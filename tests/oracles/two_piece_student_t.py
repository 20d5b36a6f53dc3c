from mpmath import mp

from tests.oracles.derived import sets
from tests.oracles.fisher_snedecor import FisherSnedecorOracle
from tests.oracles.room import EdgedOracle
from tests.oracles.shared import RawMoments
from tests.oracles.student_t import StudentTOracle
from variate import TwoPieceStudentT


class TwoPieceStudentTOracle(EdgedOracle, RawMoments):
    family = TwoPieceStudentT
    brief = True
    typical = sets(family, (5, 0, 1, 1.5), (0.7, -3.25, 0.02, 0.3), (90, 40, 17, 1.1))
    extreme = sets(family, (6, 0, 1, 1e6), (2.5, 1e9, 0.5, 1e-3), (1e6, 0, 1, 3))
    magnitudes = {"loc": (1e-100, 1e100), "scale": (1e-100, 1e100), "skew": (1e-9, 1e9)}
    pinned_draws = (0.6334638923886822, 0.6172973988127018, -0.8812735615712161)

    def sizes(self, x):
        return [x, ((x - self.loc) / self.scale) ** 2]

    def _half(self, is_upper):
        """The half's scale and its mass."""
        stretch = self.skew if is_upper else 1 / self.skew
        return self.scale * stretch, stretch**2 / (1 + stretch**2)

    def log_density(self, x):
        # The curvature jumps at loc, and a difference across it would see that as a derivative.
        x = self.loc if abs(x - self.loc) < abs(self.loc) * 2**-60 else x
        scale, mass = self._half(x > self.loc)
        return mp.log(2 * mass) + StudentTOracle(df=self.df, loc=self.loc, scale=scale).log_density(
            x
        )

    def _beyond(self, x):
        scale, mass = self._half(x > self.loc)
        return (
            2 * mass * StudentTOracle(df=self.df, loc=0, scale=scale).upper_tail(abs(x - self.loc))
        )

    def lower_tail(self, x):
        return 1 - self._beyond(x) if x > self.loc else self._beyond(x)

    def upper_tail(self, x):
        return self._beyond(x) if x > self.loc else 1 - self._beyond(x)

    def _quantile(self, p, q):
        is_upper = p > self._half(False)[1]
        scale, mass = self._half(is_upper)
        squared = FisherSnedecorOracle(df1=1, df2=self.df).isf((q if is_upper else p) / mass)
        return self.placed((1 if is_upper else -1) * scale / self.scale * mp.sqrt(squared))

    def icdf(self, p):
        return self._quantile(p, 1 - p)

    def isf(self, q):
        return self._quantile(1 - q, q)

    def raw(self, order):
        if self.df <= order:
            return mp.nan if order == 1 else mp.inf
        absolute = self.df ** (order / 2) * mp.rf(0.5, order / 2) * mp.rf(self.df / 2, -order / 2)
        sides = self.skew ** (order + 1) + (-1) ** order / self.skew ** (order + 1)
        return absolute * sides / (self.skew + 1 / self.skew)

    def variance(self):
        return super().variance() if self.df > 1 else mp.nan

    def mode(self):
        return self.loc

    def entropy(self):
        scale = self.scale * (self.skew + 1 / self.skew) / 2
        return StudentTOracle(df=self.df, loc=0, scale=scale).entropy()
