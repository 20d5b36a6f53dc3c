"""The points, quantiles and draws of compositions compile whole."""

import numpy as np
import pytest

from tests.compiling import WHOLE, assert_loop_equals_numpy, how_it_traces, job_of
from tests.profiles import is_thorough
from variate import (
    Affine,
    Beta,
    Exp,
    Gamma,
    Laplace,
    Mixture,
    NegativeBinomial,
    Normal,
    Poisson,
    Softplus,
    Transformed,
    Truncated,
)

COMPOSED = {
    "truncated normal": Truncated(Normal(0, 1), 1, 4),
    "mixture": Mixture([(1, Normal(0, 1)), (2, Laplace(3, 1))]),
    "truncated gamma": Truncated(Gamma(2, 1), 1, 4),
    "truncated count": Truncated(Poisson(5), 1),
    "transformed": Transformed(Laplace(0, 1), [Affine(1, 2), Exp()]),
    "transformed beta": Transformed(Beta(2, 3), Softplus()),
    "zero-inflated": Mixture([(1, Poisson(0)), (2, NegativeBinomial(9, probs=0.4))]),
}
LEVELS = np.linspace(0.02, 0.98, 100)


def jobs(distribution, *, gradient=False):
    points = np.append(distribution.icdf(LEVELS), [-1e3, -7.5])
    yield from (job_of(distribution, x, points, gradient=gradient) for x in ("log_prob", "cdf"))
    yield job_of(distribution, "isf", LEVELS, gradient=gradient)
    if not (gradient and distribution.discrete):
        yield job_of(distribution, "sample", 100, gradient=gradient)


@pytest.mark.parametrize("name", COMPOSED)
def test_a_composition_is_traced_whole(name):
    found = [*jobs(COMPOSED[name]), *jobs(COMPOSED[name], gradient=True)]
    assert list(map(how_it_traces, found)) == [WHOLE] * len(found)


@pytest.mark.parametrize("name", list(COMPOSED)[: None if is_thorough() else 2])
def test_points_outside_the_support_stay_in_the_loop_too(name):
    for job in jobs(COMPOSED[name]):
        # A quantile within 1/256 of the mass from a bound is refined on NumPy.
        assert_loop_equals_numpy(job, most_deferred=0.05 if "sample" in job.outputs else 0)
