"""`variate serve` as a process: its logs, its workers and its end."""

import json
import logging
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.servers import (
    LAPLACE,
    eventually,
    metric,
    post_table,
    send_head,
    send_request,
    server_process,
    status_on,
)
from variate.service.codecs.media import ARROW_STREAM
from variate.service.observability.logs import JsonFormatter

DRAWS = {"distribution": LAPLACE, "sample_shape": [5]}
SECRET = "987654321987"


@pytest.fixture(scope="module")
def two_workers():
    with server_process(workers=2, api_keys=f"key{SECRET}", memory_bytes=10**9) as client:
        client.headers.update({"Authorization": f"Bearer key{SECRET}", "Connection": "close"})
        eventually(lambda: metric(client, "memory_budget_bytes") == 10**9)
        yield client


def workers(client):
    return [child for child in client.process.children() if "spawn_main" in str(child.cmdline())]


def test_logs_are_json_and_hold_nothing_of_the_callers(two_workers):
    client = two_workers
    client.get(f"/{SECRET}?request={SECRET}")
    client.get(f"/v1/distributions/{SECRET}")
    client.post("/v1/cdf", json={SECRET: SECRET})
    client.post("/v1/cdf", headers={"Authorization": f"Bearer {SECRET}"})
    reply = post_table(client, "/v1/sample", {SECRET: [1]}, DRAWS | {"seed": int(SECRET)})
    assert SECRET not in client.get("/metrics").text

    eventually(lambda: reply.headers["x-request-id"] + '"' in client.logs())
    lines = [json.loads(line) for line in client.logs().splitlines()]
    (line,) = (x for x in lines if x.get("request_id") == reply.headers["x-request-id"])
    assert (line["route"], line["status"], line["elements"]) == ("/v1/sample", 200, 5)
    assert {"other", "/v1/distributions/{family}"} < {line.get("route") for line in lines}
    assert SECRET not in client.logs()


def test_a_logged_error_has_its_place_but_not_its_message():
    with pytest.raises(KeyError) as caught:
        {}[SECRET]
    record = logging.makeLogRecord({"levelname": "ERROR", "exc_info": (None, caught.value, None)})
    error = json.loads(JsonFormatter().format(record))["error"]
    assert __file__ in error
    assert error.endswith("KeyError")
    assert SECRET not in error


def test_metrics_add_up_over_workers_and_a_killed_one_is_replaced(two_workers):
    client, route = two_workers, {"route": "/v1/mean"}
    request = {"distribution": LAPLACE | {"loc": [1, 2, 3]}}
    for other in (pair := workers(client)):
        other.suspend()
        try:
            for _ in range(10):
                assert client.post("/v1/mean", json=request).status_code == 200
        finally:
            other.resume()
    assert metric(client, "requests_total", status="200", **route) == 20
    assert metric(client, "request_duration_seconds_bucket", le="60.0", **route) == 20
    assert metric(client, "request_duration_seconds_sum", **route) > 0

    pair[0].kill()
    eventually(lambda: client.logs().count("Application startup complete") == 3)
    assert len(set(workers(client)) - {pair[0]}) == 2
    assert metric(client, "elements_total", **route) == 60
    assert metric(client, "memory_budget_bytes") == 10**9


def test_sigterm_fails_readiness_drains_and_exits():
    body = json.dumps(DRAWS).encode()
    with (
        server_process(drain_seconds=2, grace_seconds=2) as client,
        send_head(client, "/v1/sample", len(body)) as running,
        send_head(client, "/v1/sample", len(body)) as stalled,
        send_request(client, "/v1/sample", DRAWS | {"sample_shape": [2**31]}, ARROW_STREAM),
    ):
        client.process.terminate()
        eventually(lambda: client.get("/health/ready").status_code == 503, 10)
        assert client.post("/v1/sample", json=DRAWS).status_code == 200
        eventually(lambda: not is_listening(client))
        running.sendall(body)
        assert (status_on(running), status_on(stalled)) == (200, 503)
        client.process.wait(20)
        assert client.logs().count('"route":"/v1/sample"') == 4


def test_workers_end_with_a_supervisor_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with server_process(workers=2) as client:
        pair = workers(client)
        try:
            client.process.kill()
            eventually(lambda: not is_listening(client), 30)
        finally:
            for worker in pair:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()


@pytest.mark.parametrize("count", ["1", "2"])
def test_without_executable_memory_the_server_says_so_and_stops(count):
    script = """
import llvmlite.binding, os, sys
llvmlite.binding.check_jit_execution = lambda: os.close(-1)
from variate.cli import main
main(["serve", "--port", "0", "--workers", sys.argv[1]])
"""
    command = [sys.executable, "-c", script, count]
    ended = subprocess.run(command, capture_output=True, timeout=120, check=False)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 3
    assert "executable memory" in json.loads(line)["message"]


@pytest.mark.parametrize(
    ("source", "cause"), [("", "not found in module"), ("1 / 0", "ZeroDivisionError")]
)
def test_workers_that_cannot_start_fail_the_server(tmp_path, source, cause):
    (tmp_path / "broken.py").write_text(source)
    command = [sys.executable, "-c", "from variate.cli import main; main()", "serve"]
    command += ["--port", "0", "--workers", "2", "--app", "broken:app"]
    ended = subprocess.run(command, capture_output=True, cwd=tmp_path, timeout=120, check=False)
    assert ended.returncode == 3
    assert cause in ended.stderr.decode()


def is_listening(client):
    with socket.socket() as probe:
        return probe.connect_ex((client.base_url.host, client.base_url.port)) == 0
