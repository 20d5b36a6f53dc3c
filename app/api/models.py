"""Request models, made from the families' and the operations' declarations.

They check a request's structure. A tensor passes through unread, in a `Slot`.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Literal, Union

import pydantic
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    WithJsonSchema,
    create_model,
)
from typing_extensions import TypeAliasType

from app.distributions import FAMILIES, Distribution
from app.distributions.jobs import SEED_LIMIT
from app.operations.fields import CENSORED, Field, Kind

ABSENT: Any = object()
_NAMES_OF_CLASSES = {family.__name__: name for name, family in FAMILIES.items()}

Tensor = TypeAliasType(  # type: ignore[misc]
    "Tensor",
    Annotated[
        float | Literal["Infinity", "-Infinity", "NaN"] | list["Tensor"] | None,  # type: ignore[misc]
        pydantic.Field(description="A number or a rectangular nested list. null is missing."),
    ],
)
Flags = TypeAliasType(  # type: ignore[misc]
    "Flags",
    Annotated[
        bool | Literal[0, 1] | list["Flags"] | None,  # type: ignore[misc]
        pydantic.Field(description="A tensor of true or 1, and false or 0."),
    ],
)


@dataclass(slots=True)
class Slot:
    """The place of a tensor in a request: what was sent for it, and then the tensor itself."""

    required: bool
    # The field that may be given instead of this one.
    rival: str | None
    sent: Any = ABSENT
    tensor: Any = None


def _mark_required(schema: dict[str, Any], model: type["Form"]) -> None:
    # To pydantic every tensor is optional, as a table's column may stand in for it.
    schema["required"] = [*schema.get("required", []), *model.required_tensors]


class Form(BaseModel):
    """An object in a request."""

    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra=_mark_required)

    required_tensors: ClassVar[list[str]] = []


class Column(Form):
    """A column of the table that is sent as the body."""

    column: str


class DistributionForm(Form):
    family: str


def _whole(number: Any) -> Any:
    return int(number) if type(number) is float and number.is_integer() else number


def _listed(items: Any) -> Any:
    return items if isinstance(items, list) else [items]


def _by_family_name(node: Any) -> Any:
    if isinstance(node, dict) and isinstance(name := node.get("family"), str):
        node["family"] = family_name(name)
    return node


def family_name(name: str) -> str:
    """The snake_case name for a family's class name. Any other name is left as it is."""
    return _NAMES_OF_CLASSES.get(name, name)


def _tensor_field(
    description: str, *, required: bool, rival: str | None = None, schema: Any = Tensor
) -> Any:
    slot = partial(Slot, required, rival)
    validator = PlainValidator(slot, json_schema_input_type=schema | Column)
    return Annotated[Any, validator], pydantic.Field(default_factory=slot, description=description)


def _form(name: str, base: type[Form], description: str, fields: dict[str, Any]) -> type[Form]:
    form = create_model(name, __base__=base, __doc__=description, **fields)
    defaults = {
        key: field.get_default(call_default_factory=True)
        for key, field in form.model_fields.items()
    }
    form.required_tensors = [
        key for key, slot in defaults.items() if isinstance(slot, Slot) and slot.required
    ]
    return form


@cache
def family_form(family: type[Distribution]) -> type[Form]:
    rivals = {a: b for pair in family._alternatives for a, b in (pair, pair[::-1])}
    fields = {"family": (Literal[family.family], ...)}
    for name, parameter in family.parameters.items():
        text = f"{parameter.description[0].upper()}{parameter.description[1:]}."
        text += "".join(f" It {rule.demand}." for rule in parameter.rules())
        fields[name] = _tensor_field(text, required=name not in rivals, rival=rivals.get(name))
    return _form(family.__name__, DistributionForm, family.summary(), fields)


_Counter = Annotated[int, pydantic.Field(ge=0, lt=SEED_LIMIT), BeforeValidator(_whole)]
_Distribution: Any = TypeAliasType(
    "Distribution",
    Annotated[
        Union[tuple(map(family_form, FAMILIES.values()))],  # noqa: UP007
        pydantic.Field(discriminator="family"),
        BeforeValidator(_by_family_name),
    ],
)
_ANNOTATIONS: dict[Kind, Any] = {
    Kind.DISTRIBUTION: _Distribution,
    Kind.COUNTER: _Counter,
    Kind.COUNTERS: Annotated[
        list[_Counter], pydantic.Field(fail_fast=True), BeforeValidator(_listed)
    ],
    Kind.NAMES: Annotated[list[str], pydantic.Field(fail_fast=True), BeforeValidator(_listed)],
    Kind.FLAG: bool,
    Kind.FAMILY: Annotated[
        str, AfterValidator(family_name), WithJsonSchema({"type": "string", "enum": [*FAMILIES]})
    ],
    Kind.NUMBERS_BY_NAME: dict[str, float | None],
}
_REQUESTS: dict[str, type[Form]] = {}


def request_form(name: str, fields: list[Field]) -> type[Form]:
    if name not in _REQUESTS:
        _REQUESTS[name] = _form(name, Form, "", {field.name: _field(field) for field in fields})
    return _REQUESTS[name]


def _field(field: Field) -> Any:
    if field.kind is Kind.TENSOR:
        schema = Flags if field is CENSORED else Tensor
        return _tensor_field(field.description, required=field.default is None, schema=schema)
    default: Any = {} if field.default is None else {"default_factory": field.default}
    return _ANNOTATIONS[field.kind], pydantic.Field(description=field.description, **default)
