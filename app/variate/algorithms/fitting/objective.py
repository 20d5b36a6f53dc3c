"""The log likelihood and its gradient at many points at once, each for its own group of rows."""

from collections.abc import Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from variate.algorithms.differentiate import differentiated, never
from variate.algorithms.fitting.rows import Rows, gathered
from variate.algorithms.fitting.template import Template
from variate.algorithms.likelihood import row_terms
from variate.algorithms.observations import RULES
from variate.algorithms.tally import count_repeats
from variate.core.batch import Batch
from variate.core.segments import Index, Segments
from variate.numerics.arithmetic.array import Array, all_of
from variate.numerics.caching import lazy_property
from variate.runtime.job import Job
from variate.runtime.plan import Plan, Plans
from variate.runtime.reduction import totals
from variate.runtime.stopping import checkpoint
from variate.runtime.tensors import Dense, DeviceCached, Doubles, Tensor
from variate.runtime.tiles import BLOCK_SIZE

# A single data set with this many rows gets a pass for each point. The parameters are then
# scalars, so work on them alone is done once.
_ROWS_FOR_OWN_PASS = 2048

# Some of the problems, the runs of their rows, and the columns.
_Batch = tuple[slice, Segments, dict[str, Tensor]]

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
        """Each output's sum over a group's rows, as [outputs, problems, points]."""
        template, (count, width, _) = self.template, points.shape
        key = job.identity, *template.free, *extra, *self.rows.columns
        is_small = self.rows.count == 1 and not self._has_own_passes
        if is_small and (sums := self._planned(_plans.get(key), points)) is not None:
            return sums
        values = template.named(points)
        if template.fixed:
            values |= {k: x[:, None] if x.ndim else x for k, x in self.fixed_at(group).items()}
        valid = template.holds(values)
        if not (is_valid := all_of(valid)):
            # The formulas must see valid parameters alone.
            points = np.where(
                valid[..., None], points, np.resize(template.example, points.shape[2])
            )
        names, sums = [*template.free, *extra], np.empty((len(job.outputs), count, width))

        def summed(inputs: dict[str, Tensor], shape: tuple[int, ...], offsets: Array) -> Doubles:
            identity = job.identity, *inputs
            own = Job(job.kernel, identity, inputs, shape, job.outputs, job.cost)
            if is_small:
                own.rules = template.formulas.input_rules()
                _plans[key] = Plan.of(own)
            return totals(own, offsets)

        if self._has_own_passes:
            for problem, place in np.ndindex(count, width):
                scalars = (Dense(np.array(x)) for x in points[problem, place])
                inputs = dict(zip(names, scalars, strict=True)) | self._tensors
                sums[:, problem, place] = summed(inputs, self._tensors["value"].shape, None)[:, 0]
        else:
            for cut, runs, columns in self._batches(group, width):
                numbers = runs.expand(points[cut].T.reshape(len(names), len(runs)))
                inputs = dict(zip(names, map(Dense, numbers), strict=True))
                found = summed(
                    inputs | columns, (runs.size,), runs.offsets if len(runs) > 1 else None
                )
                sums[:, cut] = found.reshape(len(sums), width, -1).swapaxes(1, 2)
        return sums if is_valid else np.where(valid, sums, np.nan)

    def _planned(self, plan: Plan | None, points: Doubles) -> Doubles | None:
        """The sums of one small data set, whose rows broadcast against the points."""
        if plan is None:
            return None
        checkpoint()
        count, width, rank = points.shape
        numbers = points.reshape(count * width, rank).T[:, :, None]
        operands = *map(numbers.__getitem__, range(rank)), *self.rows.columns.values()
        if (found := plan.run(operands)) is None:
            return None
        terms = np.array(found).reshape(len(found), -1)
        # These are added as `totals` adds them, so that compiling changes no bit.
        starts = np.arange(0, terms.shape[1], self.rows.data.size)
        sums: Doubles = np.add.reduceat(terms, starts, 1) if len(starts) > 1 else terms.sum(1)
        return sums.reshape(-1, count, width)

    def _batches(self, group: Index, width: int) -> Iterator[_Batch]:
        """The rows of each problem, once for each of its points, in batches that fit a tile."""
        if self._last and self._last[0] is group and self._last[1] == width:
            yield from self._last[2]
            return
        every, kept = Segments(self.rows.groups.counts[group]), []
        for cut in every.batches(BLOCK_SIZE // width):
            runs, index = self.rows.groups.select(group[cut])
            if width > 1:
                runs = Segments(np.concatenate([runs.counts] * width))
            columns: dict[str, Tensor] = {
                name: Dense(np.concatenate([x] * width) if x.ndim and width > 1 else np.asarray(x))
                for name, x in gathered(self.rows.columns, index).items()
            }
            yield cut, runs, columns
            if every.size <= BLOCK_SIZE:
                kept.append((cut, runs, columns))
        if kept:
            self._last = group, width, kept


@lru_cache(256)
def _row_job(template: Template, fields: tuple[str, ...], *, has_derivatives: bool) -> Job:
    """A job whose kernel is run on other inputs."""
    formulas, nothing = template.formulas, Dense(np.zeros(()))
    batch = Batch(formulas.bind(dict.fromkeys(formulas.block, nothing)), (), True)
    job = row_terms(batch, dict.fromkeys(fields, nothing))
    return differentiated(job, template.free, never) if has_derivatives else job
