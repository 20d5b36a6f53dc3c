"""The cache of compiled loops, and the compiler's lock."""

import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from llvmlite.binding import ffi

from variate import Gamma
from variate.numerics.caching import BoundedCache
from variate.numerics.jit import failures, loops, ufuncs
from variate.numerics.jit.background import wait_for_compiler
from variate.numerics.jit.native import compiler_lock
from variate.numerics.jit.summing_loop import summing_ufunc
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.tracing import compile_traced


def adding(number):
    return lambda trace: [trace.input() + number]


def program_adding(number):
    trace = Trace()
    return trace.program(adding(number)(trace))


def test_loops_stay_within_their_bytes_whoever_caches_them(monkeypatch):
    monkeypatch.setattr(loops, "MOST_LOOP_BYTES", 300_000)
    cache, code = BoundedCache(), []
    for number in map(float, range(20)):
        loop = compile_traced(
            adding(number), lambda p, _: loops.cached_loop(p, as_adder), cache, number
        )
        assert loop(np.ones(1)) == 1 + number
        code += [weakref.ref(each.borrowed[0]) for each in (loop, summed_adding(number))]
        assert 0 < loops.loop_bytes() <= 300_000
    assert sum(reference() is not None for reference in code) <= 6


def as_adder(program):
    return ufuncs.as_ufunc(program, "adder")


def summed_adding(number):
    return summing_ufunc(program_adding(number))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_compilation_can_compile(monkeypatch):
    load, is_inside = ufuncs.loaded, threading.Event()

    def slowly(text):
        with ffi.lib._lock:
            is_inside.set()
            time.sleep(0.2)
            return load(text)

    monkeypatch.setattr(ufuncs, "loaded", slowly)
    compiling = threading.Thread(target=summed_adding, args=(0.123,))
    compiling.start()
    is_inside.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(int(loops.loop_for(program_adding(40.0))(2.0)))
        finally:
            os._exit(1)
    compiling.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42


def test_a_failed_compilation_is_logged_counted_and_not_repeated(monkeypatch, caplog):
    # A loop that an earlier test asked for would fail too.
    wait_for_compiler()
    monkeypatch.setattr(ufuncs, "assembly", lambda *_: "not LLVM")
    before = failures.count
    for key in ("one", "one", "another"):
        loop = compile_traced(adding(0.777), lambda p, _: loops.loop_for(p), BoundedCache(), key)
        assert loop is None
    assert failures.count == before + 1
    assert [record.levelname for record in caplog.records] == ["ERROR"]


def test_a_failed_trace_is_logged_counted_and_not_repeated(caplog):
    before, cache = failures.count, BoundedCache()
    for _ in range(2):
        assert compile_traced(lambda _: [1 / 0], None, cache, "key") is None
    assert failures.count == before + 1
    assert "ZeroDivisionError" in caplog.text


def test_no_call_waits_for_the_compiler():
    """With the compiler's lock held here, a call that wanted to compile could never return."""
    levels = np.linspace(0.01, 0.99, 70_000)
    results = []

    def work():
        results.append(Gamma(levels + 1.125, 2).evaluate(["isf", "icdf", "mean"], levels)["isf"])

    with compiler_lock:
        (thread := threading.Thread(target=work)).start()
        thread.join(60)
        assert results
    wait_for_compiler()
    work()
    np.testing.assert_array_equal(*results)
