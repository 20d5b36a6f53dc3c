"""How the OpenAPI schema describes tensors."""

from functools import cache
from math import inf
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypeAliasType

from variate.core.constraints import Constraint


def _tensor_of(element: Any, name: str, description: str) -> Any:
    # Axes past the first are left untyped, as client generators fail on a recursive array.
    nested = element | list[element | list[Any] | None] | None
    return TypeAliasType(name, Annotated[nested, Field(description=description)])


NonFinite = TypeAliasType(
    "NonFinite",
    Annotated[
        Literal["Infinity", "-Infinity", "NaN"],
        Field(description="The numbers that JSON has no literal for."),
    ],
)
Number = float | NonFinite
Tensor = _tensor_of(Number, "Tensor", "A number or a rectangular nested list. null is missing.")
Values = _tensor_of(
    Number | bool, "Values", "A tensor. A discrete family takes true and false too."
)
Flags = _tensor_of(bool | int, "Flags", "A tensor of true or 1, and false or 0.")


@cache
def tensor_within(constraint: Constraint) -> Any:
    """The tensors that a parameter with this constraint may be."""
    if constraint.holds(inf):
        return Tensor
    # Every constraint's bounds are 0, 1 or infinite.
    bounds: dict[str, Any] = {}
    if constraint.holds(2.0) and not constraint.holds(1.0):
        bounds["gt"] = 1
    elif not constraint.holds(-1.0):
        bounds["ge" if constraint.holds(0.0) else "gt"] = 0
    if not constraint.holds(2.0):
        bounds["le" if constraint.holds(1.0) else "lt"] = 1
    # A count is a double too: a fit may write it as 10.0, which Go refuses for an integer.
    step = 1 if constraint.integer else None
    element: Any = Annotated[float, Field(multiple_of=step, **bounds)]
    name = constraint.name.title().replace("_", "") + "Tensor"
    return _tensor_of(element, name, f"A tensor. Each element {constraint.demand}.")
