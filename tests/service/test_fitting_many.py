"""Batches, groups, compositions and intervals over HTTP."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.servers import LAPLACE, live_server, post_table, problem_of
from variate import Gamma, Laplace, Mixture, Normal, Poisson, StudentT
from variate.service.codecs.media import ARROW_STREAM, JSON

POISSON = {"family": "poisson", "group_by": ["key"]}
DAY = datetime.date(2026, 1, 1)


def fit(client, **request):
    reply = client.post("/v1/fit", json=request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def table_of(reply):
    assert (reply.status_code, reply.headers["content-type"]) == (200, ARROW_STREAM), reply.text
    return pa.ipc.open_stream(reply.content).read_all()


def test_a_batch_has_tensors_and_its_errors(client):
    value = [[1, 2, 4, 7], [1, -1, 2, 3], [2, 3, 19, None]]
    options = {"confidence": 0.9, "quantiles": [0.5, 0.9], "diagnostics": True}
    got = fit(client, family="gamma", value=value, bounds={"rate": [0.5, "Infinity"]}, **options)
    one = Gamma.fit(value[0], bounds={"rate": [0.5, None]}, **options)
    assert got["errors"] == [{"index": [1], "detail": got["errors"][0]["detail"]}]
    assert "value[1][1] is outside the support" in got["errors"][0]["detail"]
    assert (got["shape"], got["n_missing"], got["at_bound"]) == ([3], [0, 0, 1], [[], [], ["rate"]])
    assert got["distribution"]["rate"] == [pytest.approx(one.parameters["rate"]), None, 0.5]
    assert got["interval"]["rate"][:2] == [pytest.approx(one.interval["rate"]), [None, None]]
    assert got["quantiles"]["upper"][0] == pytest.approx(one.quantiles["upper"])
    assert got["ks"][:2] == [pytest.approx(one.ks), None]
    means = client.post("/v1/mean", json={"distribution": got["distribution"]}).json()
    assert means["result"][1] is None


def test_a_large_batch_of_mixtures_is_streamed(client):
    start = Mixture([(1, Normal(0, 1)), (1, Normal(9, 1))])
    value = [[-1, 0, 1, 8, 9, 10]] + [[None] * 6] * 40_000
    got = fit(client, start=start.to_dict(), value=value)
    assert got["distribution"]["components"][1]["weight"][:2] == [pytest.approx(0.5), None]
    assert [error["index"] for error in got["errors"]] == [[n] for n in range(1, 40_001)]


def test_an_unbounded_end_is_spelt(client):
    value = StudentT(4, 0, 1).icdf((np.arange(30) + 0.5) / 30).tolist()
    assert (
        fit(client, family="student_t", value=value, confidence=0.95)["interval"]["df"][1]
        == "Infinity"
    )


def test_what_is_fixed_by_row_comes_back_as_it_was_sent(client):
    got = fit(client, family="binomial", value=[1, 9], fixed={"total_count": [10, 40]})
    want = {"family": "binomial", "probs": pytest.approx(0.2), "total_count": [10, 40]}
    assert got["distribution"] == want
    request = {"family": "binomial", "fixed": {"total_count": {"column": "trials"}}}
    reply = post_table(client, "/v1/fit", {"value": [1, 9], "trials": [10, 40]}, request)
    assert reply.json()["distribution"] == want | request["fixed"]


def test_the_likelihood_of_intervals_within_limits(client):
    rows = {"value": ["-Infinity", 0.5, 1, None], "value_upper": [0, None, 9, 2]}
    request = {"distribution": LAPLACE, **rows, "truncated_below": -1, "truncated_above": 3}
    request["wrt"] = ["truncated_above", "value_upper"]
    got = client.post("/v1/log_likelihood/gradient", json=request).json()
    law = Laplace(0, 1)
    low, high, seen = (law.cdf(b) - law.cdf(a) for a, b in ((-1, 0), (1, 3), (-1, 3)))
    assert got["result"] == pytest.approx(np.log(low * law.prob(0.5) * high / seen**3))
    assert got["gradient"]["truncated_above"] == pytest.approx(law.prob(3) * (1 / high - 3 / seen))
    assert got["gradient"]["value_upper"] == [pytest.approx(0.5 / low), None, 0, 0]


def test_groups_come_back_as_a_table_that_can_score_new_rows(client):
    table = {"site": ["b", "a", "b", "c", "a", "b"], "value": [1, 10, 3, 5, 30, None]}
    request = {"family": "normal", "group_by": "site", "quantiles": [0.5], "confidence": 0.9}
    fits = table_of(post_table(client, "/v1/fit", table, request))
    assert fits.column_names[:11] == [
        *("site", "loc", "scale", "se_loc", "se_scale"),
        *("log_likelihood", "aic", "bic", "n", "n_missing", "error"),
    ]
    columns = fits.to_pydict()
    assert (columns["site"], columns["n_missing"]) == (["b", "a", "c"], [1, 0, 0])
    assert columns["loc"] == columns["quantile_0.5"] == [2, 20, None]
    assert columns["lower_quantile_0.5"][:2] == pytest.approx(columns["lower_loc"][:2])
    assert [error and "constant" in error for error in columns["error"]] == [None, None, True]
    assert post_table(client, "/v1/fit", table, request, Accept=JSON).json() == columns
    scoring = {"distribution": {"family": "normal"}, "value": {"column": "loc"}}
    assert table_of(post_table(client, "/v1/cdf", fits, scoring))["cdf"].to_pylist() == [
        0.5,
        0.5,
        None,
    ]


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        (True, False, pa.bool_()),
        (2**64 - 1, 0, pa.uint64()),
        (-128, 127, pa.int8()),
        (0.5, -2.0, pa.float32()),
        ("x", "", pa.string_view()),
        (b"x", b"y", pa.large_binary()),
        ("x", "y", pa.dictionary(pa.uint8(), pa.string())),
        (DAY, DAY.replace(day=2), pa.date32()),
        (5, 6, pa.timestamp("ns", "UTC")),
        (5, 6, pa.duration("ms")),
        (decimal.Decimal("1.5"), decimal.Decimal(2), pa.decimal128(5, 1)),
        (uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes, pa.uuid()),
    ],
    ids=str,
)
@pytest.mark.parametrize("has_null", [False, True])
def test_keys_of_every_type(client, a, b, kind, has_null):
    halves = [a, b, None if has_null else a], [b, a, None if has_null else b]
    keys = pa.chunked_array([pa.array(half, kind) for half in halves])
    table = pa.table({"key": keys, "value": [1, 10, 4, 20, 1, 6]})
    fits = table_of(post_table(client, "/v1/fit", table, POISSON))
    assert fits["key"].type == kind
    assert fits["key"].cast(kind).to_pylist() == keys[: len(fits)].to_pylist()
    assert fits["rate"].to_pylist() == ([1, 15, 5] if has_null else [2, 12])
    as_json = post_table(client, "/v1/fit", table, POISSON, Accept=JSON).json()
    assert len(set(as_json["key"])) == len(fits)


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["unused", "b", "a"])], ids=str)
def test_categories_from_polars_join_back(client, kind):
    frame = pl.DataFrame({"key": pl.Series(["a", "b", None, "a"], dtype=kind), "value": range(4)})
    table = pa.ipc.open_stream(frame.write_ipc_stream(None).getvalue()).read_all()
    fits = pl.read_ipc_stream(post_table(client, "/v1/fit", table, POISSON).content)
    joined = frame.join(fits, on="key", nulls_equal=True).sort("value")
    assert joined["rate"].to_list() == [1.5, 1, 2, 1.5]
    as_json = post_table(client, "/v1/fit", table, POISSON, Accept=JSON).json()
    assert as_json["key"] == ["a", "b", None]


@pytest.mark.parametrize("batch_rows", [3, 6])
def test_bins_from_pandas_join_back(client, batch_rows):
    frame = pd.DataFrame({"value": [1, 7, 3, 20, 9, 30]})
    frame["bin"] = pd.cut(frame["value"], [0.0, 5.0, 10.0])
    table = pa.Table.from_batches(pa.table(frame).to_batches(batch_rows))
    request = POISSON | {"group_by": ["bin"]}
    fits = table_of(post_table(client, "/v1/fit", table, request))
    assert fits["rate"].to_pylist() == [2, 8, 25]
    binned = frame.dropna().merge(fits.to_pandas(), on="bin")
    assert binned["rate"].tolist() == [2, 8, 2, 8]
    assert Poisson.fit(frame["value"], group_by=frame["bin"]).parameters["rate"].tolist() == [
        2,
        8,
        25,
    ]
    as_json = post_table(client, "/v1/fit", table, request, Accept=JSON)
    assert as_json.status_code == 422
    assert "accept an Arrow reply" in as_json.text


@pytest.mark.parametrize("column", [list, pa.array, pl.Series])
def test_nan_and_null_are_two_keys_for_the_library_too(client, column):
    keys, value = [np.nan, None, 1.0, np.nan, None], [1, 10, 7, 3, 20]
    fits = table_of(post_table(client, "/v1/fit", pa.table({"key": keys, "value": value}), POISSON))
    rates = Poisson.fit(value, group_by=column(keys)).parameters["rate"]
    assert fits["rate"].to_pylist() == rates.tolist() == [2, 15, 7]


def test_a_table_with_no_rows_has_no_groups(client):
    table = pa.table({"key": pa.array([], pa.string()), "value": pa.array([], pa.float64())})
    assert table_of(post_table(client, "/v1/fit", table, POISSON)).num_rows == 0


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"group_by": ["ky"]}, "/group_by/0", "did you mean key"),
        ({"group_by": ["key", "lists"]}, "/group_by/1", "cannot be grouped by"),
        ({"group_by": ["rate"]}, "/group_by/0", "also the name of an output"),
        ({"value": [1, 2, 3]}, "/value", "each row of the table"),
        ({"family": None}, "/family", "or else start"),
        ({"start": LAPLACE}, "/family", "left out with start"),
        ({"free": ["rate"]}, "/free", "goes with `start`"),
        ({"fixed": {"family": 1}}, "/fixed/family", "not a parameter"),
        ({"confidence": 95}, "/confidence", "less than 1"),
        ({"bounds": {"rate": [1]}}, "/bounds/rate", "two numbers"),
    ],
)
def test_a_request_that_makes_no_sense(client, change, pointer, words):
    table = {"key": [1, 2], "lists": [[1], [2]], "rate": [0, 0], "value": [1, 2]}
    (error,) = problem_of(post_table(client, "/v1/fit", table, POISSON | change), 422)["errors"]
    assert (error["pointer"], words in error["detail"]) == (pointer, True), error


def test_groups_need_a_table(client):
    assert (
        "Arrow" in problem_of(client.post("/v1/fit", json=POISSON | {"value": [1]}), 422)["detail"]
    )


def test_the_groups_count_against_the_limits_and_the_deadline():
    keys = np.arange(200_000) // 10
    table = {"key": keys, "value": Normal(0, 1).sample(len(keys), seed=1)}
    request = {"family": "student_t", "group_by": ["key"]}
    with live_server(max_json_result=1000, deadline_seconds=0.3) as client:
        reply = post_table(client, "/v1/fit", table, request, Accept=JSON)
        assert "MAX_JSON_RESULT" in problem_of(reply, 413)["detail"]
        problem_of(post_table(client, "/v1/fit", table, request), 504)
