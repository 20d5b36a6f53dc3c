"""Bad requests get a problem that names the cause."""

import json

import pytest

from tests.servers import LAPLACE, PARETO, connect, live_server, problem_of
from variate.runtime.job import Job
from variate.service.codecs.media import ARROW_FILE, ARROW_STREAM, JSON
from variate.service.routes.request_cache import RequestCache

CDF = {"distribution": LAPLACE, "value": 1}
SAMPLE = {"distribution": LAPLACE}

SENSELESS = [
    ("cdf", [], "", "must be an object"),
    ("cdf", {"value": 1}, "/distribution", "required"),
    ("cdf", SAMPLE, "/value", "required"),
    ("cdf", CDF | {"vaule": 1}, "/vaule", "did you mean value"),
    ("cdf", CDF | {"a/b~": 1}, "/a~1b~0", "not a field"),
    ("cdf", CDF | {"wrt": ["loc"]}, "/wrt", "not a field"),
    ("cdf", CDF | {"distribution": "laplace"}, "/distribution", "must be an object"),
    ("cdf", CDF | {"distribution": {"loc": 0}}, "/distribution/family", "required"),
    ("cdf", CDF | {"distribution": {"family": "paretto"}}, "/distribution/family", "mean pareto"),
    ("cdf", CDF | {"distribution": {"family": [1]}}, "/distribution/family", "name of a family"),
    (
        "cdf",
        CDF | {"distribution": {"family": "pareto", "scale": 1}},
        "/distribution/alpha",
        "required",
    ),
    ("cdf", CDF | {"distribution": PARETO | {"alfa": 1}}, "/distribution/alfa", "mean alpha"),
    (
        "cdf",
        CDF | {"distribution": PARETO | {"alpha": [[1, 2], [3, 0]]}},
        "/distribution/alpha/1/1",
        "greater than 0",
    ),
    ("cdf", CDF | {"distribution": LAPLACE | {"loc": "NaN"}}, "/distribution/loc", "finite"),
    (
        "cdf",
        CDF | {"distribution": PARETO | {"scale": [-1] * 100_000}},
        "/distribution/scale/0",
        "greater than 0",
    ),
    (
        "cdf",
        {"distribution": PARETO | {"alpha": [1, 2]}, "value": [1, 2, 3]},
        "/value",
        "[2] of distribution.alpha",
    ),
    ("cdf", CDF | {"value": [1, "2"]}, "/value/1", "must be a number"),
    ("cdf", CDF | {"value": True}, "/value", "true or false"),
    ("cdf", CDF | {"value": [[1, 2], [3]]}, "/value/1", "rectangular"),
    ("cdf", CDF | {"value": {"column": "x"}}, "/value", "not an Arrow table"),
    ("cdf", CDF | {"value": {"x": 1}}, "/value", "must be a number"),
    ("cdf", CDF | {"keep": ["id"]}, "/keep", "Arrow"),
    ("cdf", CDF | {"validate_args": "no"}, "/validate_args", "boolean"),
    ("icdf", CDF | {"value": [0.5, 1.5]}, "/value/1", "between 0 and 1"),
    ("mean", CDF, "/value", "not a field"),
    ("cdf/gradient", CDF | {"wrt": ["scal"]}, "/wrt/0", "did you mean scale"),
    ("mean/gradient", SAMPLE | {"wrt": ["value"]}, "/wrt/0", "not an input"),
    ("sample", SAMPLE | {"seed": 2**53}, "/seed", "less than"),
    ("sample", SAMPLE | {"seed": 1.5}, "/seed", "integer"),
    ("sample", SAMPLE | {"offset": True}, "/offset", "integer"),
    ("sample", SAMPLE | {"sample_shape": [2, -1]}, "/sample_shape/1", "greater than or equal"),
    ("evaluate", CDF | {"outputs": ["cdf", "icdf"]}, "/outputs", "cannot mix"),
    ("evaluate", CDF | {"outputs": []}, "/outputs", "at least one"),
    ("evaluate", CDF | {"outputs": ["men"]}, "/outputs/0", "did you mean mean"),
    ("evaluate", SAMPLE | {"outputs": ["cdf"]}, "/value", "required"),
]


