"""Large bodies in both directions, through our protocol and through uvicorn's own."""

import json
import time

import httpx
import numpy as np
import pytest

from tests.servers import LAPLACE, arrow_bytes, connect, live_server, post_table, table_of
from variate import Laplace
from variate.runtime.job import Job
from variate.service.codecs.media import ARROW_STREAM
from variate.service.transport.protocol import HttpProtocol

END_MARKER = b"\xff\xff\xff\xff\0\0\0\0"
DRAWS = {"distribution": LAPLACE, "sample_shape": [2**31]}


@pytest.fixture(scope="module", params=[HttpProtocol, "httptools", "h11"])
def client(request):
    with live_server(http=request.param) as connected:
        yield connected


def before_each_tile(monkeypatch, hook):
    compute = Job.compute

    def hooked(job, tile, targets):
        hook(tile)
        return compute(job, tile, targets)

    monkeypatch.setattr(Job, "compute", hooked)


def test_one_connection_serves_large_and_small_requests_in_turn(client):
    for rows in (400_000, 1, 90_000, 400_000):
        value = np.linspace(-3, 3, rows)
        table = table_of(post_table(client, "/v1/cdf", {"value": value}, {"distribution": LAPLACE}))
        np.testing.assert_array_equal(table["cdf"], Laplace(0, 1).cdf(value))


def test_a_body_of_unknown_length(client):
    body = arrow_bytes({"value": np.zeros(200_000)})
    reply = client.post(
        "/v1/cdf",
        content=(body[at : at + 50_000] for at in range(0, len(body), 50_000)),
        params={"request": json.dumps({"distribution": LAPLACE})},
        headers={"Content-Type": ARROW_STREAM},
    )
    assert table_of(reply)["cdf"].to_pylist() == [0.5] * 200_000


def test_a_request_right_behind_a_large_one_is_answered(client):
    body = json.dumps({"distribution": LAPLACE, "value": 0}).encode().ljust(2_000_000)
    first = b"POST /v1/cdf HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body)
    with connect(client) as line:
        line.sendall(
            first + body + b"GET /health/live HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
        )
        assert line.makefile("rb").read().count(b"200 OK") == 2


def test_an_abandoned_upload_does_no_harm(client, caplog):
    with connect(client) as line:
        line.sendall(
            b"POST /v1/cdf HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\n\r\n" + b" " * 10**6
        )
    assert client.get("/health/live").status_code == 200
    assert not caplog.records


def test_a_reply_is_computed_only_as_fast_as_it_is_read(client, monkeypatch):
    tiles = []
    before_each_tile(monkeypatch, tiles.append)
    with client.stream("POST", "/v1/sample", json=DRAWS, headers={"Accept": ARROW_STREAM}) as reply:
        next(reply.iter_raw())
        time.sleep(0.3)
    time.sleep(0.2)
    assert 0 < sum(tile.size for tile in tiles) < 10**7


def test_a_failure_midway_breaks_the_connection(client, monkeypatch):
    before_each_tile(monkeypatch, lambda tile: 1 / (tile.start < 500_000))
    received = []
    with (
        client.stream("POST", "/v1/sample", json=DRAWS, headers={"Accept": ARROW_STREAM}) as reply,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        received.extend(reply.iter_raw())
    assert received
    assert not b"".join(received).endswith(END_MARKER)
