"""Scores a table of latencies by how surprising each is. Ids stay, and nulls stay null.

It calls the service at VARIATE_URL, with VARIATE_API_KEY if that is set.
"""

import io
import json
import os

import httpx
import numpy as np
import polars as pl

url, key = os.getenv("VARIATE_URL", "http://127.0.0.1:8000"), os.getenv("VARIATE_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}
service = httpx.Client(base_url=f"{url}/v1/", headers=headers)


def call(operation, table, **request):
    return service.post(
        operation,
        params={"request": json.dumps(request)},
        headers={"Content-Type": "application/vnd.apache.arrow.stream"},
        content=table.write_ipc_stream(None).getvalue(),
    ).raise_for_status()


# One request in a hundred has no timing, and one was stuck for a day.
latencies = np.random.default_rng(1).lognormal(3, 0.4, 100_000)
latencies[::100], latencies[4242] = np.nan, 86_400_000
table = pl.DataFrame(
    {"id": [f"request-{n}" for n in range(len(latencies))], "latency_ms": latencies}
).fill_nan(None)

value = {"column": "latency_ms"}
fit = call("fit", table, family="log_normal", value=value).json()
reply = call("log_sf", table, distribution=fit["distribution"], value=value, keep=["id"])
scores = pl.read_ipc_stream(io.BytesIO(reply.content))

# The stuck request's tail probability is too small for a double, but its logarithm is not.
worst, log_sf = scores.sort("log_sf", nulls_last=True).row(0)
print(f"rows: {len(scores)}")
print(f"without a score: {scores['log_sf'].null_count()}")
print(f"most surprising: {worst}")
print(f"its log_sf: {log_sf:.1f}")
