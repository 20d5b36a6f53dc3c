"""What the service offers, and whether it is well."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, Field

from variate import COMPOSITIONS, FAMILIES, TRANSFORMS, Distribution, Mixture, __version__
from variate.composed.base import Composed
from variate.core.declaration import Parameter
from variate.core.hints import family_hint
from variate.runtime.backends.selection import Choice, device_name, in_use
from variate.runtime.pool import threads
from variate.service.problems import Refusal
from variate.service.schema.models import KINDS, family_name
from variate.service.schema.operations import OPERATIONS
from variate.service.settings import Limits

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
    discrete: bool | None = Field(description="null where that depends on the parts.")
    composed: bool = Field(description="Whether it is made of other distributions.")
    operations: list[str]
    example: dict[str, Any] = Field(description="A distribution of this family, as it is sent.")


class TransformEntry(BaseModel):
    type: str
    summary: str
    parameters: list[ParameterEntry]


class Catalogue(BaseModel):
    distributions: list[FamilyEntry]
    transforms: list[TransformEntry] = Field(description="What `transformed` can apply.")


class Info(BaseModel):
    version: str
    backend: Choice = Field(description="`auto` is NumPy, with the GPU for large work.")
    device: str = Field(description="The name of the GPU, or `cpu` if none is in use.")
    threads: int
    limits: Limits


@router.get("/v1/distributions")
async def list_distributions() -> Catalogue:
    """Every family, with its parameters, its support and its operations."""
    transforms = [
        TransformEntry(type=name, summary=kind.__doc__ or "", parameters=_listed(kind.parameters))
        for name, kind in TRANSFORMS.items()
    ]
    names = [*sorted(FAMILIES), *sorted(COMPOSITIONS)]
    return Catalogue(distributions=[_entry(KINDS[name]) for name in names], transforms=transforms)


@router.get("/v1/distributions/{family}")
async def get_distribution(
    family: Annotated[str, Path(openapi_examples={"pareto": {"value": "pareto"}})],
) -> FamilyEntry:
    """One family, with its parameters, its support and its operations."""
    if (found := KINDS.get(family_name(family))) is None:
        raise Refusal(404, f"There is no such family: {family_hint(family, KINDS)}")
    return _entry(found)


@router.get("/v1/info")
async def get_info(request: Request) -> Info:
    """The version, the backend, its device and the limits in force."""
    limits = Limits.model_validate(request.app.settings.model_dump())
    return Info(
        version=__version__,
        backend=in_use(),
        device=device_name(),
        threads=threads(),
        limits=limits,
    )


def _listed(parameters: dict[str, Parameter]) -> list[ParameterEntry]:
    return [
        ParameterEntry(
            name=name,
            description=parameter.description,
            constraint=parameter.constraint.name,
            differentiable=not parameter.constraint.integer,
            example=parameter.example,
            above=parameter.above,
            instead_of=parameter.instead_of,
        )
        for name, parameter in parameters.items()
    ]


def _entry(family: type[Distribution]) -> FamilyEntry:
    composed = issubclass(family, Composed)
    lacking = set()
    if issubclass(family, Composed):
        support, example = family.support_text, family.example
        lacking = {"fit", "mode"} if family is Mixture else {"fit"}
    else:
        support = str(family.bounds)
        example = {name: p.example for name, p in family.parameters.items() if not p.instead_of}
    return FamilyEntry(
        family=family.family,
        class_name=family.__name__,
        summary=family.summary(),
        parameters=_listed(family.parameters),
        support=support,
        discrete=None if composed else family.discrete,
        composed=composed,
        operations=[name for name in OPERATIONS if name not in lacking],
        example={"family": family.family, **example},
    )
