"""Work that takes far more time or memory than was estimated."""

import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

from tests.servers import (
    LAPLACE,
    eventually,
    live_server,
    metric,
    problem_of,
    send_request,
    status_on,
)
from variate.numerics.checkpoints import before_long_step
from variate.runtime.job import Job
from variate.runtime.pool import threads
from variate.runtime.stopping import checkpoint
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.routes.request_cache import RequestCache

MIB = 2**20
# Estimated to suit the event loop, the threads for short work, and the pool.
SIZES = [7, 70_007, 700_007]


def draws(count):
    return {"distribution": LAPLACE, "sample_shape": [count], "seed": 1}


@pytest.fixture
def overrun(monkeypatch):
    """Jobs of `SIZES` call `step` again and again, until the test sets `may_end`."""
    compute, state = Job.compute, type("State", (), {"step": list, "may_end": threading.Event()})
    state.begun = set()

    def endlessly(job, tile, targets):
        while job.size in SIZES and not state.may_end.is_set():
            state.begun.add(id(job))
            state.step()
            time.sleep(0.001)
            checkpoint()
        return compute(job, tile, targets)

    monkeypatch.setattr(Job, "compute", endlessly)
    # A plan would answer a small request without a job.
    monkeypatch.setattr(RequestCache, "answer", lambda *_: None)
    yield state
    state.may_end.set()


@pytest.mark.parametrize("accept", [JSON, ARROW_STREAM])
@pytest.mark.parametrize("size", SIZES)
def test_endless_work_holds_up_neither_the_loop_nor_the_threads(overrun, size, accept):
    with live_server(queue_seconds=30) as client, ExitStack() as stack:
        stack.callback(overrun.may_end.set)
        lines = [
            stack.enter_context(send_request(client, "/v1/sample", draws(size), accept))
            for _ in range(threads() + 1)
        ]
        eventually(lambda: len(overrun.begun) == len(lines), 20)
        fit = {"family": "gumbel", "value": [1, 2, 4, 9, -20, 3]}
        assert client.post("/v1/fit", json=fit).status_code == 200
        assert client.post("/v1/sample", json=draws(70_000)).status_code == 200
        overrun.may_end.set()
        assert {status_on(line) for line in lines} == {200}


def test_work_that_is_begun_again_on_a_thread_gives_the_same_reply(client, overrun):
    threading.Timer(0.2, overrun.may_end.set).start()
    late = client.post("/v1/sample", json=draws(7))
    assert late.json() == client.post("/v1/sample", json=draws(7)).json()


def test_work_that_outgrows_the_budget_is_stopped(overrun):
    taken = []

    def take_memory():
        if len(taken) < 1000:
            taken.append(np.ones(MIB // 8))

    overrun.step = take_memory
    with live_server(memory_bytes=10 * MIB, deadline_seconds=20) as client:
        detail = problem_of(client.post("/v1/sample", json=draws(7)), 413)["detail"]
        assert "VARIATE_MEMORY_BYTES" in detail
        assert metric(client, "memory_unreserved_bytes") == 0
        assert client.post("/v1/sample", json=draws(500_000)).status_code == 200


@pytest.mark.parametrize(
    ("step", "pool"), [(lambda: time.sleep(0.01), "variate-short"), (before_long_step, "variate")]
)
def test_only_work_that_is_itself_slow_queues_behind_long_work(client, overrun, step, pool):
    names = []

    def note_thread():
        names.append(threading.current_thread().name)
        if names[-1].startswith("variate"):
            overrun.may_end.set()
        step()

    overrun.step = note_thread
    assert client.post("/v1/sample", json=draws(7)).status_code == 200
    assert names[-1] == pool
