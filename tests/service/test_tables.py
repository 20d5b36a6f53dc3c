"""Arrow tables as the body of a request."""

import io
import json
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tests.servers import LAPLACE, PARETO, arrow_bytes, post_table, problem_of, table_of
from variate import Laplace, Pareto
from variate.service.codecs.media import ARROW_FILE, JSON

# The mean of a Laplace is its loc, so this request shows how a column was read.
ECHO = {"distribution": {"family": "laplace", "scale": 1}}


def echoed(client, body):
    return table_of(post_table(client, "/v1/mean", body, ECHO))["mean"].to_pylist()


@pytest.mark.parametrize("layout", [{}, {"batch_rows": 777}, {"file": True, "compression": "lz4"}])
def test_a_million_rows_come_back_scored(client, layout):
    rng = np.random.default_rng(0)
    scale, latency = rng.uniform(1, 2, 10**6), rng.exponential(9, 10**6)
    missing = rng.random(10**6) < 0.01
    table = {"id": np.arange(10**6), "scale": scale, "latency_ms": pa.array(latency, mask=missing)}
    request = {
        "distribution": {"family": "pareto", "alpha": 2},
        "value": {"column": "latency_ms"},
        "keep": ["id"],
    }
    scored = table_of(post_table(client, "/v1/log_sf", arrow_bytes(table, **layout), request))
    assert scored.schema.names == ["id", "log_sf"]
    assert_array_equal(scored["id"], table["id"])
    assert_array_equal(scored["log_sf"].is_null(), missing)
    beneath = np.concatenate(
        [np.frombuffer(c.buffers()[1])[: len(c)] for c in scored["log_sf"].chunks]
    )
    assert_array_equal(beneath, np.where(missing, np.nan, Pareto(scale, 2).log_sf(latency)))


@pytest.mark.parametrize(
    "kind",
    [
        *(pa.int8(), pa.uint16(), pa.int64(), pa.uint64(), pa.float16(), pa.float32()),
        *(pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(38, 30), pa.decimal256(50, 3)),
    ],
    ids=str,
)
def test_every_numeric_type_is_read(client, kind):
    column = pa.array([5.0, None, 100.0]).cast(kind)
    for loc in (column, pa.DictionaryArray.from_arrays([0, 1, 2], column)):
        assert echoed(client, {"loc": loc}) == [5, None, 100]
    assert echoed(client, {"loc": pa.DictionaryArray.from_arrays([2, None], column)}) == [100, None]


@pytest.mark.parametrize("digits", [6, 17, 30])
def test_decimals_are_rounded_correctly(client, digits):
    rng = np.random.default_rng(1)
    texts = ["".join(map(str, row)) for row in rng.integers(0, 10, (3000, digits))]
    decimals = [Decimal(f"-{text[:2]}.{text[2:]}") for text in texts]
    assert echoed(client, {"loc": pa.array(decimals)}) == list(map(float, decimals))


def test_large_integers_and_columns_of_nulls(client):
    assert echoed(client, {"loc": [2**62 + 1]}) == [2.0**62]
    assert echoed(client, {"loc": pa.nulls(2)}) == [None, None]
    assert echoed(client, {"loc": pa.array([], pa.float64())}) == []


def _written(write):
    sink = io.BytesIO()
    write(sink)
    return sink.getvalue()


def test_tables_as_their_tools_write_them(client):
    data = {"name": ["a long name, past twelve bytes", "b", None], "loc": [1.5, None, 0.1]}
    rows = "values ('a long name, past twelve bytes', 1.5), ('b', null), (null, 0.1)"
    frame = pl.DataFrame(data)
    bodies = [
        _written(pd.DataFrame(data).to_feather),
        _written(frame.write_ipc),
        _written(frame.write_ipc_stream),
        _written(
            lambda sink: frame.cast({"name": pl.Categorical}).write_ipc(sink, compression="zstd")
        ),
        arrow_bytes(duckdb.sql(f"select * from ({rows}) as t(name, loc)")),
    ]
    for body in bodies:
        reply = post_table(
            client, "/v1/mean", body, ECHO | {"keep": ["name"]}, **{"Content-Type": ARROW_FILE}
        )
        assert table_of(reply).to_pydict() == {"name": data["name"], "mean": data["loc"]}


def test_kept_text_is_sent_once(client):
    names = pa.array([f"a name that is not inlined {i}" for i in range(400_000)], pa.string_view())
    lists = pa.LargeListArray.from_arrays(np.arange(len(names) + 1), names)
    for column in (names, lists, pa.StructArray.from_arrays([names], ["first"])):
        body = arrow_bytes({"name": column, "loc": np.zeros(len(names))})
        reply = post_table(client, "/v1/mean", body, ECHO | {"keep": ["name"]})
        assert table_of(reply)["name"].equals(pa.chunked_array([column]))
        assert len(reply.content) < 1.1 * len(body)


def test_the_request_may_be_in_the_metadata(client):
    table = pa.table({"value": [0.0]}, metadata={"request": json.dumps({"distribution": LAPLACE})})
    assert post_table(client, "/v1/cdf", table, Accept=JSON).json() == {
        "shape": [1],
        "result": [0.5],
    }
    overridden = post_table(client, "/v1/cdf", table, {"distribution": PARETO}, Accept=JSON)
    assert overridden.json()["result"] == [0]


@pytest.mark.parametrize("rows", [1, 5, 70_000])
def test_columns_broadcast_with_lists(client, rows):
    value = np.linspace(-1, 1, rows)
    request = {"distribution": LAPLACE | {"loc": [[0], [1], [2]]}, "outputs": ["cdf", "mean"]}
    table = table_of(post_table(client, "/v1/evaluate", {"value": value}, request))
    assert json.loads(table.schema.metadata[b"shape"]) == [3, rows]
    assert_array_equal(table["cdf"], Laplace([[0], [1], [2]], 1).cdf(value).ravel())


@pytest.mark.parametrize(
    ("table", "request_", "pointer", "cause"),
    [
        ({"Loc": [1]}, ECHO, "/distribution/loc", "did you mean Loc"),
        ({"loc": ["1"]}, ECHO, "/distribution/loc", "not of string"),
        ({"loc": [True]}, ECHO, "/distribution/loc", "not of bool"),
        (pa.table([[1], [2]], ["loc", "loc"]), ECHO, "/distribution/loc", "has 2"),
        ({"loc": [0] * 300_000 + [np.inf]}, ECHO, "/distribution/loc/300000", "finite"),
        ({"loc": [1]}, None, "", "needs a JSON 'request'"),
        ({"loc": [1]}, ECHO | {"keep": ["id"]}, "/keep/0", "has none"),
        ({"loc": [1], "mean": [1]}, ECHO | {"keep": ["mean"]}, "/keep/0", "name of an output"),
        ({"id": [1, 2]}, {"distribution": LAPLACE, "keep": ["id"]}, "/keep", "each of the 2 rows"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_an_invalid_table_or_request_is_refused(client, table, request_, pointer, cause):
    first = problem_of(post_table(client, "/v1/mean", table, request_), 422)["errors"][0]
    assert first["pointer"] == pointer
    assert cause in first["detail"]
