"""The work to time. Its order, sizes and numbers are random, and fixed by the run's seed."""

from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import numpy as np

from variate import FAMILIES, InvalidInput, Mixture, Normal, Sigmoid, Transformed, Truncated
from variate.core.operations import POINTS, QUANTILES, STATISTICS

FIRST_FAMILIES = ("pareto", "laplace")
# The families whose parameters and outcomes are single numbers.
SCALAR_FAMILIES = tuple(
    name
    for name, family in FAMILIES.items()
    if not family.formulas.event_rank and not any(p.event_rank for p in family.parameters.values())
)
# Each takes the parameters of a normal distribution.
COMPOSITIONS = {
    "truncated_normal": lambda loc, scale: Truncated(Normal(loc, scale), -1.0, 2.0),
    "logit_normal": lambda loc, scale: Transformed(Normal(loc, scale), Sigmoid()),
    "normal_mixture": lambda loc, scale: Mixture(
        [(0.25, Normal(loc, scale)), (0.75, Normal(2.0, 0.5))]
    ),
}
CONSTRUCTORS = {**FAMILIES, **COMPOSITIONS}
OPERATIONS = (*POINTS, *QUANTILES, *STATISTICS, "sample")
# A larger case repeats this many rows, which is far more than a branch predictor can learn.
DISTINCT_ROWS = 50_000

RNG = np.random.default_rng()


def reseed(*seed):
    RNG.bit_generator.state = np.random.default_rng(seed).bit_generator.state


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
    def distribution(self):
        return CONSTRUCTORS[self.family](**self.parameters)

    @property
    def wrt(self):
        family = FAMILIES[self.family]
        names = [name for name in self.parameters if not family.parameters[name].constraint.integer]
        return names + ["value"] * ("value" in self.inputs and not family.discrete)

    @property
    def sample_shape(self):
        return () if self.per_row else (self.size,)

    def filled(self):
        size = min(self.size, DISTINCT_ROWS)
        inputs = _parameters(self.family, size if self.per_row else None)
        if self.operation in QUANTILES:
            inputs["value"] = _levels(size)
        elif self.operation in POINTS:
            inputs["value"] = _points(CONSTRUCTORS[self.family](**inputs), size)
        if self.size == 1:
            inputs = {name: np.asarray(x).item() for name, x in inputs.items()}
        return replace(self, inputs=inputs).resized(self.size)

    def resized(self, size):
        """The same case on its first rows, or on all of them repeated."""
        inputs = {k: np.resize(x, size) if np.ndim(x) else x for k, x in self.inputs.items()}
        return replace(self, size=size, inputs=inputs)


def cases(
    sizes,
    *,
    families=FIRST_FAMILIES,
    operations=OPERATIONS,
    gradients=(False, True),
    per_row=(False, True),
    where=lambda case: True,
    only="",
    share=1.0,
):
    """These operations in a random order, so that a run which is cut short is a fair sample."""
    choices = list(product(families, operations, gradients, per_row))
    for number in RNG.permutation(len(choices)):
        case = Case(*choices[number], round(np.exp(RNG.uniform(*np.log(sizes)))))
        is_chosen = all(word in str(case) for word in only.split()) and RNG.random() < share
        if is_chosen and _computes_something(case, sizes) and where(case):
            yield case.filled()


def _computes_something(case, sizes):
    if case.gradient and case.family in COMPOSITIONS:
        return False  # No peer has these.
    if case.operation == "sample":
        return not (case.gradient and FAMILIES[case.family].discrete)
    if case.operation not in STATISTICS:
        return True
    return (case.per_row or sizes[0] == 1) and not _is_trivial(case.family, case.operation)


@cache
def _is_trivial(family, statistic):
    """Whether it is a constant or one of the parameters, which a peer hands back as it is."""
    parameters = _parameters(family, 8, np.random.default_rng(0))
    try:
        (result,) = CONSTRUCTORS[family](**parameters).evaluate([statistic]).values()
    except InvalidInput:
        return True  # The distribution has no such statistic.
    return any(np.array_equal(result, x, True) for x in [result[::-1], *parameters.values()])


def _parameters(family, size, rng=RNG):
    """Within a factor of two of the example, or nearer where the constraints demand."""
    declared = FAMILIES.get(family, Normal).parameters
    for reach in 0.5 ** np.arange(20):
        parameters = {
            name: _near(parameter, reach * rng.uniform(-1, 1, size))
            for name, parameter in declared.items()
            if not parameter.instead_of
        }
        try:
            CONSTRUCTORS[family](**parameters)
        except InvalidInput:
            continue
        return parameters
    raise ValueError(f"No parameters near the example of {family} are valid")


def _near(parameter, step):
    if parameter.constraint.name == "real":
        return parameter.example + 0.4 * step
    spread = 2 if parameter.constraint.holds(np.float64(2)) else 1.2
    numbers = parameter.example * spread**step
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
