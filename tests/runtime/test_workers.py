"""The pool's time slices, and its life at the end of a program."""

import subprocess
import sys
import threading
import time

import pytest

from variate.numerics.arithmetic.dual import Dual
from variate.runtime import workers
from variate.runtime.pool import parallel_map
from variate.runtime.stopping import OutOfTime, Stopped, checkpoint, time_limited
from variate.runtime.workers import Workers, has_long_task


def spin(begun):
    begun.append(threading.current_thread())
    while True:
        time.sleep(0.001)
        checkpoint()


def test_long_tasks_take_turns_and_a_request_begins_no_more_than_there_are_threads():
    pool, signal, begun = Workers(2, "sliced"), threading.Event(), []
    endless = [pool.submit_for(signal, spin, begun) for _ in range(6)]
    try:
        for number in range(5):
            assert pool.submit(abs, -number).result(20) == number
        assert len(begun) == 2
        assert has_long_task(signal)
    finally:
        signal.set()
    assert all(isinstance(future.exception(20), Stopped) for future in endless)


def test_a_task_that_sleeps_with_a_lock_cannot_stop_the_pool(monkeypatch):
    monkeypatch.setattr(workers, "_LONGEST_SLEEP_SECONDS", 0.05)
    pool, lock = Workers(1, "locking"), threading.Lock()

    def with_lock():
        with lock:
            for _ in range(10):
                time.sleep(0.01)
                checkpoint()
        return True

    tasks = [pool.submit_for(threading.Event(), with_lock) for _ in range(2)]
    assert all(task.result(20) for task in tasks)


def test_a_map_under_a_time_limit_stays_on_its_thread_and_gives_up():
    seen = set()
    with pytest.raises(OutOfTime):
        time_limited(0.05, parallel_map, lambda _: seen.add(threading.get_ident()), range(10**9))
    assert seen <= {threading.get_ident()}
    checkpoint()


def test_arithmetic_with_many_derivatives_can_be_stopped():
    x = Dual(1.0, {str(name): 1.0 for name in range(500)})
    with pytest.raises(OutOfTime):
        time_limited(0.001, sum, [x] * 10_000)


def test_a_thread_that_outlives_the_main_one_can_make_a_large_call():
    script = """
import threading, variate

def later():
    threading.main_thread().join()
    variate.set_threads(2)
    print(variate.Pareto(1, 2).sample(1_000_000, seed=1).size)

threading.Thread(target=later).start()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert (ended.stdout, ended.stderr) == (b"1000000\n", b"")
