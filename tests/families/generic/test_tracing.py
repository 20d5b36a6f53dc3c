"""Which kernels compile. One that stopped doing so would still be right, but far slower."""

import numpy as np
import pytest

from tests.compiling import WHOLE, assert_loop_equals_numpy, how_it_traces, job_of
from tests.oracles import ORACLES
from tests.oracles.cases import for_each_family
from tests.profiles import is_thorough
from variate.core.operations import POINTS, QUANTILES, STATISTICS

# The statistics that are integrals. Quadrature runs on NumPy.
SPREAD = {"variance", "stddev", "skewness", "excess_kurtosis"}
INTEGRALS = {
    "kumaraswamy": {"skewness", "excess_kurtosis"},
    "negative_binomial": {"entropy"},
    "relaxed_bernoulli": {"mean", "entropy", *SPREAD},
}


def jobs(distribution, operations, levels):
    for operation in operations:
        arguments = [levels] * (operation in QUANTILES)
        if operation in POINTS:
            arguments = [distribution.icdf(levels)]
        elif operation == "sample":
            arguments = [np.size(levels)]
        yield operation, job_of(distribution, operation, *arguments)
        if operation != "sample" or not distribution.discrete:
            yield operation, job_of(distribution, operation, *arguments, gradient=True)


@for_each_family()
def test_every_kernel_but_an_integral_is_traced_whole(oracle):
    operations = (*POINTS, *QUANTILES, *STATISTICS, "sample")
    for parameters in {tuple(each): each for each in oracle.typical}.values():
        found = jobs(oracle.family(**parameters), operations, 0.5)
        left_out = {operation for operation, job in found if how_it_traces(job) != WHOLE}
        assert left_out == INTEGRALS.get(oracle.family.declaration.name, set(oracle.integrals))


@pytest.mark.parametrize("name", ORACLES if is_thorough() else ["normal", "gamma", "poisson"])
def test_ordinary_elements_stay_in_the_loop(name):
    oracle, levels = ORACLES[name], np.linspace(0.01, 0.99, 300)
    operations = (*POINTS, *QUANTILES) if is_thorough() else ("log_prob", "cdf", "icdf")
    for _, job in jobs(oracle.family(**oracle.typical[0]), (*operations, "sample"), levels):
        assert_loop_equals_numpy(job)
