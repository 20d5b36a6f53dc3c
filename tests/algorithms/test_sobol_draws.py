"""Draws with the generator "sobol"."""

import hashlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.servers import problem_of, table_of
from variate import (
    FAMILIES,
    Affine,
    Exp,
    Gamma,
    InvalidInput,
    Laplace,
    Mixture,
    Normal,
    Pareto,
    Poisson,
    Transformed,
    Truncated,
    Uniform,
)
from variate.numerics.sobol import MAX_DIMENSIONS, scrambled
from variate.service.codecs.media import ARROW_STREAM

SOBOL = {"generator": "sobol", "seed": 7}
COMPOSED = [
    Truncated(Gamma(2, 1), 1, 30),
    Transformed(Normal(0, 1), [Affine(1, -2), Exp()]),
    Mixture([(1, Normal(-3, 1)), (2, Gamma(3, 1))]),
    Mixture([(1, Poisson(0)), (3, Poisson(4))]),
]


def example_of(family):
    parameters = family.parameters.items()
    return family(**{name: p.example for name, p in parameters if not p.instead_of})


@pytest.mark.parametrize(
    "distribution", [*map(example_of, FAMILIES.values()), *COMPOSED], ids=lambda d: d.family
)
def test_a_draw_is_the_quantile_of_its_point(distribution):
    levels = scrambled(7, 1, 16).points(0, 16)[:, 0]
    assert_array_equal(distribution.sample(16, **SOBOL), distribution.icdf(levels))


def test_each_element_of_the_batch_is_a_dimension():
    draws = Uniform(np.zeros((2, 3)), 1).sample((4, 8), **SOBOL)
    assert_array_equal(draws, scrambled(7, 6, 32).points(0, 32).reshape(4, 8, 2, 3))


def test_draws_are_pinned():
    assert Pareto(1, 2).sample(3, **SOBOL).tolist() == pytest.approx(
        [1.0837207595098937, 1.522326355934548, 2.4962622756864716], rel=1e-14
    )
    draws = Uniform(np.zeros(5), 1).sample(100, offset=5 * 10**9, **SOBOL)
    assert hashlib.sha256(draws.tobytes()).hexdigest()[:16] == "1326216490fdc3d2"


@pytest.mark.parametrize(("points", "dimensions"), [(70_000, 3), (9, MAX_DIMENSIONS)])
def test_a_job_splits_at_whole_points(points, dimensions):
    laplace = Laplace(np.arange(dimensions), 1)
    first = laplace.sample(5, **SOBOL)
    rest = laplace.sample(points - 5, offset=first.size, **SOBOL)
    assert_array_equal(np.concatenate([first, rest]), laplace.sample(points, **SOBOL))


def test_a_tile_may_be_part_of_a_point():
    mixture = Mixture([(1, Normal(np.zeros(6000), 1)), (1, Normal(1, 1))])
    levels = scrambled(7, 6000, 2).points(0, 2)
    assert_allclose(mixture.cdf(mixture.sample(2, **SOBOL)), levels, rtol=1e-12)


def test_a_mean_converges_far_sooner_than_with_random_draws():
    def error(generator):
        draws = (Gamma([2, 3], 1).sample(4096, seed=s, generator=generator) for s in range(10))
        return np.std([x.prod(axis=1).mean() - 6 for x in draws])

    assert error("sobol") < error("random") / 8


def test_earlier_random_draws_leave_no_plan_behind():
    for _ in range(150):
        Uniform(0, 1).sample(4, seed=7)
        draws = Uniform(0, 1).sample(4, **SOBOL)
    assert_array_equal(draws, scrambled(7, 1, 4).points(0, 4)[:, 0])


@pytest.mark.parametrize("distribution", [Gamma([0.5, 4], 2), *COMPOSED[:3]], ids=repr)
def test_gradients_are_the_quantiles(distribution):
    levels = Uniform(np.zeros(distribution.batch_shape), 1).sample(8, **SOBOL)
    _, gradient = distribution.gradient("sample", 8, **SOBOL)
    _, expected = distribution.gradient("icdf", levels, wrt=list(gradient))
    assert_array_equal(list(gradient.values()), list(expected.values()))


def test_empty_and_missing_elements():
    assert Normal([], 1).sample(3, offset=5, **SOBOL).shape == (3, 0)
    assert Normal(0, 1).sample(0, **SOBOL).shape == (0,)
    draws = Normal([None, 0], 1).sample(4, **SOBOL)
    assert draws.mask[:, 0].all()
    assert_array_equal(draws[:, 1], Normal([0, 0], 1).sample(4, **SOBOL)[:, 1])


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (MAX_DIMENSIONS + 1, {}, "generator cannot be 'sobol': that has at most 21201 dimensions"),
        (3, {"offset": 4}, "offset must be a multiple of 3"),
        (1, {"offset": 2**52 - 1}, r"offset leads past the last of 2\^52"),
        (1, {"generator": "halton"}, "generator must be 'random' or 'sobol'"),
    ],
)
def test_refusals(client, size, options, message):
    normal, options = Normal(np.zeros(size), 1), SOBOL | options
    with pytest.raises(InvalidInput, match=message):
        normal.sample(2, **options)
    request = {"distribution": normal.to_dict(), "sample_shape": [2], **options}
    assert problem_of(client.post("/v1/sample", json=request), 422)["detail"].startswith(
        message[:20]
    )


def test_the_service_gives_the_librarys_draws(client):
    gamma = Gamma([2, 3], 1)
    request = {"distribution": gamma.to_dict(), "sample_shape": [4], "offset": 6, **SOBOL}
    draws, gradient = gamma.gradient("sample", 4, offset=6, **SOBOL)
    assert client.post("/v1/sample", json=request).json()["result"] == draws.tolist()
    reply = client.post("/v1/sample/gradient", json=request, headers={"Accept": ARROW_STREAM})
    assert_array_equal(table_of(reply)["d_rate"], gradient["rate"].ravel())
