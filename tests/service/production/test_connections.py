"""Clients that use HTTP in its less usual, but lawful, ways."""

import asyncio
import json
import socket
import time
from asyncio.protocols import _feed_data_to_buffered_proto
from unittest.mock import Mock

import pyarrow as pa
import pytest

from tests.servers import (
    LAPLACE,
    arrow_bytes,
    connect,
    eventually,
    exchange,
    http_message,
    live_server,
    metric,
    replies_on,
)
from variate.runtime.job import Job
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.transport.direct_reading import DirectReader

H2C = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAA"
SMALL = {"distribution": LAPLACE, "value": 0}
DRAWS = {"distribution": LAPLACE, "sample_shape": [300_000], "seed": 1}
# Computed on a thread, and answered in one piece.
SLOW = {"distribution": {"family": "beta", "concentration1": 2, "concentration0": 5}}
SLOW["value"] = [0.3] * 20_000


@pytest.mark.parametrize("count", [1, 200_000])
def test_an_offer_of_http2_is_ignored(client, count):
    sent = http_message("/v1/cdf", SMALL | {"value": [0] * count}, *H2C)
    health = "\r\n".join(["GET /health/live HTTP/1.1", *H2C, "", ""]).encode()
    first, second, third = exchange(client, sent + health + sent)
    assert json.loads(first.body)["result"] == [0.5] * count
    assert (second.status, third.body) == (200, first.body)


