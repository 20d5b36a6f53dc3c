"""The class of the service's routes."""

import re
from collections.abc import Callable
from typing import Any

from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from variate.service.observability.record import RequestRecord
from variate.service.observability.recorder import RequestRecorder

_NO_MATCH: tuple[Match, Scope] = Match.NONE, {}


def recorded_route(recorder: RequestRecorder) -> type[APIRoute]:
    class RecordedRoute(APIRoute):
        """Records its own requests where our application does not: when another one includes it."""

        def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
            def operation_id(route: APIRoute) -> str:
                # An application may include two services, and their ids must then differ.
                return "_".join([*re.findall(r"\w+", route.path.removesuffix(path)), route.name])

            options["generate_unique_id_function"] = operation_id
            super().__init__(path, endpoint, **options)

        def matches(self, scope: Scope) -> tuple[Match, Scope]:
            # The router asks some fifty routes in turn, and this is quicker than their patterns.
            if self.param_convertors or scope["path"].endswith(self.path):
                return super().matches(scope)
            return _NO_MATCH

        async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
            if RequestRecord.exists(scope):
                await super().handle(scope, receive, send)
            else:
                await recorder.observe(super().handle, scope, receive, send)

    return RecordedRoute
