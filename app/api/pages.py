"""The pages for people. All that they load comes from installed packages."""

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles


def add_pages(app: FastAPI) -> None:
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)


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
