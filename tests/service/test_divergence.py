"""The divergence over JSON and Arrow."""

import numpy as np
import pytest

from tests.servers import arrow_bytes, post_table, table_of
from variate import Laplace, Normal, kl_divergence

NORMAL = {"family": "normal", "loc": 0, "scale": 2}
LAPLACE = {"family": "laplace", "loc": [0, 1], "scale": 1}


def test_gradients_are_named_by_path(client):
    request = {"p": LAPLACE, "q": NORMAL, "wrt": ["p.loc", "q.scale"]}
    assert client.post("/v1/kl_divergence/gradient", json=request).json() == {
        "shape": [2],
        "result": kl_divergence(Laplace([0, 1], 1), Normal(0, 2)).tolist(),
        "gradient": {"p.loc": [0, 0.25], "q.scale": pytest.approx([0.25, 0.125], rel=1e-14)},
    }


def test_a_table_supplies_both_sides(client):
    table = arrow_bytes({"id": [7, 8], "p.loc": [0.0, 2.0], "q.scale": [1, None]})
    request = {
        "p": {"family": "normal", "scale": 1},
        "q": {"family": "normal", "loc": 1},
        "wrt": ["p.loc"],
        "keep": ["id"],
    }
    reply = table_of(post_table(client, "/v1/kl_divergence/gradient", table, request))
    assert reply.to_pydict() == {"id": [7, 8], "kl_divergence": [0.5, None], "d_p.loc": [-1, None]}


def test_a_pair_that_is_always_infinite_is_not_priced_as_quadrature(client):
    table = arrow_bytes({"p.rate": np.ones(500_000)})
    request = {"p": {"family": "exponential"}, "q": {"family": "pareto", "scale": 1, "alpha": 2}}
    reply = table_of(post_table(client, "/v1/kl_divergence", table, request))
    assert np.isposinf(reply["kl_divergence"].to_numpy()).all()


def test_missing_invalid_and_infinite_stay_distinct(client):
    q = {"family": "uniform", "low": 0, "high": [None, -1, 0.5, 1]}
    request = {"p": q | {"high": 1}, "q": q, "validate_args": False}
    reply = client.post("/v1/kl_divergence", json=request).json()
    assert reply["result"] == [None, "NaN", "Infinity", 0]


@pytest.mark.parametrize(
    ("q", "pointer", "words"),
    [
        ({"family": "poisson", "rate": 1}, "/q", "is discrete and p is continuous"),
        (NORMAL | {"scale": [1, 0]}, "/q/scale/1", "greater than 0"),
    ],
)
def test_a_senseless_pair_is_refused(client, q, pointer, words):
    reply = client.post("/v1/kl_divergence", json={"p": LAPLACE, "q": q})
    (error,) = reply.json()["errors"]
    assert (reply.status_code, error["pointer"]) == (422, pointer)
    assert words in error["detail"]
