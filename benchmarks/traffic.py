"""The requests of the soak. Each kind makes one, and returns its status or raises `Wrong`."""

import http.client
import io
import json
import time
import zlib
from contextlib import suppress
from functools import partial
from itertools import cycle, permutations
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from benchmarks.http import ARROW, JSON, head
from variate import Beta, Gamma, Laplace, Pareto, Weibull

PARETO = {"family": "pareto", "scale": 1, "alpha": 2}
LAPLACE = {"family": "laplace", "loc": 0, "scale": 1}
GAMMA = {"family": "gamma", "concentration": 2.5, "rate": 1}
BETA = {"family": "beta", "concentration1": 2, "concentration0": 5}
LEFT = "abandoned"


class Wrong(Exception):
    """The server's answer is not the right one."""


class Request:
    """A request with a known outcome: an array from the library, or an error's status."""

    def __init__(self, operation, request, expected, table=None, accept=JSON, cut=None):
        self.name, self.expected = operation, expected
        target, body, media = f"/v1/{operation}", json.dumps(request).encode(), JSON
        if table:
            target, body, media = f"{target}?request={quote(body)}", table, ARROW
        self.message = head(target, body[:cut], media, accept) + body[:cut]
        self._checksum = None

    def ask(self, server):
        with server.connect() as line:
            line.sendall(self.message)
            return self.check_reply(line)

    def check_reply(self, line):
        with http.client.HTTPResponse(line) as reply:
            reply.begin()
            body = reply.read()
        if reply.status == 503 and reply.headers["retry-after"]:
            return reply.status
        if reply.status != (self.expected if isinstance(self.expected, int) else 200):
            raise Wrong(f"{self.name}: {reply.status} {body[:200]}")
        # A reply is decoded unless it has the very bytes of one that was found right.
        if reply.status == 200 and (checksum := zlib.crc32(body)) != self._checksum:
            if not np.array_equal(_numbers(body), self.expected):
                raise Wrong(f"{self.name}: other numbers than the library's")
            self._checksum = checksum
        return reply.status

    def abandon(self, server, *, sent=None, read=0, wait=0.0):
        """Send `sent` bytes of it, read `read` bytes, wait, and hang up."""
        with server.connect() as line, suppress(ConnectionError):
            line.sendall(memoryview(self.message)[:sent])
            line.recv(read)
            time.sleep(wait)
        return LEFT


class _SharedReader(io.BufferedReader):
    """Lets the replies on one connection be read in turn. Each would close a reader of its own."""

    def makefile(self, mode):
        return self

    def close(self):
        pass


class NewKinds:
    """Calls that each ask for other outputs than any before, and so need a loop of their own."""

    OUTPUTS = ("prob", "cdf", "sf", "log_cdf", "log_sf", "mean", "variance", "entropy")

    def __init__(self):
        values = np.linspace(-9, 9, 150_000)
        self._table = _table(values)
        self._expected = Laplace(0, 1).log_prob(values)
        self._others = cycle(permutations(self.OUTPUTS, 5))

    def ask(self, server):
        request = {"distribution": LAPLACE, "outputs": ["log_prob", *next(self._others)]}
        return Request("evaluate", request, self._expected, self._table, ARROW).ask(server)


def small():
    value = np.linspace(1, 9, 8)
    request = {"distribution": PARETO, "value": value.tolist()}
    return Request("log_prob", request, Pareto(1, 2).log_prob(value))


def good():
    """Large requests in each encoding, from milliseconds of work to most of a second."""
    p = np.random.default_rng(0).random(1_500_000)
    few, coarse = p[:100_000], p.round(2)
    draws = {"distribution": PARETO, "sample_shape": [300_000], "seed": 1}
    return [
        Request("cdf", {"distribution": LAPLACE}, Laplace(0, 1).cdf(p), _table(p), ARROW),
        Request(
            "sf", {"distribution": LAPLACE}, Laplace(0, 1).sf(coarse), _table(coarse, "zstd"), ARROW
        ),
        Request("icdf", {"distribution": BETA}, Beta(2, 5).icdf(p[:500_000]), _table(p[:500_000])),
        Request("isf", {"distribution": GAMMA, "value": few.tolist()}, Gamma(2.5, 1).isf(few)),
        Request("sample", draws, Pareto(1, 2).sample(300_000, seed=1)),
        Request(
            "sample",
            draws | {"distribution": GAMMA, "sample_shape": [2_000_000]},
            Gamma(2.5, 1).sample(2_000_000, seed=1),
            accept=ARROW,
        ),
    ]


def unusual():
    """Valid requests that a server may misjudge: empty, extreme, ever new, and pipelined."""
    levels, shape = [1e-300] * 999, [200_000, 1, 1, 0]
    weibull = {"family": "weibull", "scale": 1, "concentration": 1e5}
    extreme = Request(
        "expected_shortfall",
        {"distribution": weibull, "value": levels},
        Weibull(scale=1, concentration=1e5).expected_shortfall(levels),
    )
    # With a seed its replies are all alike. Decoding each would hold up every client for 0.6 s.
    no_draws = {"distribution": LAPLACE, "sample_shape": shape, "seed": 1}
    empty = Request("sample", no_draws, np.empty(shape))
    return [extreme.ask, empty.ask, NewKinds().ask, partial(_pipelined, [extreme, small(), empty])]


def _pipelined(requests, server):
    with server.connect() as line, line.makefile("rb", 0) as stream:
        line.sendall(b"".join(request.message for request in requests))
        replies = _SharedReader(stream)
        return max(request.check_reply(replies) for request in requests)


def bad():
    twos = np.full(500_000, 2.0)
    points = {"distribution": LAPLACE, "value": twos[:100_000].tolist()}
    return [
        Request("cdf", points, 400, cut=-9),
        Request("cdf", {"distribution": LAPLACE}, 400, _table(twos), cut=-8),
        Request("icdf", {"distribution": LAPLACE}, 422, _table(twos, "lz4")),
        Request("cdf", points | {"distribution": LAPLACE | {"scale": -1}}, 422),
        Request("sample", {"distribution": LAPLACE, "sample_shape": [10**12]}, 413),
        Request("nothing", {}, 404),
    ]


def abandoned(upload, stall_seconds):
    """Clients that leave during the upload, the computation and the reply, and that stall."""
    stream = Request(
        "sample", {"distribution": PARETO, "sample_shape": [2**31]}, None, accept=ARROW
    )
    grid = {"distribution": GAMMA | {"concentration": [[2]] * 2000}, "value": [0.3, 0.7] * 1000}
    pipeline = Request("icdf", grid, None)
    pipeline.message += small().message * 3
    half = len(upload.message) // 2
    return [
        partial(upload.abandon, sent=half),
        partial(upload.abandon, sent=half, wait=stall_seconds + 1),
        partial(Request("icdf", grid, None).abandon, wait=0.3),
        partial(pipeline.abandon, wait=0.3),
        partial(upload.abandon, sent=1000, wait=stall_seconds + 1),
        partial(stream.abandon, read=2**16),
        partial(stream.abandon, wait=2 * stall_seconds),
    ]


def _table(values, compression=None):
    table, sink = pa.table({"value": values}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _numbers(body):
    if body.startswith(b"{"):
        return json.loads(body)["result"]
    return pa.ipc.open_stream(body).read_all()[0].to_numpy()
