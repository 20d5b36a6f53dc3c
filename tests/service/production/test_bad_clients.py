"""Clients that stall, trickle, or do not speak HTTP."""

import time
from contextlib import suppress

import pytest

from tests.servers import (
    LAPLACE,
    connect,
    eventually,
    live_server,
    metric,
    send_head,
    send_request,
    status_on,
)
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.transport.protocol import HttpProtocol


@pytest.fixture(scope="module")
def impatient():
    with live_server(stall_seconds=0.4) as client:
        client.headers["Connection"] = "close"
        yield client


def trickle(line):
    """Send a byte at a time until the server hangs up."""
    for _ in range(400):
        line.sendall(b"a")
        time.sleep(0.05)


def test_a_connection_that_says_nothing_is_closed(impatient):
    with connect(impatient) as line, suppress(ConnectionResetError):
        assert line.recv(1) == b""


def test_a_trickling_head_is_dropped(impatient):
    with connect(impatient) as line:
        line.sendall(b"POST /v1/cdf HTTP/1.1\r\nX-Slow: ")
        with pytest.raises(ConnectionError):
            trickle(line)


@pytest.mark.parametrize("length", [1000, 10**8])
def test_a_trickling_body_times_out(impatient, length):
    before = metric(impatient, "refusals_total", reason="stalled")
    with send_head(impatient, "/v1/cdf", length) as line, pytest.raises(ConnectionError):
        trickle(line)
    assert metric(impatient, "refusals_total", reason="stalled") == before + 1


@pytest.mark.parametrize(
    ("http", "accept"), [(HttpProtocol, JSON), (HttpProtocol, ARROW_STREAM), ("h11", JSON)]
)
def test_a_reader_that_stalls_is_dropped(http, accept):
    request = {"distribution": LAPLACE, "sample_shape": [3_000_000]}
    with (
        live_server(http, stall_seconds=0.4) as client,
        send_request(client, "/v1/sample", request, accept),
    ):
        eventually(lambda: metric(client, "requests_total", status="499"))
        assert metric(client, "memory_reserved_bytes") == 0


def test_an_endless_head_is_cut_off(client):
    with connect(client) as line:
        line.sendall(b"POST /v1/cdf HTTP/1.1\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            line.sendall(b"a" * 2**25)


def test_what_is_not_http_gets_a_problem(client):
    with connect(client) as line:
        line.sendall(b"hello\r\n\r\n")
        reply = line.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 400")
    assert b"application/problem+json" in reply


def test_a_refusal_comes_before_the_upload(client):
    with send_head(client, "/v1/cdf", 2**40, "Expect: 100-continue") as line:
        assert status_on(line) == 413
