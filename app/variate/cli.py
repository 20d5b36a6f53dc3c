"""The `variate` command."""

import argparse
import json
import logging
import os
import sys
import tempfile
from contextlib import ExitStack
from typing import Any

import uvicorn
from pydantic import ValidationError
from uvicorn.config import STARTUP_FAILURE
from uvicorn.importer import import_from_string

from variate.backend_selection import NoGpu, set_backend
from variate.numerics.jit.native import NoExecutableMemory, require_executable_memory
from variate.service.observability import logs
from variate.service.process import end_with_supervisor, tune_process
from variate.service.settings import Settings
from variate.version import __version__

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
    try:
        require_executable_memory()
        if settings.backend == "cupy":
            set_backend("cupy")
    except (NoExecutableMemory, NoGpu) as error:
        # The lifespan would find the same, but uvicorn reports its errors with a traceback.
        logging.getLogger("variate").error(" ".join(str(error).split()))
        sys.exit(STARTUP_FAILURE)
    if not settings.app.startswith("variate."):
        # As uvicorn does, so that a project's own module is found.
        sys.path.insert(0, os.getcwd())
    app = import_from_string(settings.app)
    tune_process()
    return app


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
    with ExitStack() as stack:
        if settings.workers > 1:
            # The workers share their metrics through this directory, which must start empty.
            shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="variate-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        _run_uvicorn(settings)


def _run_uvicorn(settings: Settings) -> None:
    uvicorn.run(
        "variate.cli:load_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http="variate.service.transport.protocol:HttpProtocol",
        ws="none",
        log_config=logs.CONFIG,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=settings.keep_alive_seconds,
        limit_connection_max_age=settings.max_connection_seconds,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.grace_seconds,
    )


def _openapi(settings: Settings) -> None:
    # Imported here because `--help` and the workers' supervisor do not need the application.
    from variate.main import app

    print(json.dumps(app.openapi(), indent=2))
