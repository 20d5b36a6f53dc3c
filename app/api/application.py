"""Assembles the ASGI application."""

import logging
from functools import cache

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from app import __version__
from app.api import catalogue, openapi
from app.api.operations import OperationsMiddleware
from app.api.problems import Refusal, problem, problem_for
from app.api.routes import ROUTES
from app.runtime.errors import suggestion
from app.runtime.pool import available_cores, set_threads
from app.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    set_threads(settings.threads or max(available_cores() // settings.workers, 1))
    logging.getLogger("uvicorn.access").addFilter(_drop_query)
    app = FastAPIOffline(
        title="Variate",
        version=__version__,
        description=openapi.DESCRIPTION,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={Refusal: _refused, HTTPException: _no_such_route},
        responses={"default": openapi.problem_reply("A problem.")},
        # Its spans would record the query, and that holds the caller's request.
        telemetry={"exclude": lambda scope: True},
    )
    app.state.settings = settings
    app.add_middleware(OperationsMiddleware, settings=settings)
    app.include_router(catalogue.router)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    own_schema = app.openapi
    app.openapi = cache(lambda: openapi.with_operations(own_schema()))  # type: ignore[method-assign]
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
