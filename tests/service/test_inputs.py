"""Input as other tools write it: bare infinities, booleans, durations and unusual columns."""

import json
import math

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.servers import LAPLACE, arrow_bytes, live_server, post_table, problem_of, table_of

COIN = {"family": "bernoulli", "probs": 0.25}
# Small and large lists are read by different code.
REPEATS = pytest.mark.parametrize("repeats", [1, 20_000])


def echo(client, table, loc=None, **fields):
    """The mean of a Laplace is its loc, so the reply shows how the column `x` was read."""
    request = {"distribution": LAPLACE | {"loc": {"column": "x", **(loc or {})}}, **fields}
    return post_table(client, "/v1/mean", table, request)


def echoed(client, table, loc=None):
    return table_of(echo(client, table, loc))["mean"].to_pylist()


@REPEATS
def test_bare_infinities_and_nan_are_read_and_replies_quote_them(client, repeats):
    body = json.dumps({"distribution": LAPLACE, "value": [-math.inf, math.inf, math.nan] * repeats})
    result = client.post("/v1/log_cdf", content=body).json()["result"]
    assert result == ["-Infinity", 0, "NaN"] * repeats


@REPEATS
@pytest.mark.parametrize(
    "distribution",
    [COIN, {"family": "mixture", "components": [{"weight": 1, "distribution": COIN}]}],
)
def test_booleans_are_values_of_a_discrete_distribution(client, distribution, repeats):
    request, value = {"distribution": distribution}, [True, None, False] * repeats
    expected = client.post("/v1/prob", json=request | {"value": [1, None, 0]}).json()["result"]
    assert expected == pytest.approx([0.25, None, 0.75])
    as_json = client.post("/v1/prob", json=request | {"value": value}).json()["result"]
    as_table = table_of(post_table(client, "/v1/prob", {"value": value}, request))["prob"]
    assert as_json == as_table.to_pylist() == expected * repeats


def test_booleans_may_be_stored_as_bytes(client):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([-3, None, 0], pa.int8()))
    reply = post_table(client, "/v1/prob", pa.table({"value": flags}), {"distribution": COIN})
    assert table_of(reply)["prob"].to_pylist() == pytest.approx([0.25, None, 0.75])


def test_booleans_can_be_fitted(client):
    reply = client.post("/v1/fit", json={"family": "bernoulli", "value": [True] + [False] * 3})
    assert reply.json()["distribution"] == COIN


@REPEATS
@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("/v1/prob", {"distribution": LAPLACE}),
        ("/v1/icdf", {"distribution": COIN}),
        ("/v1/evaluate", {"distribution": COIN, "outputs": ["mean", "isf"]}),
        ("/v1/fit", {"family": "normal"}),
    ],
)
def test_booleans_are_refused_elsewhere(client, path, request_, repeats):
    value = {"value": [True, False] * repeats}
    for reply in (
        client.post(path, json=request_ | value),
        post_table(client, path, value, request_),
    ):
        assert "discrete family" in problem_of(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("stored", "unit", "expected"),
    [("ns", "ms", 9e-6), ("ms", "s", 0.009), ("us", "us", 9), ("s", "ns", 9e9)],
)
def test_a_duration_is_read_in_the_unit_asked_for(client, stored, unit, expected):
    column = pa.array([9, None, -9], pa.duration(stored))
    for encoded in column, column.dictionary_encode(), pc.run_end_encode(column):
        assert echoed(client, {"x": encoded}, {"unit": unit}) == [expected, None, -expected]


@pytest.mark.parametrize(
    ("kind", "loc", "cause"),
    [
        (pa.duration("ms"), {}, "needs a unit"),
        (pa.duration("ms"), {"unit": None}, "needs a unit"),
        (pa.duration("ms"), {"unit": "h"}, "unit must be one of s, ms, us, ns"),
        (pa.duration("ms"), {"unit": ["s"]}, "unit must be one of"),
        (pa.float64(), {"unit": "ms"}, "only to a column of durations"),
        (pa.timestamp("ms"), {}, "not of timestamp"),
    ],
)
def test_a_unit_goes_with_a_duration_and_nothing_else(client, kind, loc, cause):
    assert cause in problem_of(echo(client, {"x": pa.array([1], kind)}, loc), 422)["detail"]


@pytest.mark.parametrize(
    ("rows", "batch_rows", "end_type"),
    [(0, None, pa.int32()), (300_000, None, pa.int64()), (90_000, 777, pa.int16())],
)
def test_run_end_encoded_columns_are_read_and_kept(client, rows, batch_rows, end_type):
    values = np.arange(rows) // 1001
    plain = pa.array(values, mask=values % 3 == 1)
    step = batch_rows or rows or 1
    parts = [plain[start : start + step] for start in range(0, rows or 1, step)]
    column = pa.chunked_array([pc.run_end_encode(part, run_end_type=end_type) for part in parts])
    reply = table_of(echo(client, {"x": column}, keep=["x"]))
    assert reply["mean"].equals(pa.chunked_array([plain.cast(pa.float64())]))
    assert pc.run_end_decode(reply["x"]).equals(pa.chunked_array([plain]))


