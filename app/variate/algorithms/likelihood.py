"""The log likelihood of observations: a term for each row, summed over the last axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from variate.algorithms.differentiate import GRADIENT_PREFIX, Wrt, chosen, differentiated, never
from variate.algorithms.observations import ABSENT, Observations
from variate.algorithms.tally import count_repeats
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.numerics.arithmetic.array import Array, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.runtime.job import Job
from variate.runtime.missing import MissingMask
from variate.runtime.reduction import summed_to, sums
from variate.runtime.rules import Rule
from variate.runtime.tensors import Dense, Tensor, shape_of
from variate.runtime.tiles import Shape, tiles


@dataclass(slots=True)
class Likelihood:
    """The sums of a job's `terms`: the result, and a gradient in the shape of each of `wrt`."""

    terms: Job
    observations: Observations
    rows: int
    wrt: Sequence[str]

    @property
    def shape(self) -> Shape:
        return self.terms.shape[:-1]

    def run(self) -> dict[str, Dense]:
        shapes = [self.terms.inputs[name].shape for name in self.wrt]
        total, *derivatives = sums(self.terms, [(*self.shape, 1), *shapes])
        missing = None if total.missing is None else total.missing[..., 0]
        outputs = {"log_likelihood": Dense(total.values[..., 0], missing)}
        for name, derivative in zip(self.wrt, derivatives, strict=True):
            outputs[GRADIENT_PREFIX + name] = self._gradient(name, derivative.values, total)
        return outputs

    def _gradient(self, name: str, derivative: Array, total: Dense) -> Dense:
        """The derivatives, with NaN for elements that went into a sum that is -∞ or NaN."""

        def reached_by(flags: Array) -> Array:
            hits = summed_to(flags, derivative.shape)[(0,) * (flags.ndim - derivative.ndim)]
            return np.broadcast_to(hits > 0, derivative.shape)

        if any_of(undefined := ~(total.values > -inf)):
            derivative = np.where(reached_by(undefined), np.nan, derivative)
        missing = None if total.missing is None else reached_by(total.missing)
        given = self.observations.given.get(name)
        if given is not None and given is not self.terms.inputs[name] and derivative.size:
            (whole,) = tiles(derivative.shape, derivative.size)
            own = np.reshape(MissingMask(given).read(whole)[0] == 1, derivative.shape)
            missing = own if missing is None else missing | own
        return Dense(
            derivative if missing is None else np.where(missing, np.nan, derivative), missing
        )


def likelihood(
    batch: Batch[Formulas], value: Any = None, *, wrt: Wrt = (), **fields: Any
) -> Likelihood:
    formulas = batch.formulas
    formulas.require("log_likelihood")
    value = None if value is None else batch.as_outcomes("value", value)
    observations = Observations(value, **fields)
    unchecked = batch.check(observations.rules, observations.inputs)
    parameters = formulas.differentiable()
    smooth = ["weights"] if formulas.discrete else ["value", "weights", "truncated_below"]
    offered = parameters + [name for name in smooth if name in observations.given]
    job = row_terms(batch, observations.inputs, unchecked)
    names = chosen(parameters if wrt is None else wrt, offered, job.inputs)
    rows = job.shape[-1]
    rows_are_alike = batch.shape[-1:] in ((), (1,)) and "weights" not in names
    if formulas.discrete and rows_are_alike and not unchecked:
        job = row_terms(batch, count_repeats(observations.inputs))
    return Likelihood(differentiated(job, names, never), observations, rows, names)


def row_terms(
    batch: Batch[Formulas], observed: Mapping[str, Tensor], unchecked: Sequence[Rule] = ()
) -> Job:
    """The job that gives each row's term of the log likelihood."""
    formulas = batch.formulas

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [_term(batch.bind(block), block)]

    inputs = {**batch.inputs, **observed}
    shape = shape_of(inputs) or (1,)
    tails = ("censored" in observed) + ("truncated_below" in observed)
    cost = formulas.cost("log_prob") + tails * formulas.cost("log_sf")
    identity = formulas.structure(), "log_likelihood", *observed
    return Job(kernel, identity, inputs, shape, ["log_likelihood"], cost, unchecked)


def _term(formulas: Formulas, row: Mapping[str, Array]) -> Array:
    x = row["value"]
    term = branch(
        row["censored"] == 1 if "censored" in row else False,
        _censored_term,
        _exact_term,
        formulas,
        x,
    )
    if (threshold := row.get("truncated_below")) is not None:
        is_truncated = x <= threshold if formulas.discrete else x < threshold
        term = where(
            is_truncated | (term == -inf), -inf, term - formulas.at_point("log_sf", threshold)
        )
    if (weight := row.get("weights")) is not None:
        term = patch(weight * term, weight == 0, _zero_weight_term, weight, primal(term))
    return where(row[ABSENT] == 1, 0.0, term) if ABSENT in row else term


def _exact_term(formulas: Formulas, x: Array) -> Array:
    return formulas.at_point("log_prob", x)


def _censored_term(formulas: Formulas, x: Array) -> Array:
    return formulas.at_point("log_sf", np.ceil(x) - 1 if formulas.discrete else x)


def _zero_weight_term(weight: Array, term: Array) -> Array:
    """A row of weight 0 contributes 0, even if its own log likelihood is -∞."""
    return with_value(weight * term, np.float64(0))
