"""Composed distributions over JSON and Arrow."""

import numpy as np
import pytest

from tests.oracles.composed import built, mixture, plain, transformed, truncated
from tests.servers import LAPLACE, PARETO, live_server, post_table, problem_of, table_of

POISSON = plain("poisson", rate=2)
APART = mixture((1, plain("uniform", low=0, high=1)), (1, plain("uniform", low=2, high=3)))
NESTED = truncated(mixture((1, transformed(LAPLACE, (1, [2, 3]), "exp")), (2, PARETO)), upper=50)


@pytest.mark.parametrize(
    ("operation", "fields"),
    [("log_sf", {"value": 4}), ("icdf", {"value": 0.9}), ("mean", {}), ("sample", {"seed": 3})],
)
def test_a_reply_is_the_librarys_answer_with_derivatives_by_path(client, operation, fields):
    reply = client.post(f"/v1/{operation}/gradient", json={"distribution": NESTED, **fields}).json()
    result, gradient = built(NESTED).gradient(operation, **fields)
    assert reply["result"] == result.tolist()
    assert reply["gradient"] == {
        path: derivatives.tolist() for path, derivatives in gradient.items()
    }
    assert reply["gradient"].keys() > {
        "upper",
        "base.components.0.weight",
        "base.components.0.distribution.base.loc",
        "base.components.0.distribution.transforms.0.scale",
        "base.components.1.distribution.alpha",
    }


def test_class_names_infinite_bounds_and_nulls(client):
    base = {"family": "Normal", "loc": [0, None], "scale": 1}
    distribution = {"family": "Truncated", "base": base, "lower": 0, "upper": "Infinity"}
    reply = client.post("/v1/cdf", json={"distribution": distribution, "value": 1}).json()
    assert reply["result"] == [pytest.approx(0.6826894921370859, rel=1e-14), None]


def test_columns_go_by_their_full_paths(client):
    scales, weights, values = [1.0, 2.0, None], [1.0, 0.0, 2.0], [2.0, 3.0, 4.0]
    components = [
        {"distribution": LAPLACE},
        {"weight": 1, "distribution": plain("pareto", alpha=2)},
    ]
    request = {"family": "truncated", "base": {"family": "mixture", "components": components}}
    table = {
        "base.components.0.weight": weights,
        "base.components.1.distribution.scale": scales,
        "lower": [0.0, 1.0, 2.0],
        "value": values,
    }
    found = table_of(post_table(client, "/v1/sf/gradient", table, {"distribution": request}))
    whole = mixture((weights[:2], LAPLACE), (1, PARETO | {"scale": scales[:2]}))
    result, gradient = built(truncated(whole, lower=[0, 1])).gradient("sf", values[:2])
    assert found["sf"].to_pylist() == [*result, None]
    for path, derivatives in gradient.items():
        assert found[f"d_{path}"].to_pylist() == [*derivatives, None]


def test_large_tensors_are_found_inside_lists(client):
    weights = np.linspace(1, 2, 3000).tolist()
    distribution = mixture((weights, LAPLACE), (1, transformed(PARETO, (weights, 1))))
    reply = client.post("/v1/cdf", json={"distribution": distribution, "value": 4}).json()
    assert reply["result"] == built(distribution).cdf(4).tolist()


