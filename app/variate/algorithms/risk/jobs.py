"""The jobs of the two operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from variate.algorithms import evaluate as jobs
from variate.algorithms.risk.measures import expected_shortfall, layer_mean
from variate.numerics.arithmetic.array import Array
from variate.runtime.job import Job
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import as_tensor

if TYPE_CHECKING:
    from variate.distribution import Distribution

# NaN passes: it gives NaN.
_IN_ORDER = Rule(
    ("exhaustion", "attachment"), lambda b, a: ~(b < a), "must not be less than attachment"
)


def layer_job(
    distribution: "Distribution", attachment: Any, exhaustion: Any, *, wrt: jobs.Wrt = ()
) -> Job:
    ends = {"attachment": attachment, "exhaustion": exhaustion}
    return _job(distribution, layer_mean, ends, _IN_ORDER, wrt)


def shortfall_job(distribution: "Distribution", value: Any, *, wrt: jobs.Wrt = ()) -> Job:
    return _job(distribution, expected_shortfall, {"value": value}, jobs.IS_PROBABILITY, wrt)


def _job(
    distribution: "Distribution",
    formula: Callable[..., Array],
    arguments: dict[str, Any],
    rule: Rule,
    wrt: jobs.Wrt,
) -> Job:
    inputs = distribution._inputs | {name: as_tensor(name, x) for name, x in arguments.items()}
    shape, unchecked = jobs.shape_of(inputs), distribution._unchecked
    if distribution.validate_args:
        enforce([rule], inputs)
    else:
        unchecked = [*unchecked, rule]
    names = list(arguments)

    def kernel(block: dict[str, Array]) -> list[Array]:
        family = distribution._bind({path: block[path] for path in distribution._inputs})
        return [formula(family, *map(block.get, names))]

    name = formula.__name__
    cost = distribution._cost_of_layer() + distribution._cost("icdf")
    job = Job(kernel, (distribution._structure(), name), inputs, shape, [name], cost, unchecked)
    slopes = jobs.chosen(wrt, [*distribution._differentiable(), *names], inputs)
    return jobs.differentiated(job, slopes, jobs.diverges)
