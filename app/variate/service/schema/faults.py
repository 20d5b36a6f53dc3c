"""pydantic's errors, restated as faults that name the cause and quote no data."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from variate.core.hints import field_hint, parameter_hint
from variate.registry import DISTRIBUTIONS, TRANSFORMS, unknown_name
from variate.runtime.errors import Fault, InvalidInput, shortened
from variate.service.schema.models import (
    COMPONENT_MODEL,
    DISTRIBUTION_MODELS,
    TRANSFORM_MODELS,
    RequestModel,
)

_MAX_FAULTS = 5
_DETAILS = {
    "missing": "is required",
    "too_short": "must not be empty",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
}
_MEMBERS = DISTRIBUTION_MODELS | TRANSFORM_MODELS
_FAMILIES_OF_MODELS = {model: name for name, model in DISTRIBUTION_MODELS.items()}


def invalid_input(error: ValidationError, model: type[RequestModel]) -> InvalidInput:
    problems = error.errors(include_url=False)[:_MAX_FAULTS]
    first, *others = (_fault(problem, model) for problem in problems)
    return InvalidInput(*first, others)


def _fault(problem: ErrorDetails, model: type[RequestModel]) -> Fault:
    kind, place = problem["type"], problem["loc"]
    path: list[str | int] = []
    for position, key in enumerate(place):
        # pydantic puts the member of a union into the location, where the request has no such key.
        if key in _MEMBERS and 0 < position < len(place) - 1:
            model = _MEMBERS[key]
        else:
            model = COMPONENT_MODEL if path[-1:] == ["components"] else model
            path.append(shortened(key) if isinstance(key, str) else key)

    if kind == "extra_forbidden":
        hint = _field_hint(str(path[-1]), model)
        return Fault(tuple(path), f"is not a field here: {hint}")
    if kind.startswith("union_tag"):
        tag = problem["ctx"]["discriminator"].strip("'")
        is_absent = kind == "union_tag_not_found"
        return Fault((*path, tag), "is required" if is_absent else _unknown(tag, problem["input"]))
    detail = _DETAILS.get(kind) or problem["msg"].replace("Input should", "must")
    return Fault(tuple(path), detail if path else f"The request {detail}")


def _unknown(tag: str, node: dict[str, Any]) -> str:
    if tag == "family":
        return unknown_name(node[tag], "a family", DISTRIBUTIONS)
    return unknown_name(node[tag], "a transform", TRANSFORMS)


def _field_hint(name: str, model: type[RequestModel]) -> str:
    if family := _FAMILIES_OF_MODELS.get(model):
        return parameter_hint(
            name,
            [key for key in model.model_fields if key != "family"],
            DISTRIBUTIONS[family].declaration,
        )
    return field_hint(name, model.model_fields)