@pytest.mark.parametrize(("path", "request_", "pointer", "cause"), SENSELESS)
def test_a_senseless_request(client, path, request_, pointer, cause):
    first = problem_of(client.post(f"/v1/{path}", json=request_), 422)["errors"][0]
    assert first["pointer"] == pointer
    assert cause in first["detail"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b'{"value": [1, 2', "EOF"),
        (b'{"value": 1} x', "trailing"),
        (b'{"value": nan}', "JSON"),
        (b'{"value": [-NaN]}', "JSON"),
        (b'{"value": 1, "value": 2}', "duplicate"),
        (b'{"\\ud800": 1}', "JSON"),
        (b"[" * 100_000, "recursion"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda x: str(x)[:20],
)
def test_a_body_that_is_not_json(client, body, cause):
    assert cause in problem_of(client.post("/v1/cdf", content=body), 400)["detail"]


def test_unknown_paths_and_methods(client):
    assert "/v1/log_prob" in problem_of(client.post("/v1/logprob", json=CDF), 404)["detail"]
    problem_of(client.post("/v1/evaluate/gradient", json=CDF), 404)
    problem_of(client.post("/v1/info"), 405)
    problem_of(reply := client.get("/v1/cdf"), 405)
    assert reply.headers["allow"] == "POST"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Accept": "text/csv"}, 406),
        ({"Accept": ARROW_FILE}, 406),
        ({"Accept": "*/*;q=0"}, 406),
    ],
)
def test_media_types_that_are_not_served(client, headers, status):
    detail = problem_of(client.post("/v1/cdf", json=CDF, headers=headers), status)["detail"]
    assert JSON in detail
    assert ARROW_STREAM in detail


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        ("", JSON),
        ("text/html, *; q=.2, */*; q=.2", JSON),
        (f"{ARROW_STREAM}, {JSON}", JSON),
        (f"{ARROW_STREAM}, */*", ARROW_STREAM),
        (f"{JSON};q=0.5, application/*", ARROW_STREAM),
    ],
)
def test_accept_chooses_the_reply(client, accept, media):
    headers = {"Accept": accept, "Content-Type": "Application/JSON; charset=utf-8"}
    assert client.post("/v1/cdf", json=CDF, headers=headers).headers["content-type"] == media


@pytest.mark.parametrize(
    ("path", "request_", "accept", "setting"),
    [
        (
            "cdf",
            {"distribution": LAPLACE | {"loc": [[0]] * 100_000}, "value": [0] * 100_000},
            ARROW_STREAM,
            "ARROW_RESULT",
        ),
        ("sample", SAMPLE | {"sample_shape": [16_000_001]}, JSON, "JSON_RESULT"),
        ("sample/gradient", SAMPLE | {"sample_shape": [6_000_000]}, JSON, "JSON_RESULT"),
        ("sample", SAMPLE | {"sample_shape": [2**52, 2**52, 0]}, JSON, "JSON_RESULT"),
        ("sample", SAMPLE | {"sample_shape": [1] * 9}, JSON, "RANK"),
        ("cdf", CDF | {"value": json.loads("[" * 9 + "]" * 9)}, JSON, "RANK"),
    ],
)
def test_a_result_past_a_limit(client, path, request_, accept, setting):
    reply = client.post(f"/v1/{path}", json=request_, headers={"Accept": accept})
    assert f"VARIATE_MAX_{setting}" in problem_of(reply, 413)["detail"]


def test_a_body_past_a_limit_or_stalled():
    with live_server(max_json_bytes=5000, max_json_values=100, stall_seconds=0.2) as client:
        for content in (b" " * 5001, iter([b" " * 3000] * 2)):
            reply = client.post("/v1/cdf", content=content)
            assert "VARIATE_MAX_JSON_BYTES" in problem_of(reply, 413)["detail"]
        reply = client.post("/v1/cdf", json=CDF | {"value": [0] * 101})
        assert "VARIATE_MAX_JSON_VALUES" in problem_of(reply, 413)["detail"]
        for sent in (b"", b"{"):
            with connect(client) as line:
                line.sendall(b"POST /v1/cdf HTTP/1.1\r\nContent-Length: 99\r\n\r\n" + sent)
                assert line.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_our_own_fault_shows_no_internals(client, monkeypatch, caplog):
    monkeypatch.setattr(Job, "compute", lambda *_: {}["secret"])
    monkeypatch.setattr(RequestCache, "answer", lambda *_: None)
    detail = problem_of(client.post("/v1/cdf", json=CDF), 500)["detail"]
    assert "secret" not in detail
    assert detail.split()[-1] in caplog.text
