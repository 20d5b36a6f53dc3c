"""Finds an operation's route by one look-up, where the router would have nothing else to do."""

from collections.abc import Collection
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

# What dependencies would have added to a reply. Only a 204 starts with no header.
_NO_HEADERS = Response(status_code=204)


class DirectDispatch:
    """The innermost middleware, so every other one has run by now.

    FastAPI's routing and its handler take as long as a small request's own work. They are passed
    over for an operation that has no dependency and is not being traced.
    """

    def __init__(self, app: ASGIApp, router: APIRouter, handlers: Collection[Any]) -> None:
        self.app = app
        # Middleware is built for the first request, when the application has all its routes.
        first_by_path = {getattr(route, "path", ""): route for route in reversed(router.routes)}
        self._routes = {
            path: route
            for path, route in first_by_path.items()
            if isinstance(route, APIRoute) and route.endpoint in handlers
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._routes.get(scope["path"]) if scope.get("method") == "POST" else None
        if route is None or route.dependant.dependencies or scope.get("fastapi.telemetry"):
            return await self.app(scope, receive, send)
        scope["route"] = route
        response: Response = await route.endpoint(Request(scope, receive, send), _NO_HEADERS)
        return await response(scope, receive, send)
