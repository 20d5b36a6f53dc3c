"""Middleware, dependencies, prefixes, mounts and tracing apply to every operation."""

import asyncio
import json
import re
import subprocess
import sys

import httpx
import numpy as np
import pyarrow as pa
import pytest
from fastapi import Depends, FastAPI, HTTPException, Response
from pydantic import create_model

from tests.servers import LAPLACE, eventually, free_port, post_table, problem_of, serving, table_of
from tests.service.hosts import GUARDED, HOSTS, WITH_SPANS, service
from variate import Laplace
from variate.main import describe_operations
from variate.runtime.job import Job
from variate.service.codecs.media import ARROW_STREAM
from variate.service.schema.endpoints import ENDPOINTS

CDF = {"distribution": LAPLACE, "value": 0}
APP = "tests.service.hosts:by_header"
SERVERS = {
    "variate": ["-c", "from variate.cli import main; main()", "serve", "--app", APP],
    "uvicorn": ["-m", "uvicorn", APP],
}


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    port = free_port()
    with serving([sys.executable, *SERVERS[request.param], "--port", str(port)], port) as client:
        yield client


def client_of(server, name):
    url = f"{server.base_url}{HOSTS[name][1]}"
    return httpx.Client(base_url=url, headers={"X-App": name}, trust_env=False, timeout=60)


@pytest.mark.parametrize("name", GUARDED)
def test_a_guard_protects_every_operation(server, name):
    with client_of(server, name) as client:
        statuses = {client.post(path, json=CDF).status_code for path in ENDPOINTS}
        assert statuses == {403} == {client.get("/v1/info").status_code}


@pytest.mark.parametrize("name", GUARDED)
def test_what_passes_the_guard_is_served(server, name):
    value = np.linspace(-3, 3, 300_000)
    with client_of(server, name) as client:
        client.headers["X-Pass"] = "yes"
        # Enough for the compiled cache to take over.
        for _ in range(150):
            reply = client.post("/v1/cdf", json=CDF)
            assert reply.json() == {"shape": [], "result": 0.5}
        assert len(reply.headers.get_list("x-request-id")) == 1
        reply = post_table(client, "/v1/cdf", {"value": value}, {"distribution": LAPLACE})
        np.testing.assert_array_equal(table_of(reply)["cdf"], Laplace(0, 1).cdf(value))
        is_compressed = reply.headers.get("content-encoding") == "gzip"
        assert is_compressed == (name not in ("dependency", "included"))
        assert (
            "value is required"
            in problem_of(client.post("/v1/cdf", json={"distribution": LAPLACE}), 422)["detail"]
        )
        problem_of(client.get("/v1/distributions/nothing"), 404)
        assert 'route="/v1/cdf",status="422"} 1' in client.get("/metrics").text
        for page in ("/", "/docs", "/openapi.json", "/explorer/main.js"):
            assert client.get(page).status_code == 200


@pytest.mark.parametrize("name", WITH_SPANS)
def test_an_operation_has_a_span_without_the_request(server, name):
    request, seen = {"distribution": LAPLACE, "seed": 8675309123}, []

    def has_span():
        seen.append(server.get("/").text)
        spans = [span for text in seen for span in text.splitlines() if "SpanKind.SERVER" in span]
        return any(f'"{HOSTS[name][1]}/v1/sample"' in span for span in spans)

    with client_of(server, name) as client:
        assert table_of(post_table(client, "/v1/sample", {"x": [1]}, request)).num_rows == 1
    eventually(has_span, 10)
    assert "8675309123" not in "".join(seen) + server.logs()


@pytest.mark.parametrize(("name", "body"), [("included", "object"), ("described", "PointRequest")])
def test_a_hosts_schema_is_whole(name, body):
    schema = HOSTS[name][0].openapi()
    named = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(schema)))
    assert named <= schema["components"]["schemas"].keys()
    assert body in json.dumps(schema["paths"]["/stats/v1/cdf"]["post"]["requestBody"])


