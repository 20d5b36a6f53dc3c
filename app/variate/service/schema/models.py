"""Request models, made from the families' and the operations' declarations.

They check a request's structure. A tensor passes through unread, in a `TensorField`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, ForwardRef, Literal, Union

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

from variate.algorithms.sample import SEED_LIMIT, Generator
from variate.composed.copula import Copula
from variate.composed.independent import Independent
from variate.composed.mixture import Component, Mixture
from variate.composed.transformed import Transformed
from variate.composed.truncated import Truncated
from variate.core.declaration import Declaration
from variate.distribution import Distribution
from variate.registry import DISTRIBUTIONS, FAMILIES, MULTIVARIATE_FAMILIES, TRANSFORMS, family_name
from variate.serialization import SPELLINGS
from variate.service.codecs.arrow_column import TimeUnit
from variate.service.codecs.arrow_reply import Dtype
from variate.service.schema.fields import Booleans, Field, FieldKind
from variate.service.schema.tensor_schemas import Flags, Number, Tensor, Values, tensor_within

ABSENT: Any = object()


@dataclass(slots=True)
class TensorField:
    """A tensor field of a request: the JSON that was sent, and later the tensor read from it."""

    required: bool
    # The fields that may be given instead of this one.
    partners: tuple[str, ...]
    event_rank: int
    booleans: Booleans
    sent: Any = ABSENT
    tensor: Any = None
    # How many of its last batch axes a composition makes event axes.
    taken_axes: int = 0


def _mark_required(schema: dict[str, Any], model: type["RequestModel"]) -> None:
    # To pydantic every tensor is optional, as a table's column may stand in for it.
    schema["required"] = [*schema.get("required", []), *model.required_tensors]


class RequestModel(BaseModel):
    """An object in a request."""

    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra=_mark_required)

    required_tensors: ClassVar[list[str]] = []


class Column(RequestModel):
    """A column of the table that is sent as the body. Give either `column` or `columns`."""

    column: str | None = None
    columns: list[str] | None = pydantic.Field(None, description="The entries of one vector.")
    unit: TimeUnit | None = pydantic.Field(None, description="The unit to read a duration in.")


class DistributionModel(RequestModel):
    family: str


class ComposedModel(DistributionModel):
    """A distribution that holds others."""


class TransformModel(RequestModel):
    type: str


def _as_int_if_whole(number: Any) -> Any:
    return int(number) if type(number) is float and number.is_integer() else number


def _as_float_if_spelled(number: Any) -> Any:
    return SPELLINGS.get(number, number) if isinstance(number, str) else number


def _as_list(items: Any) -> Any:
    return items if isinstance(items, list) else [items]


def _by_family_name(node: Any) -> Any:
    if isinstance(node, dict) and isinstance(name := node.get("family"), str):
        node["family"] = family_name(name)
    return node


def _tensor_field(
    description: str,
    schema: Any,
    *,
    required: bool,
    partners: tuple[str, ...] = (),
    event_rank: int = 0,
    booleans: Booleans = Booleans.NEVER,
) -> Any:
    tensor_field = partial(TensorField, required, partners, event_rank, booleans)
    validator = PlainValidator(tensor_field, json_schema_input_type=schema | Column)
    return Annotated[Any, validator], pydantic.Field(
        default_factory=tensor_field, description=description
    )


def _model(
    name: str, base: type[RequestModel], description: str, fields: dict[str, Any]
) -> type[RequestModel]:
    model = create_model(name, __base__=base, __doc__=description, __module__=__name__, **fields)
    defaults = {
        key: field.get_default(call_default_factory=True)
        for key, field in model.model_fields.items()
    }
    model.required_tensors = [
        key
        for key, tensor_field in defaults.items()
        if isinstance(tensor_field, TensorField) and tensor_field.required
    ]
    return model


def _partners(declaration: Declaration, name: str) -> tuple[str, ...]:
    forms = {key: p.instead_of or key for key, p in declaration.parameters.items()}
    others = (key for key in forms if key != name)
    return tuple(
        x for x in others if forms[x] == forms[name] or declaration.partners.get(x) == name
    )


def _parameter_fields(declaration: Declaration) -> dict[str, Any]:
    fields = {}
    for name, parameter in declaration.parameters.items():
        text = f"{parameter.description[0].upper()}{parameter.description[1:]}."
        text += "".join(f" It {rule.demand}." for rule in parameter.rules())
        schema = tensor_within(parameter.constraint)
        fields[name] = _tensor_field(
            text,
            schema,
            required=name in declaration.required,
            partners=_partners(declaration, name),
            event_rank=parameter.event_rank,
        )
    return fields


def _family_model(
    family: type[Distribution], base: type[RequestModel], /, **fields: Any
) -> type[RequestModel]:
    fields = {"family": (Literal[family.family], ...), **fields}
    return _model(family.__name__, base, family.summary(), fields)


def _transform_model(name: str) -> type[RequestModel]:
    transform = TRANSFORMS[name]
    fields = {"type": (Literal[name], ...), **_parameter_fields(transform.declaration)}
    return _model(transform.__name__, TransformModel, transform.__doc__ or "", fields)


def _list_of(item: Any, description: str, min_length: int) -> Any:
    return list[item], pydantic.Field(
        description=description, min_length=min_length, fail_fast=True
    )


TRANSFORM_MODELS = {name: _transform_model(name) for name in TRANSFORMS}
_Transform: Any = TypeAliasType(
    "Transform",
    Annotated[Union[tuple(TRANSFORM_MODELS.values())], pydantic.Field(discriminator="type")],  # noqa: UP007
)
# A forward reference: the union of all distributions includes the models that refer to it.
_INNER = "AnyDistribution", pydantic.Field(description="Any distribution, composed or plain.")
COMPONENT_MODEL = _model(
    "Component",
    RequestModel,
    Component.__doc__ or "",
    {**_parameter_fields(Mixture.declaration), "distribution": _INNER},
)
_COMPOSED_FIELDS: dict[type[Distribution], dict[str, Any]] = {
    Truncated: {"base": _INNER, **_parameter_fields(Truncated.declaration)},
    Transformed: {
        "base": _INNER,
        "transforms": _list_of(_Transform, "The maps to apply, first to last.", min_length=0),
    },
    Independent: {"base": _INNER, **_parameter_fields(Independent.declaration)},
    Copula: {
        "marginals": _list_of(
            ForwardRef(_INNER[0]), "A continuous distribution for each variable.", min_length=1
        ),
        **_parameter_fields(Copula.declaration),
    },
    Mixture: {
        "components": _list_of(COMPONENT_MODEL, "The distributions to choose from.", min_length=1)
    },
}
DISTRIBUTION_MODELS = {
    name: _family_model(kind, ComposedModel, **_COMPOSED_FIELDS[kind])
    if kind in _COMPOSED_FIELDS
    else _family_model(kind, DistributionModel, **_parameter_fields(kind.declaration))
    for name, kind in DISTRIBUTIONS.items()
}


_FITTED = [
    k for k, x in (FAMILIES | MULTIVARIATE_FAMILIES).items() if "fit" in x.formulas.operations
]
_Counter = Annotated[int, pydantic.Field(ge=0, lt=SEED_LIMIT), BeforeValidator(_as_int_if_whole)]
AnyDistribution: Any = TypeAliasType(
    "Distribution",
    Annotated[
        Union[tuple(DISTRIBUTION_MODELS.values())],  # noqa: UP007
        pydantic.Field(discriminator="family"),
        BeforeValidator(_by_family_name),
    ],
)
_End = Annotated[
    float | None, BeforeValidator(_as_float_if_spelled, json_schema_input_type=Number | None)
]
_Range = Annotated[
    list[_End], pydantic.Field(fail_fast=True, json_schema_extra={"minItems": 2, "maxItems": 2})
]
_ANNOTATIONS: dict[FieldKind, Any] = {
    FieldKind.DISTRIBUTION: AnyDistribution,
    FieldKind.COUNTER: _Counter,
    FieldKind.COUNTERS: Annotated[
        list[_Counter], pydantic.Field(fail_fast=True), BeforeValidator(_as_list)
    ],
    FieldKind.NAMES: Annotated[
        list[str], pydantic.Field(fail_fast=True), BeforeValidator(_as_list)
    ],
    FieldKind.FLAG: bool,
    FieldKind.GENERATOR: TypeAliasType("Generator", Generator),
    FieldKind.DTYPE: TypeAliasType("Dtype", Dtype),
    FieldKind.FAMILY: Annotated[
        str, AfterValidator(family_name), WithJsonSchema({"type": "string", "enum": _FITTED})
    ],
    FieldKind.NUMBER: float,
    FieldKind.NUMBERS: Annotated[
        list[float], pydantic.Field(fail_fast=True), BeforeValidator(_as_list)
    ],
    FieldKind.TENSORS_BY_NAME: dict[str, _tensor_field("", Tensor, required=False)[0]],  # type: ignore[misc]
    FieldKind.RANGES_BY_NAME: dict[str, _Range | None],
}
_TENSOR_SCHEMAS = {Booleans.NEVER: Tensor, Booleans.IF_DISCRETE: Values, Booleans.ALWAYS: Flags}
_REQUESTS: dict[str, type[RequestModel]] = {}


def request_model(name: str, fields: list[Field]) -> type[RequestModel]:
    if name not in _REQUESTS:
        _REQUESTS[name] = _model(
            name, RequestModel, "", {field.name: _field(field) for field in fields}
        )
    return _REQUESTS[name]


def _field(field: Field) -> Any:
    if field.kind is FieldKind.TENSOR:
        schema, required = _TENSOR_SCHEMAS[field.booleans], field.default is None
        return _tensor_field(field.description, schema, required=required, booleans=field.booleans)
    default: Any = {} if field.default is None else {"default_factory": field.default}
    return _ANNOTATIONS[field.kind], pydantic.Field(description=field.description, **default)
