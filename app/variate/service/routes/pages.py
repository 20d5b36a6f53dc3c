"""The pages for people. All that they load comes from installed packages."""

from importlib.resources import files

from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_EXPLORER_FOLDERS: list[str | tuple[str, str]] = [
    ("variate.service", "explorer"),
    ("plotly", "package_data"),
]
_EXPLORER_PAGE = (files("variate.service") / "explorer" / "index.html").read_bytes()


def add_pages(router: APIRouter) -> None:
    router.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))
    router.add_api_route("/docs", _docs, include_in_schema=False)
    router.mount("/explorer", StaticFiles(packages=_EXPLORER_FOLDERS))
    router.add_api_route("/", _explorer, include_in_schema=False)


async def _explorer() -> HTMLResponse:
    return HTMLResponse(_EXPLORER_PAGE)


async def _docs() -> HTMLResponse:
    # Relative links, so that the page works behind a proxy's prefix.
    return get_swagger_ui_html(
        title="Variate",
        openapi_url="openapi.json",
        swagger_js_url="docs/assets/swagger-ui-bundle.js",
        swagger_css_url="docs/assets/swagger-ui.css",
        swagger_favicon_url="docs/assets/favicon.png",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
