"""The operations that sum over rows. Their reply is one JSON document, whatever the request."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.cotangent import backward_pass
from variate.algorithms.differentiate import GRADIENT_PREFIX
from variate.algorithms.jobs import likelihood_job, weighted_sum
from variate.algorithms.likelihood import Likelihood
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.distribution import Distribution
from variate.registry import DISTRIBUTIONS, FAMILIES, unknown_name
from variate.runtime.backward import Backward
from variate.runtime.errors import InvalidInput
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.specification import CLOSED_FORM_COST
from variate.runtime.tensors import Dense, Tensor

# A fit holds each column twice while it gathers it, and a sorted copy with its weights.
_FIT_BYTES_PER_COLUMN = 16
_FIT_WORKING_BYTES = 48
# A typical search with its covariance, in passes of the uncompiled formulas.
_FIT_PASSES = 8
# Even on a few rows, a search is too long for the event loop.
_FIT_MIN_NS = 5_000_000


class ReductionJob(NamedTuple):
    """A function that builds the reply, and its estimated cost. `numbers` is the reply's size."""

    run: Callable[[], dict[str, Any]]
    size: int
    nanoseconds: int
    numbers: int
    working_memory: int = 0


def with_backward_pass(make: Callable[..., Job]) -> Callable[..., Job | ReductionJob]:
    """Lets a function that makes a job take a cotangent, which makes its gradients sums."""

    def job(*, cotangent: Tensor | None = None, **fields: Any) -> Job | ReductionJob:
        plain = make(**fields)
        found = backward_pass(plain, cotangent) if "wrt" in fields else plain
        if isinstance(found, Job):
            return found
        echoed = {"seed": fields["seed"]} if "seed" in fields else {}
        terms, run = found.job, partial(_backward_document, found, echoed)
        return ReductionJob(
            run, terms.size, terms.nanoseconds, found.numbers, working_memory(terms)
        )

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
    return ReductionJob(run, terms.size, terms.nanoseconds, numbers, working_memory(terms))


def fit(family: str, fixed: Mapping[str, float], value: Tensor, **fields: Any) -> ReductionJob:
    if (found := DISTRIBUTIONS.get(family)) is None:
        raise InvalidInput(("family",), unknown_name(family, "a family", FAMILIES))
    given = [name for name, tensor in fields.items() if tensor is not None]
    formulas = ["log_prob", *("log_sf" for name in given if name != "weights")]
    row_ns = sum(found.formulas.costs.get(name, CLOSED_FORM_COST) for name in formulas)
    return ReductionJob(
        partial(_fit_document, found, value, fixed=fixed, **fields),
        value.size,
        _FIT_MIN_NS + value.size * row_ns * _FIT_PASSES,
        numbers=0,
        working_memory=value.size * (_FIT_WORKING_BYTES + _FIT_BYTES_PER_COLUMN * len(given)),
    )


def _backward_document(backward: Backward, echoed: dict[str, Any]) -> dict[str, Any]:
    (_, result), *derivatives = backward.run().items()
    gradient = {name.removeprefix(GRADIENT_PREFIX): x for name, x in derivatives}
    return {"shape": result.values.shape, **echoed, "result": result, "gradient": gradient}


def _likelihood_document(total: Likelihood, with_gradient: bool) -> dict[str, Any]:
    (_, result), *derivatives = total.run().items()
    document = {"shape": total.shape, "result": result}
    if with_gradient:
        document["gradient"] = {name.removeprefix(GRADIENT_PREFIX): x for name, x in derivatives}
    n, n_missing = total.observations.counts(total.rows)
    return document | {"n": n, "n_missing": Dense(np.array(n_missing.values, np.int64, order="C"))}


def _fit_document(family: type[Distribution], value: Any, **fields: Any) -> dict[str, Any]:
    fitted = family.fit(value, **fields)
    measures = ("standard_error", "covariance", "log_likelihood", "aic", "n")
    return {
        "distribution": {"family": family.family, **fitted.parameters},
        **{name: _as_tensors(getattr(fitted, name)) for name in measures},
        "n_missing": fitted.n_missing,
    }


def _as_tensors(node: Any) -> Any:
    """Numbers as tensors, so that one that is not finite is not written as null."""
    if isinstance(node, dict):
        return {name: _as_tensors(part) for name, part in node.items()}
    return None if node is None else Dense(np.array(node))
