"""The catalogue, the schema, the docs and the logs."""

import json
import logging
import re
from pathlib import Path

import httpx
import pytest

from tests.servers import LAPLACE, post_table, problem_of
from variate import COMPOSITIONS, FAMILIES, MULTIVARIATE_FAMILIES, __version__

SCHEMA_FILE = Path(__file__).parents[2] / "openapi" / "openapi.json"


def test_the_catalogue_lists_every_family(client):
    entries = client.get("/v1/distributions").json()["distributions"]
    assert [entry["family"] for entry in entries] == [
        name for kinds in (FAMILIES, MULTIVARIATE_FAMILIES, COMPOSITIONS) for name in sorted(kinds)
    ]
    pareto = client.get("/v1/distributions/Pareto").json()
    assert pareto in entries
    assert pareto["support"] == "[scale, ∞)"
    assert [parameter["name"] for parameter in pareto["parameters"]] == ["scale", "alpha"]
    assert {"log_prob", "sample", "evaluate"} < set(pareto["operations"])
    assert "pareto" in problem_of(client.get("/v1/distributions/paret"), 404)["detail"]


@pytest.mark.parametrize(
    ("family", "name", "relation", "other"),
    [
        ("uniform", "high", "above", "low"),
        ("discrete_uniform", "high", "at_least", "low"),
        ("hypergeometric", "successes", "at_most", "population"),
        ("normal_inverse_gaussian", "slant", "within", "tailweight"),
    ],
)
def test_the_catalogue_relates_parameters(client, family, name, relation, other):
    parameters = client.get(f"/v1/distributions/{family}").json()["parameters"]
    assert {each["name"]: each[relation] for each in parameters}[name] == other


def test_the_catalogues_examples_are_valid(client):
    for entry in client.get("/v1/distributions").json()["distributions"]:
        request = {"distribution": entry["example"] | {"family": entry["class_name"]}}
        if entry["multivariate"]:
            assert client.post("/v1/sample", json=request).status_code == 200
        else:
            assert isinstance(client.post("/v1/median", json=request).json()["result"], float)


def test_info_and_health(client):
    info = client.get("/v1/info").json()
    assert (info["version"], info["backend"]) == (__version__, "numpy")
    assert info["limits"]["max_arrow_bytes"] == 2**30
    for probe in ("live", "ready"):
        assert client.get(f"/health/{probe}").json() == {"status": "ok"}


def test_the_schema_file_is_current(client):
    assert client.get("/openapi.json").json() == json.loads(SCHEMA_FILE.read_text()), "make openapi"


def test_every_example_runs_as_it_stands(client):
    paths = client.get("/openapi.json").json()["paths"]
    posts = {path: methods["post"] for path, methods in paths.items() if "post" in methods}
    assert len(posts) > 30
    for path, operation in posts.items():
        example = operation["requestBody"]["content"]["application/json"]["example"]
        reply = client.post(path, json=example)
        assert reply.status_code == 200, path
        assert "NaN" not in reply.text, path


def test_the_docs_need_no_internet(client):
    page = client.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(links) >= 3
    assert "://" not in page
    assert [client.get(link).status_code for link in links] == [200] * len(links)


def test_the_access_log_has_no_query(client, caplog):
    with (
        caplog.at_level(logging.INFO, "uvicorn.access"),
        httpx.Client(base_url=client.base_url, trust_env=False) as fresh,
    ):
        post_table(fresh, "/v1/sample", {"x": [1]}, {"distribution": LAPLACE, "seed": 424242})
    (line,) = (record.getMessage() for record in caplog.records if record.name == "uvicorn.access")
    assert "POST /v1/sample HTTP" in line
    assert "424242" not in line
