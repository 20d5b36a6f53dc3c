"""Spreads one sampling job over replicas, and gets exactly the draws of a single request.

    pip install httpx numpy pyarrow tqdm
    python examples/split_sampling.py '{"family": "pareto", "scale": 1, "alpha": 2}' 100000000 \\
        --seed 7 --url http://127.0.0.1:8080 --out draws.npy

Draw number n depends only on the seed and on n. So each part asks for its own `offset`, and a part
that fails is simply asked for again, from whichever replica the load balancer picks.
"""

import argparse
import json
import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow as pa
from tqdm import tqdm

ARROW = "application/vnd.apache.arrow.stream"
ATTEMPTS = 8


def split_sample(client, distribution, count, seed, progress, *, part_size=2**22, parallel=4):
    """An array of shape `[count, *batch_shape]`. `progress` gets each change in bytes read."""
    request = {"distribution": distribution, "seed": seed}
    empty = fetch(client, request | {"sample_shape": [0]}, lambda size: None)
    batch_shape = json.loads(empty.schema.metadata[b"shape"])[1:]
    draws = np.empty((count, *batch_shape))
    row_size = math.prod(batch_shape)
    rows = max(part_size // max(row_size, 1), 1)
    progress.reset(draws.nbytes)

    def fill(first):
        part = draws[first : first + rows]
        place = {"sample_shape": [len(part)], "offset": first * row_size}
        table = fetch(client, request | place, progress.update)
        part[...] = table["sample"].to_numpy().reshape(part.shape)

    with ThreadPoolExecutor(parallel) as pool:
        list(pool.map(fill, range(0, count, rows)))
    return draws


def fetch(client, request, on_bytes):
    """The reply as a table, after as many attempts as overload and lost replicas make necessary."""
    for attempt in range(ATTEMPTS):
        body, pause = bytearray(), 0.1 * 2**attempt
        try:
            with client.stream(
                "POST", "/v1/sample", json=request, headers={"Accept": ARROW}
            ) as reply:
                if reply.is_success:
                    # A reply that breaks off raises here, so partial draws are never returned.
                    for piece in reply.iter_bytes():
                        body += piece
                        on_bytes(len(piece))
                    return pa.ipc.open_stream(body).read_all()
                failure = RuntimeError(f"{reply.status_code}: {reply.read().decode()}")
                if reply.status_code not in (502, 503):
                    raise failure
                pause += float(reply.headers.get("Retry-After", 0))
        except httpx.TransportError as error:
            failure = error
            on_bytes(-len(body))
        time.sleep(pause * random.uniform(1, 1.5))
    raise failure


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("distribution", type=json.loads)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--parallel", type=int, default=4, help="requests at a time")
    parser.add_argument("--out", default="draws.npy")
    given = parser.parse_args()
    key = os.environ.get("VARIATE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with (
        httpx.Client(base_url=given.url, headers=headers, timeout=90) as client,
        tqdm(unit="B", unit_scale=True) as progress,
    ):
        job = given.distribution, given.count, given.seed
        np.save(given.out, split_sample(client, *job, progress, parallel=given.parallel))


if __name__ == "__main__":
    main()
