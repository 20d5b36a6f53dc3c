"""What makes the job of each operation that has a gradient."""

from collections.abc import Callable

from variate.algorithms.divergence.job import divergence_job
from variate.algorithms.evaluate import single
from variate.algorithms.likelihood import Likelihood, likelihood
from variate.algorithms.risk.jobs import layer_job, shortfall_job
from variate.algorithms.sample import sampling
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.runtime.job import Job

# Each takes a batch, the arguments of the `Distribution` method of its name, and `wrt`.
GRADIENT_JOBS: dict[str, Callable[..., Job | Likelihood]] = {
    **{name: single(name) for name in POINTS + QUANTILES + STATISTICS},
    "sample": sampling,
    "rsample": sampling,
    "log_likelihood": likelihood,
    "expected_shortfall": shortfall_job,
    "layer_mean": layer_job,
    "kl_divergence": divergence_job,
}
