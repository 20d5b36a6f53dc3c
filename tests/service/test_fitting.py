"""`fit` and `log_likelihood` over HTTP."""

import json
import time

import numpy as np
import pyarrow as pa
import pytest

from tests.servers import LAPLACE, arrow_bytes, live_server, post_table, problem_of
from variate import Laplace, Weibull
from variate.service.codecs.media import ARROW_STREAM, JSON

LIFETIMES = Weibull(3, 1.5).sample(5000, seed=1)
CENSORED = LIFETIMES > 4
SEEN = np.minimum(LIFETIMES, 4)
COLUMNS = {name: {"column": name} for name in ("weights", "censored", "truncated_below")}


def answer(reply):
    assert (reply.status_code, reply.headers["content-type"]) == (200, JSON), reply.text
    return reply.json()


def test_a_fit_can_be_pasted_into_the_next_request(client):
    data = {"value": [-4, 0.5, None, 1, 2, 13]}
    fit = answer(client.post("/v1/fit", json={"family": "Laplace", **data}))
    assert fit["distribution"] == {"family": "laplace", "loc": 1, "scale": pytest.approx(3.7)}
    assert fit["covariance"]["loc"] == {"loc": pytest.approx(3.7**2 / 5), "scale": 0}
    assert fit["aic"] == pytest.approx(4 - 2 * fit["log_likelihood"])
    assert (fit["n"], fit["n_missing"]) == (5, 1)
    again = client.post("/v1/log_likelihood", json={"distribution": fit["distribution"], **data})
    assert answer(again) == {"shape": [], "result": fit["log_likelihood"], "n": 5, "n_missing": 1}


def test_an_edge_has_null_for_its_errors_and_an_overflow_is_spelt(client):
    fit = answer(client.post("/v1/fit", json={"family": "pareto", "value": [1.5, 3, 6, 24]}))
    assert fit["standard_error"]["scale"] is fit["covariance"]["alpha"]["scale"] is None
    fit = answer(client.post("/v1/fit", json={"family": "normal", "value": [-1e200, 1e200]}))
    assert fit["standard_error"]["loc"] == pytest.approx(1e200 / 2**0.5)
    assert fit["covariance"]["loc"]["loc"] == "Infinity"


@pytest.mark.parametrize("rows", [40, 5000])
def test_censoring_is_1_or_true_in_json_and_in_tables(client, rows):
    value, flags = SEEN[:rows], CENSORED[:rows]
    want = {"family": "weibull", **Weibull.fit(value, censored=flags).parameters}
    request = {"family": "weibull", "value": value.tolist()}
    replies = [
        client.post("/v1/fit", json=request | {"censored": x.tolist()}) for x in (flags, flags * 1)
    ]
    for column in (flags, flags.astype("int8"), pa.array(flags).dictionary_encode()):
        table = arrow_bytes({"value": value, "censored": column}, batch_rows=33)
        request = {"family": "weibull", "censored": COLUMNS["censored"]}
        replies.append(post_table(client, "/v1/fit", table, request, Accept=ARROW_STREAM))
    assert [answer(reply)["distribution"] for reply in replies] == [want] * 5


def test_only_censored_takes_booleans(client):
    for length in (2, 5000):
        request = {"family": "normal", "value": [*range(length)], "weights": [True] * length}
        assert "weights[0]" in problem_of(client.post("/v1/fit", json=request), 422)["detail"]
    problem_of(post_table(client, "/v1/fit", {"value": [True, False]}, {"family": "normal"}), 422)
    body = '{"family": "normal", "value": 1, "censored": [%s1true]}' % ("false," * 5000)
    problem_of(client.post("/v1/fit", content=body), 400)


