"""The routes that list the families, the transforms and the settings in force."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from variate.composed.composition import Composition
from variate.core.declaration import Declaration
from variate.core.hints import family_hint
from variate.core.multivariate import Multivariate
from variate.distribution import Distribution
from variate.registry import (
    COMPOSITIONS,
    DISTRIBUTIONS,
    FAMILIES,
    MULTIVARIATE_FAMILIES,
    TRANSFORMS,
    family_name,
)
from variate.runtime.backends.selection import Choice, device_name, in_use
from variate.runtime.pool import threads
from variate.service.problems import problem
from variate.service.schema.openapi import SERVICE_TAG
from variate.service.schema.operations import OPERATIONS
from variate.service.settings import Limits, Settings
from variate.version import __version__


class ParameterEntry(BaseModel):
    name: str
    description: str
    constraint: str
    required: bool = Field(description="false if it may be left out, or another may replace it.")
    differentiable: bool
    example: float | list[Any]
    event_rank: int = Field(description="0 for a number, 1 for a vector, 2 for a matrix.")
    above: str | None = Field(description="A parameter that this one must exceed.")
    at_least: str | None = Field(description="A parameter that this one must not fall below.")
    at_most: str | None = Field(description="A parameter that this one must not exceed.")
    within: str | None = Field(description="A parameter that must exceed this one's magnitude.")
    between: list[str] | None = Field(description="Two parameters that this one must lie between.")
    instead_of: str | None = Field(description="A parameter that this one may replace.")


class FamilyEntry(BaseModel):
    family: str
    class_name: str = Field(description="Another name that `family` accepts.")
    summary: str
    parameters: list[ParameterEntry]
    support: str
    discrete: bool | None = Field(description="null where that depends on the parts.")
    periodic: bool = Field(description="Whether densities and fits take any angle, modulo 2π.")
    composed: bool = Field(description="Whether it is made of other distributions.")
    multivariate: bool = Field(description="Whether an outcome or a parameter is not one number.")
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


def add_catalogue(router: APIRouter, settings: Settings) -> None:
    async def get_info() -> Info:
        """The version, the backend, its device and the limits in force."""
        return Info(
            version=__version__,
            backend=in_use(),
            device=device_name(),
            threads=threads(),
            limits=Limits.model_validate(settings.model_dump()),
        )

    # Naming a default reply keeps FastAPI from listing a 422 that these routes never send.
    get = partial(
        router.get, tags=[SERVICE_TAG], responses={"default": {"description": "A problem."}}
    )
    get("/v1/distributions")(list_distributions)
    get("/v1/distributions/{family}", response_model=FamilyEntry)(get_distribution)
    get("/v1/info")(get_info)


async def list_distributions() -> Catalogue:
    """Every family, with its parameters, its support and its operations."""
    transforms = [
        TransformEntry(type=name, summary=kind.__doc__ or "", parameters=_listed(kind.declaration))
        for name, kind in TRANSFORMS.items()
    ]
    names = [*sorted(FAMILIES), *sorted(MULTIVARIATE_FAMILIES), *sorted(COMPOSITIONS)]
    return Catalogue(
        distributions=[_entry(DISTRIBUTIONS[name]) for name in names], transforms=transforms
    )


async def get_distribution(
    family: Annotated[str, Path(openapi_examples={"pareto": {"value": "pareto"}})],
) -> FamilyEntry | Response:
    """One family, with its parameters, its support and its operations."""
    if (found := DISTRIBUTIONS.get(family_name(family))) is None:
        hint = family_hint(family, [kind.declaration for kind in DISTRIBUTIONS.values()])
        return problem(404, f"There is no such family: {hint}")
    return _entry(found)


def _listed(declaration: Declaration) -> list[ParameterEntry]:
    return [
        ParameterEntry(
            name=name,
            description=parameter.description,
            constraint=parameter.constraint.name,
            required=name in declaration.required,
            differentiable=not parameter.constraint.integer,
            example=parameter.example,
            event_rank=parameter.event_rank,
            above=parameter.above,
            at_least=parameter.at_least,
            at_most=parameter.at_most,
            within=parameter.within,
            between=list(parameter.between) if parameter.between else None,
            instead_of=parameter.instead_of,
        )
        for name, parameter in declaration.parameters.items()
    ]


def _entry(family: type[Distribution]) -> FamilyEntry:
    composed, formulas = issubclass(family, Composition), family.formulas
    if issubclass(family, Composition):
        support, example = family.support_text, family.example
    else:
        support = getattr(formulas, "support_text", str(formulas.bounds))
        example = family.declaration.example
    return FamilyEntry(
        family=family.family,
        class_name=family.__name__,
        summary=family.summary(),
        parameters=_listed(family.declaration),
        support=support,
        discrete=None if composed else formulas.discrete,
        periodic=formulas.is_periodic,
        composed=composed,
        multivariate=issubclass(formulas, Multivariate),
        operations=[name for name in OPERATIONS if name in formulas.operations],
        example={"family": family.family, **example},
    )
