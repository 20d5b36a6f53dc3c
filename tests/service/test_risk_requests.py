"""Layers and shortfalls over JSON and Arrow."""

import math

import pytest

from tests.servers import PARETO, post_table, problem_of, table_of


def test_a_table_of_layers_keeps_its_ids_and_nulls(client):
    table = {"id": ["a", "b", "c"], "attachment": [2, None, 4], "exhaustion": [4, 5, math.inf]}
    request = {"distribution": PARETO, "keep": ["id"], "wrt": ["attachment"]}
    assert table_of(post_table(client, "/v1/layer_mean/gradient", table, request)).to_pydict() == {
        "id": ["a", "b", "c"],
        "layer_mean": pytest.approx([0.25, None, 0.25]),
        "d_attachment": pytest.approx([-0.25, None, -0.0625]),
    }


def test_shortfalls_of_a_column_of_parameters(client):
    request = {"distribution": {"family": "pareto", "scale": 1}, "value": 0.75}
    reply = post_table(client, "/v1/expected_shortfall", {"alpha": [2, 1]}, request)
    assert table_of(reply).to_pydict() == {"expected_shortfall": pytest.approx([4, math.inf])}


def test_a_composition_has_derivatives_by_path(client):
    request = {
        "distribution": {"family": "truncated", "base": PARETO, "lower": 3},
        "value": 0.75,
        "wrt": ["lower"],
    }
    reply = client.post("/v1/expected_shortfall/gradient", json=request).json()
    assert (reply["result"], reply["gradient"]) == (pytest.approx(12), pytest.approx({"lower": 4}))


@pytest.mark.parametrize(
    ("operation", "fields", "pointer"),
    [
        ("layer_mean", {"attachment": 3, "exhaustion": [4, 2]}, "/exhaustion/1"),
        ("layer_mean", {"attachment": 3}, "/exhaustion"),
        ("expected_shortfall", {"value": [0.5, 99]}, "/value/1"),
    ],
)
def test_a_bad_argument_is_named(client, operation, fields, pointer):
    reply = client.post(f"/v1/{operation}", json={"distribution": PARETO, **fields})
    assert [error["pointer"] for error in problem_of(reply, 422)["errors"]] == [pointer]
