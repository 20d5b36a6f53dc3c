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
        Literal["Infinity", "-Infinity", "NaN"], Field(description="Numbers that JSON lacks.")
    ],
)
Number = float | NonFinite
Tensor = _tensor_of(Number, "Tensor", "A number or a rectangular nested list. null is missing.")
Flags = _tensor_of(bool | int, "Flags", "A tensor of true or 1, and false or 0.")


@cache
def tensor_within(constraint: Constraint) -> Any:
    """The tensors that a parameter with this constraint may be."""
    if constraint.holds(inf):
        return Tensor
    # Every constraint's ends are 0, 1 or infinite.
    ends: dict[str, Any] = {}
    if not constraint.holds(-1.0):
        ends["ge" if constraint.holds(0.0) else "gt"] = 0
    if not constraint.holds(2.0):
        ends["le" if constraint.holds(1.0) else "lt"] = 1
    element: Any = Annotated[int if constraint.integer else float, Field(**ends)]
    name = constraint.name.title().replace("_", "") + "Tensor"
    return _tensor_of(element, name, f"A tensor. Each element {constraint.demand}.")