@pytest.mark.parametrize(
    ("distribution", "pointer", "words"),
    [
        (truncated(PARETO | {"alpha": [1, -1]}, upper=3), "/base/alpha/1", "greater than 0"),
        (truncated(PARETO), "", "lower, upper or both"),
        (truncated(PARETO, lower=3, upper=[4, 3]), "/upper/1", "greater than lower"),
        (truncated(PARETO, lower="NaN"), "/lower", "finite"),
        (truncated(PARETO, upper=[2, 1]), "/upper/1", "probability"),
        (truncated(POISSON, lower=1.25, upper=1.75), "/lower", "probability"),
        (truncated(APART, lower=1, upper=2), "/lower", "probability"),
        (truncated({"family": "paret"}, upper=1), "/base/family", "pareto"),
        ({"family": "truncated", "lower": 0}, "/base", "required"),
        (transformed(LAPLACE, (0, [1, 0, -1])), "/transforms/0/scale/1", "not 0"),
        (transformed(PARETO, ([0, -2], 1), 2), "/transforms/1/exponent", "negative values"),
        (transformed(POISSON, "exp"), "/transforms/0", "integers"),
        (transformed(POISSON, (0.5, 1)), "/transforms/0/loc", "integers"),
        (transformed(LAPLACE, "expo"), "/transforms/0/type", "did you mean exp"),
        (transformed(LAPLACE, "power"), "/transforms/0/exponent", "required"),
        (transformed(LAPLACE) | {"transforms": [{}]}, "/transforms/0/type", "required"),
        (
            transformed(LAPLACE) | {"transforms": [{"type": "power", "exponnt": 1}]},
            "/transforms/0/exponnt",
            "did you mean exponent",
        ),
        (mixture(), "/components", "empty"),
        (mixture((1, LAPLACE), (1, POISSON)), "/components/1/distribution", "is discrete"),
        (mixture((1, LAPLACE), ([1, -1], PARETO)), "/components/1/weight/1", "at least 0"),
        (mixture(([1, 0], LAPLACE), (0, PARETO)), "/components/0/weight/1", "other weights"),
        (mixture(([1, 2], LAPLACE), ([1, 2, 3], PARETO)), "/components/1/weight", "broadcast"),
        (mixture((1, plain("pareto", scale=1))), "/components/0/distribution/alpha", "required"),
        (
            mixture() | {"components": [{"wieght": 1, "distribution": PARETO}]},
            "/components/0/wieght",
            "did you mean weight",
        ),
    ],
)
def test_a_senseless_composition_is_refused_with_its_place(client, distribution, pointer, words):
    (error,) = problem_of(client.post("/v1/mean", json={"distribution": distribution}), 422)[
        "errors"
    ]
    assert error["pointer"] == "/distribution" + pointer
    assert words in error["detail"]


def test_without_validation_only_the_senseless_elements_are_nan(client):
    base = transformed(PARETO | {"alpha": [2, -2, 2, 2]}, ([0, 0, -2, 0], 1), 2)
    request = {"distribution": truncated(base, upper=[4, 4, 4, 1]), "validate_args": False}
    assert client.post("/v1/median", json=request).json()["result"] == [
        pytest.approx(1.6, rel=1e-14), "NaN", "NaN", "NaN",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("mode", {"distribution": NESTED}, "mixture"),
        ("evaluate", {"distribution": APART, "outputs": ["mean", "mode"]}, "mixture"),
        ("sample/gradient", {"distribution": APART, "wrt": ["components.1.weight"]}, "gap"),
        ("sample/gradient", {"distribution": truncated(POISSON, lower=1)}, "discrete"),
        (
            "mean/gradient",
            {"distribution": truncated(POISSON, lower=1), "wrt": ["lower"]},
            "no deri",
        ),
        ("fit", {"family": "mixture", "value": [1, 2]}, "family"),
    ],
)
def test_what_does_not_exist_is_refused(client, path, body, words):
    assert words in problem_of(client.post(f"/v1/{path}", json=body), 422)["detail"]


def test_nesting_components_and_transforms_are_limited():
    once = truncated(LAPLACE, lower=0)
    pair = mixture((1, LAPLACE), (1, PARETO))
    cases = [
        ("NESTING", truncated(once, upper=1), truncated(truncated(once, upper=1), upper=2)),
        ("COMPONENTS", mixture((1, pair), (1, once)), mixture((1, pair), (1, pair))),
        ("TRANSFORMS", transformed(LAPLACE, "exp"), transformed(LAPLACE, "exp", "exp")),
    ]
    with live_server(max_nesting=2, max_components=3, max_transforms=1) as client:
        for setting, within, past in cases:
            assert client.post("/v1/median", json={"distribution": within}).status_code == 200
            problem = problem_of(client.post("/v1/median", json={"distribution": past}), 413)
            assert f"VARIATE_MAX_{setting}" in problem["detail"]


def test_the_default_limits_can_be_reached(client):
    deepest = LAPLACE
    for level in range(4):
        deepest = mixture((1, truncated(deepest, upper=9 - level)), (1, LAPLACE))
    widest = mixture(*((1, LAPLACE | {"loc": loc}) for loc in range(256)))
    for distribution in (deepest, widest):
        median = client.post("/v1/median", json={"distribution": distribution}).json()["result"]
        assert built(distribution).cdf(median) == pytest.approx(0.5, rel=1e-13)
