"""Real servers on loopback, and the ways that tests talk to them."""

import json
import socket
import threading
from contextlib import contextmanager

import httpx
import pyarrow as pa
import uvicorn

from app.api.application import create_app
from app.api.media import ARROW_STREAM
from app.api.protocol import Wire
from app.settings import Settings

LAPLACE = {"family": "laplace", "loc": 0, "scale": 1}
PARETO = {"family": "pareto", "scale": 1, "alpha": 2}


@contextmanager
def live_server(http=Wire, **settings):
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
