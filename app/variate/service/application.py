"""Assembles the FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from variate.backend_selection import set_backend
from variate.core.hints import path_hint
from variate.numerics.jit.native import require_executable_memory
from variate.runtime.events import set_tile_memory
from variate.runtime.pool import set_threads
from variate.service.observability.metrics import Metrics
from variate.service.observability.record import RequestRecord
from variate.service.observability.recorder import RequestRecorder
from variate.service.problems import no_room, problem, problem_for
from variate.service.process import tune_process
from variate.service.routes.catalogue import add_catalogue
from variate.service.routes.dispatch import DirectDispatch
from variate.service.routes.health import add_probes
from variate.service.routes.operations import Operations
from variate.service.routes.pages import add_docs, add_explorer
from variate.service.routes.route import recorded_route
from variate.service.scheduling.memory import process_bytes
from variate.service.scheduling.work import Executors
from variate.service.schema.endpoints import ENDPOINTS
from variate.service.schema.openapi import DESCRIPTION, describe_operations
from variate.service.settings import Settings
from variate.service.transport.allocator import keep_resident_within
from variate.service.transport.protocol import STALL_SECONDS, HttpProtocol
from variate.version import __version__

_ERROR_STATUSES = {status for status in HTTPStatus if status >= 400}


class Service(FastAPI):
    """An ordinary FastAPI application, inside CORS and the request recorder.

    Those two are outermost, so that they also see the replies of any middleware that is added.
    """

    def __init__(self, settings: Settings, **options: Any) -> None:
        # Our page has fixed addresses, so FastAPI's own takes over if either is chosen.
        with_docs = options.keys().isdisjoint({"docs_url", "openapi_url"})
        defaults: dict[str, Any] = {
            "title": "Variate",
            "version": __version__,
            "description": DESCRIPTION,
            "docs_url": None if with_docs else "/docs",
            "redoc_url": None,
            "generate_unique_id_function": lambda route: route.name,
            # FastAPI's log events hold exceptions' messages, and those may quote a request.
            "telemetry": {"logs": False},
        }
        super().__init__(**defaults | options)
        self.settings = settings
        self._executors = Executors(settings)
        self._recorder = RequestRecorder(
            Metrics(self._executors.admission), with_log=settings.access_log
        )
        self._given_lifespan = self.router.lifespan_context
        self.router.lifespan_context = self._lifespan
        self.exception_handlers.update(
            {HTTPException: _as_problem} | options.get("exception_handlers", {})
        )
        self._add_routes(with_docs=with_docs)
        self._entrance: ASGIApp = partial(self._recorder.observe, self._until_shutdown)
        if settings.cors_origins:
            self._entrance = CORSMiddleware(
                self._entrance,
                allow_origins=settings.cors_origins,
                allow_methods=["GET", "POST"],
                allow_headers=["Authorization", "X-Request-ID"],
                expose_headers=["Retry-After", "X-Request-ID"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        serve = self._entrance if scope["type"] == "http" else super().__call__
        await serve(scope, receive, send)

    def _add_routes(self, *, with_docs: bool) -> None:
        self.router.route_class = recorded_route(self._recorder)
        operations = Operations(self._executors, self._recorder)
        operations.add_routes(self.router)
        handlers = set(operations.handlers.values())
        self.user_middleware.append(Middleware(DirectDispatch, self.router, handlers))
        add_catalogue(self.router, self.settings)
        add_probes(self.router, self._recorder)
        if with_docs:
            add_docs(self.router)
        add_explorer(self.router)
        self.router.route_class = APIRoute
        describe_operations(self)

    async def _until_shutdown(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answers 503 when the server cancels a request that has outlasted its grace period."""
        is_mounted = "router" in scope
        try:
            await super().__call__(scope, receive, send)
        except asyncio.CancelledError:
            if is_mounted:
                # Then it may be the outer application's own timeout, which is for it to answer.
                raise
            if not (record := RequestRecord.of(scope)).status:
                return await problem_for(no_room())(scope, receive, send)
            record.status = no_room().status
            if protocol := HttpProtocol.of(scope):
                protocol.break_off()

    @asynccontextmanager
    async def _lifespan(self, app: Any) -> AsyncIterator[dict[str, Any]]:
        """`app` is the application being served: this one, or one that includes its router."""
        require_executable_memory()
        set_threads(self.settings.threads_per_worker)
        set_backend(self.settings.backend, gpu_from=self.settings.gpu_from)
        async with AsyncExitStack() as stack:
            stack.callback(self._recorder.close)
            # The tiles of one job may take half the budget, which leaves room for its body.
            budget = self._executors.admission.memory_budget
            set_tile_memory(budget // (2 * self.settings.threads_per_worker))
            stack.callback(set_tile_memory, None)
            state = await stack.enter_async_context(self._given_lifespan(app))
            if app is self:
                stack.callback(tune_process())
                admission = self._executors.admission
                own = self._executors.memory_guard.process_bytes = process_bytes()
                trimming = keep_resident_within(lambda: own + admission.memory)
                stack.callback(asyncio.create_task(trimming).cancel)
            yield {**(state or {}), STALL_SECONDS: self.settings.stall_seconds}


def create_app(settings: Settings | None = None, **options: Any) -> Service:
    """The service. Settings come from the environment by default, and `options` are FastAPI's."""
    return Service(settings or Settings(), **options)


async def _as_problem(request: Request, error: HTTPException) -> Response:
    if error.status_code not in _ERROR_STATUSES:
        # An application's own code may raise a redirect, a 304 or a status of its own.
        return await http_exception_handler(request, error)
    route, detail = request.scope.get("route"), error.detail
    if error.status_code == 404 and not isinstance(route, APIRoute):
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        others = ["/v1/distributions", "/v1/info", "/health/live", "/health/ready", "/docs"]
        detail = f"There is no such path: {path_hint(path, [*ENDPOINTS, *others])}"
    elif error.status_code == 405 and isinstance(route, APIRoute):
        detail = f"{route.path} takes {' or '.join(route.methods or ())} only"
    return problem(error.status_code, detail, headers=error.headers)
