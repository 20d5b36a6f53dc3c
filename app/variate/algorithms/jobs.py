"""What makes the job of each operation that has a gradient."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from variate.algorithms.cotangent import backward_pass, checked_cotangent, weighted
from variate.algorithms.divergence.job import divergence_job
from variate.algorithms.evaluate import single
from variate.algorithms.events import event_likelihood
from variate.algorithms.likelihood import Likelihood, likelihood
from variate.algorithms.risk.jobs import layer_job, shortfall_job
from variate.algorithms.sample import sampling
from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.runtime.backward import Backward
from variate.runtime.errors import InvalidInput
from variate.runtime.events import COTANGENT
from variate.runtime.job import Job
from variate.runtime.missing import first_missing
from variate.runtime.parts import as_dense
from variate.runtime.tensors import Dense


def likelihood_job(batch: Batch[Any], *arguments: Any, **fields: Any) -> Likelihood:
    make = event_likelihood if isinstance(batch.formulas, Multivariate) else likelihood
    return make(batch, *arguments, **fields)


def with_cotangent(job: Job | Likelihood, cotangent: Any) -> Job | Likelihood | Backward:
    """The gradient of sum(cotangent · result), for any job of `GRADIENT_JOBS`. It may be None."""
    return backward_pass(job, cotangent) if isinstance(job, Job) else weighted_sum(job, cotangent)


def weighted_sum(total: Likelihood, cotangent: Any) -> Likelihood:
    """`with_cotangent` for a likelihood, whose gradients have their inputs' shapes already."""
    if cotangent is None:
        return total
    tensor = as_dense(checked_cotangent(cotangent, total.shape))
    if (index := first_missing(tensor)) is not None:
        raise InvalidInput((COTANGENT, *index), "must not be null")
    return replace(total, terms=weighted(total.terms, Dense(tensor.values[..., None])))


# Each takes a batch, the arguments of the `Distribution` method of its name, and `wrt`.
GRADIENT_JOBS: dict[str, Callable[..., Job | Likelihood]] = {
    **{name: single(name) for name in (*POINTS, *QUANTILES, *STATISTICS, "covariance")},
    "sample": sampling,
    "rsample": sampling,
    "log_likelihood": likelihood_job,
    "expected_shortfall": shortfall_job,
    "layer_mean": layer_job,
    "kl_divergence": divergence_job,
}
