"""The cache of compiled loops, and the compiler's lock."""

import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from llvmlite.binding import ffi

from variate.numerics.caching import BoundedCache
from variate.numerics.jit import loops, ufuncs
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
