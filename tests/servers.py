"""Real servers on loopback, and the ways that tests talk to them."""

import http.client
import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from types import SimpleNamespace

import httpx
import psutil
import pyarrow as pa
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from variate.service.application import create_app
from variate.service.codecs.media import ARROW_STREAM
from variate.service.settings import Settings
from variate.service.transport.protocol import HttpProtocol

ROOT = Path(__file__).parents[1]
LAPLACE = {"family": "laplace", "loc": 0, "scale": 1}
PARETO = {"family": "pareto", "scale": 1, "alpha": 2}


@contextmanager
def live_server(http=HttpProtocol, **settings):
    app = create_app(Settings(access_log=False, **settings))
    config = uvicorn.Config(app, http=http, log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                client.get("/health/live")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def server_process(**settings):
    """A client of `variate serve`, which also has its `process`, and its `logs()` so far."""
    settings = {"port": free_port(), "drain_seconds": 0} | settings
    variables = {f"VARIATE_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", "from variate.cli import main; main()", "serve"]
    with serving(command, settings["port"], os.environ | variables) as client:
        yield client


@contextmanager
def serving(command, port, environment=None):
    with (
        TemporaryFile("ab+") as log,
        subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        client.process = psutil.Process(process.pid)
        client.logs = lambda: os.pread(log.fileno(), 2**24, 0).decode()
        try:
            eventually(lambda: process.poll() is not None or client.get("/health/live").is_success)
            assert process.poll() is None, client.logs()
            yield client
        finally:
            process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=90):
    """The first true value of `condition`. A server that is not there yet counts as false."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with suppress(httpx.TransportError):
            if outcome := condition():
                return outcome
        time.sleep(0.05)
    raise AssertionError(f"still not so after {seconds} s")


def metric(client, name, **labels):
    """The sum of the samples that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.name == f"variate_{name}" and labels.items() <= sample.labels.items()
    )


def send_request(client, path, request, accept="*/*"):
    """A connection on which a request has been sent, and nothing read."""
    body = json.dumps(request).encode()
    line = send_head(client, path, len(body), f"Accept: {accept}")
    line.sendall(body)
    return line


def send_head(client, path, length, *headers):
    rows = [f"POST {path} HTTP/1.1", "Host: test", f"Content-Length: {length}", *headers, "", ""]
    line = connect(client)
    line.sendall("\r\n".join(rows).encode())
    return line


def status_on(line):
    """The status of the next reply on a connection. Its body is read and dropped."""
    with http.client.HTTPResponse(line) as reply:
        reply.begin()
        reply.read()
        return reply.status


def http_message(path, request, *headers, version="1.1"):
    body = request if isinstance(request, bytes) else json.dumps(request).encode()
    rows = [f"POST {path} HTTP/{version}", "Host: test", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*rows, "", ""]).encode() + body


class Unclosable(io.BytesIO):
    def close(self):
        pass


def replies_on(line):
    """Every reply, with its `body`, once the server has closed the connection."""
    stream, replies = Unclosable(received := line.makefile("rb").read()), []
    while stream.tell() < len(received):
        replies.append(
            reply := http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: stream))
        )
        reply.begin()
        reply.body = reply.read()
    return replies


def exchange(client, sent):
    """The replies to bytes that are sent before anything is read."""
    with connect(client) as line:
        line.sendall(sent)
        line.shutdown(socket.SHUT_WR)
        return replies_on(line)


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=20)


def arrow_bytes(table, *, file=False, batch_rows=None, compression=None):
    table = pa.table(table)
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with (pa.ipc.new_file if file else pa.ipc.new_stream)(
        sink, table.schema, options=options
    ) as writer:
        writer.write_table(table, batch_rows)
    return sink.getvalue().to_pybytes()


def post_table(client, path, table, request=None, **headers):
    return client.post(
        path,
        content=table if isinstance(table, bytes) else arrow_bytes(table),
        params={} if request is None else {"request": json.dumps(request)},
        headers={"Content-Type": ARROW_STREAM} | headers,
    )


def table_of(reply):
    assert (reply.status_code, reply.headers["content-type"]) == (200, ARROW_STREAM), reply.text
    table = pa.ipc.open_stream(reply.content).read_all()
    table.validate(full=True)
    return table


def problem_of(reply, status):
    assert reply.status_code == status, reply.text[:300]
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.content) < 3000
    problem = reply.json()
    assert problem.keys() >= {"type", "title", "status", "detail"}
    assert problem["status"] == status
    return problem
