"""What is known of one request, from its head to the end of its reply."""

import re
import secrets
import time
from itertools import count

from starlette.types import Scope

_KEY = "variate.record"
_is_safe_id = re.compile(rb"[\w.:-]{1,64}").fullmatch
_FRESH_IDS = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count())


class RequestRecord:
    """It adds itself to the scope. Of the caller's text, it holds only a request id."""

    # The route's pattern, since any other path is the caller's text.
    route = "other"
    status = 0
    seconds = 0.0
    # How many results the request asked for.
    elements = 0

    def __init__(self, scope: Scope) -> None:
        self.began = time.time()
        self._clock = time.perf_counter()
        given = dict(scope["headers"]).get(b"x-request-id")
        self.id: bytes = given if given and _is_safe_id(given) else next(_FRESH_IDS)
        scope[_KEY] = self

    @staticmethod
    def exists(scope: Scope) -> bool:
        return _KEY in scope

    @staticmethod
    def of(scope: Scope) -> "RequestRecord":
        record: RequestRecord = scope[_KEY]
        return record

    def end(self, scope: Scope) -> None:
        self.seconds = time.perf_counter() - self._clock
        self.status = self.status or 500
        self.route = getattr(scope.get("route"), "path", self.route)
