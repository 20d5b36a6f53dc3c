"""The HTTP service: everything that knows of FastAPI, pydantic or Arrow."""
