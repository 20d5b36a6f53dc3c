"""The log likelihood of observations: a term for each row, summed over the last axis."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf, pi
from typing import Any

import numpy as np

from variate.algorithms.differentiate import GRADIENT_PREFIX, Wrt, chosen, differentiated, never
from variate.algorithms.observations import ABSENT, NEUTRAL, Observations
from variate.algorithms.tally import count_repeats
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.core.masses import log_between
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import log
from variate.numerics.solvers.integers import MIN_BLOCK_SIZE
from variate.runtime.errors import InvalidInput
from variate.runtime.events import COTANGENT
from variate.runtime.job import Job
from variate.runtime.missing import MissingMask
from variate.runtime.plan import SumPlan
from variate.runtime.reduction import summed_to, sums
from variate.runtime.rules import Rule
from variate.runtime.tensors import Dense, Tensor, shape_of
from variate.runtime.tiles import Shape, tiles

# How many tail probabilities each field adds to the term of a row.
_TAILS = {"censored": 1, "truncated_below": 1, "value_upper": 4, "truncated_above": 4}
_LIMITS = ("value_upper", "truncated_below", "truncated_above")


@dataclass(slots=True)
class Likelihood:
    """The sums of a job's `terms`: the result, and a gradient in the shape of each of `wrt`."""

    terms: Job
    observations: Observations
    rows: int
    wrt: Sequence[str]
    most_planned_terms: float = inf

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

    def plan(self, uses: int = 0) -> SumPlan | None:
        """Its plan, once that is compiled. It takes the parameters, and then the observations."""
        if COTANGENT in self.terms.inputs or (plan := SumPlan.of(self.terms, uses)) is None:
            return None
        return plan.summing(self.wrt, self.most_planned_terms)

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
    if formulas.event_rank:
        for name in observations.given.keys() & {"censored", *_LIMITS}:
            raise InvalidInput((name,), "needs a distribution of one number")
    unchecked = batch.check(observations.rules, observations.inputs)
    parameters = formulas.differentiable()
    smooth = ["weights"] if formulas.discrete else ["value", "weights", *_LIMITS]
    offered = parameters + [name for name in smooth if name in observations.given]
    job = row_terms(batch, observations.inputs, unchecked)
    names = chosen(parameters if wrt is None else wrt, offered, job.inputs)
    rows = job.shape[-1]
    if observations.inputs == observations.given:
        # Nothing was missing, and so filled in.
        job.rules = [*batch.rules, *observations.rules]
    rows_are_alike = batch.shape[-1:] in ((), (1,)) and "weights" not in names
    may_count = formulas.discrete and rows_are_alike and not unchecked
    if may_count and (counted := count_repeats(observations.inputs)) is not observations.inputs:
        job = row_terms(batch, counted)
    # A plan does not count repeats, and its sums would differ in their last bits.
    most = MIN_BLOCK_SIZE - 1 if formulas.discrete else inf
    return Likelihood(differentiated(job, names, never), observations, rows, names, most)


def row_terms(
    batch: Batch[Formulas], observed: Mapping[str, Tensor], unchecked: Sequence[Rule] = ()
) -> Job:
    """The job that gives each row's term of the log likelihood."""
    formulas = batch.formulas

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [row_term(batch.bind(block), block)]

    inputs = {**batch.inputs, **observed}
    shape = shape_of(inputs) or (1,)
    cost = row_cost(formulas, observed)
    identity = formulas.structure(), "log_likelihood", *observed
    return Job(kernel, identity, inputs, shape, ["log_likelihood"], cost, unchecked)


def row_cost(formulas: Formulas, fields: Collection[str]) -> int:
    """Rough nanoseconds for the term of one row that has these fields."""
    tails = sum(count for name, count in _TAILS.items() if name in fields)
    return formulas.cost("log_prob") + (tails and tails * formulas.cost("log_sf"))


def row_term(formulas: Any, row: Mapping[str, Array]) -> Array:
    """The log likelihood of rows, from scalar formulas and the fields that say what was seen."""
    x, is_censored = row["value"], row["censored"] == 1 if "censored" in row else False
    if "value_upper" in row or "truncated_above" in row:
        term = _two_sided_term(formulas, row, is_censored)
    else:
        term = branch(is_censored, _censored_term, _exact_term, formulas, x)
        if (threshold := row.get("truncated_below")) is not None:
            is_truncated = x <= threshold if formulas.discrete else x < threshold
            seen = formulas.at_point("log_sf", threshold)
            term = where(is_truncated | (term == -inf), -inf, term - seen)
    if (weight := row.get("weights")) is not None:
        term = patch(weight * term, weight == 0, _zero_weight_term, weight, primal(term))
    return where(row[ABSENT] == 1, 0.0, term) if ABSENT in row else term


def _exact_term(formulas: Formulas, x: Array) -> Array:
    return formulas.at_observation("log_prob", x)


def _censored_term(formulas: Formulas, x: Array) -> Array:
    return formulas.at_point("log_sf", np.ceil(x) - 1 if formulas.discrete else x)


def _two_sided_term(formulas: Univariate, row: Mapping[str, Array], is_censored: Mask) -> Array:
    """The term of a row that may lie in an interval, and may be truncated on either side."""
    x, upper = row["value"], where(is_censored, inf, row.get("value_upper", row["value"]))
    floor, ceiling = (row.get(name, np.float64(NEUTRAL[name])) for name in _LIMITS[1:])
    if formulas.discrete:
        floor, ceiling = np.floor(floor) + 1, np.floor(ceiling)
    # Only the part of an interval that could have been seen counts.
    first, last = where(x < floor, floor, x), where(upper > ceiling, ceiling, upper)
    term = branch(
        upper > x,
        lambda formulas, _, first, last: _interval_term(formulas, first, last),
        lambda formulas, x, *_: _exact_term(formulas, x),
        formulas,
        x,
        first,
        last,
    )
    if "truncated_below" not in row and "truncated_above" not in row:
        return term
    seen = _interval_term(formulas, floor, ceiling)
    is_impossible = (first > last) | (is_censored & (x < floor)) | (term == -inf) | (seen == -inf)
    return where(is_impossible, -inf, term - seen)


def _interval_term(formulas: Univariate, first: Array, last: Array) -> Array:
    if formulas.discrete:
        first, last = np.ceil(first), np.floor(last)
    is_empty = first > last if formulas.discrete else first >= last
    between = _log_arc if formulas.is_periodic else log_between
    return branch(is_empty, lambda *_: -inf, between, formulas, first, last)


def _log_arc(formulas: Univariate, first: Array, last: Array) -> Array:
    """A finite interval of angles is an arc, on whichever turn it is given."""

    def wrapped(formulas: Univariate, first: Array, last: Array) -> Array:
        lower, upper = map(primal, formulas.support()[:2])
        shift = 2 * pi * np.floor((primal(first) - lower) / (2 * pi))
        first, last = first - shift, last - shift
        return branch(last > upper, across_the_end, log_between, formulas, first, last)

    def across_the_end(formulas: Univariate, first: Array, last: Array) -> Array:
        return log(formulas.at_point("sf", first) + formulas.at_point("cdf", last - 2 * pi))

    length = primal(last) - primal(first)
    found = branch(length < 2 * pi, wrapped, log_between, formulas, first, last)
    return where((length >= 2 * pi) & (length < inf), 0.0, found)


def _zero_weight_term(weight: Array, term: Array) -> Array:
    """A row of weight 0 contributes 0, even if its own log likelihood is -∞."""
    return with_value(weight * term, np.float64(0))
