"""Too much work, and work that nobody waits for."""

import gc
import threading
import time
import weakref
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from tests.servers import (
    LAPLACE,
    arrow_bytes,
    eventually,
    live_server,
    metric,
    post_table,
    problem_of,
    send_head,
    send_request,
    status_on,
)
from variate.runtime.job import Job
from variate.runtime.pool import executor, threads
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.routes import operations
from variate.service.scheduling.memory import memory_limit
from variate.service.transport import pace, request_io

MIB = 2**20
GAMMA = {"family": "gamma", "concentration": 2, "rate": 1}
SMALL = {"distribution": LAPLACE, "value": 0}
# A few kilobytes that ask for hundreds of tiles.
GRID = {
    "distribution": {
        "family": "negative_binomial",
        "total_count": [[3]] * 400,
        "probs": [0.5] * 500,
    }
}
STREAM = {"distribution": LAPLACE, "sample_shape": [2**31]}


@pytest.fixture
def slow_tiles(monkeypatch):
    """The tiles begun so far. Those of large jobs take 50 ms each, and no CPU."""
    compute, begun = Job.compute, []

    def slowly(job, tile, targets):
        if job.size < 1000:
            return compute(job, tile, targets)
        begun.append(tile)
        return time.sleep(0.05)

    monkeypatch.setattr(Job, "compute", slowly)
    return begun


def assert_stops(client, tiles):
    eventually(lambda: metric(client, "requests_in_progress") == 0)
    count = len(tiles)
    time.sleep(0.3)
    assert len(tiles) <= count + threads() < 300
    assert metric(client, "memory_reserved_bytes") == 0


@pytest.mark.parametrize("accept", [JSON, ARROW_STREAM])
def test_a_client_that_leaves_stops_its_computation(slow_tiles, accept):
    with live_server() as client:
        with send_request(client, "/v1/entropy", GRID, accept):
            eventually(lambda: slow_tiles)
        assert_stops(client, slow_tiles)
        assert metric(client, "requests_total", status="499") == 1


def test_a_computation_meets_its_deadline(slow_tiles):
    with live_server(deadline_seconds=0.3) as client:
        detail = problem_of(client.post("/v1/entropy", json=GRID), 504)["detail"]
        assert "VARIATE_DEADLINE_SECONDS" in detail
        assert_stops(client, slow_tiles)
        with pytest.raises(httpx.RemoteProtocolError):
            client.post("/v1/entropy", json=GRID, headers={"Accept": ARROW_STREAM})
        assert_stops(client, slow_tiles)
        assert metric(client, "refusals_total", reason="deadline") == 2


def test_time_spent_on_a_slow_reader_is_not_held_against_the_computation():
    request = STREAM | {"sample_shape": [3_000_000]}
    with (
        live_server(deadline_seconds=2) as client,
        send_request(client, "/v1/sample", request, ARROW_STREAM) as line,
    ):
        time.sleep(2.5)
        assert status_on(line) == 200


def test_a_deadline_stops_a_composition_within_its_tile():
    parts = [{"weight": 1, "distribution": GAMMA | {"rate": 1 + n}} for n in range(256)]
    request = {"distribution": {"family": "mixture", "components": parts}}
    with live_server(deadline_seconds=1, max_cost_seconds=10**6) as client:
        problem_of(client.post("/v1/entropy/gradient", json=request), 504)
        # Each thread of the pool is soon free to meet the others.
        meeting = threading.Barrier(threads(), timeout=10)
        list(executor().map(lambda _: meeting.wait(), range(threads())))


def test_a_small_request_for_a_huge_computation_is_refused(client):
    request = {"distribution": GAMMA | {"rate": [[1]] * 40_000}, "value": [0.5] * 40_000}
    reply = client.post("/v1/icdf", json=request, headers={"Accept": ARROW_STREAM})
    assert "VARIATE_MAX_COST_SECONDS" in problem_of(reply, 413)["detail"]


def test_full_cores_refuse_large_requests_and_serve_small_ones(slow_tiles):
    with live_server(queue_seconds=0.2) as client, ExitStack() as lines:
        for _ in range(4 * threads()):
            lines.enter_context(send_request(client, "/v1/entropy", GRID))
        eventually(lambda: metric(client, "memory_reserved_bytes") > 4 * threads() * 1_800_000)

        problem_of(reply := client.post("/v1/entropy", json=GRID), 503)
        assert int(reply.headers["retry-after"]) > 0
        assert client.get("/health/ready").status_code == 200
        assert client.post("/v1/cdf", json=SMALL).status_code == 200
        # This one is too expensive for the event loop.
        expensive = client.post("/v1/icdf/gradient", json={"distribution": GAMMA, "value": 0.3})
        assert expensive.status_code == 200
        assert metric(client, "requests_in_progress") == 4 * threads()
        assert metric(client, "refusals_total", reason="overload") == 1


