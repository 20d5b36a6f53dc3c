"""Evaluates an integrand at nodes of any of a block's elements, and judges the sums of its terms.

The choice of nodes is made in NumPy arrays on the host. Only the integrand runs where the block is.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from variate.core.formulas import Parametric
from variate.core.support import Point
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, map_arrays, patch, take
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import exp
from variate.numerics.arithmetic.wide import Wide, narrow, widen
from variate.numerics.solvers.adaptive import Sums, sum_by_element
from variate.numerics.solvers.approximation import components, map_components
from variate.runtime.stopping import checkpoint

Formulas = TypeVar("Formulas", bound=Parametric)

# The allowed error estimate, as a share of the sum of the terms' magnitudes.
TOLERANCE = 2e-10
# A derivative that is all rounding may be off by this share of the value over the input.
_DERIVATIVE_FLOOR = 1e-13
# Numbers beyond this size or its reciprocal are computed in extended range from the start.
_ORDINARY = 1e60
# One call of the integrand gets at most so many nodes, and so many nodes times inputs.
_MAX_NODES, _MAX_CELLS = 16_384, 2**21


class Term(NamedTuple):
    """One output of an integrand. Where it cancels, `floor` adds to its magnitude.

    The derivatives of `floor` do the same for the derivatives of `value`.
    """

    value: Array
    floor: Array = 0.0


# A function of a `Point` and of the caller's arguments. Its first output should be the density.
Integrand = Callable[..., Sequence[Term]]


class Nodes(NamedTuple):
    """The points origin + step·exp(power), each with the weight scale·exp(power)."""

    element: Array
    origin: Point
    step: Array = 0.0
    power: Array = 0.0
    scale: Array = 1.0


class Evaluator:
    """An integrand with its arguments. `others` may hold more arrays of the same block."""

    def __init__(self, integrand: Integrand, arguments: Any, others: Any = ()) -> None:
        self._integrand, self._arguments = integrand, arguments
        numbers = list(_numbers((arguments, others)))
        arrays = (narrow(x) for number in numbers for (x,) in components(number))
        self._block = next((x for x in arrays if getattr(x, "ndim", 0)), None)
        self.size = 1 if self._block is None else _on_host(self._block).size
        self.names = list(dict.fromkeys(name for x in numbers for name in tangents(x)))
        self.nodes_per_call = min(_MAX_NODES, max(_MAX_CELLS // len(numbers), 256))
        self._inputs = list(_numbers(arguments, inputs_only=True))
        self._is_extreme = any_mask([self.row(False) > 0, *map(self._extreme, self._inputs)])

    def row(self, x: Array) -> Array:
        """The value of `x` for each element, on the host."""
        return np.broadcast_to(_on_host(narrow(primal(x))), self.size)

    def table(self, rows: Sequence[Array]) -> Array:
        """The rows one after another, on the host and with their derivatives."""
        return map_components(lambda *xs: np.concatenate(list(map(self.row, xs))), *rows)

    def at(self, nodes: Nodes, extended: bool = False) -> tuple[Array, Array]:
        """Tables of the weighted terms and of their magnitudes."""
        starts = range(0, nodes.element.size, self.nodes_per_call)
        runs = (take(nodes, slice(at, at + self.nodes_per_call)) for at in starts)
        terms, magnitudes = zip(*(self._at_once(run, extended) for run in runs), strict=True)
        return np.concatenate(terms, axis=-1), np.concatenate(magnitudes, axis=-1)

    def judged(self, sums: Sums, tolerance: Array) -> list[Array]:
        """Each output's total. A value or a derivative that has not converged is NaN."""
        allowed = tolerance * sums.magnitude
        allowed += _DERIVATIVE_FLOOR * sums.magnitude[:, :1] * self._relative_derivatives()
        is_good = (sums.error <= allowed) & np.isfinite(sums.magnitude) | np.isinf(sums.total)
        return self.results(np.where(is_good, sums.total, np.nan))

    def results(self, table: Array) -> list[Array]:
        """A table's outputs as numbers of the caller's block."""

        def result(rows: Array) -> Array:
            value, *rest = (row[0] if self._block is None else self._in_block(row) for row in rows)
            return Dual(value, dict(zip(self.names, rest, strict=True))) if rest else value

        return list(map(result, table))

    def _at_once(self, nodes: Nodes, extended: bool) -> tuple[Array, Array]:
        checkpoint()
        count, arguments = nodes.element.size, self._arguments
        distance = np.where(nodes.step == 0, 1.0, nodes.step * np.exp(nodes.power))
        has_extreme_input = self._is_extreme[nodes.element]
        is_far = has_extreme_input | _is_extreme(distance) | (distance == 0) | np.isinf(distance)
        is_far = is_far | _is_extreme(primal(nodes.origin.anchor)) | extended
        in_extended_range = partial(self._in_extended_range, has_extreme_input.any())
        is_far, nodes = map_arrays(partial(map_components, self._in_block), (is_far, nodes))
        if self._block is not None:
            arguments = take(arguments, nodes.element)

        def in_doubles(nodes: Nodes, arguments: Any) -> list[Term]:
            found = self._weighted(nodes, arguments)
            lost = any_mask(~np.isfinite(x) for term in found for (x,) in components(term.value))
            redone: list[Term] = patch(found, lost, in_extended_range, nodes, arguments)
            return redone

        found = branch(is_far, in_extended_range, in_doubles, nodes, arguments)
        terms, floors = (self._stacked(outputs, count) for outputs in zip(*found, strict=True))
        return terms, abs(terms) + np.where(np.isfinite(floors), abs(floors), 0.0)

    def _weighted(self, nodes: Nodes, arguments: Any) -> list[Term]:
        growth = exp(nodes.power)
        point = Point(nodes.origin.anchor, nodes.origin.offset + nodes.step * growth)
        weight = nodes.scale * growth
        return [
            Term(*(map_components(narrow, x * weight) for x in term))
            for term in self._integrand(point, *arguments)
        ]

    def _in_extended_range(self, widen_inputs: bool, nodes: Nodes, arguments: Any) -> list[Term]:
        wide = partial(map_components, widen)
        if widen_inputs:
            arguments = map_arrays(
                lambda x: map_inputs(wide, x) if isinstance(x, Parametric) else x, arguments
            )
        origin = Point(*map(wide, nodes.origin))
        return self._weighted(nodes._replace(origin=origin, power=Wide(nodes.power)), arguments)

    def _stacked(self, outputs: Sequence[Array], count: int) -> Array:
        table = np.zeros((len(outputs), 1 + len(self.names), count))
        for rows, output in zip(table, outputs, strict=True):
            derivatives = tangents(output)
            rows[0] = _on_host(primal(output))
            for row, name in zip(rows[1:], self.names, strict=True):
                if name in derivatives:
                    row[:] = _on_host(derivatives[name])
        return table

    def _in_block(self, x: Array) -> Array:
        return np.asarray(x, like=self._block) if np.ndim(x) and self._block is not None else x

    def _extreme(self, x: Array) -> Mask:
        return _is_extreme(self.row(x))

    def _relative_derivatives(self) -> Array:
        """For each component, the most that it changes an input by, as a share of that input."""
        rates = {name: self.row(0.0) for name in self.names}
        for x in self._inputs:
            for name, derivative in tangents(x).items():
                rate = abs(self.row(derivative) / self.row(x))
                rates[name] = np.maximum(rates[name], np.where(np.isfinite(rate), rate, 0.0))
        return np.array([self.row(0.0), *rates.values()])


