"""What is measured at each group's maximum. Every array has the groups along its first axis."""

from collections.abc import Sequence
from math import inf

import numpy as np
from scipy import special

from variate.algorithms.fitting.breaks import breaks_of
from variate.algorithms.fitting.closed_form import (
    derivatives_at,
    information_at,
    inverse_root,
    standard_errors,
)
from variate.algorithms.fitting.corners import is_in_corner, ties
from variate.algorithms.fitting.curvature import accurate_curvature
from variate.algorithms.fitting.diagnostics import goodness_of_fit
from variate.algorithms.fitting.knots import Knots
from variate.algorithms.fitting.newton import held
from variate.algorithms.fitting.objective import Function, Objective, Problems
from variate.algorithms.fitting.profile import interval
from variate.algorithms.fitting.pulled import Pulled
from variate.algorithms.fitting.rows import Rows, data_edge
from variate.algorithms.fitting.targets import (
    Target,
    parameter_target,
    quantile_target,
    quantile_units,
)
from variate.algorithms.fitting.template import Template
from variate.core.estimate import Estimate, Matrix
from variate.core.segments import Index
from variate.numerics.arithmetic.array import Array, Mask, all_of
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles, Flags

# A profile leaves an end of a parameter's range from this far inside, for each unit of weight.
_OFF_END = 1e-9
_ROUNDING = 1e-14