def uploading(client, length):
    """A connection on which enough of a body has been sent for all of it to be reserved."""
    line = send_head(client, "/v1/cdf", length)
    line.sendall(b" " * (length // 3))
    return line


def test_a_queued_request_gets_the_memory_that_another_gives_back(monkeypatch):
    monkeypatch.setattr(pace, "_CHECK_SECONDS", 60)
    request = {"distribution": LAPLACE, "sample_shape": [500_000]}
    with live_server(memory_bytes=10 * MIB, queue_seconds=60) as client:
        with uploading(client, 8 * MIB):
            eventually(lambda: metric(client, "memory_reserved_bytes") == 8 * MIB)
            queued = send_request(client, "/v1/sample", request, JSON)
            with send_request(client, "/v1/sample", request, JSON):
                eventually(lambda: metric(client, "queue_length") == 2)
            eventually(lambda: metric(client, "queue_length") == 1)
            assert client.post("/v1/cdf", json=SMALL).status_code == 200
        with queued:
            assert status_on(queued) == 200


def test_what_could_never_fit_in_memory_is_refused():
    packed = arrow_bytes({"value": np.zeros(2_000_000)}, compression="zstd")
    with live_server(memory_bytes=10 * MIB) as client:
        for reply in (
            client.post("/v1/cdf", content=b" " * 11 * MIB),
            client.post("/v1/cdf", json=SMALL | {"value": [0] * 600_000}),
            client.post("/v1/sample", json=STREAM | {"sample_shape": [2_000_000]}),
            post_table(client, "/v1/cdf", packed, {"distribution": LAPLACE}),
        ):
            assert "VARIATE_MEMORY_BYTES" in problem_of(reply, 413)["detail"]
        # As large as the second, but with fewer values.
        sparse = SMALL | {"value": [0.1234567890123456] * 100_000}
        assert client.post("/v1/cdf", json=sparse).status_code == 200


def test_an_upload_that_runs_out_of_room_midway_leaves_its_connection_usable():
    with (
        live_server(memory_bytes=35 * MIB, queue_seconds=0) as client,
        uploading(client, 8 * MIB),
    ):
        eventually(lambda: metric(client, "memory_reserved_bytes") == 8 * MIB)
        with send_head(client, "/v1/cdf", 30 * MIB) as line:
            line.sendall(
                b" " * 30 * MIB + b"GET /health/live HTTP/1.1\r\nConnection: close\r\n\r\n"
            )
            replies = line.makefile("rb").read()
    assert replies.startswith(b"HTTP/1.1 503")
    assert b"HTTP/1.1 200" in replies


@pytest.mark.parametrize("length", [8 * MIB, 30 * MIB])
def test_bodies_that_are_only_declared_reserve_nothing(length):
    with live_server(memory_bytes=35 * MIB, queue_seconds=0) as client, ExitStack() as lines:
        for number in range(20):
            lines.enter_context(send_head(client, "/v1/cdf", length)).sendall(b" " * number)
        eventually(lambda: metric(client, "requests_in_progress") == 20)
        assert metric(client, "memory_reserved_bytes") == 0


def test_an_upload_that_has_stopped_loses_its_memory_to_a_request_that_waits():
    request = {"distribution": LAPLACE, "sample_shape": [500_000]}
    with (
        live_server(memory_bytes=10 * MIB, queue_seconds=20) as client,
        uploading(client, 8 * MIB) as stopped,
    ):
        eventually(lambda: metric(client, "memory_reserved_bytes") == 8 * MIB)
        assert client.post("/v1/sample", json=request).status_code == 200
        assert status_on(stopped) == 503


def test_a_large_body_needs_no_huge_pages(client, monkeypatch):
    # A kernel without them refuses that advice just as it does an unknown one.
    monkeypatch.setattr(request_io.mmap, "MADV_HUGEPAGE", 12345, raising=False)
    reply = post_table(client, "/v1/cdf", {"value": np.zeros(1_200_000)}, {"distribution": LAPLACE})
    assert reply.status_code == 200


def test_readers_that_stall_leave_the_cores_to_others():
    with live_server(queue_seconds=30) as client, ExitStack() as lines:
        for _ in range(4 * threads() + 1):
            line = lines.enter_context(send_request(client, "/v1/sample", STREAM, ARROW_STREAM))
            assert line.recv(12) == b"HTTP/1.1 200"


def test_a_refused_request_is_freed_without_the_collector(client, monkeypatch):
    freed = threading.Event()

    class Watched(operations.Call):
        def __init__(self, *arguments):
            weakref.finalize(self, freed.set)
            super().__init__(*arguments)

    monkeypatch.setattr(operations, "Call", Watched)
    gc.disable()
    try:
        table = {"value": np.full(500_000, 2.0)}
        problem_of(post_table(client, "/v1/icdf", table, {"distribution": LAPLACE}), 422)
        assert freed.wait(10)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "1000\n"},
        {
            "proc/self/cgroup": "0::/a/b\n",
            "sys/fs/cgroup/a/memory.max": "1000\n",
            "sys/fs/cgroup/a/b/memory.max": "max\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/1f\n1:cpu:/\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
        },
        {
            "proc/self/cgroup": "4:memory:/ecs/task/1f\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
            "sys/fs/cgroup/memory/memory.stat": "rss 5\nhierarchical_memory_limit 1000\nswap 0\n",
        },
    ],
    ids=["container", "service", "cgroups 1", "hidden parent"],
)
def test_the_memory_limit_is_the_cgroups(tmp_path, files):
    assert memory_limit(tmp_path) > 10**8
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 1000
