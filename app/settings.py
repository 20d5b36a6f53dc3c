"""Every setting of the service. Each is read from the variable `VARIATE_<NAME>`."""

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.runtime.errors import TooLarge


class Limits(BaseModel):
    """The most that one request may ask for."""

    max_json_bytes: PositiveInt = Field(default=128 * 2**20, description="bytes in a JSON body")
    max_json_values: PositiveInt = Field(default=16_000_000, description="values in a JSON body")
    max_json_result: PositiveInt = Field(default=16_000_000, description="numbers in a JSON reply")
    max_arrow_bytes: PositiveInt = Field(
        default=2**30, description="bytes in an Arrow body, also once decompressed, and rows in it"
    )
    max_arrow_chunks: PositiveInt = Field(
        default=500_000, description="batches times columns in an Arrow body"
    )
    max_arrow_result: PositiveInt = Field(default=2**31, description="elements in an Arrow reply")
    max_rank: int = Field(default=8, ge=1, le=32, description="axes of a tensor")

    def check(self, setting: str, amount: int, what: str) -> None:
        if amount > (limit := getattr(self, setting)):
            raise TooLarge(what, limit, setting)


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="VARIATE_", env_ignore_empty=True)

    host: str = Field(default="127.0.0.1", description="the address to listen on")
    port: int = Field(default=8000, ge=0, le=65535, description="the port to listen on")
    workers: PositiveInt = Field(default=1, description="server processes")
    threads: PositiveInt | None = Field(
        default=None,
        description="compute threads in each process; by default the cores, shared out",
    )
    stall_seconds: PositiveFloat = Field(default=30, description="how long an upload may be silent")
