"""Turns the job of a result into the job of its derivatives too.

Scalar formulas run on dual numbers, and those of vectors and matrices record a backward pass.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents
from variate.numerics.arithmetic.extended_range import Kernel
from variate.runtime.errors import InvalidInput, shortened, suggestion
from variate.runtime.events import MOST_TEMPORARIES, EventJob
from variate.runtime.job import Job
from variate.runtime.tensors import Tensor

# The inputs to differentiate in. `None` means all the differentiable ones.
Wrt = Sequence[str] | None

GRADIENT_PREFIX = "d_"
# Caps the estimated cost, in evaluations of the value. Only compositions have more derivatives than
# this, and each of their parts carries only its own.
_MAX_PASSES = 16
_BACKWARD_PASSES = 3


def chosen(wrt: Wrt, differentiable: Sequence[str], inputs: Mapping[str, Tensor]) -> Sequence[str]:
    """The inputs that `wrt` asks for, each once."""
    if wrt is None:
        return differentiable
    names = [wrt] if isinstance(wrt, str) else wrt
    for position, name in enumerate(names):
        if name not in differentiable:
            why = (
                "and no derivative exists in that input"
                if name in inputs
                else f"which is not an input: {suggestion(name, differentiable)}"
            )
            raise InvalidInput(("wrt", position), f"names {shortened(name)!r}, {why}")
    return list(dict.fromkeys(names))


def differentiated(
    job: Job, wrt: Sequence[str], is_undefined: Callable[[Array], Mask] = np.isnan
) -> Job:
    """The job of one output with its derivatives, which are NaN where `is_undefined(output)`."""
    if not wrt:
        return job
    if isinstance(job, EventJob):
        return _by_backward_pass(job, wrt, is_undefined)
    values_only: Kernel = job.kernel

    def kernel(block: dict[str, Array]) -> list[Array]:
        (result,) = values_only(block | {name: Dual(block[name], {name: ONE}) for name in wrt})
        derivatives = [tangents(result).get(name, 0.0) for name in wrt]
        if any_of(undefined := is_undefined(primal(result))):
            derivatives = [where(undefined, np.nan, derivative) for derivative in derivatives]
        return [primal(result), *derivatives]

    outputs = [*job.outputs, *(GRADIENT_PREFIX + name for name in wrt)]
    identity, cost = (job.identity, *wrt), job.cost * min(len(outputs), _MAX_PASSES)
    return Job(
        kernel,
        identity,
        job.inputs,
        job.shape,
        outputs,
        cost,
        job.unchecked,
        has_tables=job.has_tables,
        rules=job.rules,
    )


def _by_backward_pass(
    job: EventJob, wrt: Sequence[str], is_undefined: Callable[[Array], Mask]
) -> EventJob:
    events = {GRADIENT_PREFIX + name: job.inputs[name].event_shape for name in wrt}
    # The gradient in a matrix takes a few products and solves, for each matrix in a tile.
    cubic = sum(math.prod(x) * (min(x) // 2 + 20) for x in events.values() if len(x) > 1)
    return replace(
        job,
        outputs=[*job.outputs, *events],
        event_shapes={**job.event_shapes, **events},
        cost=_BACKWARD_PASSES * job.passes * job.cost,
        width=max(job.width, job.passes),
        parameter_cost=_BACKWARD_PASSES * job.parameter_cost + cubic,
        temporaries=min(2 * job.temporaries, MOST_TEMPORARIES),
        wrt=wrt,
        is_undefined=is_undefined,
    )


def diverges(statistic: Array) -> Mask:
    return ~np.isfinite(statistic)


def never(_: Array) -> Mask:
    """An `is_undefined` for callers that decide later which derivatives are NaN."""
    return np.False_
