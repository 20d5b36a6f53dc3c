from mpmath import mp

from tests.oracles.gamma import GammaOracle
from variate.families.continuous.chi2 import Chi2


class Chi2Oracle(GammaOracle):
    family = Chi2
    typical = ({"df": 5.0}, {"df": 1.0}, {"df": 2.0})
    extreme = ({"df": 1e-3}, {"df": 24.0})
    slow = ({"df": 5e-324}, {"df": 1e6})
    pinned_draws = (9.677220422455708, 6.0397818354873305, 3.56194358361564)

    def __init__(self, df):
        super().__init__(df=df, concentration=mp.mpf(df) / 2, rate=0.5)
