"""Two real servers behind real nginx, with the configuration and the client that are shipped."""

import json
import re
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from examples.split_sampling import split_sample
from tests.servers import (
    LAPLACE,
    ROOT,
    free_port,
    post_table,
    problem_of,
    server_process,
    serving,
    table_of,
)
from variate.service.codecs.media import ARROW_STREAM

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")

PARETOS = {"family": "pareto", "scale": 1, "alpha": [2, 3]}
SEED = 987654321987


@contextmanager
def balancer(directory, replicas):
    """nginx, with nothing changed in its configuration but the addresses."""
    port = free_port()
    servers = "".join(f"server 127.0.0.1:{replica.base_url.port};" for replica in replicas)
    config = (ROOT / "deploy" / "nginx.conf").read_text()
    for shipped, here in (
        (r"resolver .*;\s*server .*;", servers),
        ("listen 8080;", f"listen 127.0.0.1:{port};"),
    ):
        config, count = re.subn(shipped, here, config)
        assert count == 1
    (file := directory / "nginx.conf").write_text(config)
    with serving([NGINX, "-p", directory, "-e", "stderr", "-c", file], port) as client:
        yield client


class Saboteur:
    """A progress bar that kills a replica once two parts are on their way, one from each."""

    def __init__(self, replica):
        self.lost = 0
        self._seen = set()
        self._both = threading.Barrier(2, replica.process.kill, timeout=60)

    def reset(self, total):
        pass

    def update(self, size):
        self.lost -= min(size, 0)
        if threading.get_ident() not in self._seen:
            self._seen.add(threading.get_ident())
            self._both.wait()


def test_a_split_job_outlives_a_replica(tmp_path):
    count = 5_000_000
    with (
        server_process() as doomed,
        server_process() as survivor,
        balancer(tmp_path, [doomed, survivor]) as client,
    ):
        saboteur = Saboteur(doomed)
        draws = split_sample(client, PARETOS, count, SEED, saboteur, parallel=2)
        assert saboteur.lost > 0

        request = {"distribution": PARETOS, "sample_shape": [count], "seed": SEED}
        whole = table_of(
            survivor.post("/v1/sample", json=request, headers={"Accept": ARROW_STREAM})
        )
        np.testing.assert_array_equal(draws, whole["sample"].to_numpy().reshape(count, 2))

        # A body past nginx's own default limit, and a request in the query.
        table = {"value": np.zeros(500_000)}
        request = {"distribution": LAPLACE | {"loc": SEED}}
        assert len(table_of(post_table(client, "/v1/cdf", table, request))) == 500_000
        survivor.process.kill()
        problem_of(post_table(client, "/v1/cdf", {"value": [0]}, request), 503)
        assert str(SEED) not in client.logs()
        assert all("replica" in json.loads(line) for line in client.logs().splitlines())
