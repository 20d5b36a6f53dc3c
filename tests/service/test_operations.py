"""The operations over JSON."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.oracles import ORACLES
from tests.servers import LAPLACE, PARETO, table_of
from variate import FAMILIES, Laplace, Pareto
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.service.codecs.media import ARROW_STREAM


def numbers(tensor):
    return np.array(tensor, object).astype(float)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_operation_gives_what_the_library_does(client, family):
    parameters = ORACLES[family].typical[0]
    distribution = FAMILIES[family](**parameters)
    for operation in POINTS + QUANTILES + STATISTICS:
        value = {} if operation in STATISTICS else {"value": [0.25, 1.0]}
        request = {"distribution": {"family": family, **parameters}, **value}
        result, gradient = distribution.gradient(operation, **value)
        plain = client.post(f"/v1/{operation}", json=request).json()
        assert_array_equal(
            numbers(plain["result"]), distribution.evaluate([operation], **value)[operation]
        )
        reply = client.post(f"/v1/{operation}/gradient", json=request).json()
        assert reply["shape"] == list(np.shape(result))
        assert list(reply["gradient"]) == list(gradient)
        assert_array_equal(numbers(list(reply["gradient"].values())), list(gradient.values()))


def test_tensors_broadcast(client):
    request = {"distribution": PARETO | {"alpha": [[2], [3]]}, "value": [0.5, 1, 2]}
    reply = client.post("/v1/sf", json=request).json()
    assert reply["shape"] == [2, 3]
    np.testing.assert_allclose(reply["result"], [[1, 1, 0.25], [1, 1, 0.125]], rtol=1e-15)


def test_a_scalar_result_is_a_bare_number(client):
    request = {"distribution": LAPLACE | {"scale": 2}, "value": 0}
    assert client.post("/v1/cdf/gradient", json=request).text == (
        '{"shape":[],"result":0.5,"gradient":{"loc":-0.25,"scale":0.0,"value":0.25}}'
    )


def test_missing_nan_and_infinite_stay_distinct(client):
    request = {"distribution": LAPLACE, "value": [None, "NaN", "Infinity", "-Infinity"]}
    reply = client.post("/v1/log_cdf/gradient", json=request).json()
    assert reply["result"] == [None, "NaN", 0, "-Infinity"]
    assert reply["gradient"]["scale"] == [None, "NaN", 0, 0]


def test_a_missing_parameter_makes_every_output_missing(client):
    request = {"distribution": LAPLACE | {"scale": [1, None]}, "outputs": ["mean", "skewness"]}
    reply = client.post("/v1/evaluate", json=request).json()
    assert reply == {"shape": [2], "results": {"mean": [0, None], "skewness": [0, None]}}
    assert (
        client.post("/v1/cdf", json={"distribution": LAPLACE, "value": None}).json()["result"]
        is None
    )


def test_evaluate_broadcasts_statistics_to_the_points(client):
    request = {"distribution": LAPLACE | {"family": "Laplace"}, "outputs": ["variance", "icdf"]}
    reply = client.post("/v1/evaluate", json=request | {"value": [0.5, 1]}).json()
    assert reply["results"] == {"variance": [2, 2], "icdf": [0, "Infinity"]}


def test_without_validation_bad_elements_are_nan(client):
    request = {"distribution": PARETO | {"alpha": [2, -1, 2]}, "value": [0.75, 0.5, 1.5]}
    reply = client.post("/v1/icdf", json=request | {"validate_args": False}).json()
    assert reply["result"] == [2, "NaN", "NaN"]


def test_wrt_chooses_the_gradients(client):
    for wrt, names in [(["value", "loc", "loc"], ["value", "loc"]), ([], []), ("loc", ["loc"])]:
        request = {"distribution": LAPLACE, "value": 1, "wrt": wrt}
        assert list(client.post("/v1/cdf/gradient", json=request).json()["gradient"]) == names


@pytest.mark.parametrize(("value", "shape"), [([], [0]), ([[], []], [2, 0])])
def test_empty_tensors_give_empty_results(client, value, shape):
    request = {"distribution": LAPLACE, "value": value}
    assert client.post("/v1/cdf", json=request).json() == {"shape": shape, "result": value}
    table = table_of(client.post("/v1/cdf", json=request, headers={"Accept": ARROW_STREAM}))
    assert (table.num_rows, json.loads(table.schema.metadata[b"shape"])) == (0, shape)


def test_a_seed_that_the_server_picks_repeats_its_draws(client):
    request = {"distribution": PARETO | {"alpha": [2, 3]}, "sample_shape": [4]}
    first = client.post("/v1/sample", json=request).json()
    assert first["shape"] == [4, 2]
    assert client.post("/v1/sample", json=request | {"seed": first["seed"]}).json() == first
    assert client.post("/v1/sample", json=request).json()["seed"] != first["seed"]


def test_draws_are_the_same_in_every_encoding_and_split(client):
    want = Pareto(1, 2).sample(300_000, seed=9)
    request = {"distribution": PARETO, "sample_shape": [300_000], "seed": 9}
    table = table_of(
        client.post("/v1/sample/gradient", json=request, headers={"Accept": ARROW_STREAM})
    )
    assert table.schema.names == ["sample", "d_scale", "d_alpha"]
    assert table.schema.metadata == {b"shape": b"[300000]", b"seed": b"9"}
    assert table["sample"].num_chunks > 1
    assert_array_equal(table["sample"], want)
    tail = client.post("/v1/sample", json=request | {"sample_shape": [99_999], "offset": 200_001})
    assert_array_equal(tail.json()["result"], want[200_001:])


def test_options_as_other_languages_write_them(client):
    unset = dict.fromkeys(["offset", "validate_args", "keep", "wrt"])
    request = {"distribution": LAPLACE, "sample_shape": 2.0, "seed": 7.0, **unset}
    reply = client.post("/v1/sample/gradient", json=request).json()
    assert reply["result"] == Laplace(0, 1).sample(2, seed=7).tolist()


def test_a_byte_order_mark_is_skipped(client):
    for count in (1, 5000):
        body = json.dumps({"distribution": LAPLACE, "value": [0] * count}).encode("utf-8-sig")
        assert client.post("/v1/cdf", content=body).json()["result"] == [0.5] * count