def sum_at(
    integrand: Integrand, points: Sequence[Point], *arguments: Any, extended: bool = True
) -> list[Array]:
    """The sum of the integrand over some points, which share one call where they can."""
    evaluator = Evaluator(integrand, arguments, points)
    origins = Point(*map(evaluator.table, zip(*points, strict=True)))
    element, total = np.tile(np.arange(evaluator.size), len(points)), 0.0
    with np.errstate(all="ignore"):
        for start in range(0, element.size, evaluator.nodes_per_call):
            nodes = take(Nodes(element, origins), slice(start, start + evaluator.nodes_per_call))
            terms, _ = evaluator.at(nodes, extended)
            total = total + sum_by_element(terms, nodes.element, evaluator.size)
    return evaluator.results(total)


def sorted_rows(rows: Sequence[Array]) -> list[Array]:
    """Each element's values in rising order, as constants."""
    evaluator = Evaluator(lambda _: [], (), list(map(primal, rows)))
    return evaluator.results(np.sort(list(map(evaluator.row, rows)), axis=0)[:, None])


def map_inputs(function: Callable[[Array], Array], formulas: Formulas) -> Formulas:
    """The same formulas, on `function` of each input."""
    return formulas.bind({name: function(x) for name, x in formulas.block.items()})


def _numbers(tree: Any, inputs_only: bool = False) -> Iterator[Array]:
    if isinstance(tree, Parametric):
        yield from tree.block.values()
    elif isinstance(tree, tuple | list):
        for twig in tree:
            yield from _numbers(twig, inputs_only)
    elif not inputs_only:
        yield tree


def _is_extreme(x: Array) -> Mask:
    return (abs(x) > _ORDINARY) & np.isfinite(x) | (abs(x) < 1 / _ORDINARY) & (x != 0)


def _on_host(x: Array) -> Array:
    return x.on_host() if hasattr(x, "on_host") else np.asarray(x)
