"""The probes and the metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from variate.runtime.backends import selection
from variate.service.observability.recorder import RequestRecorder
from variate.service.problems import problem
from variate.service.schema.openapi import SERVICE_TAG
from variate.service.transport.protocol import HttpProtocol


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def add_probes(router: APIRouter, recorder: RequestRecorder) -> None:
    @router.get("/health/live", tags=[SERVICE_TAG], response_model=Health)
    async def check_live() -> Health | Response:
        """Answers 503 only if the process must be restarted: under `cupy`, after a GPU fault."""
        if selection.gpu and selection.gpu.needs_restart:
            return problem(503, "The GPU has failed, and the process must be restarted")
        return Health()

    @router.get("/health/ready", tags=[SERVICE_TAG], response_model=Health)
    async def check_ready(request: Request) -> Health | Response:
        """Answers 503 once the process has been told to stop. Load alone never fails it."""
        if (protocol := HttpProtocol.of(request.scope)) and protocol.server_state.lame_duck:
            return problem(503, "The server is shutting down", headers={"Retry-After": "1"})
        return await check_live()

    @router.get("/metrics", tags=[SERVICE_TAG], response_class=PlainTextResponse)
    async def get_metrics() -> Response:
        """Prometheus metrics, summed over all workers."""
        return Response(await recorder.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
