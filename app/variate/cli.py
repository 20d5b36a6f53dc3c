"""The `variate` command."""

import argparse
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from pydantic import ValidationError
from uvicorn.config import STARTUP_FAILURE
from uvicorn.importer import ImportFromStringError, import_from_string
from uvicorn.supervisors import Multiprocess

from variate.backend_selection import NoGpu, set_backend
from variate.numerics.jit.native import NoExecutableMemory, require_executable_memory
from variate.service.observability import logs
from variate.service.process import end_with_supervisor, tune_process
from variate.service.settings import Settings
from variate.version import __version__

_FACTORY = "variate.cli:load_app"
_EVENT_LOOP = "variate.service.transport.event_loop:EventLoop"
_SERVE_OPTIONS = ("host", "port", "workers", "app")


def main(argv: list[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    # Pass options through the environment, so that worker processes see them too.
    for name in _SERVE_OPTIONS:
        if (given := getattr(arguments, name, None)) is not None:
            os.environ[f"VARIATE_{name.upper()}"] = given
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit(
            "\n".join(f"VARIATE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        )
    arguments.command(settings)


def load_app() -> Any:
    """The application that each worker serves. The service owns this process, and so tunes it."""
    settings = Settings()
    end_with_supervisor()
    if not settings.app.startswith("variate."):
        # As uvicorn does, so that a project's own module is found.
        sys.path.insert(0, os.getcwd())
    with _failing_to_start():
        # The lifespan would find the same, but uvicorn reports its errors with a traceback.
        require_executable_memory()
        if settings.backend == "cupy":
            set_backend("cupy")
        app = import_from_string(settings.app)
    tune_process()
    return app


@contextmanager
def _failing_to_start() -> Iterator[None]:
    """Exit with the one status after which the supervisor does not start the worker again."""
    log = logging.getLogger("variate")
    try:
        yield
    except (NoExecutableMemory, NoGpu, ImportFromStringError) as error:
        log.error(" ".join(str(error).split()))
        sys.exit(STARTUP_FAILURE)
    except Exception as error:
        # There is no request yet for the message to quote.
        log.exception("The application could not be loaded: %s", error)
        sys.exit(STARTUP_FAILURE)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="variate", description="Probability distributions over HTTP."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    serve = commands.add_parser("serve", help="run the service")
    serve.set_defaults(command=_serve)
    for name in _SERVE_OPTIONS:
        field = Settings.model_fields[name]
        serve.add_argument(f"--{name}", help=f"{field.description} (default {field.default})")
    commands.add_parser("openapi", help="print the OpenAPI schema").set_defaults(command=_openapi)
    return parser


def _serve(settings: Settings) -> None:
    options: dict[str, Any] = {
        "factory": True,
        "host": settings.host,
        "port": settings.port,
        "workers": settings.workers,
        "loop": "asyncio" if sys.platform == "win32" else _EVENT_LOOP,
        "http": "variate.service.transport.protocol:HttpProtocol",
        "ws": "none",
        "log_config": logs.CONFIG,
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,
        "timeout_keep_alive": settings.keep_alive_seconds,
        "limit_connection_max_age": settings.max_connection_seconds,
        "timeout_lame_duck": settings.drain_seconds,
        "timeout_graceful_shutdown": settings.grace_seconds,
    }
    if settings.workers == 1:
        uvicorn.run(_FACTORY, **options)
    else:
        _supervise(uvicorn.Config(_FACTORY, **options))


def _supervise(config: uvicorn.Config) -> None:
    """`uvicorn.run` does the same, but reports success when its workers could not start."""
    with _failing_to_start():
        require_executable_memory()
    # The workers share their metrics through this directory, which must start empty.
    with tempfile.TemporaryDirectory(prefix="variate-") as shared:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        supervisor = Multiprocess(config, [config.bind_socket()])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)


def _openapi(settings: Settings) -> None:
    # Imported here because `--help` and the workers' supervisor do not need the application.
    from variate.main import app

    print(json.dumps(app.openapi(), indent=2))
