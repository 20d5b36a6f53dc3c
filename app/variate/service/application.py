"""Assembles the ASGI application."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from variate import __version__, set_backend
from variate.core.hints import path_hint
from variate.runtime.pool import available_cores, set_threads
from variate.service.observability.metrics import Metrics
from variate.service.observability.recorder import Journal
from variate.service.problems import Refusal, problem, problem_for
from variate.service.routes import catalogue, health, pages
from variate.service.routes.operations import Operations
from variate.service.scheduling.memory import PROCESS_BYTES
from variate.service.scheduling.work import Workshop
from variate.service.schema import openapi
from variate.service.schema.endpoints import ROUTES
from variate.service.settings import Settings
from variate.service.transport.allocator import keep_resident_within, reuse_freed_memory
from variate.service.transport.protocol import STALL_SECONDS
from variate.service.transport.request_io import Channel

# How long the event loop may have to wait for a thread that holds the GIL.
_SWITCH_SECONDS = 0.001


class Service(FastAPI):
    """Finds an operation by one look-up, ahead of FastAPI's middleware and its routes."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            title="Variate",
            version=__version__,
            description=openapi.DESCRIPTION,
            lifespan=Service._lifespan,
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers={Refusal: _refused, HTTPException: _no_such_route},
            responses={"default": openapi.problem_reply("A problem.")},
            # Its spans would record the query, and that holds the caller's request.
            telemetry={"exclude": lambda scope: True},
        )
        self.settings = settings
        workshop = Workshop(settings)
        self._admission = workshop.admission
        self.journal = Journal(Metrics(workshop.admission))
        self._operations = Operations(workshop)
        self._entrance: ASGIApp = self._answer
        if settings.cors_origins:
            self._entrance = CORSMiddleware(
                self._answer,
                allow_origins=settings.cors_origins,
                allow_methods=["GET", "POST"],
                allow_headers=["Authorization", "X-Request-ID"],
                expose_headers=["Retry-After", "X-Request-ID"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        serve = self._entrance if scope["type"] == "http" else super().__call__
        await serve(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.with_operations(super().openapi())
        return self.openapi_schema

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, clock, journal = time.time(), time.perf_counter(), self.journal
        channel = Channel(scope, receive, send, self.settings)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        route = ROUTES.get(path)
        journal.in_progress += route is not None
        try:
            if route:
                await self._operations.answer(route, scope, channel)
            else:
                await super().__call__(scope, receive, channel.send)
        finally:
            journal.in_progress -= route is not None
            # The route's pattern, since any other path is the caller's text.
            label = path if route else getattr(scope.get("route"), "path", "other")
            status, seconds = channel.status or 500, time.perf_counter() - clock
            journal.visits.append(
                (began, channel.request_id, label, status, seconds, channel.elements)
            )

    @asynccontextmanager
    async def _lifespan(self) -> AsyncIterator[dict[str, Any]]:
        set_backend(self.settings.backend, gpu_from=self.settings.gpu_from)
        # A full collection over what start-up made would hold up every request for 70 ms.
        gc.freeze()
        trimming = asyncio.create_task(
            keep_resident_within(lambda: PROCESS_BYTES + self._admission.memory)
        )
        async with self.journal.kept(with_log=self.settings.access_log):
            yield {STALL_SECONDS: self.settings.stall_seconds}
        trimming.cancel()


def create_app(settings: Settings) -> Service:
    reuse_freed_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    set_threads(settings.threads or max(available_cores() // settings.workers, 1))
    logging.getLogger("uvicorn.access").addFilter(_drop_query)
    app = Service(settings)
    app.include_router(catalogue.router)
    app.include_router(health.router)
    pages.add_pages(app)
    return app


async def _refused(request: Request, refusal: Exception) -> Response:
    return problem_for(refusal)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    if error.status_code != 404:
        return problem(error.status_code, error.detail, headers=error.headers)
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    paths = [*ROUTES, "/v1/distributions", "/v1/info", "/health/live", "/health/ready", "/docs"]
    return problem(404, f"There is no such path: {path_hint(path, paths)}")


def _drop_query(record: logging.LogRecord) -> bool:
    """Keeps the `request` parameter out of uvicorn's access log, however the app was started."""
    if isinstance(record.args, tuple):
        record.args = tuple(x.partition("?")[0] if isinstance(x, str) else x for x in record.args)
    return True
