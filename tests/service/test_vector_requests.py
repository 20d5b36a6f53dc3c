"""Compositions of vectors, their limits and their costs, over HTTP."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from tests.oracles.multivariate_cases import COMPOSED, TYPICAL
from tests.servers import live_server, post_table, problem_of, table_of
from variate import Independent, Normal, from_dict

EYE = np.eye(3).tolist()
NORMAL = {"family": "multivariate_normal", "loc": [0, 0, 0], "covariance_matrix": EYE}


def independent(count=1, **base):
    base = {"family": "normal", "loc": 0, "scale": 1} | base
    return {"family": "independent", "base": base, "reinterpreted_batch_ndims": count}


def transformed(base, *steps):
    return {"family": "transformed", "base": base, "transforms": list(steps)}


def mixture(*parts):
    return {"family": "mixture", "components": [{"weight": 1, "distribution": x} for x in parts]}


def copula(correlation=EYE, marginal=None, **fields):
    marginals = [marginal or {"family": "exponential", "rate": 1}] * 3
    return {"family": "copula", "marginals": marginals, "correlation": correlation, **fields}


@pytest.mark.parametrize(("fields", "point"), TYPICAL + COMPOSED)
def test_the_service_answers_as_the_library_does(client, fields, point):
    distribution, value = from_dict(fields), [np.asarray(point).tolist()] * 5
    request = {"distribution": distribution.to_dict(), "value": value, "cotangent": 0.5}
    reply = client.post("/v1/log_prob/gradient", json=request).json()
    result, gradient = distribution.gradient("log_prob", value, cotangent=0.5)
    assert reply["result"] == result.tolist()
    assert reply["gradient"] == {name: x.tolist() for name, x in gradient.items()}


def test_columns_under_independent(client):
    loc, scale = np.arange(6.0).reshape(3, 2), [1.0, 2.0, 3.0]
    table = {"m": pa.array(loc.tolist(), pa.list_(pa.float64(), 2)), "s": scale}
    request = {
        "distribution": independent(loc={"column": "m"}, scale={"column": "s"}),
        "value": [1, 1],
    }
    found = table_of(post_table(client, "/v1/log_prob", table, request))["log_prob"]
    assert_allclose(found, Independent(Normal(loc, np.c_[scale]), 1).log_prob([1, 1]))


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (independent(), "reinterpreted_batch_ndims must be one whole number from 0 to 0"),
        (independent([1], loc=[0]), "reinterpreted_batch_ndims must be one whole number"),
        (independent(loc=[[0, 1], [2, 3]], scale=[[1, 1], [1, -1]]), "base.scale[1][1] must be"),
        (mixture(NORMAL, independent(loc=[0, 0])), "components[1].distribution has events of"),
        (mixture(NORMAL, {"family": "dirichlet", "concentration": [1] * 3}), "another dimension"),
        (transformed(NORMAL, {"type": "affine", "loc": [0, 0], "scale": 1}), "loc ends in the"),
        (transformed(NORMAL, {"type": "power", "exponent": 2}), "cannot apply to negative"),
        (transformed(independent()["base"], {"type": "stick_breaking"}), "a last batch axis"),
        (copula((2 * np.eye(3)).tolist()), "correlation must have 1 on its diagonal"),
        (copula([EYE, np.ones((3, 3)).tolist()]), "correlation[1] must be positive definite"),
        (copula([[1]]), "is 1 by 1, and there are 3 marginals"),
        (copula(df=0), "df must be greater than 0"),
        (copula(marginal={"family": "poisson", "rate": 1}), "marginals[0] must be continuous"),
        ({"family": "wishart", "df": [3, 2], "scale_tril": EYE}, "df[1] must be greater than 2"),
        ({"family": "categorical", "probs": [[1, 0], [0, 0]]}, "probs[1] must not be 0 for every"),
        ({"family": "lkj_cholesky", "dim": 1e9, "concentration": 1}, "dim must be one whole"),
    ],
)
def test_a_refusal_names_the_input_and_the_row(client, distribution, message):
    reply = client.post("/v1/sample", json={"distribution": distribution})
    assert message in problem_of(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("icdf", "has no icdf: its operations are log_prob"),
        ("cdf", "has no cdf: its operations are log_prob"),
        ("log_prob", "value must have at least 1 axis"),
        ("log_likelihood", "value must have at least 1 axis"),
    ],
)
def test_one_number_for_a_distribution_of_vectors(client, operation, message):
    reply = client.post(f"/v1/{operation}", json={"distribution": NORMAL, "value": 0.5})
    assert message in problem_of(reply, 422)["detail"]


def test_without_validation_a_bad_entry_spoils_its_event(client):
    request = {"distribution": independent(scale=[[1, 1], [1, -1]]), "validate_args": False}
    assert client.post("/v1/stddev", json=request).json()["result"] == [[1, 1], ["NaN"] * 2]


@pytest.mark.parametrize(
    ("operation", "distribution"),
    [
        ("entropy", independent(2, loc=[[0]] * 3000, scale=[1] * 3000)),
        ("sample", {"family": "lkj_cholesky", "dim": 3000, "concentration": 1}),
        ("covariance", {"family": "dirichlet", "concentration": [1] * 3000}),
    ],
)
def test_events_have_a_limit(client, operation, distribution):
    reply = client.post(f"/v1/{operation}", json={"distribution": distribution})
    assert "VARIATE_MAX_EVENT_SIZE" in problem_of(reply, 413)["detail"]


def test_admission_prices_the_cubic_cost():
    size = 1500
    low_rank = {
        "family": "low_rank_multivariate_normal",
        "loc": [0] * size,
        "cov_factor": [[1]] * size,
    }
    p, q = (low_rank | {"cov_diag": [[1] * size] * rows} for rows in (1, 10))
    with live_server(max_cost_seconds=5) as client:
        assert client.post("/v1/entropy", json={"distribution": q}).status_code == 200
        refusal = problem_of(client.post("/v1/kl_divergence", json={"p": p, "q": q}), 413)
        assert "VARIATE_MAX_COST_SECONDS" in refusal["detail"]


def test_a_small_budget_makes_tiles_smaller_and_refuses_nothing():
    points = np.random.default_rng(0).dirichlet([2, 3, 4], 300_000)
    table = {"value": pa.FixedSizeListArray.from_arrays(points.ravel(), 3)}
    dirichlet = {"family": "dirichlet", "concentration": [2, 3, 4]}
    with live_server(memory_bytes=64 * 2**20, threads=8) as client:
        for fields in (dirichlet, NORMAL):
            reply = post_table(client, "/v1/log_prob", table, {"distribution": fields})
            assert_allclose(table_of(reply)["log_prob"], from_dict(fields).log_prob(points))
