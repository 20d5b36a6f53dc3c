"""Draws of compositions: their law, their numbering and their gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.families.draws import assert_fit_the_cdf
from tests.oracles.composed import built, mixture, plain, transformed, truncated
from variate import InvalidInput
from variate.numerics.uniforms import uniforms

NORMAL = plain("normal", loc=0, scale=1)
GAMMA = plain("gamma", concentration=2.5, rate=1)
PARETO = plain("pareto", scale=1, alpha=2)
POISSON = plain("poisson", rate=4)
APART = mixture((1, plain("uniform", low=0, high=1)), (1, plain("uniform", low=2, high=3)))

# Each with draws 5 to 7 of seed 2027. Users rely on these.
CASES = {
    "truncated": (
        truncated(NORMAL, lower=40),
        (40.06081032600475, 40.029850099260464, 40.012347717379924),
    ),
    "transformed": (
        transformed(GAMMA, -0.5, (1, 2)),
        (1.909221458315971, 2.1508914605569673, 2.498654338304889),
    ),
    "mixture": (
        mixture((1, NORMAL), (2, GAMMA), (0, PARETO), (3, PARETO)),
        (1.044231922011625, 1.6032360050704961, 1.9618961640619008),
    ),
    "nested": (
        mixture(
            (1, mixture((1, GAMMA), (1, NORMAL))),
            (1, transformed(truncated(GAMMA, upper=2), "exp")),
        ),
        (1.6479985138613167, 4.1360601276512226, 1.8298476648237534),
    ),
    "counts": (
        mixture((1, POISSON | {"rate": 0}), (4, transformed(truncated(POISSON, lower=2), (1, -1)))),
        (-1.0, -4.0, -3.0),
    ),
}
for_each_case = pytest.mark.parametrize(("spec", "pinned"), CASES.values(), ids=CASES)


@for_each_case
def test_draws_fit_the_cdf_and_depend_on_their_numbers_alone(spec, pinned):
    distribution = built(spec)
    draws = distribution.sample(70_000, seed=2027)
    assert draws[5:8].tolist() == pytest.approx(list(pinned), rel=1e-13)
    assert_array_equal(distribution.sample(9, seed=2027, offset=69_991), draws[-9:])
    assert_fit_the_cdf(distribution, draws)


def test_a_mixture_picks_by_the_seeds_own_lane_and_draws_from_the_one_below():
    pick, below, deeper = (uniforms(5, lane, 0, 50) for lane in [(), (0,), (0, 0)])
    parts = [PARETO | {"scale": scale} for scale in (1, 2, 3)]
    draws = built(mixture((1, parts[0]), (3, mixture((1, parts[1]), (1, parts[2]))))).sample(
        50, seed=5
    )
    first, second, third = map(built, parts)
    inner = np.where(below < 0.5, second.icdf(deeper), third.icdf(deeper))
    assert_array_equal(draws, np.where(pick < 0.25, first.icdf(below), inner))


def test_a_draw_depends_on_its_own_parameters_alone():
    def draws(weight, shape, size):
        return built(mixture((weight, NORMAL), (1, GAMMA | {"concentration": shape}))).sample(
            size, seed=3
        )

    together = draws([0, 1, 5], [0.2, 1, 9], 100)
    for column, pair in enumerate([(0, 0.2), (1, 1), (5, 9)]):
        assert_array_equal(draws(*pair, (100, 3))[:, column], together[:, column])


@pytest.mark.parametrize("name", ["truncated", "transformed", "mixture", "nested"])
def test_a_draw_moves_so_as_to_keep_its_cdf(name):
    distribution = built(CASES[name][0])
    draws, derivatives = distribution.gradient("sample", 200, seed=4)
    assert_array_equal(draws, distribution.sample(200, seed=4))
    of_cdf = distribution.gradient("cdf", draws).gradient
    assert derivatives.keys() == of_cdf.keys() - {"value"}
    for path, got in derivatives.items():
        assert_allclose(got, -of_cdf[path] / of_cdf["value"], rtol=1e-9, atol=1e-13, err_msg=path)


def test_derivatives_of_draws_average_to_those_of_the_mean():
    distribution = built(mixture((1, NORMAL), (2, GAMMA)))
    _, derivatives = distribution.gradient("sample", 20_000, seed=6)
    for path, want in distribution.gradient("mean").gradient.items():
        assert abs(derivatives[path].mean() - want) < 4 * stats.sem(derivatives[path]), path


@pytest.mark.parametrize(
    ("spec", "path", "exists"),
    [
        (APART, "components.0.weight", False),
        (APART, "components.0.distribution.high", True),
        (transformed(APART, "exp"), "base.components.1.weight", False),
        (truncated(APART, upper=2.5), "upper", False),
        (truncated(APART, upper=1.5), "base.components.0.weight", True),
        (mixture((1, APART), (1, NORMAL)), "components.0.distribution.components.0.weight", True),
        (mixture((1, APART), (0, NORMAL)), "components.0.distribution.components.0.weight", False),
        (mixture((1, truncated(GAMMA, upper=1)), (1, PARETO)), "components.1.weight", True),
        (mixture((1, truncated(GAMMA, upper=[1, 0.9])), (1, PARETO)), "components.1.weight", False),
    ],
)
def test_a_draw_has_no_derivative_in_what_moves_mass_across_a_gap(spec, path, exists):
    distribution = built(spec)
    assert (path in distribution.gradient("sample", seed=1).gradient) == exists
    if not exists:
        with pytest.raises(InvalidInput, match="gap in the support"):
            distribution.gradient("sample", wrt=[path])


@pytest.mark.parametrize("absent", [0, [1, 0]])
def test_a_draw_has_no_derivative_in_an_absent_component_outside_the_support(absent):
    unit, wider = (plain("uniform", low=0, high=high) for high in (1, 2))
    distribution = built(transformed(mixture((1, unit), (absent, wider), (0, unit)), "exp"))
    weights = [
        path for path in distribution.gradient("sample", seed=1).gradient if "weight" in path
    ]
    assert weights == ["base.components.0.weight", "base.components.2.weight"]
    with pytest.raises(InvalidInput, match="reaches outside the support"):
        distribution.gradient("sample", wrt=["base.components.1.weight"])


def test_draws_that_round_onto_a_components_end_move_with_it():
    piled = transformed(NORMAL | {"scale": 30}, "tanh", (0, 1))
    draws, derivatives = built(mixture((1, piled), (1, NORMAL))).gradient("sample", 20_000, seed=6)
    assert (abs(draws) == 1).mean() > 0.2
    for path in ("components.0.distribution.transforms.1.loc", "components.1.distribution.loc"):
        assert abs(derivatives[path].mean() - 0.5) < 4 * stats.sem(derivatives[path]), path
