"""Shows what the trace of a kernel leaves out, and checks its loop against NumPy."""

import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from variate.algorithms.jobs import GRADIENT_JOBS
from variate.numerics.arithmetic import fused
from variate.numerics.arithmetic.extended_range import with_extended_range
from variate.numerics.jit.background import wait_for_compiler
from variate.numerics.jit.trace import Trace
from variate.numerics.jit.tracing import MAX_STEPS, traced_program
from variate.runtime.backends import compiled

WHOLE, PARTLY, NOT_AT_ALL = "whole", "partly", "not at all"


def job_of(distribution, operation, *arguments, gradient=False):
    return GRADIENT_JOBS[operation](distribution.batch, *arguments, wrt=None if gradient else ())


def how_it_traces(job):
    """`PARTLY` means that a branch was untraceable, so that its elements would go to NumPy."""
    attempt, results, thread = Trace.attempt, [], threading.current_thread()

    def noted(*arguments):
        result = attempt(*arguments)
        # The background compiler may be tracing another test's kernel meanwhile.
        if threading.current_thread() is thread:
            results.append(result)
        return result

    record = partial(compiled.record_kernel, job.kernel, {}, list(job.inputs))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trace, "attempt", noted)
        program = traced_program(record, Trace(MAX_STEPS, has_scalars=False))
    if program is None:
        return NOT_AT_ALL
    if any(result is None for result in results):
        # A subroutine that is cached would hide its refusal from the next test.
        fused._subroutines.clear()
        return PARTLY
    return WHOLE


def assert_loop_equals_numpy(job, *, most_deferred=0.0):
    """The loop for any inputs gives NumPy's bits, and leaves at most that share to NumPy."""
    values, _, _ = job.read(next(job.tiles()))
    expected = with_extended_range(job.kernel, values)
    compiled.checked_loop(job, uses=10**6)
    wait_for_compiler()
    targets = job.new_targets(job.size)
    unfinished = compiled.checked_loop(job, uses=0)(values, targets)
    assert unfinished.mean() <= most_deferred
    for got, want in zip(targets, expected, strict=True):
        assert_array_equal(got[~unfinished], np.broadcast_to(want, job.size)[~unfinished])
