"""The probes and the metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from variate.service.problems import Refusal
from variate.service.transport.protocol import Wire

router = APIRouter(tags=["Service"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def check_live() -> Health:
    """Answers as long as the process runs."""
    return Health()


@router.get("/health/ready")
async def check_ready(request: Request) -> Health:
    """Answers 503 once the process has been told to stop. Load alone never fails it."""
    if (wire := Wire.of(request.scope)) and wire.server_state.lame_duck:
        raise Refusal(503, "The server is shutting down", {"Retry-After": "1"})
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics, summed over all workers."""
    return Response(await request.app.journal.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
