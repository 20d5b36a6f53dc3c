"""The application, for any ASGI server: `uvicorn variate.main:app`."""

from variate.service.application import create_app
from variate.service.schema.openapi import describe_operations
from variate.service.settings import Settings

__all__ = ["Settings", "app", "create_app", "describe_operations"]

app = create_app()
