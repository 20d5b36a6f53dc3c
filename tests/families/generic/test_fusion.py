"""A compiled kernel gives the very bits that NumPy does."""

import numpy as np
from numpy.testing import assert_array_equal

from tests.oracles.cases import LEVELS, for_each_family, points_inside
from tests.profiles import is_thorough
from variate import Gamma
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.numerics.arithmetic import fused
from variate.numerics.jit import tracing
from variate.runtime.backends import compiled


@for_each_family()
def test_fused_equals_interpreted(oracle, monkeypatch):
    first = oracle.typical[0]
    sets = [each for each in (*oracle.typical, *oracle.extreme) if each.keys() == first.keys()]
    columns = {name: [[each[name]] for each in sets] + [[np.nan]] for name in first}
    batch = oracle.family(**columns, validate_args=False)
    points = [-np.inf, np.nan, -1.0, 0.0, 1.0, *points_inside(oracle, first)[::2]]
    levels = [0, *LEVELS[::2], 1]
    single = oracle.family(**first)
    # With scalar parameters, each kernel compiles its own copy of the incomplete beta or gamma.
    is_slow = single.batch.formulas.cost("cdf") > 100 and oracle.family is not Gamma

    def everything():
        results = [
            *batch.evaluate(POINTS + STATISTICS, points).values(),
            *batch.evaluate(QUANTILES, levels).values(),
            batch.sample(3, seed=1),
        ]
        for distribution in (batch, single) if is_thorough() or not is_slow else (batch,):
            for operation, value in [("log_prob", points), ("log_sf", points), ("icdf", levels)]:
                result, gradient = distribution.gradient(operation, value)
                results += [result, *gradient.values()]
        return results

    def always(backend, job, tile, values):
        return compiled.specialised_loop(job.identity, job.kernel, values, wait=True)

    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", lambda *_: None)
    interpreted = everything()
    monkeypatch.setattr(fused, "LEAST_BLOCK", 2)
    monkeypatch.setattr(tracing, "in_background", lambda _, work: work())
    monkeypatch.setattr(compiled.CompiledBackend, "loop_for", always)
    for got, want in zip(everything(), interpreted, strict=True):
        assert_array_equal(got, want)
