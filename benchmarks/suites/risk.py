"""Layers and shortfalls. SciPy has only quadrature, one element at a time, so it gets a few."""

from functools import partial

import numpy as np
from scipy import stats
from scipy.integrate import quad

from benchmarks.timing import OURS, against_fastest, best_times
from variate import Gamma, GeneralizedPareto, Laplace, LogNormal, Pareto

_SIZE, _FEW = 10**6, 20
_PAIRS = [
    (Pareto(1, 2.5), stats.pareto(2.5)),
    (GeneralizedPareto(10, 7, 0.3), stats.genpareto(0.3, 10, 7)),
    (Laplace(0, 1), stats.laplace()),
    (LogNormal(0, 1), stats.lognorm(1)),
    (Gamma(3, 2), stats.gamma(3, scale=0.5)),
]


def tail_risks(only, share):
    rng = np.random.default_rng(0)
    for ours, theirs in _PAIRS:
        levels = rng.uniform(0.5, 0.99, _SIZE)
        layers = ours.icdf(levels), ours.isf((1 - levels) / 3)
        for name, peer, arguments in [
            ("layer_mean", _layer, layers),
            ("expected_shortfall", _shortfall, [levels]),
        ]:
            label = f"{ours.family} {name}"
            if all(word in label for word in only.split()) and rng.random() < share:
                whole = partial(getattr(ours, name), *arguments)
                few = partial(
                    np.vectorize(partial(peer, theirs), "d"), *(x[:_FEW] for x in arguments)
                )
                np.testing.assert_allclose(whole()[:_FEW], few(), 1e-6)
                times = best_times({OURS: whole, "scipy": few})
                times["scipy"] *= _SIZE / _FEW
                yield against_fastest("tail risk", label, _SIZE, times)


def _layer(distribution, attachment, exhaustion):
    return quad(distribution.sf, attachment, exhaustion)[0]


def _shortfall(distribution, level):
    return distribution.expect(lb=distribution.ppf(level), conditional=True)