def test_an_offer_of_http2_with_a_chunked_body_that_comes_later(client):
    body = json.dumps(SMALL).encode()
    rows = ["POST /v1/cdf HTTP/1.1", "Transfer-Encoding: chunked", "Expect: 100-continue", *H2C]
    with connect(client) as line:
        line.sendall("\r\n".join([*rows, "", ""]).encode())
        assert line.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        line.sendall(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
        line.shutdown(socket.SHUT_WR)
        assert json.loads(replies_on(line)[0].body)["result"] == 0.5


def test_pipelined_requests_are_answered_in_order(client):
    sent = [http_message("/v1/icdf", SLOW), http_message("/v1/sample", DRAWS)]
    sent += [http_message("/v1/cdf", SMALL | {"value": [0] * n}) for n in (1, 2, 300_000, 3)] * 2
    shapes = [json.loads(reply.body)["shape"] for reply in exchange(client, b"".join(sent))]
    assert shapes == [[20_000], [300_000], *[[1], [2], [300_000], [3]] * 2]


@pytest.mark.parametrize(
    "bad", [b"hello\r\n\r\n", b"POST /v1/cdf HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n"]
)
def test_a_pipelined_fault_is_answered_in_its_turn(client, bad):
    sent = http_message("/v1/icdf", SLOW) + http_message("/v1/cdf", SMALL) + bad
    assert [reply.status for reply in exchange(client, sent)] == [200, 200, 400]


def test_a_pipeline_that_nobody_reads_stops_being_read(client):
    with connect(client) as line:
        line.sendall(http_message("/v1/sample", DRAWS | {"sample_shape": [3_000_000]}))
        line.settimeout(1)
        with pytest.raises(TimeoutError):
            line.sendall(b"GET /health/live HTTP/1.1\r\n\r\n" * 2_000_000)


@pytest.mark.parametrize("behind", [0, 1, 50])
def test_a_disconnect_stops_the_request_before_a_pipeline(monkeypatch, behind):
    tiles = []
    monkeypatch.setattr(Job, "compute", lambda *tile: tiles.append(tile) or time.sleep(0.5))
    with live_server() as client:
        with connect(client) as line:
            line.sendall(http_message("/v1/sample", DRAWS | {"sample_shape": [15_000_000]}))
            eventually(lambda: tiles)
            for _ in range(behind):
                line.sendall(http_message("/v1/cdf", SMALL))
        eventually(lambda: metric(client, "requests_total", status="499") == 1)
        assert len(tiles) < 40


@pytest.mark.parametrize("accept", [JSON, ARROW_STREAM])
@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_half_closed_client_gets_a_large_reply_in_its_own_version(client, accept, version):
    sent = http_message("/v1/sample", DRAWS, f"Accept: {accept}", version=version)
    (reply,) = exchange(client, sent)
    assert reply.chunked == (version == "1.1" and "content-length" not in reply.headers)
    assert reply.body == client.post("/v1/sample", json=DRAWS, headers={"Accept": accept}).content


def test_an_http_1_0_reply_that_breaks_off_cannot_pass_for_a_whole_one(client, monkeypatch):
    compute = Job.compute
    monkeypatch.setattr(
        Job, "compute", lambda job, tile, out: 1 / 0 if tile.start else compute(job, tile, out)
    )
    sent = http_message("/v1/sample", DRAWS, f"Accept: {ARROW_STREAM}", version="1.0")
    (reply,) = exchange(client, sent)
    with pytest.raises(pa.ArrowInvalid):
        pa.ipc.open_stream(reply.body).read_all()


def test_an_http_1_0_client_gets_no_interim_reply(client):
    with connect(client) as line:
        line.sendall(http_message("/v1/cdf", SMALL, "Expect: 100-continue", version="1.0"))
        assert line.makefile("rb").readline().split()[1] == b"200"


@pytest.mark.parametrize(("length", "status"), [(255 * 2**10, 200), (257 * 2**10, 400)])
def test_a_head_is_limited_to_256_kib(client, length, status):
    request = SMALL | {"value": [0] * 100_000}
    (reply,) = exchange(client, http_message("/v1/cdf", request, "X-Long: " + "a" * length))
    assert reply.status == status
    assert (b"head is over" in reply.body) == (status == 400)


def test_a_slow_but_steady_reader_is_kept():
    request = DRAWS | {"sample_shape": [2**30]}
    with live_server(stall_seconds=1) as client, socket.socket() as line:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
        line.connect((client.base_url.host, client.base_url.port))
        line.sendall(http_message("/v1/sample", request, f"Accept: {ARROW_STREAM}"))
        for _ in range(50):
            assert line.recv(2**13)
            time.sleep(0.05)
        assert metric(client, "requests_total", status="499") == 0


def test_an_idle_connection_is_not_taken_for_a_stalled_one():
    with live_server(stall_seconds=0.2) as client, connect(client) as line:
        line.sendall(http_message("/v1/cdf", SMALL))
        time.sleep(0.6)
        line.sendall(http_message("/v1/cdf", SMALL, "Connection: close"))
        assert [reply.status for reply in replies_on(line)] == [200, 200]


@pytest.mark.parametrize("order", [1, -1])
def test_repeated_accept_lines_are_one_list(client, order):
    lines = [f"Accept: {ARROW_STREAM}", "Accept: text/html"][::order]
    (reply,) = exchange(client, http_message("/v1/cdf", SMALL, *lines))
    assert reply.headers["content-type"] == ARROW_STREAM


@pytest.mark.parametrize("length", [70_000, 1_000_000])
def test_a_long_request_parameter_is_pointed_to_the_metadata(client, length):
    table = arrow_bytes({"value": [0.5] * 200_000})
    sent = http_message("/v1/cdf?request=" + "1" * length, table, f"Content-Type: {ARROW_STREAM}")
    (reply,) = exchange(client, sent)
    assert reply.status == 414
    assert "metadata" in json.loads(reply.body)["detail"]


def test_direct_reading_keeps_what_arrives_after_a_pause():
    """Windows' event loop feeds a protocol in this way."""

    async def read():
        protocol = Mock(loop=asyncio.get_running_loop(), **{"transport.is_closing": lambda: False})
        reader, body = DirectReader(protocol, lambda _: None), bytearray(8)
        protocol.loop.call_soon(_feed_data_to_buffered_proto, reader, b"12345678next")
        await reader.fill(memoryview(body)[:3])
        await reader.fill(memoryview(body)[3:])
        return body, reader.surplus

    assert asyncio.run(read()) == (b"12345678", b"next")
