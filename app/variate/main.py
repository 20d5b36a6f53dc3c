"""The application, for any ASGI server: `uvicorn variate.main:app`."""

from variate.service.application import create_app
from variate.service.settings import Settings

app = create_app(Settings())
