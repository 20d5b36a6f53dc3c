"""Vectors as inputs and outputs, from tensors up to requests."""

import sys

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.servers import free_port, post_table, problem_of, serving, table_of
from tests.vector_family import Waits
from variate import Exponential, InvalidInput, Truncated

RATES = [[1, 2, 4], [8, 8, 8]]
WAITS = {"family": "waits", "rate": RATES, "unit": 1}


@pytest.fixture(scope="module")
def client():
    port = free_port()
    program = "from tests.vector_family import serve; serve()"
    with serving([sys.executable, "-c", program, "serve", "--port", str(port)], port) as connected:
        yield connected


@pytest.mark.parametrize("rows", [1, 5, 100_000])
def test_only_batch_axes_broadcast(rows):
    value = np.random.default_rng(0).random((rows, 1, 3))
    waits = Waits(RATES, [1, 2])
    assert (waits.batch_shape, waits.event_shape) == ((2,), (3,))
    expected = Exponential(np.divide(RATES, [[1], [2]])).log_prob(value).sum(-1)
    assert_allclose(waits.log_prob(value), expected, atol=1e-13)
    assert_allclose(waits.log_likelihood(value[:, None][:3]), expected[:3].sum(-1, keepdims=True))


def test_draws_count_whole_events():
    waits = Waits(RATES[0], 1)
    draws = waits.sample(50_000, seed=3)
    assert_array_equal(waits.sample(2, seed=3, offset=40_000), draws[40_000:40_002])
    assert_allclose(draws.mean(0), waits.mean, rtol=0.02)


def test_one_bad_number_spoils_its_event_alone():
    assert Waits([[1, None], [1, 2]], 1).mean.tolist() == [[None, None], [1, 0.5]]
    assert_array_equal(Waits([[1, -1], [1, 2]], 1, False).mean, [[np.nan, np.nan], [1, 0.5]])
    assert Waits([1, 1], 1).log_likelihood([[1, 2], [None, 1]]) == -3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Waits([[1, 2], [1, -1]], 1), r"rate\[1\] must be greater than 0"),
        (lambda: Waits(1, 1), "rate must have at least 1 axis"),
        (lambda: Waits([], 1), "rate must not be empty"),
        (lambda: Waits(RATES, 1).log_prob([1]), r"value has events of shape \[1\]"),
        (lambda: Waits(RATES, 1).icdf(0.5), "has no icdf: its operations are log_prob, mean"),
        (lambda: Exponential(1).kl_divergence(Waits(RATES, 1)), "q has no kl_divergence"),
        (lambda: Truncated(Waits(RATES, 1), 0), "base must be a distribution of one number"),
    ],
)
def test_bad_events_are_named(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()


def test_events_in_json(client):
    mean = client.post("/v1/mean", json={"distribution": WAITS}).json()
    assert mean == {"shape": [2, 3], "result": [[1, 0.5, 0.25], [0.125] * 3]}
    reply = client.post("/v1/log_prob", json={"distribution": WAITS, "value": [0, 0, 0]}).json()
    assert_allclose(reply["result"], np.log([8, 512]))
    refusal = problem_of(client.post("/v1/variance", json={"distribution": WAITS}), 422)
    assert "has no variance" in refusal["detail"]
    listed = client.get("/v1/distributions/waits").json()["operations"]
    assert set(listed) == set(Waits.formulas.operations)


def test_events_in_arrow(client):
    kind = pa.list_(pa.float64(), 2)
    table = {"rate": pa.array([[1, 2], None, [4, None], [8, 4]], kind)}
    request = {"distribution": {"family": "waits", "unit": 1}}
    mean = table_of(post_table(client, "/v1/mean", table, request))["mean"]
    assert (mean.type, mean.to_pylist()) == (kind, [[1, 0.5], None, None, [0.125, 0.25]])
    refusal = problem_of(post_table(client, "/v1/mean", {"rate": [1.0]}, request), 422)
    assert "fixed-size lists" in refusal["detail"]
