"""What a family declares about itself. Validation, the schema, the catalogue and tests follow."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from variate.core.constraints import Constraint
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.dual import primal
from variate.runtime.rules import Rule


@dataclass
class Parameter:
    """One parameter of a family.

    `above` names a parameter that this one must exceed. `instead_of` names one that it may
    replace: exactly one of the two is given, and the other is `None` in the formulas.
    """

    constraint: Constraint
    description: str
    example: float = field(kw_only=True)
    above: str | None = field(default=None, kw_only=True)
    instead_of: str | None = field(default=None, kw_only=True)
    name: str = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type) -> Array:
        # Formulas never come here: the block that they run on shadows this descriptor.
        if instance is None:
            return self
        tensor = instance._inputs.get(self.name)
        return None if tensor is None else tensor.to_numpy()

    def rules(self) -> list[Rule]:
        _, holds, demand, _, is_interval = self.constraint
        rules = [Rule((self.name,), holds, demand, is_interval)]
        if self.above:
            demand = f"must be greater than {self.above}"
            rules.append(Rule((self.name, self.above), np.greater, demand))
        return rules


class Bounds(NamedTuple):
    """The ends of a family's support: numbers, or the names of attributes that hold them.

    `text` describes ends that are neither numbers nor parameters.
    """

    lower: float | str = -inf
    upper: float | str = inf
    text: str = ""

    def __str__(self) -> str:
        opening = "(-∞" if self.lower == -inf else f"[{self.lower}"
        closing = "∞)" if self.upper == inf else f"{self.upper}]"
        return self.text or f"{opening}, {closing}"


class Support(NamedTuple):
    """Where a distribution has its mass, for each element of its batch. Finite ends belong."""

    lower: Array
    upper: Array
    integer: bool = False

    def contains(self, value: Array) -> Mask:
        x = primal(value)
        within = (x >= primal(self.lower)) & (x <= primal(self.upper)) & np.isfinite(x)
        return within & (x == np.floor(x)) if self.integer else within
