"""Every setting of the service. Each is read from the variable `VARIATE_<NAME>`."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from variate.runtime.backends.selection import GPU_FROM, Choice
from variate.runtime.errors import TooLarge
from variate.runtime.pool import available_cores


def _split(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if not (items := given.replace(",", " ").split()):
        raise ValueError("must list something, or be left unset")
    return items


class Limits(BaseModel):
    """The most that one request may ask for."""

    max_json_bytes: PositiveInt = Field(default=128 * 2**20, description="bytes in a JSON body")
    max_json_values: PositiveInt = Field(default=16_000_000, description="values in a JSON body")
    max_json_names: PositiveInt = Field(
        default=50_000, description="keys and other strings outside the tensors of a JSON body"
    )
    max_json_result: PositiveInt = Field(default=16_000_000, description="numbers in a JSON reply")
    max_arrow_bytes: PositiveInt = Field(
        default=2**30, description="bytes in an Arrow body, also once decompressed, and rows in it"
    )
    max_arrow_chunks: PositiveInt = Field(
        default=500_000, description="batches times columns in an Arrow body"
    )
    max_arrow_result: PositiveInt = Field(default=2**31, description="elements in an Arrow reply")
    max_likelihood_terms: PositiveInt = Field(
        default=2**31, description="parameter sets times rows in a log likelihood"
    )
    max_fit_rows: PositiveInt = Field(default=2**25, description="rows in a fit")
    max_rank: int = Field(default=8, ge=1, le=32, description="axes of a tensor")
    max_event_size: PositiveInt = Field(
        default=2**22, description="numbers in one vector or matrix"
    )
    max_cost_seconds: PositiveInt = Field(
        default=300, description="seconds of one core that a request is estimated to take"
    )
    deadline_seconds: PositiveFloat = Field(
        default=60, description="seconds that a request may wait for its computation"
    )
    max_nesting: int = Field(default=8, ge=1, le=32, description="compositions inside one another")
    max_components: PositiveInt = Field(
        default=256, description="plain families in one distribution, over all its mixtures"
    )
    max_transforms: PositiveInt = Field(default=32, description="transforms in one list")

    def check(self, setting: str, amount: float, what: str) -> None:
        if amount > (limit := getattr(self, setting)):
            raise TooLarge(what, limit, setting)


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="VARIATE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    app: str = Field(default="variate.main:app", description="the ASGI application to serve")
    host: str = Field(default="127.0.0.1", description="the address to listen on")
    port: int = Field(default=8000, ge=0, le=65535, description="the port to listen on")
    workers: PositiveInt = Field(default=1, description="server processes")
    threads: PositiveInt | None = Field(
        default=None,
        description="compute threads in each process; by default the cores divided by the workers",
    )
    backend: Choice = Field(default="auto", description="what computes: auto, numpy or cupy")
    gpu_from: PositiveInt = Field(
        default=GPU_FROM, description="the fewest elements for which auto turns to the GPU"
    )
    memory_bytes: PositiveInt | None = Field(
        default=None,
        description="memory for the requests of all workers; by default it fits the container",
    )
    queue_seconds: NonNegativeFloat = Field(default=2, description="how long to wait for room")
    stall_seconds: PositiveFloat = Field(
        default=30, description="how long a client may hold up a request or a reply"
    )
    keep_alive_seconds: PositiveInt = Field(
        default=75, description="how long an idle connection stays open"
    )
    max_connection_seconds: PositiveInt = Field(
        default=120, description="the age from which a connection's next reply is its last"
    )
    drain_seconds: NonNegativeInt = Field(
        default=1, description="how long to go on serving, though not ready, after SIGTERM"
    )
    grace_seconds: NonNegativeInt = Field(
        default=20, description="how long running requests then have to finish"
    )
    api_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = Field(
        default=[], description="keys, one of which every operation then needs"
    )
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_split)] = Field(
        default=[], description="origins whose pages may call the service"
    )
    access_log: bool = Field(default=True, description="whether to log a line for each request")

    @property
    def threads_per_worker(self) -> int:
        return self.threads or max(available_cores() // self.workers, 1)
