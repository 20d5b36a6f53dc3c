"""Assembles the ASGI application."""

import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from app import __version__
from app.api import catalogue, openapi, pages
from app.api.allocator import reuse_freed_memory
from app.api.operations import Operations
from app.api.problems import Refusal, problem, problem_for
from app.api.routes import ROUTES
from app.runtime.errors import suggestion
from app.runtime.pool import available_cores, set_threads
from app.settings import Settings


class Service(FastAPI):
    """Finds an operation by one look-up, ahead of FastAPI's middleware and its routes."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            title="Variate",
            version=__version__,
            description=openapi.DESCRIPTION,
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers={Refusal: _refused, HTTPException: _no_such_route},
            responses={"default": openapi.problem_reply("A problem.")},
            # Its spans would record the query, and that holds the caller's request.
            telemetry={"exclude": lambda scope: True},
        )
        self.settings = settings
        self._operations = Operations(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = ROUTES.get(scope.get("path", "").removeprefix(scope.get("root_path", "")))
        if route and scope["type"] == "http":
            return await self._operations.answer(route, scope, receive, send)
        return await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.with_operations(super().openapi())
        return self.openapi_schema


def create_app(settings: Settings) -> Service:
    reuse_freed_memory()
    set_threads(settings.threads or max(available_cores() // settings.workers, 1))
    logging.getLogger("uvicorn.access").addFilter(_drop_query)
    app = Service(settings)
    app.include_router(catalogue.router)
    pages.add_pages(app)
    return app


async def _refused(request: Request, refusal: Exception) -> Response:
    return problem_for(refusal)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    if error.status_code != 404:
        return problem(error.status_code, error.detail, headers=error.headers)
    paths = [*ROUTES, "/v1/distributions", "/v1/info", "/health/live", "/health/ready", "/docs"]
    return problem(404, f"There is no such path: {suggestion(request.scope['path'], paths)}")


def _drop_query(record: logging.LogRecord) -> bool:
    """Keeps the `request` parameter out of uvicorn's access log, however the app was started."""
    if isinstance(record.args, tuple):
        record.args = tuple(x.partition("?")[0] if isinstance(x, str) else x for x in record.args)
    return True
