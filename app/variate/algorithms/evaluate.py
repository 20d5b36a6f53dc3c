"""The jobs of statistics, densities, tails and quantiles."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from variate.algorithms.differentiate import Wrt, chosen, differentiated, diverges
from variate.algorithms.tabulated import tabulated
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.core.hints import operation_hint
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput, shortened
from variate.runtime.job import Job
from variate.runtime.rules import Rule
from variate.runtime.tensors import shape_of

_STATISTICS = (*STATISTICS, "covariance")
_OUTPUTS = POINTS + QUANTILES + _STATISTICS
# NaN is accepted, and gives NaN.
IS_PROBABILITY = Rule(
    ("value",), lambda p: (p >= 0) & (p <= 1) | (p != p), "must be between 0 and 1", True
)


def evaluation(
    batch: Batch[Any], outputs: Sequence[str], value: Any = None, *, wrt: Wrt = ()
) -> Job:
    """Statistics, with points or with quantiles. Only a single output can have gradients."""
    points, quantiles = _kinds_among(outputs)
    outputs, formulas = list(dict.fromkeys(outputs)), batch.formulas
    for name in outputs:
        formulas.require(name)
    inputs = dict(batch.inputs)
    if value is not None:
        inputs["value"] = batch.as_outcomes("value", value)
    elif points or quantiles:
        raise InvalidInput(("value",), "is required")
    rules = [IS_PROBABILITY] if quantiles else []
    unchecked = batch.check(rules, inputs)

    def kernel(block: dict[str, Array]) -> list[Array]:
        bound = batch.bind(block)
        at = bound.at_level if quantiles else bound.at_observation
        return [
            bound.statistic(name) if name in _STATISTICS else at(name, block["value"])
            for name in outputs
        ]

    identity = formulas.structure(), value is None, *outputs
    cost, events = sum(map(formulas.cost, outputs)), batch.output_events(outputs)
    job = Job(
        kernel,
        identity,
        inputs,
        shape_of(inputs),
        outputs,
        cost,
        unchecked,
        events,
        batch.has_tables,
        [*batch.rules, *rules],
    )
    job = tabulated(batch.adapted(job, outputs), batch)
    if wrt == ():
        return job
    offered = formulas.differentiable() + ["value"] * (value is not None and not formulas.discrete)
    is_undefined = np.isnan if points or quantiles else diverges
    return differentiated(job, chosen(wrt, offered, inputs), is_undefined)


def single(operation: str) -> Callable[..., Job]:
    """The function that makes the job of one statistic, point operation or quantile."""

    def job(batch: Batch[Any], value: Any = None, *, wrt: Wrt = ()) -> Job:
        return evaluation(batch, [operation], value, wrt=wrt)

    return job


def support_job(batch: Batch[Univariate]) -> Job:
    """The least and the greatest possible value."""
    job = _of_parameters(batch, ["lower", "upper"], lambda bound: bound.support()[:2])
    job.event_shapes = batch.output_events(job.outputs)
    return batch.adapted(job, ["mean"])


def derived_parameter_job(batch: Batch[Formulas], name: str) -> Job:
    """The job of a parameter that was not given, such as `probs` when `logits` was."""
    return _of_parameters(batch, [name], lambda bound: [bound.derived_parameter(name)])


def _of_parameters(
    batch: Batch[Any], outputs: list[str], function: Callable[[Any], Sequence[Array]]
) -> Job:
    def kernel(block: dict[str, Array]) -> list[Array]:
        return list(function(batch.bind(block)))

    identity = batch.formulas.structure(), *outputs
    return Job(kernel, identity, batch.inputs, batch.shape, outputs, 1, batch.unchecked)


def _kinds_among(outputs: Sequence[str]) -> tuple[bool, bool]:
    """Whether there are points among the outputs, and whether there are quantiles."""
    for position, name in enumerate(outputs):
        if name not in _OUTPUTS:
            hint = operation_hint(name, _OUTPUTS)
            detail = f"is {shortened(name)!r}, which is not an output: {hint}"
            raise InvalidInput(("outputs", position), detail)
    if not outputs:
        raise InvalidInput(("outputs",), "must name at least one output")
    asked = set(outputs)
    points, quantiles = not asked.isdisjoint(POINTS), not asked.isdisjoint(QUANTILES)
    if points and quantiles:
        detail = "cannot mix points and quantiles: value is either a point or a probability"
        raise InvalidInput(("outputs",), detail)
    return points, quantiles
