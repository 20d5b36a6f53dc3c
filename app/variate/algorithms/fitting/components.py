"""What a mixture's search needs beyond its start: other starts, and a test of spurious peaks."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from variate.algorithms.fitting.objective import Objective, Problems
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.targets import run_on
from variate.algorithms.fitting.template import Template
from variate.core.segments import Index
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles, Flags

# Any few values that lie close together give a peak with a narrow component on them (Day, 1969).
# It is told by these: its rows for each of its parameters, and its width beside the widest.
_FEW_ROWS, _NARROW = 4, 0.1
# The weight of the rows outside a component's slice. With it, no slice is empty or constant.
_OUTSIDE_SLICE = 1e-3
# Slices end at evenly spaced levels, raised to these powers.
_SLICINGS = (1.0, 0.25, 2.5)

Components = dict[str, Univariate]


def has_twins(template: Template) -> bool:
    """Whether two components start out alike, so that the start is near no peak in particular."""
    return any(
        a.structure() == b.structure() and a.block == b.block
        for _, components in _mixtures(template)
        for a, b in combinations(components.values(), 2)
    )


def is_spurious(objective: Objective, group: Index, point: Doubles) -> Flags:
    """Where a component has shrunk onto a few rows, unless the caller's start is as narrow."""
    template, found = objective.template, np.zeros(len(point), bool)
    if template.formulas.discrete:
        return found
    values = objective.fixed_at(group) | template.named(
        np.stack([point, 0 * point + template.example])
    )
    for weights, components in _mixtures(template):
        widths = np.array([_width(template, *each, values) for each in components.items()])
        ends_narrow, starts_narrow = (widths < _NARROW * widths.max(0)).swapaxes(0, 1)
        shares = np.array([np.broadcast_to(values[path], widths.shape[1:])[0] for path in weights])
        rows = shares / shares.sum(0) * objective.rows.each(objective.rows.data.total)[group]
        free = [[sum(path.startswith(at) for path in template.free)] for at in components]
        found |= (ends_narrow & ~starts_narrow & (rows < _FEW_ROWS * np.array(free))).any(0)
    return found


def separated_starts(objective: Objective, problems: Problems) -> Iterator[Doubles]:
    """Points at which each component fits its own slice of the rows.

    The rows are sliced by value, and by distance from the median.
    """
    template, rows = objective.template, objective.rows
    sample = rows.sample(template.formulas)
    distances = sample.mapped(lambda x, median: abs(x - median), sample.quantile(0.5))
    for weights, components in _mixtures(template):
        for keys, power in [*((sample, power) for power in _SLICINGS), (distances, 1.0)]:
            levels = np.linspace(0, 1, len(components) + 1) ** power
            ends = [rows.groups.expand(keys.quantile(level)) for level in levels]
            values = dict(zip(weights, np.diff(levels), strict=True))
            for at, low, high in zip(components, ends, ends[1:], strict=False):
                inside = np.where((keys.values >= low) & (keys.values <= high), 1, _OUTSIDE_SLICE)
                inside = inside * (1.0 if sample.weights is None else sample.weights)
                part = Rows({"value": sample.values, "weights": inside}, rows.groups)
                values |= _estimates(template, at, part, rows.fixed)
            point = problems.point.copy()
            for axis, path in enumerate(template.free):
                if path in values:
                    x = rows.each(values[path])[problems.group]
                    is_valid = template.parameters[axis].constraint.holds(x)
                    point[is_valid, axis] = x[is_valid]
            yield point


def _mixtures(template: Template) -> Iterator[tuple[list[str], Components]]:
    """The paths of each mixture's weights, and its components by their prefixes."""
    for weights in template.shares:
        each = template.inputs[weights[0]]
        parts = each.part.parts.items()
        yield weights, {each.prefix + at: x for at, x in parts if isinstance(x, Univariate)}


def _estimates(
    template: Template, prefix: str, rows: Rows, fixed: dict[str, Array]
) -> dict[str, Array]:
    """By path, the estimates of the families within one component."""
    found: dict[str, Array] = {}
    families = {x.prefix: x.part for x in template.inputs.values() if x.is_of_family}
    for at, family in families.items():
        if at.startswith(prefix) and isinstance(family, Univariate):
            own = {name: fixed[at + name] for name in family.block if at + name in fixed}
            if estimate := family.estimate(rows.data, own):
                found |= {at + name: x for name, x in estimate.parameters.items()}
    return found


def _width(
    template: Template, prefix: str, component: Univariate, values: dict[str, Array]
) -> Doubles:
    def formula(_: Univariate, block: dict[str, Array]) -> Array:
        own = component.bind({path: block[prefix + path] for path in component.block})
        return own.at_level("icdf", np.float64(0.75)) - own.at_level("icdf", np.float64(0.25))

    return run_on(template, f"width of {prefix}", formula, values, [])[0]
