"""pydantic's findings, restated as faults that name the cause and echo no data."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from app.api.models import Form, family_form
from app.distributions import FAMILIES
from app.runtime.errors import Fault, InvalidInput, shortened, suggestion

_MOST_FAULTS = 5
_DETAILS = {
    "missing": "is required",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
}


def invalid_input(error: ValidationError, form: type[Form]) -> InvalidInput:
    findings = error.errors(include_url=False)[:_MOST_FAULTS]
    first, *others = (_fault(finding, form) for finding in findings)
    return InvalidInput(*first, others)


def _fault(finding: ErrorDetails, form: type[Form]) -> Fault:
    kind, place = finding["type"], finding["loc"]
    path: list[str | int] = []
    for position, key in enumerate(place):
        # pydantic puts the member of a union into the location, where the request has no such key.
        if key in FAMILIES and 0 < position < len(place) - 1:
            form = family_form(FAMILIES[key])
        else:
            path.append(shortened(key) if isinstance(key, str) else key)

    if kind == "extra_forbidden":
        hint = suggestion(str(path[-1]), form.model_fields)
        return Fault(tuple(path), f"is not a field here: {hint}")
    if kind == "union_tag_not_found":
        return Fault((*path, "family"), "is required")
    if kind == "union_tag_invalid":
        return Fault((*path, "family"), _unknown_family(finding["input"]["family"]))
    detail = _DETAILS.get(kind) or finding["msg"].replace("Input should", "must")
    return Fault(tuple(path), detail if path else f"The request {detail}")


def _unknown_family(name: Any) -> str:
    if not isinstance(name, str):
        return "must be the name of a family"
    return f"is {shortened(name)!r}, which is not a family: {suggestion(name.lower(), FAMILIES)}"
