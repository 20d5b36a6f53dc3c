"""Every error, as an RFC 9457 problem."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus

import orjson
from pydantic import BaseModel, Field
from starlette.responses import Response

from variate.runtime.errors import Fault, InvalidInput, TooLarge, Unreadable

PROBLEM_JSON = "application/problem+json"

_MOST_FAULTS = 5
# Python 3.13 renamed these, and a reply should not depend on the version of Python.
_TITLES = {
    413: "Request Entity Too Large",
    414: "Request-URI Too Long",
    422: "Unprocessable Entity",
}


class InputError(BaseModel):
    pointer: str = Field(description="A JSON Pointer into the request.")
    detail: str


class Problem(BaseModel):
    """What went wrong, as RFC 9457 lays it out."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[InputError] = Field([], description="For bad input, the first few faults.")


class HttpError(Exception):
    """A request that is turned away for a reason of HTTP's own."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers


EXPECTED_ERRORS = (HttpError, InvalidInput, TooLarge, Unreadable)


def no_room() -> HttpError:
    return HttpError(503, "There is no room for this request now", {"Retry-After": "1"})


def problem_for(error: Exception) -> Response:
    """The reply to one of `EXPECTED_ERRORS`."""
    if isinstance(error, HttpError):
        return problem(error.status, str(error), headers=error.headers)
    if isinstance(error, InvalidInput):
        faults = error.faults[:_MOST_FAULTS]
        return problem(422, "; ".join(map(str, faults)), faults)
    return problem(413 if isinstance(error, TooLarge) else 400, str(error))


def problem(
    status: int, detail: str, faults: Iterable[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    if errors := [{"pointer": _pointer(fault), "detail": fault.detail} for fault in faults]:
        document["errors"] = errors
    return Response(orjson.dumps(document), status, headers, PROBLEM_JSON)


def _pointer(fault: Fault) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in fault.path)
