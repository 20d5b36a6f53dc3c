"""The log likelihood and its gradient at many points at once, each for its own group of rows."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from variate.algorithms.differentiate import differentiated, never
from variate.algorithms.fitting.rows import Columns, Rows, gathered
from variate.algorithms.fitting.template import Template
from variate.algorithms.likelihood import row_terms
from variate.algorithms.observations import RULES
from variate.algorithms.tally import count_repeats
from variate.core.batch import Batch
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array
from variate.numerics.caching import lazy_property
from variate.runtime.job import Job
from variate.runtime.plan import Plans
from variate.runtime.reduction import totals
from variate.runtime.segment_plan import Layout, SegmentPlan
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense, DeviceCached, Doubles, Tensor
from variate.runtime.tiles import BLOCK_SIZE, Shape

# A single data set with this many rows gets a pass for each point. The parameters are then
# scalars, so work on them alone is done once.
_ROWS_FOR_OWN_PASS = 2048

# Some of the points, the group of each, and where their rows are.
_Batch = tuple[slice, Index, Layout]

_plans = Plans()


class Problems(NamedTuple):
    """Searches that run side by side. Several may share a group, from different points.

    Each parameter stays between `lower` and `upper`, and is held if those are equal. `goal` has any
    further numbers that the function needs for each search.
    """

    group: Index
    point: Doubles
    lower: Doubles
    upper: Doubles
    goal: Doubles

    def take(self, index: Array) -> "Problems":
        return Problems(self.group[index], *(x[index] for x in self[1:]))

    def starting_at(self, point: Doubles) -> "Problems":
        return self._replace(point=np.minimum(np.maximum(point, self.lower), self.upper))

    def within(self, axis: int, lower: Array, upper: Array) -> "Problems":
        """The same searches with narrower bounds on one parameter."""
        low, high = self.lower.copy(), self.upper.copy()
        low[:, axis] = np.clip(lower, self.lower[:, axis], self.upper[:, axis])
        high[:, axis] = np.clip(upper, self.lower[:, axis], self.upper[:, axis])
        return self._replace(lower=low, upper=high).starting_at(self.point)


class Function(Protocol):
    """What Newton's method maximises."""

    @property
    def objective(self) -> "Objective": ...

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        """The value and the gradient at points of shape [problems, points, parameters].

        The value is -∞ at a point that is invalid, or at which a row is impossible.
        """


