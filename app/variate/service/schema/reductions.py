"""The operations that sum over rows. Their replies are computed whole."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.cotangent import backward_pass
from variate.algorithms.differentiate import GRADIENT_PREFIX
from variate.algorithms.jobs import likelihood_job, weighted_sum
from variate.algorithms.likelihood import Likelihood
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.runtime.backward import Backward
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.plan import Plan
from variate.runtime.tensors import Dense, Tensor


class Encoded(NamedTuple):
    """A reply in pieces."""

    media: str
    pieces: Iterator[bytes]


class ReductionJob(NamedTuple):
    """A function that builds the reply, and its estimated cost. `numbers` is the reply's size.

    The function may return a further job, whose cost was not known until then.
    """

    run: Callable[[], "dict[str, Any] | Encoded | ReductionJob"]
    size: int
    nanoseconds: int
    numbers: int
    working_memory: int = 0
    # Gives the plan for later requests of this kind, if they can have one.
    plan: Callable[[], Plan | None] | None = None


def with_backward_pass(make: Callable[..., Job]) -> Callable[..., Job | Backward]:
    """Lets a function that makes a job take a cotangent, which makes its gradients sums."""

    def job(*, cotangent: Tensor | None = None, **fields: Any) -> Job | Backward:
        plain = make(**fields)
        return backward_pass(plain, cotangent) if "wrt" in fields else plain

    return job


def working_memory(job: Job) -> int:
    """The bytes that a job's temporaries take. Those of scalar formulas are too few to count."""
    return job.working_memory if isinstance(job, EventJob) else 0


def log_likelihood(
    batch: Batch[Formulas], cotangent: Tensor | None = None, **fields: Any
) -> ReductionJob:
    total = weighted_sum(likelihood_job(batch, **fields), cotangent)
    terms = total.terms
    # Empty axes count as 1, since the reply still has a list for each index of the others.
    numbers = math.prod(filter(None, total.shape))
    numbers += sum(
        x.size * math.prod(x.event_shape) for x in map(terms.inputs.__getitem__, total.wrt)
    )
    run = partial(_likelihood_document, total, with_gradient="wrt" in fields)
    memory = working_memory(terms)
    return ReductionJob(run, terms.size, terms.nanoseconds, numbers, memory, total.plan)


def _likelihood_document(total: Likelihood, with_gradient: bool) -> dict[str, Any]:
    (_, result), *derivatives = total.run().items()
    document = {"shape": total.shape, "result": result}
    if with_gradient:
        document["gradient"] = {name.removeprefix(GRADIENT_PREFIX): x for name, x in derivatives}
    n, n_missing = total.observations.counts(total.rows)
    return document | {"n": n, "n_missing": Dense(np.array(n_missing.values, np.int64, order="C"))}
