"""What the service offers, and whether it is well."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, Field

from app import __version__
from app.api.models import family_name
from app.api.problems import Refusal
from app.distributions import FAMILIES, Distribution
from app.operations.table import OPERATIONS
from app.runtime.errors import suggestion
from app.runtime.pool import threads
from app.settings import Limits

router = APIRouter(tags=["Service"])


class ParameterEntry(BaseModel):
    name: str
    description: str
    constraint: str
    differentiable: bool
    example: float
    above: str | None = Field(description="A parameter that this one must exceed.")
    instead_of: str | None = Field(description="A parameter that this one may replace.")


class FamilyEntry(BaseModel):
    family: str
    class_name: str = Field(description="A name that the family also answers to.")
    summary: str
    parameters: list[ParameterEntry]
    support: str
    discrete: bool
    operations: list[str]


class Catalogue(BaseModel):
    distributions: list[FamilyEntry]


class Info(BaseModel):
    version: str
    backend: str
    threads: int
    limits: Limits


@router.get("/v1/distributions")
async def list_distributions() -> Catalogue:
    """Every family, with its parameters, its support and its operations."""
    return Catalogue(distributions=[_entry(FAMILIES[name]) for name in sorted(FAMILIES)])


@router.get("/v1/distributions/{family}")
async def get_distribution(
    family: Annotated[str, Path(openapi_examples={"pareto": {"value": "pareto"}})],
) -> FamilyEntry:
    """One family, with its parameters, its support and its operations."""
    if (found := FAMILIES.get(family_name(family))) is None:
        raise Refusal(404, f"There is no such family: {suggestion(family.lower(), FAMILIES)}")
    return _entry(found)


@router.get("/v1/info")
async def get_info(request: Request) -> Info:
    """The version, the backend and the limits in force."""
    limits = Limits.model_validate(request.app.settings.model_dump())
    return Info(version=__version__, backend="numpy", threads=threads(), limits=limits)


def _entry(family: type[Distribution]) -> FamilyEntry:
    parameters = [
        ParameterEntry(
            name=name,
            description=parameter.description,
            constraint=parameter.constraint.name,
            differentiable=not parameter.constraint.integer,
            example=parameter.example,
            above=parameter.above,
            instead_of=parameter.instead_of,
        )
        for name, parameter in family.parameters.items()
    ]
    return FamilyEntry(
        family=family.family,
        class_name=family.__name__,
        summary=family.summary(),
        parameters=parameters,
        support=str(family.bounds),
        discrete=family.discrete,
        operations=list(OPERATIONS),
    )
