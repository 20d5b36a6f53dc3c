"""An unknown name is answered with the one that was meant."""

import pytest

from tests.servers import LAPLACE, PARETO, post_table, problem_of
from variate import FAMILIES, InvalidInput, Normal
from variate.core.equivalents import SCIPY_OPERATIONS

SCIPY_FAMILIES = {name: family.scipy for name, family in FAMILIES.items() if family.scipy}


def detail_of(client, path, request, status=422):
    return problem_of(client.post(f"/v1/{path}", json=request), status)["detail"]


def test_scipys_families(client):
    for ours, equivalent in SCIPY_FAMILIES.items():
        if (theirs := equivalent.name) not in FAMILIES:
            hint = f"did you mean {ours}? Our {ours} is scipy's {theirs}("
            assert hint in detail_of(client, "mean", {"distribution": {"family": theirs}})
            assert hint in detail_of(client, "fit", {"family": theirs, "value": [1]})
            assert hint in problem_of(client.get(f"/v1/distributions/{theirs}"), 404)["detail"]


def test_scipys_parameters(client):
    for ours, theirs in SCIPY_FAMILIES.items():
        for name in theirs.arguments.keys() - FAMILIES[ours].parameters.keys():
            request = {"distribution": {"family": ours, name: 1}}
            assert f"scipy's {theirs}" in detail_of(client, "mean", request)


def test_scipys_operations(client):
    for theirs, ours in SCIPY_OPERATIONS.items():
        assert detail_of(client, theirs, {}, 404).endswith(f"did you mean /v1/{ours}?")
    assert detail_of(client, "ppf/gradient", {}, 404).endswith("mean /v1/icdf/gradient?")
    with pytest.raises(InvalidInput, match="did you mean log_prob"):
        Normal(0, 1).gradient("logpdf", 0)


@pytest.mark.parametrize(
    ("path", "request_", "hint"),
    [
        ("mean", {"distribution": {"family": "pareto", "b": 2}}, "did you mean alpha?"),
        ("mean", {"distribution": {"family": "exponential", "scale": 2}}, "mean rate?"),
        ("mean", {"distribution": PARETO | {"loc": 2}}, "the choices are scale, alpha."),
        ("mean", {"distribution": {"family": "truncated", "base": PARETO | {"b": 2}}}, "alpha?"),
        ("mean", {"distribution": {"family": "Lognormal"}}, "did you mean log_normal"),
        ("fit", {"family": "pareto", "fixed": {"b": 2}, "value": [1]}, "did you mean alpha?"),
        ("fit", {"family": "pareto", "data": [1]}, "did you mean value?"),
        ("sample", {"distribution": LAPLACE, "size": 3}, "did you mean sample_shape?"),
        ("sample", {"distribution": LAPLACE, "random_state": 3}, "did you mean seed?"),
        ("mean", {"distribution": LAPLACE, "size": 3}, "the choices are distribution"),
        ("evaluate", {"distribution": LAPLACE, "outputs": ["std"]}, "did you mean stddev?"),
    ],
)
def test_a_hint(client, path, request_, hint):
    assert hint in detail_of(client, path, request_)


def test_a_misspelt_column(client):
    request = {"distribution": LAPLACE, "value": {"column": "latency"}}
    reply = post_table(client, "/v1/cdf", {"id": [1], "latency_ms": [2.0]}, request)
    assert "did you mean latency_ms?" in problem_of(reply, 422)["detail"]


def test_both_shapes_are_named(client):
    request = {"distribution": PARETO | {"alpha": [1, 2]}, "value": [1, 2, 3]}
    assert detail_of(client, "cdf", request) == (
        "value has shape [3], which does not broadcast with the shape [2] of distribution.alpha"
    )
