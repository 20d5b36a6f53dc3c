"""The table of operations. Routes, request models and the schema all come from its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from inspect import getdoc
from typing import Any, cast

from variate.algorithms.divergence.job import divergence_job
from variate.algorithms.evaluate import evaluation, single
from variate.algorithms.risk.jobs import layer_job, shortfall_job
from variate.algorithms.sample import sampling
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.distribution import Distribution
from variate.runtime.backward import Backward
from variate.runtime.job import Job
from variate.service.schema import fields, fitting, reductions
from variate.service.schema.fields import Field
from variate.service.schema.reductions import ReductionJob


class OperationKind(Enum):
    # A result for each element of the broadcast inputs, as JSON or Arrow.
    ELEMENTWISE = auto()
    # Sums over rows. The reply is always one JSON document.
    REDUCTION = auto()


@dataclass(frozen=True)
class Operation:
    """One row. `job` takes the fields by name, and `wrt` if gradients are wanted."""

    name: str
    group: str
    # Requests with the same fields share a model of this name.
    request: str
    fields: tuple[Field, ...]
    job: Callable[..., Job | Backward | ReductionJob]
    has_gradient: bool = True
    has_many_results: bool = False
    # The fields that the reply repeats.
    echoes: tuple[str, ...] = ()
    # The optional tensors that the rest of a request makes necessary.
    also_needs: Callable[[Mapping[str, Any]], set[str]] = lambda request: set()
    kind: OperationKind = OperationKind.ELEMENTWISE
    # For a reduction, the setting that limits its count of terms, and that count's name in errors.
    term_limit: tuple[str, str] = ("", "")

    @property
    def is_reduction(self) -> bool:
        return self.kind is OperationKind.REDUCTION

    @property
    def description(self) -> str:
        return getdoc(getattr(Distribution, self.name)) or ""


def _single(name: str, group: str, request: str, *value: Field) -> Operation:
    of_numbers = fields.DISTRIBUTION if value else fields.BATCH
    distribution = fields.OF_VECTORS if name == "covariance" else of_numbers
    return Operation(name, group, request, (distribution, *value), single(name))


def _value_if_needed(request: Mapping[str, Any]) -> set[str]:
    return set() if set(request["outputs"]).isdisjoint(POINTS + QUANTILES) else {"value"}


def _taking_cotangents(row: Operation) -> Operation:
    if row.is_reduction or not row.has_gradient:
        return row
    return replace(row, job=reductions.with_backward_pass(cast(Callable[..., Job], row.job)))


_ROWS = [
    *(_single(name, "Points", "Point", fields.POINT) for name in POINTS),
    *(_single(name, "Quantiles", "Quantile", fields.PROBABILITY) for name in QUANTILES),
    *(_single(name, "Statistics", "Statistic") for name in (*STATISTICS, "covariance")),
    Operation(
        "expected_shortfall",
        "Tail risk",
        "Shortfall",
        (fields.DISTRIBUTION, fields.LEVEL),
        shortfall_job,
    ),
    Operation(
        "layer_mean",
        "Tail risk",
        "Layer",
        (fields.DISTRIBUTION, fields.ATTACHMENT, fields.EXHAUSTION),
        layer_job,
    ),
    Operation(
        "sample",
        "Draws",
        "Sample",
        (fields.BATCH, fields.SAMPLE_SHAPE, fields.SEED, fields.OFFSET, fields.GENERATOR),
        sampling,
        echoes=("seed",),
    ),
    Operation("kl_divergence", "Divergence", "Divergence", (fields.P, fields.Q), divergence_job),
    Operation(
        "evaluate",
        "Several at once",
        "Evaluate",
        (fields.DISTRIBUTION, fields.OUTPUTS, fields.POINT_OR_PROBABILITY),
        evaluation,
        has_gradient=False,
        has_many_results=True,
        also_needs=_value_if_needed,
    ),
    Operation(
        "log_likelihood",
        "Fitting",
        "Likelihood",
        (fields.CANDIDATES, fields.OBSERVED, *fields.OBSERVATION),
        reductions.log_likelihood,
        kind=OperationKind.REDUCTION,
        term_limit=("max_likelihood_terms", "The count of parameter sets times rows"),
    ),
    Operation(
        "fit",
        "Fitting",
        "Fit",
        fields.FIT,
        fitting.fit,
        has_gradient=False,
        kind=OperationKind.REDUCTION,
        term_limit=("max_fit_rows", "The count of rows to fit"),
    ),
]
OPERATIONS = {row.name: _taking_cotangents(row) for row in _ROWS}
