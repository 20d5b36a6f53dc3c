"""The draws of every family: their law, their numbering and their gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.families.draws import assert_fit_the_cdf
from tests.oracles.cases import for_each_family, for_each_parameter_set


@for_each_parameter_set("typical", core=True)
def test_draws_fit_the_cdf(oracle, parameters):
    distribution = oracle.family(**parameters)
    draws = distribution.sample(200_000, seed=1)
    assert_fit_the_cdf(distribution, draws)


@for_each_family(core=True)
def test_draws_are_pinned(oracle):
    draws = oracle.family(**oracle.typical[0]).sample(3, seed=2027, offset=5)
    assert draws.tolist() == pytest.approx(list(oracle.pinned_draws), rel=1e-14)


@for_each_family()
def test_a_draw_depends_on_its_number_and_its_own_parameters_alone(oracle):
    names = oracle.typical[0].keys()
    sets = [each for each in oracle.typical if each.keys() == names]
    batch = oracle.family(**{name: [each[name] for each in sets] for name in names})
    whole = batch.sample(30_000, seed=3)
    parts = [batch.sample(n, seed=3, offset=at * len(sets)) for at, n in [(0, 7), (7, 29_993)]]
    assert_array_equal(np.concatenate(parts), whole)
    for column, parameters in enumerate(sets):
        alone = oracle.family(**parameters).sample(whole.shape, seed=3)
        assert_array_equal(whole[:, column], alone[:, column])


@for_each_parameter_set("typical", discrete=False, core=True)
def test_a_draw_moves_so_as_to_keep_its_cdf(oracle, parameters):
    distribution = oracle.family(**parameters)
    draws, derivatives = distribution.gradient("rsample", 200, seed=4)
    assert_array_equal(draws, distribution.rsample(200, seed=4))
    of_cdf = distribution.gradient("cdf", draws).gradient
    for name in parameters:
        assert_allclose(derivatives[name], -of_cdf[name] / of_cdf["value"], rtol=1e-9)