@pytest.mark.parametrize("name", ["Result", "Problem", "Normal", "Tensor"])
def test_a_hosts_types_and_operations_may_have_our_names(name):
    host, model = FastAPI(), create_model(name, mine=str)
    host.add_api_route(
        "/mine", lambda: None, methods=["POST"], response_model=model, operation_id="cdf"
    )
    for prefix in ("/a", "/b"):
        host.include_router(service().router, prefix=prefix)
    describe_operations(host)
    paths, types = host.openapi()["paths"], host.openapi()["components"]["schemas"]
    assert list(types[name]["properties"]) == ["mine"]
    assert "requestBody" not in paths["/mine"]["post"]
    assert "PointRequest" in json.dumps(paths["/b/v1/cdf"])
    assert json.dumps(host.openapi()).count(f'/schemas/{name}"') == 1
    ids = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(set(ids)) == len(ids)


def reply_of(app, method, path, **options):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test")
    return asyncio.run(client.request(method, path, **options))


@pytest.mark.parametrize(("size", "status"), [(1, 200), (200_000, 200), (-1, 422)])
def test_a_dependency_can_set_headers(size, status):
    async def quota(response: Response):
        response.headers["X-Left"] = "9"
        response.set_cookie("session", "1")

    request = {"distribution": LAPLACE, "sample_shape": [size]}
    reply = reply_of(service(dependencies=[Depends(quota)]), "POST", "/v1/sample", json=request)
    assert (reply.status_code, reply.headers["X-Left"]) == (status, "9")
    assert reply.cookies["session"] == "1"


@pytest.mark.parametrize(("status", "body"), [(304, b""), (440, b'{"detail":"no"}')])
def test_a_dependency_can_raise_any_status(status, body):
    async def refuse():
        raise HTTPException(status, "no")

    reply = reply_of(service(dependencies=[Depends(refuse)]), "POST", "/v1/cdf", json=CDF)
    assert (reply.status_code, reply.content) == (status, body)


def test_fastapis_options_move_or_remove_the_docs():
    for option in ("docs_url", "openapi_url"):
        assert reply_of(service(**{option: None}), "GET", "/docs").status_code == 404
    assert "/api.json" in reply_of(service(openapi_url="/api.json"), "GET", "/docs").text


def test_a_test_client_leaves_the_process_as_it_was():
    program = """
import gc, sys
from fastapi.testclient import TestClient
from variate.main import app
before = sys.getswitchinterval(), gc.get_freeze_count()
with TestClient(app):
    assert sys.getswitchinterval() != before[0]
assert (sys.getswitchinterval(), gc.get_freeze_count()) == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_stream_that_fails_behind_middleware_cannot_pass_for_whole(monkeypatch):
    compute = Job.compute
    monkeypatch.setattr(
        Job, "compute", lambda job, tile, to: [1 / (tile.start == 0), compute(job, tile, to)][1]
    )
    request = {"distribution": LAPLACE, "sample_shape": [10**7]}
    headers = {"X-Pass": "yes", "Accept": ARROW_STREAM}
    client = httpx.AsyncClient(transport=httpx.ASGITransport(HOSTS["middleware"][0]))
    reply = asyncio.run(client.post("http://test/v1/sample", json=request, headers=headers))
    assert reply.status_code == 200
    with pytest.raises((pa.ArrowException, OSError)):
        pa.ipc.open_stream(reply.content).read_all()


def test_importing_the_application_leaves_the_process_alone():
    program = """
import gc, logging, sys, threading, pyarrow
def state():
    filters = logging.getLogger("uvicorn.access").filters
    pool = pyarrow.default_memory_pool().backend_name
    threads = threading.active_count()
    return sys.getswitchinterval(), gc.get_freeze_count(), pool, [*filters], threads
import variate, variate.runtime.pool
variate.set_threads(7)
before = state()
import variate.main
assert (state(), variate.runtime.pool.threads()) == (before, 7)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
