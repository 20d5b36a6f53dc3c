"""Arrow against the fastest peer behind FastAPI and pyarrow, and against moving the bytes alone."""

from functools import partial
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from benchmarks.cases import RNG, cases
from benchmarks.http import ARROW, our_server, peer_server
from benchmarks.suites.over_json import dumps, our_path, our_request
from benchmarks.timing import OURS, against_fastest, agrees, best_times

_BYTES = "bytes only"


def tables(**choice):
    every = cases((10**5, 10**7), **choice)
    return _rows(
        "Arrow tables", (case for case in every if case.operation != "sample" or case.gradient)
    )


def draws(**choice):
    every = cases((10**7, 10**7), operations=["sample"], **choice)
    return _rows("Arrow draws", (case for case in every if not case.gradient))


def our_call(case, batch_rows=None, compression=None):
    """The arguments of `Server.post`. Arrays go as columns, and the rest in the request."""
    columns = {name: x for name, x in case.inputs.items() if np.ndim(x)}
    request = our_request(case)
    if not columns:
        return our_path(case), dumps(request), "application/json", ARROW
    request.pop("value", None)
    request["distribution"] = {k: x for k, x in request["distribution"].items() if k not in columns}
    table, sink = pa.table(columns), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table, batch_rows)
    return (
        f"{our_path(case)}?{urlencode({'request': dumps(request)})}",
        sink.getvalue(),
        ARROW,
        ARROW,
    )


def _rows(line, all_cases):
    with our_server() as ours, peer_server() as peers:
        for case in all_cases:
            batch_rows = RNG.choice([case.size, 65_536, int(RNG.integers(500, 3000))])
            call = our_call(case, batch_rows)
            body = call[1] if call[2] == ARROW else b""
            label = str(case) + f", batches of {batch_rows:,}" * bool(
                body and batch_rows < case.size
            )
            outputs = _columns(ours.post(*call))
            contenders = {OURS: partial(ours.post, *call)}
            for name in peers.announce(case):
                contender = partial(peers.post, f"/arrow/{name}", body, ARROW)
                try:
                    if agrees(case, outputs, _columns(contender())):
                        contenders[name] = contender
                except RuntimeError:
                    continue  # The peer has the method, but not its derivative.
            yield against_fastest(line, label, case.size, best_times(contenders))
            if line == "Arrow tables" and not case.gradient:
                pair = {OURS: contenders[OURS], _BYTES: partial(peers.post, "/bytes", body, ARROW)}
                yield against_fastest("Arrow values", label, case.size, best_times(pair))


def _columns(reply):
    return [np.array(column) for column in pa.ipc.open_stream(reply).read_all().columns]
