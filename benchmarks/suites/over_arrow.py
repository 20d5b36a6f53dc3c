"""Arrow against the fastest peer behind FastAPI and pyarrow, and against moving the bytes alone."""

from functools import partial
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from benchmarks.cases import RNG, cases
from benchmarks.http import ARROW, our_server, peer_server
from benchmarks.suites.over_json import dumps, our_path, our_request
from benchmarks.timing import OURS, against_fastest, agrees, best_times, timed
from variate.runtime.tiles import BLOCK_SIZE

_BYTES = "bytes only"
_DUCKDB_BATCH_ROWS = 2048
_WARM_UP_CALLS = 110


def tables(**choice):
    return _rows("Arrow tables", cases((60_000, 10**6), where=_has_columns, **choice))


def large_tables(**choice):
    return _rows("large tables", cases((10**6, 10**7), where=_has_columns, **choice))


def draws(**choice):
    every = cases((10**7, 10**7), operations=["sample"], gradients=[False], **choice)
    return _rows("Arrow draws", every)


def values(**choice):
    every = cases((10**6, 10**6), gradients=[False], where=_has_columns, **choice)
    return _rows("Arrow values", every, [_BYTES])


def _has_columns(case):
    return case.operation != "sample" or case.per_row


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


def _rows(line, all_cases, rivals=None):
    with our_server() as ours, peer_server() as peers:
        for case in all_cases:
            batch_rows = RNG.choice([case.size, _DUCKDB_BATCH_ROWS])
            call = our_call(case, batch_rows)
            body = call[1] if call[2] == ARROW else b""
            label = str(case) + f", batches of {batch_rows:,}" * bool(
                body and batch_rows < case.size
            )
            able = peers.announce(case)
            contenders = {OURS: partial(ours.post, *call)}
            reply, seconds = timed(contenders[OURS])
            outputs, first = _columns(reply), {OURS: seconds}
            _warm_up(ours, contenders[OURS], case.size)
            for name in rivals or able:
                path = "/bytes" if name == _BYTES else f"/arrow/{name}"
                try:
                    reply, seconds = timed(contender := partial(peers.post, path, body, ARROW))
                except RuntimeError:
                    continue  # The peer has the method, but not its derivative.
                if name == _BYTES or agrees(case, outputs, _columns(reply)):
                    contenders[name], first[name] = contender, seconds
            if len(contenders) > 1:
                yield against_fastest(line, label, case.size, best_times(contenders), first)


def _warm_up(server, call, rows):
    """A table of one tile has its loop compiled only once it is in demand."""
    for _ in range(_WARM_UP_CALLS if rows <= BLOCK_SIZE else 1):
        call()
    server.wait_until_idle()


def _columns(reply):
    return [np.array(column) for column in pa.ipc.open_stream(reply).read_all().columns]
