"""The services that a competent engineer would write around the peers.

`POST /case` says which call comes next, so that each route does that call's work and no more.
"""

import warnings

import numpy as np
import pyarrow as pa
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict

from benchmarks.cases import Case
from benchmarks.peers import PEERS

ARROW = "application/vnd.apache.arrow.stream"

warnings.simplefilter("ignore")
app = FastAPI()

Numbers = float | list[float | None]


class Call(BaseModel):
    inputs: dict[str, Numbers]


class Reply(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    results: list[Numbers]


@app.post("/case")
async def set_case(case: Case) -> list[str]:
    """Returns the peers that have the operation."""
    app.state.scalars = case.inputs
    app.state.functions = {name: peer.function(case) for name, peer in PEERS.items()}
    app.state.reply = bytes(8 * case.size)
    return [name for name, function in app.state.functions.items() if function]


@app.post("/json/{peer}")
async def over_json(peer: str, call: Call) -> Reply:
    inputs = {name: np.asarray(x, dtype=float) for name, x in call.inputs.items()}
    # Missing inputs come back as NaN, which spares this service the work of tracking them.
    return Reply(results=[np.asarray(x).tolist() for x in app.state.functions[peer](**inputs)])


@app.post("/arrow/{peer}")
async def over_arrow(peer: str, request: Request) -> Response:
    inputs = dict(app.state.scalars)
    if body := await request.body():
        table = pa.ipc.open_stream(body).read_all()
        inputs |= {name: table[name].to_numpy() for name in table.column_names}
    if peer == "torch":
        inputs = {name: PEERS[peer].native(x) for name, x in inputs.items()}
    results = [np.asarray(x, dtype=float) for x in app.state.functions[peer](**inputs)]
    batch = pa.record_batch(results, [str(number) for number in range(len(results))])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return Response(memoryview(sink.getvalue()), media_type=ARROW)


@app.post("/bytes")
async def bytes_only(request: Request) -> Response:
    await request.body()
    return Response(app.state.reply, media_type=ARROW)
