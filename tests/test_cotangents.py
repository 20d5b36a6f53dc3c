"""With a cotangent, each gradient has its input's shape and is a weighted sum over the results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import variate
from tests.profiles import is_thorough
from tests.runtime.backends.gpu.backends import on_stand_in
from tests.servers import problem_of
from variate import Gamma, InvalidInput, Mixture, MultivariateNormal, Normal, Pareto, set_threads

RANDOM = np.random.default_rng(0)
GAMMA = Gamma([[2.0], [3.0]], 1.5)
LEVELS = [0.2, 0.5, 0.9]


def summed(terms, shape):
    terms = terms.sum(tuple(range(terms.ndim - len(shape))))
    return terms.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)


@pytest.mark.parametrize(
    ("operation", "arguments", "options"),
    [
        ("log_prob", [LEVELS], {}),
        ("icdf", [LEVELS], {}),
        ("entropy", [], {}),
        ("sample", [4], {"seed": 1}),
        ("expected_shortfall", [LEVELS], {}),
        ("layer_mean", [LEVELS, 4], {}),
        ("kl_divergence", [Gamma(LEVELS, 1)], {}),
    ],
)
@pytest.mark.parametrize("distribution", [GAMMA, Mixture([(1, GAMMA), ([1, 2, 3], Gamma(1, 1))])])
def test_it_weights_and_sums_the_derivatives(distribution, operation, arguments, options):
    result, each = distribution.gradient(operation, *arguments, **options)
    cotangent = RANDOM.normal(size=result.shape)
    again, found = distribution.gradient(operation, *arguments, cotangent=cotangent, **options)
    assert_array_equal(again, result)
    assert found.keys() == each.keys()
    for name, gradient in found.items():
        expected = summed(cotangent * each[name], gradient.shape)
        assert_allclose(gradient, expected, rtol=1e-12, atol=1e-15, strict=True)
        if name.endswith("concentration") and "components.1" not in name and name[0] != "q":
            assert gradient.shape == (2, 1)


def test_a_likelihood_takes_one_too():
    _, plain = GAMMA.gradient("log_likelihood", LEVELS)
    _, found = GAMMA.gradient("log_likelihood", LEVELS, cotangent=[2, 0])
    assert_allclose(found["concentration"], plain["concentration"] * [[2], [0]])


def test_the_bits_do_not_depend_on_the_threads():
    value = RANDOM.normal(size=400_000)
    found = []
    try:
        for count in (1, 3):
            set_threads(count)
            found.append(Normal(0, 2).gradient("log_prob", value, cotangent=0.5).gradient)
    finally:
        set_threads(None)
    assert found[0]["scale"] == found[1]["scale"]
    assert_allclose(found[0]["loc"], value.sum() / 8)
    assert_array_equal(found[0]["value"], -value / 8)


@pytest.mark.parametrize(
    ("distribution", "event"), [(Normal(0, 1), ()), (MultivariateNormal([0], [[1]]), (1,))]
)
def test_missing_rows_and_cotangents_of_zero_are_left_out(distribution, event):
    value = np.array([1, None, np.nan, 2]).reshape(4, *event)
    result, found = distribution.gradient("log_prob", value, cotangent=[1, 1, 0, 1])
    assert result.mask.tolist() == [False, True, False, False]
    assert found["loc"] == 3
    assert found["value"].ravel().tolist() == [-1, None, 0, -2]
    assert np.isnan(distribution.gradient("log_prob", value, cotangent=1).gradient["loc"])


@pytest.mark.parametrize("cotangent", [[1, 2], np.ones((1, 2, 3))])
def test_it_must_broadcast_to_the_result(cotangent):
    with pytest.raises(InvalidInput, match=r"cotangent has shape .* the result's \[2, 3\]"):
        GAMMA.gradient("cdf", LEVELS, cotangent=cotangent)


def test_over_json(client):
    request = {
        "distribution": {"family": "pareto", "scale": 1, "alpha": [2, 3]},
        "sample_shape": [3],
        "seed": 5,
        "cotangent": [1, -2],
    }
    reply = client.post("/v1/sample/gradient", json=request).json()
    result, found = Pareto(1, [2, 3]).gradient("sample", 3, seed=5, cotangent=[1, -2])
    gradient = {name: x.tolist() for name, x in found.items()}
    assert reply == {"shape": [3, 2], "seed": 5, "result": result.tolist(), "gradient": gradient}
    refusal = problem_of(
        client.post("/v1/sample/gradient", json=request | {"cotangent": [1] * 3}), 422
    )
    assert refusal["detail"].startswith("cotangent has shape [3]")
    problem_of(client.post("/v1/sample", json=request), 422)


@pytest.mark.parametrize("fusing", [False, True] if is_thorough() else [False])
def test_the_same_code_runs_on_the_gpu(fusing):
    weights = np.array([1.0, 0, -2])

    def everything():
        gamma, classes = variate.Gamma([[1.5], [4]], 2), variate.Categorical([1, 2, 3, 4])
        found = [
            gamma.gradient("cdf", [0.5, 1, 3], cotangent=weights),
            gamma.gradient("kl_divergence", variate.Gamma([1, 2, 3], 1), cotangent=weights),
            gamma.gradient("log_likelihood", [0.5, 1, 3], cotangent=weights[::2]),
            gamma.gradient("sample", 4, seed=0, generator="sobol", cotangent=2),
            classes.gradient("log_likelihood", [0, 1, 2], censored=[0, 1, 1], cotangent=2),
        ]
        return [x for result, gradient in found for x in (result, *gradient.values())]

    expected = everything()
    with on_stand_in(fusing=fusing) as device:
        for got, want in zip(everything(), expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-11, strict=True)
        assert device.traffic["launches"]
