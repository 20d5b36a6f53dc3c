"""The goodness-of-fit test of draws against their CDF."""

import numpy as np
from scipy import stats

CUTS = [1e-4, 1e-3, 1e-2, *np.linspace(0.05, 0.95, 19), 1 - 1e-2, 1 - 1e-3, 1 - 1e-4]


def assert_fit_the_cdf(distribution, draws):
    assert distribution.support.contains(draws).all()
    cuts = np.unique(distribution.icdf(CUTS))
    expected = np.diff([0, *distribution.cdf(cuts), 1]) * draws.size
    observed = np.bincount(np.searchsorted(cuts, draws), minlength=expected.size)
    possible = expected > 0
    assert stats.chisquare(observed[possible], expected[possible]).pvalue > 1e-4