def test_a_table_with_nulls_against_several_parameter_sets(client):
    table = {
        "value": [1.0, None, 2.0, 4.0],
        "weights": [2, 5, 1, 0],
        "censored": [False, False, True, False],
        "truncated_below": [None, 0.0, 0.5, None],
    }
    request = {"distribution": LAPLACE | {"loc": [[0], [3], [None]]}, **COLUMNS}
    got = answer(post_table(client, "/v1/log_likelihood/gradient", table, request))
    laplace = Laplace([0, 3], 1)
    want = 2 * laplace.log_prob(1) + laplace.log_sf(2) - laplace.log_sf(0.5)
    assert got["result"] == [*map(pytest.approx, want), None]
    assert (got["shape"], got["n"], got["n_missing"]) == ([3], 3, 1)
    assert got["gradient"]["loc"][::2] == [[pytest.approx(2)], [None]]
    assert got["gradient"]["scale"] is None


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize(
    ("path", "request_"),
    [("/v1/fit", {"family": "normal"}), ("/v1/log_likelihood", {"distribution": LAPLACE})],
)
def test_an_unused_column_named_like_a_field_is_refused(client, path, request_, name):
    table = {"value": [1.0, 2.0], name: [1.0, 3.0]}
    problem = problem_of(post_table(client, path, table, request_), 422)
    assert problem["errors"][0]["pointer"] == f"/{name}"
    assert answer(post_table(client, path, table, request_ | {name: None}))["n"] == 2
    assert answer(post_table(client, path, table, request_ | {"value": COLUMNS[name]}))["n"] == 2


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"family": "gama"}, "/family", "did you mean gamma"),
        ({"family": "mixture"}, "/family", "plain family"),
        ({"family": "binomial"}, "/fixed/total_count", "must be fixed"),
        ({"fixed": {"rat": 1}}, "/fixed/rat", "did you mean rate"),
        ({"fixed": {"rate": -1}}, "/fixed/rate", "greater than 0"),
        ({"fixed": {"rate": [[1], [2]]}}, "/fixed/rate", "shape"),
        ({"value": []}, "/value", "empty"),
        ({"value": [None, None]}, "/value", "empty"),
        ({"value": [2, 2]}, "/value", "constant"),
        ({"value": [None, 1, -2]}, "/value/2", "outside the support"),
        ({"value": [1, "NaN"]}, "/value/1", "finite"),
        ({"value": 3}, "/value", "list of observations"),
        ({"weights": [1, None, 1]}, "/weights/1", "null"),
        ({"weights": [1, -1, 1]}, "/weights/1", "at least 0"),
        ({"weights": [[1], [2]]}, "/weights", "shape"),
        ({"censored": [0, None, 1]}, "/censored/1", "null"),
        ({"censored": [0, 2, 1]}, "/censored/1", "0 or 1"),
        ({"censored": True}, "/censored", "every row"),
        ({"truncated_below": 1.5}, "/value/0", "could not have been seen"),
        ({"keep": ["value"]}, "/keep", "Arrow"),
    ],
)
def test_a_fit_that_makes_no_sense(client, change, pointer, words):
    request = {"family": "gamma", "value": [1, 2, 4]} | change
    (error,) = problem_of(client.post("/v1/fit", json=request), 422)["errors"]
    assert error["pointer"] == pointer
    assert words in error["detail"]


def test_the_limits_count_terms_and_rows_but_not_the_reply():
    with live_server(max_likelihood_terms=60, max_fit_rows=5, max_json_result=10) as client:

        def likelihood(sets, rows):
            request = {"distribution": LAPLACE | {"loc": [[0]] * sets}, "value": [1] * rows}
            return client.post("/v1/log_likelihood", json=request)

        assert answer(likelihood(6, 10))["shape"] == [6]
        assert "MAX_LIKELIHOOD_TERMS" in problem_of(likelihood(6, 11), 413)["detail"]
        assert "MAX_JSON_RESULT" in problem_of(likelihood(11, 1), 413)["detail"]
        reply = client.post("/v1/fit", json={"family": "normal", "value": [*range(6)]})
        assert "MAX_FIT_ROWS" in problem_of(reply, 413)["detail"]


def test_a_long_sum_meets_its_deadline():
    request = {"distribution": LAPLACE | {"loc": [[0]] * 40_000}, "value": [1] * 50_000}
    with live_server(deadline_seconds=0.2) as client:
        problem_of(client.post("/v1/log_likelihood", content=json.dumps(request)), 504)
        time.sleep(0.3)
        before = time.process_time()
        time.sleep(0.3)
        assert time.process_time() - before < 0.1
