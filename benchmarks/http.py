"""Servers on loopback, and a client that costs them as little of the machine as it can."""

import http.client
import json
import math
import selectors
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache

import numpy as np

JSON = "application/json"
ARROW = "application/vnd.apache.arrow.stream"
_KEEP_ALIVE_SECONDS = 4
_IDLE_SECONDS = 0.04
_OURS = ["-c", "from variate.cli import main; main()", "serve"]
_PEERS = ["-m", "uvicorn", "benchmarks.peers.service:app", "--no-access-log", "--no-proxy-headers"]


class Server:
    def __init__(self, port, pid):
        self.port, self.pid = port, pid
        self._used_at = -math.inf

    def connect(self):
        line = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return line

    def post(self, target, body=b"", media=JSON, accept="*/*", keep=True):
        """The reply's body, valid until the next call. Without `keep`, only its length."""
        if time.perf_counter() - self._used_at > _KEEP_ALIVE_SECONDS:
            self._line = self.connect()
        self._used_at = -math.inf
        self._line.sendall(head(target, body, media, accept))
        self._line.sendall(body)
        reply = http.client.HTTPResponse(self._line)
        reply.begin()
        self.first_byte_at = time.perf_counter()
        if reply.status != 200:
            raise RuntimeError(f"{target}: {reply.status} {reply.read(300)}")
        length = 0
        while count := reply.readinto(_space()[length:] if keep else _space()[: 2**20]):
            length += count
        self._used_at = time.perf_counter()
        return _space()[:length] if keep else length

    def announce(self, case):
        """Tells the peers' server what comes next, and returns the peers that can do it."""
        scalars = {name: x for name, x in case.inputs.items() if not np.ndim(x)}
        columns = dict.fromkeys(case.inputs, 0.0)
        return json.loads(
            bytes(
                self.post("/case", json.dumps(vars(case) | {"inputs": columns | scalars}).encode())
            )
        )

    def load(self, target, body, seconds, connections=16):
        """The latency of each request that these connections complete, back to back."""
        message = head(target, body, JSON, "*/*") + body
        latencies, waiting = [], {}
        with selectors.DefaultSelector() as selector:
            for _ in range(connections):
                selector.register(line := self.connect(), selectors.EVENT_READ)
                line.settimeout(None)
                waiting[line] = time.perf_counter(), b""
                line.sendall(message)
            end = time.perf_counter() + seconds
            while waiting:
                for key, _ in selector.select(30) or _stalled():
                    sent_at, received = waiting.pop(line := key.fileobj)
                    received += line.recv(2**16) or _stalled()
                    if not received.endswith(b"}"):
                        waiting[line] = sent_at, received
                    elif (now := time.perf_counter()) < end and received.startswith(
                        b"HTTP/1.1 200"
                    ):
                        latencies.append(now - sent_at)
                        waiting[line] = now, b""
                        line.sendall(message)
                    else:
                        selector.unregister(line)
                        line.close()
        return latencies

    def wait_until_idle(self):
        """Return once the server has used no processor time for a while: it is done compiling."""
        before = None
        while before != (before := self._processor_ticks()):
            time.sleep(_IDLE_SECONDS)

    def _processor_ticks(self):
        with open(f"/proc/{self.pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[11:13]

    def memory(self, field):
        """`VmRSS` or `VmHWM`, in bytes."""
        with open(f"/proc/{self.pid}/status") as status:
            return next(int(row.split()[1]) * 1024 for row in status if row.startswith(field))


def head(target, body, media, accept):
    return (
        f"POST {target} HTTP/1.1\r\nHost: bench\r\nContent-Type: {media}\r\nAccept: {accept}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    ).encode()


def our_server():
    return _serving(_OURS)


def peer_server():
    return _serving(_PEERS)


@contextmanager
def _serving(command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *command, "--port", str(port)], **quiet) as process:
        try:
            server = Server(port, process.pid)
            for _ in range(600):
                try:
                    server.connect().close()
                    break
                except ConnectionRefusedError:
                    time.sleep(0.1)
            yield server
        finally:
            process.terminate()


@cache
def _space():
    """Room for any reply, touched once so that no contender pays for its page faults."""
    return memoryview(np.ones(2**29, np.uint8))


def _stalled():
    raise RuntimeError("The server stopped answering")
