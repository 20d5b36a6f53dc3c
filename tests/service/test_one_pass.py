"""Tables that are validated as they are computed, and read in runs of like batches."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tests.servers import arrow_bytes, post_table, problem_of, table_of
from variate import Pareto
from variate.numerics.jit.background import wait_for_compiler
from variate.runtime.tiles import tiles
from variate.service.codecs.arrow_reply import ArrowReply
from variate.service.codecs.arrow_table import Table
from variate.service.codecs.media import JSON
from variate.service.settings import Limits

ROWS = 200_001
REQUEST = {"distribution": {"family": "pareto", "scale": 1}}


def columns():
    rng = np.random.default_rng(0)
    return {"id": np.arange(ROWS), "alpha": rng.uniform(1, 3, ROWS), "value": rng.random(ROWS)}


@pytest.mark.parametrize("batch_rows", [7, 2048, 16_000])
def test_runs_of_batches_are_read_as_pyarrow_reads_them(batch_rows):
    given = columns()
    table = Table(arrow_bytes(given, batch_rows=batch_rows), Limits())
    assert table.rows == ROWS
    assert table.read_doubles({"id", "value"}) is None
    for name, tensor in table.read_doubles({"alpha", "value"}).items():
        for shape, size in [((ROWS,), 5000), ((ROWS,), 65_536), ((2, ROWS), 10**6)]:
            read = np.concatenate([tensor.read(tile)[0] for tile in tiles(shape, size)])
            assert_array_equal(read.reshape(shape), np.broadcast_to(given[name], shape))


@pytest.mark.parametrize("rows", [1, 7, 8, 30])
def test_a_batch_that_is_computed_in_place_has_every_byte_of_a_copied_one(rows):
    numbers = np.arange(2.0 * rows).reshape(2, rows)
    reply = ArrowReply({"a": (), "b": ()}, None, {"shape": [rows]}, "float64")
    for tile in tiles((rows,), 7):
        results = numbers[:, tile.start : tile.stop]

        def compute(targets, results=results):
            for target, result in zip(targets, results, strict=True):
                target[:] = result

        assert reply.computed(tile, compute) == reply.batch(tile, [(x, None) for x in results])


@pytest.mark.parametrize("batch_rows", [None, 2048])
@pytest.mark.parametrize("nulls", [[], [5000, ROWS - 1]])
def test_a_whole_reply_has_its_length_and_the_librarys_bits(client, batch_rows, nulls):
    given = columns()
    value = np.ma.masked_array(given["value"], np.isin(np.arange(ROWS), nulls))
    body = arrow_bytes(given | {"value": value}, batch_rows=batch_rows)
    reply = post_table(client, "/v1/isf", body, REQUEST)
    assert int(reply.headers["content-length"]) == len(reply.content)
    expected = pa.array(Pareto(1, given["alpha"]).isf(value))
    assert table_of(reply)["isf"].combine_chunks().equals(expected)


@pytest.mark.parametrize("batch_rows", [None, 2048])
@pytest.mark.parametrize(
    "faults",
    [
        {"alpha": {ROWS - 1: -1}},
        {"value": {3: 2}, "alpha": {150_000: np.nan, 190_000: 0}},
        # A row is invalid even if another of its inputs is missing.
        {"value": {70_000: np.ma.masked}, "alpha": {70_000: -1}},
    ],
)
def test_a_late_fault_is_reported_as_if_validation_came_first(client, batch_rows, faults):
    given = {name: np.ma.masked_array(x) for name, x in columns().items()}
    for name, changes in faults.items():
        for row, number in changes.items():
            given[name][row] = number
    body = arrow_bytes(given, batch_rows=batch_rows)
    # A JSON reply is validated before it is computed.
    first, whole = (post_table(client, "/v1/isf", body, REQUEST, Accept=x) for x in (JSON, "*/*"))
    assert problem_of(whole, 422)["detail"] == problem_of(first, 422)["detail"]
    assert f"alpha[{min(faults['alpha'])}]" in whole.json()["detail"]
    lenient = table_of(post_table(client, "/v1/isf", body, REQUEST | {"validate_args": False}))
    assert not np.isfinite(lenient["isf"].to_numpy()[min(faults["alpha"])])


@pytest.mark.parametrize("bad_row", [None, ROWS - 1])
def test_operations_share_the_compiled_check_of_a_familys_parameters(client, bad_row):
    given = columns()
    if bad_row:
        given["alpha"][bad_row] = -1
    for _ in range(2):
        for name in ("mean", "cdf", "icdf"):
            reply = post_table(client, f"/v1/{name}", arrow_bytes(given), REQUEST)
            if bad_row:
                assert f"alpha[{bad_row}]" in problem_of(reply, 422)["detail"]
            else:
                expected = Pareto(1, given["alpha"]).evaluate([name], given["value"])[name]
                assert_array_equal(table_of(reply)[name], expected)
        wait_for_compiler()
