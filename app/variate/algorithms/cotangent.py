"""Turns the job of a result and its derivatives into a backward pass."""

from dataclasses import replace
from typing import Any

import numpy as np

from variate.algorithms.differentiate import GRADIENT_PREFIX
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.runtime.backward import Backward
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.events import COTANGENT, EventJob
from variate.runtime.job import Job
from variate.runtime.parts import as_dense
from variate.runtime.tensors import Tensor
from variate.runtime.tiles import Shape


def backward_pass(job: Job, cotangent: Any) -> Job | Backward:
    """The gradient of sum(cotangent · result). Without a cotangent it is the job as it stands."""
    event, wrt = job.event_shape(job.outputs[0]), job.outputs[1:]
    if cotangent is None and event and wrt:
        detail = (
            f"is required, since each result has the shape {list(event)}: "
            "the gradient is that of sum(cotangent × result)"
        )
        raise InvalidInput((COTANGENT,), detail)
    if cotangent is None:
        return job
    tensor = checked_cotangent(cotangent, job.shape, event)
    return Backward(weighted(job, tensor), [name.removeprefix(GRADIENT_PREFIX) for name in wrt])


def checked_cotangent(cotangent: Any, batch: Shape, event: Shape = ()) -> Tensor:
    """A cotangent that broadcasts to a result, with the axes that face its event as event axes."""
    tensor = as_tensor(COTANGENT, cotangent, None)
    own, whole = tensor.shape + tensor.event_shape, batch + event
    pairs = zip(reversed(own), reversed(whole), strict=False)
    if len(own) > len(whole) or any(length not in (1, needed) for length, needed in pairs):
        detail = f"has shape {list(own)}, which does not broadcast to the result's {list(whole)}"
        raise InvalidInput((COTANGENT,), detail)
    rank = min(len(event), len(own))
    return tensor if rank == len(tensor.event_shape) else as_dense(tensor).with_event_rank(rank)


def weighted(job: Job, cotangent: Tensor) -> Job:
    """The job with its derivatives multiplied by the cotangent. A factor of 0 always gives 0."""
    inputs = {**job.inputs, COTANGENT: cotangent}
    if isinstance(job, EventJob):
        return replace(job, inputs=inputs)

    def kernel(block: dict[str, Array]) -> list[Array]:
        result, *derivatives = job.kernel({name: block[name] for name in job.inputs})
        factor = block[COTANGENT]
        return [result, *(where(factor == 0, np.float64(0), factor * x) for x in derivatives)]

    return replace(job, kernel=kernel, identity=(job.identity, COTANGENT), inputs=inputs)
