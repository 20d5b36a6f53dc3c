"""Vectors as inputs and outputs, from tensors up to requests."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.servers import post_table, problem_of, table_of
from variate import Exponential, InvalidInput, MultivariateNormal, Normal, Truncated, from_dict

LOCS = [[1, 2, 4], [8, 8, 8]]
SCALES = np.diag([1.0, 2, 4])
REQUEST = {"family": "multivariate_normal", "loc": LOCS, "scale_tril": SCALES.tolist()}
PAIR = MultivariateNormal(LOCS, scale_tril=SCALES)
EYE = np.eye(2)


@pytest.mark.parametrize("rows", [1, 5, 100_000])
def test_only_batch_axes_broadcast(rows):
    value = np.random.default_rng(0).random((rows, 1, 3))
    assert (PAIR.batch_shape, PAIR.event_shape) == ((2,), (3,))
    expected = Normal(LOCS, np.diag(SCALES)).log_prob(value).sum(-1)
    assert_allclose(PAIR.log_prob(value), expected, rtol=1e-13)
    assert_allclose(PAIR.log_likelihood(value[:, None][:3]), expected[:3].sum(-1, keepdims=True))


def test_draws_count_whole_events():
    one = MultivariateNormal(LOCS[0], scale_tril=SCALES)
    draws = one.sample(50_000, seed=3)
    assert_array_equal(one.sample(2, seed=3, offset=45_000), draws[45_000:45_002])


def test_one_bad_number_spoils_its_event_alone():
    assert MultivariateNormal([[1, None], [1, 2]], EYE).mean.tolist() == [[None, None], [1, 2]]
    lenient = MultivariateNormal([1, 2], [-EYE, EYE], validate_args=False)
    assert_array_equal(lenient.mean, [[np.nan, np.nan], [1, 2]])
    _, gradient = lenient.gradient("log_prob", [0, 0])
    assert_array_equal(gradient["loc"], [[np.nan, np.nan], [-1, -2]])
    one = MultivariateNormal([1, 1], EYE)
    assert one.log_likelihood([[1, 2], [None, 1]]) == one.log_prob([1, 2])


def test_every_form_of_the_matrix_is_an_attribute():
    covariance = np.array([[4.0, 1], [1, 2]])
    forms = {
        "covariance_matrix": covariance,
        "precision_matrix": np.linalg.inv(covariance),
        "scale_tril": np.linalg.cholesky(covariance),
    }
    for given, matrix in forms.items():
        made = pickle.loads(pickle.dumps(MultivariateNormal(np.zeros((5, 2)), **{given: matrix})))
        for name, expected in forms.items():
            assert_allclose(getattr(from_dict(made.to_dict()), name), expected, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MultivariateNormal([[1, 2], [1, np.inf]], EYE), r"loc\[1\] must be finite"),
        (lambda: MultivariateNormal(1, EYE), "loc must have at least 1 axis"),
        (lambda: MultivariateNormal([], EYE), "loc must not be empty"),
        (lambda: MultivariateNormal([0], EYE), r"covariance_matrix has events of shape \[2, 2\]"),
        (lambda: MultivariateNormal([0, 0], np.ones((2, 3))), "must be a square matrix"),
        (lambda: MultivariateNormal([0, 0]), "exactly one of covariance_matrix, precision_matrix"),
        (lambda: MultivariateNormal([0, 0], None, EYE, EYE), "exactly one of"),
        (lambda: MultivariateNormal([0, 0], [EYE, np.ones((2, 2))]), r"\[1\] must be positive def"),
        (lambda: MultivariateNormal([0, 0], [[1, 0], [0.1, 1]]), "must be symmetric"),
        (lambda: MultivariateNormal([0, 0], scale_tril=EYE + 1), "must be lower triangular"),
        (lambda: MultivariateNormal([0, 0], scale_tril=-EYE), "must have a positive diagonal"),
        (lambda: PAIR.log_prob([1]), r"value has events of shape \[1\]"),
        (lambda: PAIR.icdf([0.5] * 3), "has no icdf: its operations are log_prob, prob"),
        (lambda: PAIR.gradient("mean"), "cotangent is required"),
        (lambda: PAIR.log_likelihood(LOCS, censored=1), "censored needs a distribution of one"),
        (lambda: Exponential(1).kl_divergence(PAIR), r"q has events of shape \[3\]"),
        (lambda: Exponential(1).covariance, "has no covariance"),
        (lambda: Truncated(PAIR, 0), "base must be a distribution of one number"),
    ],
)
def test_bad_events_are_named(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()


def test_events_in_json(client):
    unset = {"covariance_matrix": None, "precision_matrix": None}
    stddev = client.post("/v1/stddev", json={"distribution": REQUEST | unset}).json()
    assert stddev == {"shape": [2, 3], "result": [[1, 2, 4]] * 2}
    reply = client.post("/v1/log_prob", json={"distribution": REQUEST, "value": [0, 0, 0]}).json()
    assert_array_equal(reply["result"], PAIR.log_prob([0, 0, 0]))
    refusal = problem_of(client.post("/v1/median", json={"distribution": REQUEST}), 422)
    assert "has no median" in refusal["detail"]
    entry = client.get("/v1/distributions/multivariate_normal").json()
    assert set(entry["operations"]) == set(MultivariateNormal.formulas.operations)
    assert [parameter["event_rank"] for parameter in entry["parameters"]] == [1, 2, 2, 2]


def test_events_in_arrow(client):
    kind = pa.list_(pa.float64(), 2)
    table = {"loc": pa.array([[1, 2], None, [4, None], [8, 4]], kind)}
    request = {"distribution": {"family": "multivariate_normal", "scale_tril": EYE.tolist()}}
    mean = table_of(post_table(client, "/v1/mean", table, request))["mean"]
    assert (mean.type, mean.to_pylist()) == (kind, [[1, 2], None, None, [8, 4]])
    refusal = problem_of(post_table(client, "/v1/mean", {"loc": [1.0]}, request), 422)
    assert "lists" in refusal["detail"]
