"""Fits a polars column, then scores every row against the fit. Tables travel as Arrow.

Needs httpx and polars.
"""

import json
import os

import httpx
import polars as pl

ARROW = "application/vnd.apache.arrow.stream"

variate = httpx.Client(
    base_url=os.environ.get("VARIATE_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {os.environ.get('VARIATE_API_KEY', 'none')}"},
)


def call(operation: str, table: pl.DataFrame, **request) -> httpx.Response:
    reply = variate.post(
        f"/v1/{operation}",
        params={"request": json.dumps(request)},
        headers={"Content-Type": ARROW},
        content=table.write_ipc_stream(None).getvalue(),
    )
    if reply.is_error:
        raise RuntimeError(reply.json()["detail"])
    return reply


visits = pl.DataFrame(
    {
        "path": ["/", "/cart", "/search", "/login", "/help", "/export"],
        "latency_ms": [21.0, 35.0, 48.0, None, 17.0, 940.0],
    }
)
latency = {"column": "latency_ms"}

fit = call("fit", visits, family="log_normal", value=latency).json()
print("fitted:", fit["distribution"])

reply = call("sf", visits, distribution=fit["distribution"], value=latency, keep=visits.columns)
scored = pl.read_ipc_stream(reply.content).sort("sf", nulls_last=True)
print(scored)
print("the rarest:", scored["path"][0])
