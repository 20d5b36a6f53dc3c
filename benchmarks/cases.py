"""The work to time. Sizes and numbers are drawn afresh on each run."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from variate import FAMILIES
from variate.core.operations import POINTS, QUANTILES, STATISTICS

FIRST_FAMILIES = ("pareto", "laplace")
OPERATIONS = (*POINTS, *QUANTILES, *STATISTICS, "sample")

RNG = np.random.default_rng()


@dataclass
class Case:
    """One call. `inputs` has the parameters, each a float or an array, and any `value`."""

    family: str
    operation: str
    gradient: bool
    per_row: bool
    size: int
    inputs: dict = field(default_factory=dict)

    def __str__(self):
        operation = self.operation + "/gradient" * self.gradient
        return (
            f"{self.family} {operation}, {'per-row' if self.per_row else 'scalar'}, {self.size:,}"
        )

    @property
    def parameters(self):
        return {name: x for name, x in self.inputs.items() if name != "value"}

    @property
    def wrt(self):
        family = FAMILIES[self.family]
        names = [name for name in self.parameters if not family.parameters[name].constraint.integer]
        return names + ["value"] * ("value" in self.inputs and not family.discrete)

    @property
    def sample_shape(self):
        return () if self.per_row else (self.size,)

    def filled(self):
        family = FAMILIES[self.family]
        size = self.size if self.per_row else None
        inputs = {n: _parameter(p, size) for n, p in family.parameters.items() if not p.instead_of}
        if self.operation in QUANTILES:
            inputs["value"] = _levels(self.size)
        elif self.operation in POINTS:
            inputs["value"] = _points(family(**inputs), self.size)
        return Case(self.family, self.operation, self.gradient, self.per_row, self.size, inputs)


def cases(sizes, *, families=FIRST_FAMILIES, operations=OPERATIONS, only="", share=1.0):
    """Every operation and gradient, with scalar and per-row parameters, at sizes in a range."""
    for choice in product(families, operations, (False, True), (False, True)):
        family, operation, gradient, per_row = choice
        if operation in STATISTICS and not per_row and sizes[0] > 1:
            continue
        if operation == "sample" and gradient and FAMILIES[family].discrete:
            continue
        case = Case(*choice, round(np.exp(RNG.uniform(*np.log(sizes)))))
        if all(word in str(case) for word in only.split()) and RNG.random() < share:
            yield case.filled()


def _parameter(parameter, size):
    """Within a factor of two of its example, or nearer where its constraint demands."""
    if parameter.constraint.name == "real":
        return parameter.example + RNG.uniform(-0.4, 0.4, size)
    spread = 2 if parameter.constraint.holds(np.float64(2)) else 1.2
    numbers = parameter.example * spread ** RNG.uniform(-1, 1, size)
    return np.round(numbers) if parameter.constraint.integer else numbers


def _levels(size):
    """Uniform, but for one in fifty that lies in a tail, out to 1e-30."""
    return np.where(RNG.random(size) < 0.02, 10 ** RNG.uniform(-30, -1, size), RNG.random(size))


def _points(distribution, size):
    """Draws, with 2% in the two tails and 2% below the support where it has an end."""
    levels = _levels(size)
    points = np.where(RNG.random(size) < 0.5, distribution.icdf(levels), distribution.isf(levels))
    lower = distribution.support.lower
    return np.where(np.isfinite(lower) & (RNG.random(size) < 0.02), lower - 1, points)
