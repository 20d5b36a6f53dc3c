"""A distribution with some of its inputs left free, and the coordinates in which they move."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from inspect import getattr_static
from math import inf
from typing import NamedTuple

import numpy as np

from variate.algorithms.fitting.simplex import Simplex
from variate.core.bijections import Bijection, onto_reals
from variate.core.declaration import Parameter
from variate.core.formulas import Parametric
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.runtime.rules import Rule
from variate.runtime.tensors import Doubles, Flags


class Input:
    """One input of a distribution: its declaration, and the part that has it under `prefix`."""

    def __init__(self, parameter: Parameter, part: Parametric, prefix: str) -> None:
        self.parameter, self.part, self.prefix = parameter, part, prefix

    @property
    def is_of_family(self) -> bool:
        return isinstance(self.part, Univariate) and not self.part.is_composed

    @property
    def unit(self) -> str | None:
        """The path of the input that is the natural unit of this one."""
        return self.parameter.unit and self.prefix + self.parameter.unit


class Layout(NamedTuple):
    """What a result keeps of its template."""

    paths: list[str]
    free: list[str]
    degrees_of_freedom: int
    has_bounds: bool


class Template:
    """`formulas` is bound to one valid number for each input, and `free` has the paths to estimate.

    A point is an array whose last axis follows `free`. The fixed inputs are columns of the rows.
    """

    def __init__(
        self,
        formulas: Univariate,
        free: Sequence[str],
        bounds: Mapping[str, tuple[float, float]] | None = None,
        *,
        has_start: bool = False,
        pinned: Collection[str] = (),
    ) -> None:
        # The weights whose numbers in `formulas` are their shares, whatever the free ones do.
        self._pinned = pinned
        # Whether the numbers in `formulas` are the caller's start, rather than mere examples.
        self.has_start = has_start
        self.has_estimate = getattr_static(formulas, "estimate") is not vars(Univariate)["estimate"]
        self.formulas, self.free, self.bounds = formulas, list(free), bounds or {}
        self.inputs = inputs_of(formulas)
        self.fixed = [path for path in self.inputs if path not in free]
        self.parameters = [self.inputs[path].parameter for path in free]
        self.units = [self.inputs[path].unit or "" for path in free]
        self.is_whole = bool(free) and all(p.constraint.integer for p in self.parameters)
        self.bijections: list[Bijection] = [p.constraint.bijection for p in self.parameters]
        self.example: Doubles = np.array([formulas.block[path] for path in free])
        self.is_linear = np.array([each is onto_reals for each in self.bijections], bool)
        self.ends: Doubles = np.array([each.ends for each in self.bijections]).reshape(-1, 2).T
        self.floors: Doubles = np.array([parameter.fit_floor for parameter in self.parameters])
        # The caller's bounds, as a row of lower ones and a row of upper ones.
        pairs = [self.bounds.get(path, (-inf, inf)) for path in free]
        self.box: Doubles = np.array(pairs, float).reshape(-1, 2).T
        self.limits: Doubles = np.vstack([self.box, self.ends])

    @lazy_property
    def rules(self) -> list[Rule]:
        """The conditions that concern a free input."""
        rules = self.formulas.input_rules()
        return [rule for rule in rules if not set(rule.names).isdisjoint(self.free)]

    def holds(self, values: Mapping[str, Array]) -> Mask:
        valid = np.True_
        for rule in self.rules:
            valid = valid & rule.holds(*[values[name] for name in rule.names])
        return valid

    @lazy_property
    def shares(self) -> list[list[str]]:
        """The weights of each mixture. Only their ratios matter."""
        mixtures: dict[str, list[str]] = {}
        for path, each in self.inputs.items():
            if each.parameter.is_share:
                mixtures.setdefault(each.prefix, []).append(path)
        return list(mixtures.values())

    @lazy_property
    def simplices(self) -> list[Simplex]:
        """Each set of weights that are all free or pinned, and so have one degree too many."""
        found = []
        for paths in self.shares:
            axes = [self.free.index(path) for path in paths if path in self.free]
            pinned = [self.formulas.block[path] for path in paths if path in self._pinned]
            if axes and len(axes) + len(pinned) == len(paths):
                found.append(Simplex(axes, 1 - sum(pinned), *self.box[:, axes]))
        return found

    @lazy_property
    def constrained(self) -> list[Simplex]:
        return [each for each in self.simplices if each.is_constrained]

    def shared(self, points: Doubles) -> Doubles:
        """The points as the formulas must see them."""
        for each in self.constrained:
            points = each.shared(points)
        return points

    def pulled_back(self, points: Doubles, gradient: Doubles) -> Doubles:
        """A gradient at the `shared` points, as one at the points themselves."""
        for each in self.constrained:
            gradient = each.pulled_back(points, gradient)
        return gradient

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.free) - len(self.simplices)

    @lazy_property
    def layout(self) -> Layout:
        return Layout(list(self.inputs), self.free, self.degrees_of_freedom, bool(self.bounds))

    def named(self, points: Doubles) -> dict[str, Array]:
        return {path: points[..., axis] for axis, path in enumerate(self.free)}

    def move(self, points: Doubles, steps: Doubles, units: Doubles) -> Doubles:
        return self._by_kind("move", points, steps, units)

    def distance(self, points: Doubles, others: Doubles, units: Doubles) -> Doubles:
        return self._by_kind("distance", points, others, units)

    def jacobian(self, points: Doubles, units: Doubles) -> Doubles:
        """The derivative of each parameter in its own coordinate."""
        if len(self._kinds) == 1 and self.is_linear.all():
            return np.broadcast_to(units, points.shape)
        return self._by_kind("derivative", points, units)

    def _by_kind(self, function: str, *arguments: Doubles) -> Doubles:
        """A function of each axis's bijection. It is quicker to apply each kind to all the axes."""
        (first, _), *others = self._kinds
        found: Doubles = getattr(first, function)(*arguments)
        for each, is_own in others:
            found = np.where(is_own, getattr(each, function)(*arguments), found)
        return found

    @lazy_property
    def _kinds(self) -> list[tuple[Bijection, Flags]]:
        kinds = dict.fromkeys(self.bijections or [onto_reals])
        return [(each, np.array([each is x for x in self.bijections])) for each in kinds]


def inputs_of(formulas: Parametric) -> dict[str, Input]:
    """Each input, by its path."""
    found = dict(_walk(formulas, ""))
    return {path: found[path] for path in formulas.block}


def _walk(formulas: Parametric, prefix: str) -> Iterator[tuple[str, Input]]:
    for at, part in formulas.parts.items():
        yield from _walk(part, prefix + at)
    for path in formulas.block:
        if not path.startswith(tuple(formulas.parts)):
            parameter = formulas.declaration.parameters[path.rpartition(".")[2]]
            yield prefix + path, Input(parameter, formulas, prefix)
