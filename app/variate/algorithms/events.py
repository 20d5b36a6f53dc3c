"""The parts of the operations that differ for distributions of vectors and matrices."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from variate.algorithms.cotangent import weighted
from variate.algorithms.differentiate import GRADIENT_PREFIX, Wrt, chosen, differentiated
from variate.algorithms.lifted import Lifted
from variate.algorithms.likelihood import Likelihood, row_cost, row_term
from variate.algorithms.observations import ABSENT, Observations
from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.multivariate.reverse import constant, replace
from variate.runtime.backward import Backward
from variate.runtime.errors import InvalidInput
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.parts import as_dense
from variate.runtime.tensors import Dense, Tensor, over_events, shape_of


@dataclass(slots=True)
class EventLikelihood(Likelihood):
    """A likelihood whose gradient is one backward pass, so that no row has a matrix of its own."""

    def run(self) -> dict[str, Dense]:
        outputs = Backward(self.terms, self.wrt, (*self.shape, 1)).run()
        total = outputs["log_likelihood"]
        missing = None if total.missing is None else total.missing[..., 0]
        for name in self.observations.given.keys() & self.wrt:
            own, key = as_dense(self.observations.given[name]), GRADIENT_PREFIX + name
            if own.missing is not None:
                values = np.where(
                    over_events(own.missing, own.event_shape), np.nan, outputs[key].values
                )
                outputs[key] = Dense(values, own.missing, len(own.event_shape))
        return outputs | {"log_likelihood": Dense(total.values[..., 0], missing)}


def event_likelihood(
    batch: Batch[Multivariate], value: Any = None, *, wrt: Wrt = (), **fields: Any
) -> Likelihood:
    formulas = batch.formulas
    formulas.require("log_likelihood")
    limits = [name for name, given in fields.items() if given is not None and name != "weights"]
    value = None if value is None else batch.as_outcomes("value", value)
    lifted = Lifted.of(formulas) if limits else None
    if limits and lifted is None:
        raise InvalidInput((limits[0],), "needs a distribution of one number")
    observations = Observations(value, **fields)
    unchecked = batch.check(observations.rules, observations.inputs)

    def kernel(row: dict[str, Array]) -> list[Array]:
        if lifted is None:
            return [_term(batch.bind(row).log_prob(row["value"]), row)]
        names, bound = ["value", *limits], lifted.bind({x: row[x] for x in batch.inputs})

        def scalar(at: Univariate, *numbers: Array) -> Array:
            return row_term(at, dict(zip(names, numbers, strict=True)))

        return [_term(bound.apply(scalar, *map(row.get, names)), row)]

    inputs: Mapping[str, Tensor] = {**batch.inputs, **observations.inputs}
    shape, name = shape_of(inputs) or (1,), "log_likelihood"
    job = batch.adapted(Job(kernel, name, inputs, shape, [name], 1, unchecked), ["log_prob"])
    if lifted:
        cost, passes = row_cost(lifted.scalar, limits), lifted.work("log_prob").passes
        job = EventJob.like(job, cost=cost, passes=passes)
    parameters = formulas.differentiable()
    smooth = [x for x in observations.given if x == "weights" or not formulas.discrete]
    names = chosen(parameters if wrt is None else wrt, parameters + smooth, inputs)
    terms = differentiated(job, names, lambda term: ~(term > -inf))
    return EventLikelihood(weighted(terms, Dense(np.ones(()))), observations, shape[-1], names)


def _term(log_prob: Array, row: Mapping[str, Array]) -> Array:
    if ABSENT in row:
        log_prob = replace(log_prob, row[ABSENT] == 1, 0.0)
    if (weight := row.get("weights")) is None:
        return log_prob
    # A row of weight 0 contributes 0, even if its own log likelihood is -∞.
    if any_of(is_unseen := constant(weight) == 0):
        log_prob = replace(log_prob, is_unseen & ~np.isfinite(constant(log_prob)), 0.0)
    return weight * log_prob
