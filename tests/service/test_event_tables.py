"""Vectors and matrices in Arrow tables, and the replies with a `dtype` or a cotangent."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.servers import arrow_bytes, live_server, post_table, problem_of, table_of
from variate import MultivariateNormal, Normal
from variate.service.codecs.media import ARROW_STREAM, JSON

EYE = [[1, 0], [0, 1]]
# A normal's mean is its loc, and its covariance is its matrix, so these show how a column was read.
VECTORS = {"distribution": {"family": "multivariate_normal", "covariance_matrix": EYE}}
MATRICES = {"distribution": {"family": "multivariate_normal", "loc": [0, 0]}}
STANDARD = MATRICES["distribution"] | VECTORS["distribution"]
ROWS = [[1.5, 2], None, [3, None], [-4, 0.25]]
SQL_ROWS = "(values ([1.5, 2]), (null), ([3, null]), ([-4, 0.25])) t(x)"
READ = [[1.5, 2], None, None, [-4, 0.25]]
LISTS = [pa.list_, pa.large_list, pa.list_view, lambda kind: pa.list_(kind, 2)]


def vectors(client, table, **fields):
    request = {"distribution": VECTORS["distribution"] | fields}
    return table_of(post_table(client, "/v1/mean", table, request))["mean"].to_pylist()


def matrices(client, table):
    return table_of(post_table(client, "/v1/covariance", table, MATRICES))["covariance"].to_pylist()


def refusal(client, table, request, path="/v1/mean", status=422):
    return problem_of(post_table(client, path, table, request), status)["detail"]


@pytest.mark.parametrize("batch_rows", [None, 1, 3])
@pytest.mark.parametrize("number", [pa.float64(), pa.float32()], ids=str)
@pytest.mark.parametrize("nested", LISTS)
def test_every_kind_of_list(client, nested, number, batch_rows):
    body = arrow_bytes({"loc": pa.array(ROWS, nested(number))}, batch_rows=batch_rows)
    assert vectors(client, body) == READ
    rows = [[[4, 1], [1, 4]], [None, [1, 1]], None, [[1, 0], [0, None]], EYE]
    column = pa.array(rows, nested(nested(number)))
    body = arrow_bytes({"covariance_matrix": column}, batch_rows=batch_rows)
    assert matrices(client, body) == [rows[0], None, None, None, EYE]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"loc": ROWS}),
        pd.DataFrame({"loc": [np.array([1.5, 2]), None, None, np.array(ROWS[3])]}),
        pl.DataFrame({"loc": ROWS}, {"loc": pl.List(pl.Float64)}),
        pl.DataFrame({"loc": ROWS}, {"loc": pl.Array(pl.Float32, 2)}),
        *(
            duckdb.sql(f"select x{cast} as loc from {SQL_ROWS}")
            for cast in ("", "::double[]", "::float[2]")
        ),
    ],
    ids=[
        "pandas",
        "pandas arrays",
        "polars",
        "polars arrays",
        "duckdb",
        "doubles",
        "duckdb arrays",
    ],
)
def test_columns_as_data_frames_write_them(client, table):
    is_polars = isinstance(table, pl.DataFrame)
    body = table.write_ipc_stream(None).getvalue() if is_polars else arrow_bytes(table)
    assert vectors(client, body) == READ


def test_a_reply_goes_back_into_data_frames(client):
    stack = np.array([[[2.0, 1], [1, 2]], EYE])
    body = pl.DataFrame({"covariance_matrix": stack}).write_ipc_stream(None).getvalue()
    reply = table_of(post_table(client, "/v1/covariance", body, MATRICES))
    assert_array_equal(pl.from_arrow(reply)["covariance"].to_numpy(), stack)
    assert duckdb.sql("select covariance[1][2] from reply").fetchall() == [(1,), (0,)]
    assert reply.to_pandas()["covariance"][0][1].tolist() == [1, 2]


@pytest.mark.parametrize("order", ["rows first", "columns first"])
def test_a_fixed_shape_tensor(client, order):
    triangles = np.array([[[1.0, 0], [2, 3]], [[4, 0], [5, 6]]])
    stored = triangles if order == "rows first" else triangles.mT.copy().mT
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(stored)
    assert matrices(client, {"scale_tril": column}) == (triangles @ triangles.mT).tolist()


def test_several_columns_make_a_vector(client):
    table = {"x": [1.5, None, 3, -4], "y": pa.array([2, 1, None, 0.25], pa.float32())}
    assert vectors(client, table, loc={"columns": ["x", "y"]}) == READ
    assert vectors(client, table, loc={"columns": ["x", "x"], "column": None})[0] == [1.5, 1.5]
    waits = {"t": pa.array([1500], pa.duration("ms"))}
    assert vectors(client, waits, loc={"columns": ["t", "t"], "unit": "s"}) == [[1.5, 1.5]]


@pytest.mark.parametrize("column", [pa.nulls(2), pa.nulls(2, pa.list_(pa.int8())), pa.nulls(0)])
def test_a_column_without_a_single_list_takes_its_size_from_the_other_inputs(client, column):
    assert vectors(client, {"loc": column}) == [None] * len(column)


@pytest.mark.parametrize("layout", ["one run", "batches", "columns"])
def test_many_rows_against_several_distributions(client, layout):
    x, loc = np.random.default_rng(0).normal(size=(150_000, 2)), [[[0, 0]], [[1, 2]]]
    table = {"value": pa.FixedSizeListArray.from_arrays(x.ravel(), 2), "a": x[:, 0], "b": x[:, 1]}
    request = {"distribution": STANDARD | {"loc": loc}}
    request |= {"value": {"columns": ["a", "b"]}} if layout == "columns" else {}
    body = arrow_bytes(table, batch_rows=7777 if layout == "batches" else None)
    found = table_of(post_table(client, "/v1/log_prob", body, request))["log_prob"]
    assert_allclose(found, MultivariateNormal(loc, EYE).log_prob(x).ravel(), rtol=1e-14)


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        ({"loc": [None, [1, 2], None, [1, 2, 3]]}, {}, "loc[3] has length 3, and the lists before"),
        ({"loc": [[1, 2]] * 70_000 + [[]]}, {}, "distribution.loc[70000] has length 0"),
        ({"loc": [[1, 2, 3]]}, {}, "has events of shape [2, 2], and loc has 3 entries"),
        ({"loc": [1, 2]}, {}, "loc needs a vector in each row, and its column has a number: send"),
        ({"loc": [EYE]}, {}, "loc needs a vector in each row, and its column has a matrix"),
        ({"loc": [["a", "b"]]}, {}, "loc needs a column of integers, floats or decimals"),
        ({"loc": [[1, 2], [1, np.inf]]}, {}, "distribution.loc[1] must be finite"),
        ({"x": [1], "y": ["a"]}, {"loc": {"columns": ["x", "y"]}}, "loc.columns[1] needs a column"),
        (
            {"x": [[1]]},
            {"loc": {"columns": ["x", "x"]}},
            "loc.columns[0] must name a column of num",
        ),
        ({"x": [1]}, {"loc": {"columns": ["x", "z"]}}, "loc needs one column 'z'"),
        ({"x": [1]}, {"loc": {"columns": []}}, '{"columns": [NAMES]}'),
        ({"x": [1]}, {"loc": {"columns": ["x"], "column": "x"}}, '{"columns": [NAMES]}'),
    ],
)
def test_a_bad_vector_is_named(client, table, fields, message):
    assert message in refusal(client, table, {"distribution": VECTORS["distribution"] | fields})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([None, [None, [0, 1]], [[1, 0], [1]]], "covariance_matrix[2][1] has length 1"),
        ([EYE, [[1, 2], [2, 1]]], "covariance_matrix[1] must be positive definite"),
    ],
)
def test_a_bad_matrix_is_named(client, rows, message):
    assert message in refusal(client, {"covariance_matrix": rows}, MATRICES)


def test_lists_are_no_batch_of_scalars(client):
    request = {"distribution": {"family": "normal", "scale": 1}}
    assert "needs a number in each row" in refusal(client, {"loc": EYE}, request)


def test_admission_counts_the_numbers_that_null_rows_become():
    table = {"covariance_matrix": [np.eye(30).tolist(), *[None] * 50_000]}
    request = {"distribution": {"family": "multivariate_normal", "loc": [0] * 30}}
    with live_server(memory_bytes=2**28) as client:
        assert "memory" in refusal(client, table, request, "/v1/entropy", 413)


def test_float32_rounds_every_output_but_no_kept_column(client):
    table = {"value": [0.1, None, 1e30], "id": [0.1, 0.2, 0.3]}
    request = {"distribution": Normal(0, 1).to_dict(), "keep": ["id"], "dtype": "float32"}
    reply = table_of(post_table(client, "/v1/log_prob/gradient", table, request))
    assert reply.schema.types == [pa.float64(), *[pa.float32()] * 4]
    assert reply["log_prob"].to_pylist() == [np.float32(Normal(0, 1).log_prob(0.1)), None, -np.inf]
    request = VECTORS | {"dtype": "float32"}
    mean = table_of(post_table(client, "/v1/mean", {"loc": ROWS}, request))["mean"]
    assert (mean.type, mean.to_pylist()) == (pa.list_(pa.float32(), 2), READ)


def test_float32_in_a_long_stream(client):
    request = {"distribution": Normal(0, 1).to_dict(), "sample_shape": [6 * 10**6], "seed": 1}
    reply = client.post(
        "/v1/sample", json=request | {"dtype": "float32"}, headers={"Accept": ARROW_STREAM}
    )
    expected = Normal(0, 1).sample(6 * 10**6, seed=1).astype(np.float32)
    assert_array_equal(table_of(reply)["sample"].to_numpy(), expected, strict=True)


@pytest.mark.parametrize(("dtype", "message"), [("float32", "Arrow reply"), ("int8", "'float32'")])
def test_a_dtype_that_cannot_be_served(client, dtype, message):
    reply = client.post("/v1/mean", json={"distribution": STANDARD, "dtype": dtype})
    assert message in problem_of(reply, 422)["detail"]


@pytest.mark.parametrize("rows", [0, 1, 3, 200_000])
def test_a_cotangent_gives_columns_for_rows_and_metadata_for_the_rest(client, rows):
    x, weight = np.random.default_rng(1).normal(size=(2, rows))
    value = np.ma.MaskedArray(x, np.arange(rows) == 2)
    table = {"id": np.arange(rows), "value": pa.array(value), "w": weight}
    request = {"distribution": Normal(1, 2).to_dict(), "cotangent": {"column": "w"}, "keep": ["id"]}
    reply = table_of(post_table(client, "/v1/log_prob/gradient", table, request))
    result, gradient = Normal(1, 2).gradient("log_prob", value, cotangent=weight)
    assert reply.to_pydict() == {
        "id": list(range(rows)),
        "log_prob": result.tolist(),
        "d_value": gradient.pop("value").tolist(),
    }
    metadata = {key: json.loads(text) for key, text in reply.schema.metadata.items()}
    assert metadata == {b"shape": [rows], b"gradient": pytest.approx(gradient, rel=1e-13)}


@pytest.mark.parametrize(
    ("column", "cotangent"),
    [([[1, 2], [3, 4]], [[1, 2], [3, 4]]), ([1, 3], [[1], [3]])],
    ids=["a vector for each row", "a number for each row"],
)
def test_a_cotangent_of_vectors(client, column, cotangent):
    loc = [[0, 1], [2, 3]]
    request = VECTORS | {"cotangent": {"column": "c"}, "seed": 3}
    table, path = {"loc": loc, "c": column}, "/v1/sample/gradient"
    reply = table_of(post_table(client, path, table, request))
    draws, gradient = MultivariateNormal(loc, EYE).gradient("sample", seed=3, cotangent=cotangent)
    assert reply.to_pydict() == {"sample": draws.tolist(), "d_loc": gradient["loc"].tolist()}
    matrix = gradient["covariance_matrix"].tolist()
    metadata = {key: json.loads(text) for key, text in reply.schema.metadata.items()}
    assert metadata == {b"shape": [2, 2], b"seed": 3, b"gradient": {"covariance_matrix": matrix}}
    as_json = post_table(client, path, table, request, Accept=JSON).json()
    assert as_json["gradient"] == {name: x.tolist() for name, x in gradient.items()}


def test_under_independent_a_row_of_a_list_column_is_an_event(client):
    loc, scale, value = [[0, 1], [2, 3]], [1, 2], [[1, 1], [0, 5]]
    base = {"family": "normal", "loc": {"column": "mu"}, "scale": {"columns": ["s", "s"]}}
    table = {"mu": loc, "s": scale, "value": value}
    expected = Normal(loc, np.c_[scale]).log_prob(value).sum(axis=1)
    for sent in (base, base | {"scale": {"column": "s"}}):
        policy = {"family": "independent", "base": sent, "reinterpreted_batch_ndims": 1}
        request = {"distribution": policy, "cotangent": 1}
        reply = table_of(post_table(client, "/v1/log_prob/gradient", table, request))
        assert_allclose(reply["log_prob"], expected)
        assert reply["d_base.loc"].to_pylist() == [[1, 0], [-0.5, 0.5]]
