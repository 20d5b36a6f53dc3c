"""pydantic's findings, restated as faults that name the cause and echo no data."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from variate.core.hints import family_hint, field_hint, parameter_hint
from variate.runtime.errors import Fault, InvalidInput, shortened
from variate.service.schema.models import COMPONENT_FORM, DISTRIBUTION_FORMS, TRANSFORM_FORMS, Form

_MOST_FAULTS = 5
_DETAILS = {
    "missing": "is required",
    "too_short": "must not be empty",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
}
# The members of each union, by the field that tells them apart.
_UNIONS = {"family": DISTRIBUTION_FORMS, "type": TRANSFORM_FORMS}
_MEMBERS = DISTRIBUTION_FORMS | TRANSFORM_FORMS
_FAMILIES_OF_FORMS = {form: name for name, form in DISTRIBUTION_FORMS.items()}


def invalid_input(error: ValidationError, form: type[Form]) -> InvalidInput:
    findings = error.errors(include_url=False)[:_MOST_FAULTS]
    first, *others = (_fault(finding, form) for finding in findings)
    return InvalidInput(*first, others)


def _fault(finding: ErrorDetails, form: type[Form]) -> Fault:
    kind, place = finding["type"], finding["loc"]
    path: list[str | int] = []
    for position, key in enumerate(place):
        # pydantic puts the member of a union into the location, where the request has no such key.
        if key in _MEMBERS and 0 < position < len(place) - 1:
            form = _MEMBERS[key]
        else:
            form = COMPONENT_FORM if path[-1:] == ["components"] else form
            path.append(shortened(key) if isinstance(key, str) else key)

    if kind == "extra_forbidden":
        hint = _field_hint(str(path[-1]), form)
        return Fault(tuple(path), f"is not a field here: {hint}")
    if kind.startswith("union_tag"):
        tag = finding["ctx"]["discriminator"].strip("'")
        is_absent = kind == "union_tag_not_found"
        return Fault((*path, tag), "is required" if is_absent else _unknown(tag, finding["input"]))
    detail = _DETAILS.get(kind) or finding["msg"].replace("Input should", "must")
    return Fault(tuple(path), detail if path else f"The request {detail}")


def _unknown(tag: str, node: dict[str, Any]) -> str:
    name, what = node[tag], "a family" if tag == "family" else "a transform"
    if not isinstance(name, str):
        return f"must be the name of {what}"
    return f"is {shortened(name)!r}, which is not {what}: {family_hint(name, _UNIONS[tag])}"


def _field_hint(name: str, form: type[Form]) -> str:
    if family := _FAMILIES_OF_FORMS.get(form):
        return parameter_hint(name, [key for key in form.model_fields if key != "family"], family)
    return field_hint(name, form.model_fields)