class Analysis:
    """Each measure costs passes over the rows, so it is computed when it is first read."""

    def __init__(
        self, template: Template, rows: Rows, estimate: Estimate | None, point: Doubles
    ) -> None:
        self._template, self._rows, self._estimate, self._point = template, rows, estimate, point

    @lazy_property
    def parameters(self) -> Doubles:
        """Every input. A fixed one is NaN in a group whose rows differ in it."""
        template, rows = self._template, self._rows
        values = rows.fixed | template.named(self._point)
        for path, varies in rows.varies.items():
            values[path] = np.where(varies, np.nan, values[path])
        # Constrained weights are shares already, and a fixed one must come back to the bit.
        exact = {template.free[each.axes[0]] for each in template.constrained}
        for paths in template.shares:
            if exact.union(rows.varies).isdisjoint(paths):
                total = sum(values[path] for path in paths)
                values |= {path: values[path] / total for path in paths}
        found = np.empty((rows.count, len(values)))
        for column, path in enumerate(template.inputs):
            found[:, column] = values[path]
        return found

    @lazy_property
    def log_likelihood(self) -> Doubles:
        return self._objective.log_likelihood(np.arange(self._rows.count), self._point)

    @lazy_property
    def at_bound(self) -> Flags:
        """Which estimates are on one of the caller's bounds, or on an end of their range."""
        found: Flags = (self._point[:, None] == self._template.limits).any(1)
        return found | is_in_corner(self._template, self._rows, self._point)

    @lazy_property
    def standard_error(self) -> Doubles:
        rows, is_held = self._rows, self._is_held
        if all_of(rows.is_complete):
            held_axes = list(is_held[self._each].T)
            found = standard_errors(
                self._template, self._smooth_information, self._values, held_axes, rows.data.total
            )
            errors = self._stacked([found])[:, 0]
            if ((errors > 0) | is_held).all():
                return errors
        jacobian, root = self._reported
        errors = abs(jacobian) * np.sqrt(np.square(root).sum(2))
        return np.where((errors > 0) & ~is_held, errors, np.nan)

    @lazy_property
    def correlation(self) -> Doubles:
        """With the standard errors this gives the covariance, which itself may overflow."""
        _, root = self._reported
        covariance = root @ root.swapaxes(1, 2)
        sizes = np.sqrt(covariance.diagonal(0, 1, 2))
        found: Doubles = (covariance + covariance.swapaxes(1, 2)) / 2
        found /= sizes[:, None] * sizes[:, :, None]
        return found

    def intervals(self, confidence: float) -> Doubles:
        """As [groups, parameters, 2]."""
        found = np.empty((*self._point.shape, 2))
        for axis in range(found.shape[1]):
            found[:, axis] = self._interval(parameter_target(self._objective, axis), confidence)
        for each in breaks_of(self._template):
            if each.side:
                edge = data_edge(self._rows, each.side > 0)[:, None]
                clipped = np.maximum if each.side > 0 else np.minimum
                found[:, each.axis] = clipped(found[:, each.axis], edge)
        return found

    def quantiles(self, levels: Sequence[float], confidence: float | None) -> Doubles:
        """As [groups, levels, fields]: the result and its standard error, then any interval."""
        found = np.empty((self._rows.count, len(levels), 2 if confidence is None else 4))
        for number, level in enumerate(levels):
            units = quantile_units(self._objective, level, self._point)
            target = quantile_target(self._objective, level, units)
            value, error, _ = self._measured(target, self._point)
            found[:, number, 0], found[:, number, 1] = value, np.where(error > 0, error, np.nan)
            if confidence is not None:
                found[:, number, 2:] = self._interval(target, confidence)
            found[:, number] *= units[:, None]
        if self._template.formulas.discrete:
            is_quantile = np.arange(found.shape[2]) != 1
            found[..., is_quantile] = np.ceil(found[..., is_quantile]) + 0.0
        for varies in self._rows.varies.values():
            found[self._rows.each(varies)] = np.nan
        return found

    def diagnostics(self) -> Doubles:
        return np.stack(goodness_of_fit(self._objective, self._point), 1)

    @lazy_property
    def _objective(self) -> Objective:
        return Objective(self._template, self._rows)

    @lazy_property
    def _knots(self) -> Knots:
        return Knots(self._objective)

    @lazy_property
    def _jacobian(self) -> Doubles:
        units = self._objective.units(np.arange(self._rows.count), self._point)
        return self._template.jacobian(self._point, units)

    @lazy_property
    def _on_edge(self) -> Flags:
        """Which estimates put a jump of the density on an observed value."""
        found, group = np.zeros(self._point.shape, bool), np.arange(self._rows.count)
        for each in breaks_of(self._template):
            if not each.is_kink:
                found[:, each.axis] |= self._knots.is_on_knot(each, group, self._point)
        return found

    @lazy_property
    def _is_held(self) -> Flags:
        found: Flags = self.at_bound | self._on_edge
        return found

    @property
    def _each(self) -> int | slice:
        """The index that gives a number for each group, which for a lone group is a scalar."""
        return 0 if self._rows.count == 1 else slice(None)

    @lazy_property
    def _values(self) -> dict[str, Array]:
        estimates = zip(self._template.free, self._point[self._each].T, strict=True)
        return self._rows.fixed | dict(estimates)

    @lazy_property
    def _root(self) -> Doubles:
        """A square root of the covariance in the coordinates, which keeps a thin ridge's width.

        Its row is 0 for a parameter that is held by a bound or a jump, unless a corner carries it.
        """
        template, rows, point = self._template, self._rows, self._point
        is_held, is_kinked = self._is_held, np.zeros(rows.count, bool)
        for each in breaks_of(template):
            if each.is_kink:
                is_kinked |= self._knots.is_among_exact_rows(each, point) & ~is_held[:, each.axis]
        n = rows.each(rows.data.total)[:, None, None]
        in_one_row = self._information(has_kink=is_kinked.any())
        root: Doubles = self._stacked(inverse_root(in_one_row, list(is_held[self._each].T)))
        root /= np.sqrt(n)
        is_open = np.isnan(root).any((1, 2))
        if not all_of(rows.is_complete):
            is_open |= ~rows.is_complete
        if not is_open.any():
            return root
        if len(index := np.flatnonzero(is_open & ~is_kinked)):
            root[index] = self._measured_root(self._objective, index)
        if len(index := np.flatnonzero(is_open & is_kinked)):
            # At a kink there is no curvature to measure, so the rows' scores estimate the expected
            # information. One complete row's worth is mixed in, as a few scores may be collinear.
            products = self._objective.score_products(index, point[index], self._jacobian[index])
            extra = np.nan_to_num(self._stacked(in_one_row)[index])
            information = (products + extra) * np.where(extra.any(), n / (n + 1), 1.0)[index]
            for simplex in template.simplices:
                axes, change = simplex.axes, np.eye(point.shape[1]) + simplex.change(point[index])
                information = change.swapaxes(1, 2) @ information @ change
                information[np.ix_(range(len(index)), axes, axes)] += n[index] * (
                    point[index][:, axes, None] * point[index][:, None, axes]
                )
            found = inverse_root(list(information.transpose(1, 2, 0)), list(is_held[index].T))
            root[index] = self._stacked(found, len(index))
        root = np.where(is_held[:, :, None], 0.0, root)
        for tied in ties(self._objective):
            is_tied = (point[:, tied.inner] == point[:, tied.end]) & ~is_held[:, tied.end]
            if len(index := np.flatnonzero(is_tied)):
                root[index] = np.where(is_held[index, :, None], 0, self._measured_root(tied, index))
                root[index, tied.inner] = root[index, tied.end]
        return root

    def _measured_root(self, function: Function, index: Index) -> Doubles:
        problems = held(self._knots.problems._replace(point=self._point), self._is_held).take(index)
        root = accurate_curvature(function, problems).inverse_root()
        found: Doubles = root / np.sqrt(self._rows.events[index, None, None])
        return found

    @lazy_property
    def _smooth_information(self) -> Matrix | None:
        return information_at(self._template, self._estimate, self._values, has_kink=False)

    def _information(self, *, has_kink: Mask) -> Matrix:
        """The information in one complete row, in the coordinates of the search, or else NaN."""
        template, rank = self._template, len(self._template.free)
        matrix = self._smooth_information
        if has_kink:
            matrix = information_at(template, self._estimate, self._values, has_kink=True)
        if matrix is None:
            return [[np.nan] * rank] * rank
        own = zip(self._jacobian[self._each].T, derivatives_at(template, self._values), strict=True)
        ratios = [np.where(ours == theirs, 1.0, ours / theirs) for ours, theirs in own]
        return [[matrix[a][b] * ratios[a] * ratios[b] for b in range(rank)] for a in range(rank)]

    def _stacked(self, matrix: Matrix, count: int | None = None) -> Doubles:
        stack = np.empty((count or self._rows.count, len(matrix), len(self._template.free)))
        for row, entries in enumerate(matrix):
            for column, x in enumerate(entries):
                stack[:, row, column] = x
        return stack

    @lazy_property
    def _reported(self) -> tuple[Doubles, Doubles]:
        """The Jacobian and the covariance's root, for weights that have been normalised."""
        template, jacobian, root = self._template, self._jacobian, self._root
        if not template.shares:
            return jacobian, root
        is_share = np.array([parameter.is_share for parameter in template.parameters], bool)
        shares = self.parameters[:, np.isin(list(template.inputs), template.free)]
        change = np.tile(np.eye(len(template.free)), (len(shares), 1, 1))
        for paths in template.shares:
            is_sibling = np.isin(template.free, paths)
            own = [each for each in template.constrained if is_sibling[each.axes[0]]]
            if own:
                change += own[0].change(self._point)
            else:
                change -= np.outer(is_sibling, is_sibling) * shares[:, None]
        return np.where(is_share, shares, jacobian), change @ root

    def _measured(self, target: Target, point: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """A target, its error by the delta method, and its greatest derivative in a coordinate."""
        group = np.arange(self._rows.count)
        value, gradient = (x[:, 0] for x in target.measure(group, point[:, None]))
        jacobian = self._template.jacobian(point, self._objective.units(group, point))
        gradient = np.where(jacobian == 0, 0.0, gradient * jacobian)
        size = abs(gradient).max(1, initial=0.0)
        direction = gradient / size[:, None]
        variance = np.square(direction[:, None] @ self._root).sum((1, 2))
        return value, size * np.sqrt(variance), size

    @lazy_property
    def _peaks(self) -> Problems:
        """The maxima, moved just off any end of a range, where no coordinate could move them."""
        problems, gap = self._knots.problems, _OFF_END / np.maximum(self._rows.events, 1)
        for axis, (low, high) in enumerate(self._template.ends.T):
            x, unit = self._point[:, axis], self._values.get(self._template.units[axis], 1.0)
            lower = np.where(x == low, low + gap * unit, -inf)
            upper = np.where(x == high, high - np.maximum(gap, _OFF_END / 100), inf)
            problems = problems.within(axis, lower, upper)
        return problems.starting_at(self._point)

    def _one_sided_errors(self, target: Target) -> tuple[Doubles, Doubles]:
        """A target's errors from estimates on the edge of the data, and on an end of their range.

        The log likelihood falls linearly from such an estimate, whose error is about 1 / score.
        """
        peaks, is_on_end = self._peaks, (self._point[:, None] == self._template.ends).any(1)
        if not (self._on_edge | is_on_end).any():
            return np.zeros(self._rows.count), np.zeros(self._rows.count)
        score = self._objective.gradient(peaks, peaks.point[:, None])[1][:, 0]
        slack = 1 / abs(score * self._rows.events[:, None])
        slack = np.fmin(slack, np.where(is_on_end, 1.0, self._jacobian))
        errors = target.measure(peaks.group, peaks.point[:, None])[1][:, 0] * slack
        edge, end = (
            np.hypot.reduce(np.where(x, errors, 0.0), 1) for x in (self._on_edge, is_on_end)
        )
        return abs(edge), abs(end)

    def _interval(self, target: Target, confidence: float) -> Doubles:
        value, error, size = self._measured(target, self._peaks.point)
        if not self._template.free:
            return np.stack([value, value], 1)
        # On a bound there is no standard error, and on a flat ridge it is far too large a scale.
        edge_error, end_error = self._one_sided_errors(target)
        guess = np.where(edge_error > 0, 0.0, size / np.sqrt(np.maximum(self._rows.events, 1)))
        # A weight's share is on its bound, and its error is 0, only to within rounding.
        is_bound = np.isclose(value[:, None], target.ends, _ROUNDING, 0).any(1)
        error = np.minimum(np.where((error > 0) & ~is_bound, error, guess), size)
        error = np.hypot(error, np.hypot(edge_error, end_error))
        # On the edge of the data the deviance is χ² with two degrees of freedom. A target that also
        # depends on other parameters gets between one and two, by the edge's share of its variance.
        freedom = 1 + np.nan_to_num(np.square(edge_error / error))
        critical = np.sqrt(2 * special.gammaincinv(freedom / 2, confidence))
        estimate = self._measured(target, self._point)[0]
        is_on_end = np.isin(estimate, target.bijection.ends)
        function = Pulled(self._objective, self._knots, target)
        ends = interval(function, self._peaks, error, critical, is_on_end, self._estimate)
        return np.stack([np.minimum(ends[:, 0], estimate), np.maximum(ends[:, 1], estimate)], 1)
