"""Fits each endpoint's latencies in one call, and scores new requests by how surprising they are.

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
    reply = service.post(
        operation,
        params={"request": json.dumps(request)},
        headers={"Content-Type": "application/vnd.apache.arrow.stream"},
        content=table.write_ipc_stream(None).getvalue(),
    )
    return pl.read_ipc_stream(io.BytesIO(reply.raise_for_status().content))


rng = np.random.default_rng(1)
typical_log_ms = rng.uniform(0, 5, 500)


def traffic(rows):
    """Requests to 500 endpoints, timed in whole milliseconds. One in a hundred has no timing."""
    endpoint = rng.integers(len(typical_log_ms), size=rows)
    ms = np.floor(rng.lognormal(typical_log_ms[endpoint], 0.4))
    ms[::100] = np.nan
    table = pl.DataFrame({"id": np.arange(rows), "endpoint": endpoint, "ms": ms}).fill_nan(None)
    return table.with_columns(endpoint=pl.format("/route/{}", "endpoint"))


# A timing of 0 means less than 1 ms, so each row is an interval. One endpoint's clock is broken.
is_broken = pl.col("endpoint") == "/route/7"
past = traffic(100_000).with_columns(ms=pl.when(is_broken).then(-5.0).otherwise("ms"))
fits = call(
    "fit",
    past.with_columns(ms_upper=pl.col("ms") + 1),
    family="log_normal",
    value={"column": "ms"},
    value_upper={"column": "ms_upper"},
    group_by=["endpoint"],
)

# Joined to new rows, the fits are the columns `loc` and `scale` that the family reads. One request
# hung for a month: its tail probability is too small for a double, but its logarithm is not.
today = traffic(10_000)
today[4242, "ms"] = 30 * 86_400_000
joined = today.join(fits.select("endpoint", "loc", "scale"), "endpoint", how="left")
scores = call(
    "log_sf", joined, distribution={"family": "log_normal"}, value={"column": "ms"}, keep=["id"]
)

worst, log_sf = scores.sort("log_sf", nulls_last=True).row(0)
print(f"endpoints: {len(fits)}")
print(f"without a fit: {', '.join(fits.drop_nulls('error')['endpoint'])}")
print(f"rows: {len(scores)}")
print(f"without a score: {scores['log_sf'].null_count()}")
print(f"most surprising: {worst}")
print(f"its log_sf: {log_sf:.1f}")
