"""The choice of a backend, and what happens when a GPU is absent, wrong, full or broken."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.runtime.backends.gpu.backends import has_gpu, on_stand_in, stand_in_installed
from tests.servers import LAPLACE, live_server, post_table, problem_of
from variate import Gamma, Laplace, StudentT, set_backend
from variate import backend_selection as backends
from variate.runtime.backends import selection as backend
from variate.runtime.stopping import Stopped

without_a_gpu = pytest.mark.skipif(has_gpu(), reason="This machine has a GPU")
SHAPES = np.linspace(1, 3, 200)


class DriverOutOfMemory(RuntimeError):
    status = 2


@without_a_gpu
def test_without_a_gpu_auto_is_numpy(client):
    info = client.get("/v1/info").json()
    assert (info["backend"], info["device"]) == ("numpy", "cpu")


@without_a_gpu
def test_without_a_gpu_cupy_stops_start_up():
    command = [sys.executable, "-c", "from variate.cli import main; main()", "serve", "--port", "0"]
    environment = os.environ | {"VARIATE_BACKEND": "cupy"}
    ended = subprocess.run(command, env=environment, capture_output=True, timeout=120, check=False)
    assert ended.returncode
    (line,) = ended.stderr.splitlines()
    assert b"pip install 'variate[gpu]'" in line


def test_an_unknown_backend_is_refused():
    with pytest.raises(ValueError, match="auto, numpy or cupy"):
        set_backend("cuda")


def test_numpy_never_touches_the_gpu():
    with stand_in_installed(fusing=False) as cupy:
        set_backend("numpy", gpu_from=1)
        Gamma(SHAPES, 1).cdf(1)
        assert not cupy.traffic


def test_a_gpu_that_agrees_with_numpy_is_used():
    with stand_in_installed(fusing=False) as cupy:
        cupy.rounds_otherwise = True
        set_backend("auto")
        assert (backend.in_use(), backend.device_name()) == ("auto", "Stand-in")


def test_a_gpu_that_disagrees_with_numpy_is_not(monkeypatch, caplog):
    monkeypatch.setattr(backends, "_sample", lambda: {"a tail": Laplace(0, 1).cdf([-1, 2])})
    with stand_in_installed(fusing=False) as cupy:
        monkeypatch.setattr(cupy, "asarray", lambda x, *_: cupy.ndarray(_bare(x) * (1 + 1e-9)))
        set_backend("auto")
        assert backend.in_use() == "numpy"
        assert "disagree on a tail" in caplog.text
        with pytest.raises(backends.NoGpu, match="disagree on a tail"):
            set_backend("cupy")
        assert backend.in_use() == "numpy"


def _bare(x):
    return x if isinstance(x, np.ndarray) else x.get()


def test_auto_takes_only_work_that_is_large_and_expensive():
    with on_stand_in(fusing=False, least_size=SHAPES.size) as cupy:
        Gamma(SHAPES[1:], 1).cdf(1)
        Laplace(SHAPES, 1).gradient("cdf", 1)
        assert not cupy.traffic
        Gamma(SHAPES, 1).cdf(1)
        assert cupy.traffic["launches"]


def test_auto_finishes_a_few_stragglers_on_the_host():
    points = np.where(SHAPES > 1, 1, 1e-310)
    expected = Gamma(SHAPES, 1e-10).log_cdf(points)
    launches = []
    for least_size in (None, SHAPES.size):
        with on_stand_in(fusing=False, least_size=least_size) as cupy:
            np.testing.assert_equal(Gamma(SHAPES, 1e-10).log_cdf(points), expected)
            launches.append(cupy.traffic["launches"])
    assert launches[1] < launches[0] / 2


def test_the_rows_of_a_fit_stay_on_the_device():
    values = StudentT(4, 0, 1).sample(20_000, seed=1)
    with on_stand_in(fusing=False) as cupy:
        StudentT.fit(values)
        assert values.nbytes <= cupy.traffic["up"] <= 2 * values.nbytes
        assert cupy.traffic["down"] < values.nbytes


def test_auto_goes_on_without_a_gpu_that_breaks(caplog):
    expected = Gamma(SHAPES, 1).cdf(1)
    with on_stand_in(fusing=False, least_size=1) as cupy:
        cupy.fault = RuntimeError
        np.testing.assert_equal(Gamma(SHAPES, 1).cdf(1), expected)
        assert backend.in_use() == "numpy"
    assert "The GPU failed" in caplog.text


def test_auto_gives_numpy_the_tiles_that_a_full_gpu_cannot_take():
    gamma = Gamma(np.linspace(1, 3, 70_000), 1)
    expected = gamma.cdf([[1], [2]])
    with on_stand_in(fusing=False, least_size=1) as cupy:
        cupy.fault = DriverOutOfMemory
        np.testing.assert_equal(gamma.cdf([[1], [2]]), expected)
        assert cupy.traffic["frees"]
        assert backend.in_use() == "auto"


def test_no_more_tiles_are_in_flight_than_the_gpus_memory_holds(monkeypatch):
    monkeypatch.setattr(backends, "_sample", dict)
    in_flight, seen = [], []

    def launch(*arguments):
        in_flight.append(None)
        time.sleep(0.05)
        seen.append(len(in_flight))
        in_flight.pop()
        return [np.float64(0.5)]

    with stand_in_installed(fusing=False) as cupy, ThreadPoolExecutor(4) as callers:
        monkeypatch.setattr(cupy, "free_bytes", 2**31)
        set_backend("cupy")
        monkeypatch.setattr(backend.gpu, "_outputs", launch)
        list(callers.map(Gamma(SHAPES, 1).cdf, range(4)))
    assert seen == [1] * 4


def test_under_cupy_only_a_fatal_error_fails_the_probes(monkeypatch):
    monkeypatch.setattr(backends, "_sample", dict)
    request = {"distribution": LAPLACE, "value": [0, 0]}
    with stand_in_installed(fusing=False) as cupy, live_server(backend="cupy") as client:
        with monkeypatch.context() as once:
            once.setattr(backend.gpu, "_outputs", lambda *_: 1 / 0)
            problem_of(client.post("/v1/cdf", json=request), 500)
        assert client.get("/health/live").status_code == 200
        cupy.fault = RuntimeError
        problem_of(client.post("/v1/cdf", json=request), 500)
        for probe in ("/health/live", "/health/ready"):
            assert "GPU" in problem_of(client.get(probe), 503)["detail"]


def test_work_that_is_called_off_is_no_fault_of_the_gpu():
    with on_stand_in(fusing=False, least_size=1) as cupy:
        cupy.fault = Stopped
        with pytest.raises(Stopped):
            Gamma(SHAPES, 1).cdf(1)
        assert backend.in_use() == "auto"


def test_a_full_gpu_gives_503_and_the_service_goes_on(monkeypatch):
    monkeypatch.setattr(backends, "_sample", dict)
    request = {"distribution": LAPLACE, "value": [0, 0]}
    with stand_in_installed(fusing=False) as cupy, live_server(backend="cupy") as client:
        info = client.get("/v1/info").json()
        assert (info["backend"], info["device"]) == ("cupy", "Stand-in")
        for cupy.fault in (MemoryError, DriverOutOfMemory):
            by_json = client.post("/v1/cdf", json=request)
            by_arrow = post_table(client, "/v1/cdf", {"value": [0.0]}, {"distribution": LAPLACE})
            for reply in (by_json, by_arrow):
                problem_of(reply, 503)
                assert reply.headers["retry-after"]
        assert cupy.traffic["frees"]
        cupy.fault = None
        assert client.get("/health/ready").status_code == 200
        assert client.post("/v1/cdf", json=request).json()["result"] == [0.5, 0.5]
