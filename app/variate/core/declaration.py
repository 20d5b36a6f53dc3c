"""What a family declares: validation, the schema, the catalogue and tests are built from it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from math import inf
from typing import Any, Never, Self, overload

import numpy as np

from variate.core.constraints import Constraint
from variate.core.equivalents import Equivalent
from variate.numerics.arithmetic.array import Array, Mask
from variate.runtime.conversion import LARGEST_COPIED_PARAMETER, as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.tensors import Doubles, Numbers, Tensor


@dataclass
class Parameter:
    """One parameter of a family or a transform, and the read-only attribute that returns it."""

    constraint: Constraint
    description: str
    _: KW_ONLY
    example: Any
    # How many trailing axes make one value of it: 1 for a vector, 2 for a matrix.
    event_rank: int = 0
    # A parameter that this one must exceed.
    above: str | None = None
    # A parameter that this one must not fall below, and one that it must not exceed.
    at_least: str | None = None
    at_most: str | None = None
    # Two parameters that this one must lie between. It may equal either.
    between: tuple[str, str] | None = None
    # A parameter that this one's absolute value must stay below.
    within: str | None = None
    # A parameter that this one may replace. The one that is not given is None in the formulas.
    instead_of: str | None = None
    # A parameter that is the natural unit of this one. A fit takes its steps in that unit.
    unit: str | None = None
    # A fit stays above this value, because the likelihood is unbounded below it.
    fit_floor: float = -inf
    # What to tell a caller whose likelihood keeps rising as this parameter grows.
    if_unbounded: str | None = None
    # The same, where it levels off as this parameter falls towards 0.
    if_vanishing: str | None = None
    # Whether this is one of several weights of which only the ratios matter.
    is_share: bool = False
    name: str = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type) -> Doubles: ...

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else instance.parameter(self.name)

    # Type checkers take the type of the constructor's argument from here, and `Never` makes them
    # refuse an assignment. Frozen dataclasses would too, but mypy mistypes their inherited fields.
    def __set__(self, instance: Never, value: Numbers | None) -> None:
        raise AttributeError(f"{self.name} is read-only")

    def rules(self) -> list[Rule]:
        constraint = self.constraint
        rules = [Rule((self.name,), constraint.holds, constraint.demand, constraint.is_interval)]
        if self.above:
            demand = f"must be greater than {self.above}"
            rules.append(Rule((self.name, self.above), np.greater, demand))
        low, high = self.between or (self.at_least, self.at_most)
        if low:
            rules.append(Rule((self.name, low), np.greater_equal, f"must be at least {low}"))
        if high:
            rules.append(Rule((self.name, high), np.less_equal, f"must be at most {high}"))
        if self.within:
            demand = f"must be smaller than {self.within} in absolute value"
            rules.append(Rule((self.name, self.within), _is_within, demand))
        return rules


def _is_within(x: Array, bound: Array) -> Mask:
    return abs(x) < bound


class Declaration:
    """A kind of distribution or transform: its name in a request, and its parameters.

    Of each of the `optional_pairs`, either parameter or both may be given.
    """

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, Parameter],
        scipy: Equivalent | None = None,
        optional_pairs: Iterable[tuple[str, str]] = (),
    ) -> None:
        for key, parameter in parameters.items():
            parameter.name = key
        self.name = name
        self.parameters = parameters
        self.scipy = scipy
        # The pairs of which exactly one is given.
        self.alternatives = [(p.instead_of, key) for key, p in parameters.items() if p.instead_of]
        pairs = [*self.alternatives, *optional_pairs]
        # For each parameter that may be left out, the one that must then be given.
        self.partners = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
        self.required = parameters.keys() - self.partners.keys()
        self._rules = [rule for parameter in parameters.values() for rule in parameter.rules()]

    @property
    def example(self) -> dict[str, Any]:
        return {name: p.example for name, p in self.parameters.items() if not p.instead_of}

    def rules(self, given: Collection[str]) -> list[Rule]:
        """The rules that concern only the given parameters."""
        if len(given) == len(self.parameters):
            return self._rules
        return [rule for rule in self._rules if all(name in given for name in rule.names)]

    def tensors(self, given: Mapping[str, Any]) -> dict[str, Tensor]:
        """The parameters that are not None, as tensors."""
        tensors = {
            name: as_tensor(
                name, numbers, parameter.event_rank, copy_up_to=LARGEST_COPIED_PARAMETER
            )
            for name, parameter in self.parameters.items()
            if (numbers := given.get(name)) is not None
        }
        for first, second in self.alternatives:
            if (first in tensors) == (second in tensors):
                raise InvalidInput((), f"needs exactly one of {first} and {second}")
        if not self.required <= tensors.keys():
            raise InvalidInput((min(self.required - tensors.keys()),), "is required")
        return tensors
