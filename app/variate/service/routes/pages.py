"""The explorer and the interactive docs. They load only files from installed packages."""

from importlib.resources import files

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_EXPLORER_FOLDERS: list[str | tuple[str, str]] = [
    ("variate.service", "explorer"),
    ("plotly", "package_data"),
]
_EXPLORER_PAGE = (files("variate.service") / "explorer" / "index.html").read_bytes()
_DOCS_PAGE = (files("variate.service.routes") / "docs.html").read_bytes()


def add_docs(router: APIRouter) -> None:
    router.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))
    router.add_api_route("/docs", _docs, include_in_schema=False)


def add_explorer(router: APIRouter) -> None:
    router.mount("/explorer", StaticFiles(packages=_EXPLORER_FOLDERS))
    router.add_api_route("/", _explorer, include_in_schema=False)


async def _explorer() -> HTMLResponse:
    return HTMLResponse(_EXPLORER_PAGE)


async def _docs() -> HTMLResponse:
    return HTMLResponse(_DOCS_PAGE)
