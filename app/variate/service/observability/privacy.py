"""Keeps the query parameter `request` out of traces and access logs. It holds the caller's data."""

from urllib.parse import unquote_to_bytes

from opentelemetry import trace
from starlette.types import Scope

from variate.service.codecs.media import ARROW_FILE, ARROW_STREAM
from variate.service.schema.endpoints import ENDPOINTS

_KEY = "variate.query"
_OPERATION_PATHS = tuple(ENDPOINTS)
_ARROW_TYPES = ARROW_STREAM.encode(), ARROW_FILE.encode()
# Where OpenTelemetry's old and new conventions put a URL together with its query.
_URL_ATTRIBUTES = ("url.full", "http.url", "http.target")


def hide_request_parameter(scope: Scope) -> None:
    """Move the parameter out of the scope's query string, to where `hidden_query` finds it."""
    if not (scope["query_string"] and _is_meant_for_an_operation(scope)):
        return
    hidden: list[bytes] = []
    shown: list[bytes] = []
    for pair in scope["query_string"].split(b"&"):
        (hidden if unquote_to_bytes(pair.partition(b"=")[0]) == b"request" else shown).append(pair)
    if hidden:
        # In place, because the server writes its own access log from the same dict.
        scope[_KEY], scope["query_string"] = b"&".join(hidden), b"&".join(shown)
        _remove_query_from_span()


def hidden_query(scope: Scope) -> bytes:
    query: bytes = scope.get(_KEY, b"")
    return query


def _is_meant_for_an_operation(scope: Scope) -> bool:
    """A table that is sent to a mistyped path counts. An application's other routes do not."""
    content_type = dict(scope["headers"]).get(b"content-type", b"").lower()
    return bool(scope["path"].endswith(_OPERATION_PATHS) or content_type.startswith(_ARROW_TYPES))


def _remove_query_from_span() -> None:
    """An application that includes or mounts ours has begun its span before we see the request."""
    span = trace.get_current_span()
    for name, value in dict(getattr(span, "attributes", None) or {}).items():
        if name == "url.query":
            span.set_attribute(name, "REDACTED")
        elif name in _URL_ATTRIBUTES:
            span.set_attribute(name, value.partition("?")[0])
