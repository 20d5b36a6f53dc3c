"""Request models, made from the families' and the operations' declarations.

They check a request's structure. A tensor passes through unread, in a `Slot`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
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

from variate import (
    COMPOSITIONS,
    FAMILIES,
    TRANSFORMS,
    Component,
    Distribution,
    Mixture,
    Transformed,
    Truncated,
)
from variate.algorithms.evaluate import SEED_LIMIT
from variate.core.declaration import Parameter
from variate.service.schema.fields import CENSORED, Field, Kind
from variate.service.schema.tensor_schemas import Flags, Tensor, tensor_within

ABSENT: Any = object()
# Every kind of distribution by the name that a request gives as its `family`.
KINDS: dict[str, type[Distribution]] = {**FAMILIES, **COMPOSITIONS}
_NAMES_OF_CLASSES = {family.__name__: name for name, family in KINDS.items()}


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


class ComposedForm(DistributionForm):
    """A distribution that holds others."""


class TransformForm(Form):
    type: str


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
    description: str, schema: Any, *, required: bool, rival: str | None = None
) -> Any:
    slot = partial(Slot, required, rival)
    validator = PlainValidator(slot, json_schema_input_type=schema | Column)
    return Annotated[Any, validator], pydantic.Field(default_factory=slot, description=description)


def _form(name: str, base: type[Form], description: str, fields: dict[str, Any]) -> type[Form]:
    form = create_model(name, __base__=base, __doc__=description, __module__=__name__, **fields)
    defaults = {
        key: field.get_default(call_default_factory=True)
        for key, field in form.model_fields.items()
    }
    form.required_tensors = [
        key for key, slot in defaults.items() if isinstance(slot, Slot) and slot.required
    ]
    return form


def _parameter_fields(
    parameters: dict[str, Parameter], pairs: Iterable[tuple[str, str]] = ()
) -> dict[str, Any]:
    """Either of a pair may be left out, if the other is given."""
    rivals = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
    fields = {}
    for name, parameter in parameters.items():
        text = f"{parameter.description[0].upper()}{parameter.description[1:]}."
        text += "".join(f" It {rule.demand}." for rule in parameter.rules())
        schema = tensor_within(parameter.constraint)
        fields[name] = _tensor_field(
            text, schema, required=name not in rivals, rival=rivals.get(name)
        )
    return fields


def _family_form(family: type[Distribution], base: type[Form], /, **fields: Any) -> type[Form]:
    fields = {"family": (Literal[family.family], ...), **fields}
    return _form(family.__name__, base, family.summary(), fields)


def _transform_form(name: str) -> type[Form]:
    transform = TRANSFORMS[name]
    fields = {"type": (Literal[name], ...), **_parameter_fields(transform.parameters)}
    return _form(transform.__name__, TransformForm, transform.__doc__ or "", fields)


def _list_of(item: Any, description: str, least: int) -> Any:
    return list[item], pydantic.Field(description=description, min_length=least, fail_fast=True)


TRANSFORM_FORMS = {name: _transform_form(name) for name in TRANSFORMS}
_Transform: Any = TypeAliasType(
    "Transform",
    Annotated[Union[tuple(TRANSFORM_FORMS.values())], pydantic.Field(discriminator="type")],  # noqa: UP007
)
# The union of all distributions is made further down, of forms that refer to it.
_INNER = "AnyDistribution", pydantic.Field(description="Any distribution, composed or plain.")
COMPONENT_FORM = _form(
    "Component",
    Form,
    Component.__doc__ or "",
    {**_parameter_fields(Mixture.parameters), "distribution": _INNER},
)
_COMPOSED_FIELDS: dict[type[Distribution], dict[str, Any]] = {
    Truncated: {"base": _INNER, **_parameter_fields(Truncated.parameters, [("lower", "upper")])},
    Transformed: {
        "base": _INNER,
        "transforms": _list_of(_Transform, "The maps to apply, first to last.", least=0),
    },
    Mixture: {"components": _list_of(COMPONENT_FORM, "The distributions to choose from.", least=1)},
}
DISTRIBUTION_FORMS = {
    name: _family_form(kind, ComposedForm, **_COMPOSED_FIELDS[kind])
    if kind in _COMPOSED_FIELDS
    else _family_form(
        kind, DistributionForm, **_parameter_fields(kind.parameters, kind._alternatives)
    )
    for name, kind in KINDS.items()
}


_Counter = Annotated[int, pydantic.Field(ge=0, lt=SEED_LIMIT), BeforeValidator(_whole)]
AnyDistribution: Any = TypeAliasType(
    "Distribution",
    Annotated[
        Union[tuple(DISTRIBUTION_FORMS.values())],  # noqa: UP007
        pydantic.Field(discriminator="family"),
        BeforeValidator(_by_family_name),
    ],
)
_ANNOTATIONS: dict[Kind, Any] = {
    Kind.DISTRIBUTION: AnyDistribution,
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
        return _tensor_field(field.description, schema, required=field.default is None)
    default: Any = {} if field.default is None else {"default_factory": field.default}
    return _ANNOTATIONS[field.kind], pydantic.Field(description=field.description, **default)
