"""The explorer and the interactive docs. They load only files from installed packages."""

from importlib.resources import files

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_EXPLORER_FOLDERS: list[str | tuple[str, str]] = [
    ("variate.service", "explorer"),
    ("plotly", "package_data"),
]
_EXPLORER_PAGE = (files("variate.service") / "explorer" / "index.html").read_bytes()
_DOCS_PAGE = (files("variate.service.routes") / "docs.html").read_bytes()


class _RevalidatedFiles(StaticFiles):
    """Files that a browser asks about each time, so that it never mixes two releases' modules."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def add_docs(router: APIRouter) -> None:
    router.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))
    router.add_api_route("/docs", _docs, include_in_schema=False)


def add_explorer(router: APIRouter) -> None:
    router.mount("/explorer", _RevalidatedFiles(packages=_EXPLORER_FOLDERS))
    router.add_api_route("/", _explorer, include_in_schema=False)


async def _explorer() -> HTMLResponse:
    return HTMLResponse(_EXPLORER_PAGE)


async def _docs() -> HTMLResponse:
    return HTMLResponse(_DOCS_PAGE)