class Objective:
    """The log likelihood for each unit of a group's `events`."""

    def __init__(self, template: Template, rows: Rows) -> None:
        self.template, self.rows = template, rows
        self._last: tuple[Index, int, list[_Batch]] | None = None

    @property
    def objective(self) -> "Objective":
        return self

    def problems(self) -> Problems:
        """One for each group, at the template's example and within the caller's bounds."""
        template, count = self.template, self.rows.count
        box = np.maximum(template.box[0], template.floors), template.box[1], template.example
        lower, upper, point = (x[None].repeat(count, 0) for x in box)
        return Problems(np.arange(count), point, lower, upper, np.empty((count, 0)))

    def units(self, group: Index, points: Doubles) -> Doubles:
        """The length of a unit step in each parameter that ranges over the real line."""
        template, units = self.template, np.ones(points.shape)
        for axis in template.is_linear.nonzero()[0]:
            each = template.inputs[template.free[axis]]
            if each.unit in template.free:
                units[:, axis] = points[:, template.free.index(each.unit)]
            elif each.unit:
                units[:, axis] = self.fixed_at(group)[each.unit]
            elif each.parameter.between:
                units[:, axis] = self.spread[group]
            elif each.is_of_family and each.parameter.name not in each.part.bounds:  # type: ignore[attr-defined]
                units[:, axis] = np.maximum(abs(points[:, axis]), 1)
            else:
                units[:, axis] = self.spread[group]
        return units

    def spacing(self, point: Doubles) -> Doubles:
        """The least change in each coordinate that rounding leaves."""
        return np.spacing(abs(point))

    @lazy_property
    def spread(self) -> Doubles:
        spread = self.rows.each(self.rows.sample(self.template.formulas).spread())
        return np.where(spread > 0, spread, 1.0)

    def fixed_at(self, group: Index) -> dict[str, Array]:
        return {path: x[group] if x.ndim else x for path, x in self.rows.fixed.items()}

    def log_likelihood(self, group: Index, point: Doubles) -> Doubles:
        """The whole log likelihood, at one point for each of these groups."""
        (total,) = self._sums(self._terms, group, self.template.shared(point)[:, None])
        return np.where(np.isfinite(total), total, -inf)[:, 0]

    def value(self, group: Index, point: Doubles) -> Doubles:
        value = self.log_likelihood(group, point) / self.rows.events[group]
        for simplex in self.template.simplices:
            value -= simplex.penalty(point)[0]
        return value

    def gradient(self, problems: Problems, points: Doubles) -> tuple[Doubles, Doubles]:
        sums = self._sums(self._derivatives, problems.group, self.template.shared(points))
        sums /= self.rows.events[problems.group, None]
        value, gradient = sums[0], self.template.pulled_back(points, sums[1:].transpose(1, 2, 0))
        for simplex in self.template.simplices:
            penalty, derivative = simplex.penalty(points)
            value -= penalty
            gradient[..., simplex.axes] -= derivative
        return np.where(np.isfinite(value), value, -inf), gradient

    def score_products(self, group: Index, point: Doubles, jacobian: Doubles) -> Doubles:
        """The sum over rows of the outer product of each row's score, in the coordinates."""
        job, free = self._derivatives, self.template.free
        scales = [f"jacobian of {path}" for path in free]

        def kernel(block: dict[str, Array]) -> list[Array]:
            _, *derivatives = job.kernel({k: x for k, x in block.items() if k != "weights"})
            score = [x * block[name] for x, name in zip(derivatives, scales, strict=True)]
            return [block.get("weights", 1.0) * a * b for a in score for b in score]

        outputs = [f"{a} by {b}" for a in free for b in free]
        products = Job(kernel, (job.identity, "products"), {}, (), outputs, job.cost)
        sums = self._sums(products, group, np.hstack([point, jacobian])[:, None], scales)
        return sums[..., 0].T.reshape(-1, len(free), len(free))

    @lazy_property
    def _tensors(self) -> dict[str, Tensor]:
        """The columns of a single data set."""
        tensors: dict[str, Tensor] = {
            name: DeviceCached(np.asarray(x)) for name, x in self.rows.columns.items()
        }
        fixed = {path: tensors.pop(path) for path in self.template.fixed}
        if self.template.formulas.discrete and not self.rows.varies:
            return fixed | dict(count_repeats(tensors))
        return fixed | tensors

    @lazy_property
    def _fields(self) -> tuple[str, ...]:
        columns = self._tensors if self._has_own_passes else self.rows.columns
        return tuple(name for name in ("value", *RULES) if name in columns)

    @lazy_property
    def _terms(self) -> Job:
        return _row_job(self.template, self._fields, has_derivatives=False)

    @lazy_property
    def _derivatives(self) -> Job:
        return _row_job(self.template, self._fields, has_derivatives=True)

    @property
    def _has_own_passes(self) -> bool:
        return self.rows.count == 1 and self.rows.data.size >= _ROWS_FOR_OWN_PASS

    def _sums(self, job: Job, group: Index, points: Doubles, extra: Array = ()) -> Doubles:
        """Each output's sum over a group's rows, as [outputs, problems, points].

        It is NaN at a point that is invalid.
        """
        count, width, rank = points.shape
        names, points = (*self.template.free, *extra), points.reshape(count * width, rank)
        sums = np.full((len(job.outputs), count * width), np.nan)
        if self._has_own_passes:
            for place in self._valid(group[:1], points):
                inputs = {k: Dense(np.array(x)) for k, x in zip(names, points[place], strict=True)}
                own = _with_inputs(job, inputs | self._tensors, self._tensors["value"].shape)
                sums[:, place] = totals(own)[:, 0]
            return sums.reshape(len(sums), count, width)
        for cut, owners, layout in self._batches(group, width):
            checkpoint()
            sums[:, cut] = self._batch_sums(job, names, owners, points[cut], layout)
        return sums.reshape(len(sums), count, width)

    def _batch_sums(
        self, job: Job, names: tuple[str, ...], group: Index, points: Doubles, layout: Layout
    ) -> Doubles:
        """By the job's plan where it can, and otherwise by the job. Both add in one order."""
        scalars, columns = self._operands
        key = job.identity, *names, *scalars, *columns
        plan: SegmentPlan | None = _plans.get(key)
        if plan:
            numbers = points
            if scalars:
                numbers = np.empty((len(points), len(names) + len(scalars)))
                numbers[:, : len(names)], numbers[:, len(names) :] = points, [*scalars.values()]
            sums, rest = plan.sums(numbers, self._stacked, layout)
            if not len(rest):
                return sums
        else:
            sums, rest = np.empty((len(job.outputs), len(points))), np.arange(len(points))
        sums[:, rest] = np.nan
        if not len(rest := rest[self._valid(group[rest], points[rest])]):
            return sums
        runs, index = self.rows.groups.select(group[rest])
        values = dict(zip(names, runs.expand(points[rest].T), strict=True))
        values |= {**scalars, **gathered(columns, index)}
        own = _with_inputs(job, {k: Dense(np.asarray(x)) for k, x in values.items()}, (runs.size,))
        own.rules = self.template.formulas.input_rules()
        terms = np.array([x.values for x in own.run().values()])
        sums[:, rest] = layout.summed(terms) if len(points) == 1 else runs.reduce(np.add, terms)
        _plans[key] = SegmentPlan.of(own)
        return sums

    def _valid(self, group: Index, points: Doubles) -> Index:
        """Which points are valid. The formulas must see no others."""
        holds = self.template.holds(self.template.named(points) | self.fixed_at(group))
        return np.flatnonzero(np.broadcast_to(holds, len(points)))

    @lazy_property
    def _operands(self) -> tuple[Columns, Columns]:
        """The columns that are one number for all rows, and the others."""
        columns = self.rows.columns.items()
        return {k: x for k, x in columns if not x.ndim}, {k: x for k, x in columns if x.ndim}

    @lazy_property
    def _stacked(self) -> Doubles:
        first, *others = columns = list(self._operands[1].values())
        found: Doubles = np.array(columns) if others else first[None]
        return found

    def _batches(self, group: Index, width: int) -> list[_Batch]:
        """The rows of each problem, once for each of its points, in batches that fit a tile."""
        if not (self._last and self._last[0] is group and self._last[1] == width):
            owners, groups = group.repeat(width), self.rows.groups
            starts, counts = groups.starts[owners], groups.counts[owners]
            fits = 0 < len(owners) * self.rows.data.size <= BLOCK_SIZE
            cuts = [slice(None)] if fits else Segments(counts).batches(BLOCK_SIZE)
            batches = [(cut, owners[cut], Layout(starts[cut], counts[cut])) for cut in cuts]
            self._last = group, width, batches
        return self._last[2]


def _with_inputs(job: Job, inputs: Mapping[str, Tensor], shape: Shape) -> Job:
    return Job(job.kernel, (job.identity, *inputs), inputs, shape, job.outputs, job.cost)


@lru_cache(256)
def _row_job(template: Template, fields: tuple[str, ...], *, has_derivatives: bool) -> Job:
    """A job whose kernel is run on other inputs."""
    formulas, nothing = template.formulas, Dense(np.zeros(()))
    batch = Batch(formulas.bind(dict.fromkeys(formulas.block, nothing)), (), True)
    job = row_terms(batch, dict.fromkeys(fields, nothing))
    return differentiated(job, template.free, never) if has_derivatives else job