@pytest.mark.parametrize("rows", [2, 600_000])
@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_128_bit_integers_matter_only_where_they_are_used(client, write, rows):
    frame = pl.select(big=pl.int_range(rows).cast(pl.Int128)).with_columns(
        nested=pl.struct(pl.col("big").cast(pl.UInt128)), x=pl.col("big").cast(pl.Float64)
    )
    body = getattr(frame, write)(None).getvalue()
    assert echoed(client, body) == frame["x"].to_list()
    for name, reply in [
        ("big", echo(client, body, {"column": "big"})),
        ("nested", echo(client, body, keep=["nested"])),
    ]:
        assert f"'{name}', but that has 128-bit" in problem_of(reply, 422)["detail"]


def test_dates_and_times_outside_the_specification_are_kept_as_they_are(client):
    noon, midnight = pa.array([43_200_000], pa.date64()), pa.array([86_400], pa.time32("s"))
    kept = {"date": noon, "time": midnight, "dates": pa.ListArray.from_arrays([0, 1], noon)}
    reply = echo(client, {"x": [1.0], **kept}, keep=list(kept)).raise_for_status()
    assert pa.ipc.open_stream(reply.content).read_all().drop_columns("mean") == pa.table(kept)


def test_an_invalid_column_is_named(client):
    table = {"x": [1.0], "label": pa.array([b"\xff"]).view(pa.string())}
    assert echoed(client, table) == [1]
    assert "'label'" in problem_of(echo(client, table, keep=["label"]), 400)["detail"]


@pytest.mark.parametrize(
    "nest",
    [
        lambda text: pa.FixedSizeListArray.from_arrays(text, 1),
        lambda text: pa.MapArray.from_arrays(np.arange(len(text) + 1, dtype="i4"), text, text),
    ],
    ids=["fixed-size list", "map"],
)
def test_kept_text_in_nested_views_does_not_grow(client, nest):
    rows = 300_000
    text = pa.array(np.arange(rows) + 10**18).cast(pa.string()).cast(pa.string_view())
    body = arrow_bytes({"x": np.zeros(rows), "text": (column := nest(text))})
    reply = echo(client, body, keep=["text"])
    assert table_of(reply)["text"].equals(pa.chunked_array([column]))
    assert len(reply.content) < 1.1 * len(body)


@pytest.mark.parametrize(
    "nest",
    [lambda text: text, pl.struct, pl.concat_arr, lambda text: text.cast(pl.Binary)],
    ids=["text", "struct", "array", "bytes"],
)
def test_kept_text_that_rows_share_is_not_copied_for_each(client, nest):
    texts = pl.DataFrame({"text": ["a" * 500, "b" * 500]}).select(nest(pl.col("text")))
    frame = texts[np.arange(200_000) % 2].with_columns(x=0.0)
    body = frame.write_ipc_stream(None).getvalue()
    assert len(body) < 30 * len(frame)
    reply = echo(client, body, keep=["text"])
    assert len(reply.content) < 1.1 * len(body)
    assert pl.read_ipc_stream(reply.content)["text"].equals(frame["text"])


def test_the_copy_of_kept_columns_counts_against_the_budget():
    body = arrow_bytes({"x": np.zeros(100), "text": ["a" * 60_000] * 100})
    with live_server(memory_bytes=15 * 2**20) as client:
        assert echo(client, body).status_code == 200
        assert "memory" in problem_of(echo(client, body, keep=["text"]), 413)["detail"]


@pytest.mark.parametrize("accept", ["application/json", "application/vnd.apache.arrow.stream"])
def test_the_refusal_of_a_huge_empty_result_says_how_it_was_counted(client, accept):
    request = {"distribution": LAPLACE, "sample_shape": [0, 2**40]}
    reply = client.post("/v1/sample", json=request, headers={"Accept": accept})
    assert "empty axis" in problem_of(reply, 413)["detail"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("\n", 400, "it is empty"),
        ("// A fit.\n{}", 400, "before its opening {"),
        ("```json\n{}\n```", 400, "before its opening {"),
        ('{"family": "normal", "value": ["1.5", 2]}', 422, "numbers without quotes"),
        ('{"family": "normal", "value": ["N/A", 2]}', 422, "null for a missing value"),
    ],
)
def test_json_as_people_type_it_gets_the_cause(client, body, status, cause):
    assert cause in problem_of(client.post("/v1/fit", content=body), status)["detail"]
