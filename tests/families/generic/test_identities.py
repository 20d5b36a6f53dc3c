"""What must hold between the operations of any family, with no oracle involved."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles.cases import LEVELS, for_each_family, for_each_parameter_set, points_inside
from variate.core.operations import POINTS, QUANTILES, STATISTICS

BULK = np.linspace(0.02, 0.98, 25)


@for_each_parameter_set("typical")
def test_tails_and_logarithms_agree(oracle, parameters):
    distribution = oracle.family(**parameters)
    at = distribution.evaluate(POINTS, distribution.icdf(BULK))
    assert_allclose(at["cdf"] + at["sf"], 1, rtol=1e-13)
    for name in ("prob", "cdf", "sf"):
        assert_allclose(np.exp(at[f"log_{name}"]), at[name], rtol=1e-12)


@for_each_parameter_set("typical", discrete=False)
def test_quantiles_invert_the_tails(oracle, parameters):
    distribution = oracle.family(**parameters)
    assert_allclose(distribution.cdf(distribution.icdf(BULK)), BULK, rtol=1e-11)
    assert_allclose(distribution.sf(distribution.isf(BULK)), BULK, rtol=1e-11)
    assert_allclose(distribution.cdf(distribution.median), 0.5, rtol=1e-11)


@for_each_parameter_set("typical", discrete=False)
def test_the_derivative_of_the_cdf_is_the_density(oracle, parameters):
    distribution = oracle.family(**parameters)
    points, derivatives = distribution.gradient("icdf", BULK)
    density = distribution.prob(points)
    assert_allclose(distribution.gradient("cdf", points).gradient["value"], density, rtol=1e-10)
    assert_allclose(derivatives["value"] * density, 1, rtol=1e-10)


@for_each_family()
def test_a_batch_equals_its_elements_one_by_one(oracle):
    names = oracle.typical[0].keys()
    sets = [each for each in (*oracle.typical, *oracle.extreme) if each.keys() == names]
    batch = oracle.family(**{name: [[each[name]] for each in sets] for name in names})
    points = [-np.inf, -1.0, 0.0, *points_inside(oracle, sets[0])[::3]]
    arguments = (
        dict.fromkeys(POINTS, (points,))
        | dict.fromkeys(QUANTILES, ([0, *LEVELS[::2], 1],))
        | dict.fromkeys(STATISTICS, ())
    )
    for operation, value in arguments.items():
        result, gradient = batch.gradient(operation, *value)
        for row, parameters in enumerate(sets):
            alone = oracle.family(**parameters).gradient(operation, *value)
            assert_array_equal(result[row], alone.result, f"{operation} {parameters}")
            for name, derivatives in gradient.items():
                assert_array_equal(
                    derivatives[row], alone.gradient[name], f"{operation} {parameters}"
                )


@for_each_family()
def test_a_large_block_equals_single_points(oracle):
    distribution = oracle.family(**oracle.typical[0])
    points = [-np.inf, np.nan, -1.0, 0.0, *points_inside(oracle, oracle.typical[0])[::2]]
    for operations, values in [(POINTS, points), (QUANTILES, [0, *LEVELS, 1])]:
        for operation in operations:
            result, gradient = distribution.gradient(operation, np.tile(values, (300, 1)))
            for column, value in enumerate(values):
                alone = distribution.gradient(operation, value)
                assert_array_equal(result[:, column], alone.result)
                for name, derivatives in gradient.items():
                    assert_array_equal(derivatives[:, column], alone.gradient[name])
