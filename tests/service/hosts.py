"""Applications that a user might build around the service. `variate serve --app` serves them."""

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from variate.service.application import create_app
from variate.service.schema.openapi import describe_operations
from variate.service.settings import Settings

_spans, _provider = InMemorySpanExporter(), TracerProvider()
_provider.add_span_processor(SimpleSpanProcessor(_spans))
TRACED = {"telemetry": {"tracer_provider": _provider}}


def service(**options):
    return create_app(Settings(access_log=False), **options)


async def _guard(request, call_next):
    return await call_next(request) if "x-pass" in request.headers else Response(status_code=403)


async def _signed(request: Request):
    """As a check of a signature would, this reads the body before the operation does."""
    await request.body()
    if "x-pass" not in request.headers:
        raise HTTPException(403)


def _guarded(app):
    app.middleware("http")(_guard)
    app.add_middleware(GZipMiddleware)
    return app


def _including(dependencies=(), **options):
    host = FastAPI(**options)
    host.include_router(service().router, prefix="/stats", dependencies=dependencies)
    return host


def _mounting(**options):
    host = FastAPI(**options)
    host.mount("/stats", service())
    return host


def _instrumented(app):
    FastAPIInstrumentor.instrument_app(app, tracer_provider=_provider)
    return app


def _wrapped(app):
    async def outside(scope, receive, send):
        if scope["type"] == "http" and b"x-pass" not in dict(scope["headers"]):
            return await Response(status_code=403)(scope, receive, send)
        return await GZipMiddleware(app)({**scope}, receive, send)

    return outside


# Each application, by its name, with the prefix of the service's paths.
GUARDED = {
    "middleware": (_guarded(service()), ""),
    "wrapped": (_wrapped(service()), ""),
    "dependency": (service(dependencies=[Depends(_signed)]), ""),
    "included": (_including([Depends(_signed)]), "/stats"),
    "included_in_middleware": (_guarded(_including()), "/stats"),
    "mounted": (_guarded(_mounting()), "/stats"),
}
WITH_SPANS = {
    "traced": (service(**TRACED), ""),
    "traced_including": (_including(**TRACED), "/stats"),
    "traced_mounting": (_mounting(**TRACED), "/stats"),
    "instrumented": (_instrumented(service()), ""),
    "instrumented_including": (_instrumented(_including()), "/stats"),
    "instrumented_mounting": (_instrumented(_mounting()), "/stats"),
}
described = _including()
describe_operations(described)
HOSTS = GUARDED | WITH_SPANS | {"described": (described, "/stats")}


async def by_header(scope, receive, send):
    """Hands each request to the application that it names, so that one server has them all."""
    if scope["type"] != "http":
        return
    name = dict(scope["headers"]).get(b"x-app", b"").decode()
    if name in HOSTS:
        await HOSTS[name][0](scope, receive, send)
    else:
        text = "\n".join(span.to_json(indent=None) for span in _spans.get_finished_spans())
        _spans.clear()
        await Response(text)(scope, receive, send)
