"""Input past each default limit is refused at once, by a server that has 2 GiB."""

import json
import struct
import sys

import numpy as np
import psutil
import pyarrow as pa
import pytest

from tests.servers import LAPLACE, arrow_bytes, problem_of, send_head, server_process, status_on
from variate.service.codecs.media import ARROW_STREAM, JSON

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory with prlimit")

CAP = 2 * 2**30
CDF = {"distribution": LAPLACE}


def as_json(**fields):
    return json.dumps(CDF | fields).encode()


def as_table(columns, **layout):
    return arrow_bytes(pa.table(columns, metadata={"request": json.dumps(CDF)}), **layout)


def bomb(compression):
    """A table of 1,040 MiB, made of one compressed batch over and over."""
    one, two = (
        as_table({"value": np.zeros(count * 2**17)}, batch_rows=2**17, compression=compression)
        for count in (1, 2)
    )
    return one[:-8] + two[len(one) - 8 : -8] * 1039 + one[-8:]


def false_size():
    table = as_table({"value": np.zeros(12345)}, compression="zstd")
    return table.replace(struct.pack("<q", 8 * 12345), struct.pack("<q", 2**40))


def nulls(rows):
    return as_table({"value": pa.Array.from_buffers(pa.null(), rows, [None])})


def nested(depth):
    return {"family": "truncated", "base": nested(depth - 1), "lower": 0} if depth else LAPLACE


def mixed(count):
    return {"family": "mixture", "components": [{"weight": 1, "distribution": LAPLACE}] * count}


def many_values():
    return as_json(value=[7]).replace(b"7", b"0," * 16_000_000 + b"0")


# The setting, the operation, the body, its media type and the reply's.
PAST_A_LIMIT = {
    "values": ("JSON_VALUES", "cdf", many_values, JSON, JSON),
    "JSON result": ("JSON_RESULT", "sample", lambda: as_json(sample_shape=[2**24]), JSON, JSON),
    "Arrow result": (
        "ARROW_RESULT",
        "sample",
        lambda: as_json(sample_shape=[2**31 + 1]),
        JSON,
        ARROW_STREAM,
    ),
    "rank": ("RANK", "cdf", lambda: as_json(value=np.ones([1] * 9).tolist()), JSON, JSON),
    "nesting": ("NESTING", "mean", lambda: as_json(distribution=nested(9)), JSON, JSON),
    "components": ("COMPONENTS", "mean", lambda: as_json(distribution=mixed(257)), JSON, JSON),
    "names": (
        "JSON_NAMES",
        "mean",
        lambda: as_json(distribution=mixed(50_000)),
        JSON,
        JSON,
    ),
    "zstd": ("ARROW_BYTES", "cdf", lambda: bomb("zstd"), ARROW_STREAM, ARROW_STREAM),
    "lz4": ("ARROW_BYTES", "cdf", lambda: bomb("lz4"), ARROW_STREAM, ARROW_STREAM),
    "false size": ("ARROW_BYTES", "cdf", false_size, ARROW_STREAM, ARROW_STREAM),
    "no bytes": ("ARROW_BYTES", "cdf", lambda: nulls(2**31 - 1), ARROW_STREAM, ARROW_STREAM),
    "no bytes, as JSON": ("JSON_RESULT", "cdf", lambda: nulls(10**9), ARROW_STREAM, JSON),
}


@pytest.fixture(scope="module")
def capped():
    with server_process(threads=2, memory_bytes=1400 * 2**20) as client:
        client.process.rlimit(psutil.RLIMIT_DATA, (CAP, CAP))
        yield client


def cpu_seconds(client):
    """The server's own time, since the clock's depends on what else the machine is doing."""
    return sum(client.process.cpu_times()[:2])


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit(capped, case):
    setting, operation, body, media, accept = PAST_A_LIMIT[case]
    before = cpu_seconds(capped)
    headers = {"Content-Type": media, "Accept": accept}
    reply = capped.post(f"/v1/{operation}", content=body(), headers=headers)
    assert f"VARIATE_MAX_{setting}" in problem_of(reply, 413)["detail"]
    assert cpu_seconds(capped) - before < 1


@pytest.mark.parametrize(("media", "limit"), [(JSON, 2**27), (ARROW_STREAM, 2**30)])
def test_a_body_past_its_limit_is_not_awaited(capped, media, limit):
    with send_head(capped, "/v1/cdf", limit + 1, f"Content-Type: {media}") as line:
        assert status_on(line) == 413
