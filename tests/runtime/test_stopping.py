import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from variate import NegativeBinomial
from variate.algorithms import evaluate
from variate.runtime.pool import executor, parallel_map, take_turns, threads
from variate.runtime.stopping import Stopped, stoppable


@pytest.fixture(params=[None, take_turns], ids=["working", "taking turns"])
def caller(request):
    with ThreadPoolExecutor(1, initializer=request.param) as thread:
        yield thread


def test_a_map_stops_between_items_on_every_thread(caller):
    signal, after = threading.Event(), []

    def step(number):
        if signal.is_set():
            after.append(number)
        if number == 20:
            signal.set()

    with pytest.raises(Stopped):
        caller.submit(stoppable, signal, parallel_map, step, range(10**7)).result()
    assert len(after) < threads()
    assert caller.submit(parallel_map, abs, range(-9, 0)).result() == list(range(9, 0, -1))


def test_an_endless_map_that_takes_turns_leaves_room_on_the_pool():
    signal, running = threading.Event(), threading.Event()
    with ThreadPoolExecutor(threads(), initializer=take_turns) as callers:
        for _ in range(threads()):
            callers.submit(stoppable, signal, parallel_map, lambda _: running.set(), range(10**12))
        try:
            running.wait()
            assert executor().submit(abs, -1).result(timeout=20) == 1
        finally:
            signal.set()


def test_expensive_elements_come_in_small_tiles():
    job = evaluate.evaluation(NegativeBinomial(np.arange(1, 4000), probs=0.5).batch, ["entropy"])
    assert max(tile.size for tile in job.tiles()) * job.cost <= 10**8
