"""Adds the operations to the OpenAPI schema."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from variate.service.codecs.media import ARROW_FILE, ARROW_STREAM, JSON
from variate.service.problems import PROBLEM_JSON, Problem
from variate.service.schema.endpoints import ROUTES, Route
from variate.service.schema.models import AnyDistribution
from variate.service.schema.tensor_schemas import Number, Tensor

DESCRIPTION = """\
Draws, densities, CDFs, quantiles, statistics and their exact gradients, for batches of
probability distributions.

A **tensor** is a number or a rectangular nested list, and all tensors of a request broadcast by
NumPy's rules. `"Infinity"`, `"-Infinity"` and `"NaN"` are strings, and `null` is a missing value.
Large inputs and results are quickest as **Arrow** tables.

Draws are not for cryptography or differential privacy.
"""

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_REQUEST_PARAMETER = {
    "name": "request",
    "in": "query",
    "description": "With an Arrow body only: the JSON request. A tensor that it leaves out is the "
    "column of that name. It may also stand under `request` in the table's schema metadata.",
    "schema": {"type": "string"},
}
_PROBLEMS = {
    "400": "The body is not whole JSON or whole Arrow.",
    "401": "API keys are set, and the request has none of them.",
    "413": "The request is past a limit of size or cost.",
    "422": "The request makes no sense.",
    "503": "There is no room now. Retry after the seconds in Retry-After.",
    "504": "The computation met its deadline.",
    "default": "Any other problem.",
}


class Shaped(BaseModel):
    shape: list[int]


class Result(Shaped):
    result: Tensor


class GradientResult(Result):
    gradient: dict[str, Tensor] = Field(description="The derivative in each input, by its path.")


class SampleResult(Result):
    seed: int


class SampleGradientResult(GradientResult):
    seed: int


class Results(Shaped):
    results: dict[str, Tensor]


class LikelihoodResult(Result):
    n: Tensor = Field(description="The sum of the weights of the rows that were used.")
    n_missing: Tensor = Field(description="How many rows had no value.")


class LikelihoodGradientResult(LikelihoodResult):
    gradient: dict[str, Tensor] = Field(
        description="The derivative of the sum of `result`, in the shape of each input."
    )


class FitResult(BaseModel):
    distribution: AnyDistribution = Field(description="Ready for the next request.")
    standard_error: dict[str, Number | None] = Field(description="null on the edge of the data.")
    covariance: dict[str, dict[str, Number | None]]
    log_likelihood: Number
    aic: Number
    n: Number = Field(description="The sum of the weights of the rows that were used.")
    n_missing: int = Field(description="How many rows had no value.")


def with_operations(schema: dict[str, Any]) -> dict[str, Any]:
    """FastAPI's schema of its own routes, completed."""
    models: set[type[BaseModel]] = {Problem}
    models.update(*((route.form, _reply_model(route)) for route in ROUTES.values()))
    _, definitions = models_json_schema(
        [(model, "validation") for model in sorted(models, key=lambda m: m.__name__)],
        ref_template="#/components/schemas/{model}",
    )
    schema["components"]["schemas"] |= definitions["$defs"]
    for model in schema["components"]["schemas"].values():
        _suit_generators(model.get("properties", {}))
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    operations = {path: {"post": _operation(route)} for path, route in ROUTES.items()}
    return schema | {"paths": operations | schema["paths"]}


def problem_reply(description: str) -> dict[str, Any]:
    return {"description": description, "content": {PROBLEM_JSON: _schema_of(Problem)}}


def _suit_generators(properties: dict[str, Any]) -> None:
    for field in properties.values():
        # They would name a type after each title, and the titles are not unique.
        field.pop("title", None)
        # So that `Pareto(scale=1, alpha=2)` need not be told its family.
        if "const" in field:
            field["default"] = field["const"]


def _operation(route: Route) -> dict[str, Any]:
    operation = route.operation
    request = {JSON: _schema_of(route.form) | {"example": route.example}}
    reply = {JSON: _schema_of(_reply_model(route))}
    reply |= {} if operation.sum_limit else {ARROW_STREAM: _BINARY}
    summary = operation.description.partition("\n")[0]
    return {
        "operationId": operation.name + "_gradient" * route.is_gradient,
        "tags": [operation.group],
        "summary": f"{operation.name} with its exact derivatives."
        if route.is_gradient
        else summary,
        "description": operation.description,
        # A key is needed only where the server has some.
        "security": [{}, {"key": []}],
        "parameters": [_REQUEST_PARAMETER],
        "requestBody": {
            "required": True,
            "content": request | {ARROW_STREAM: _BINARY, ARROW_FILE: _BINARY},
        },
        "responses": {
            "200": {"description": "The result.", "content": reply},
            **{status: problem_reply(text) for status, text in _PROBLEMS.items()},
        },
    }


def _reply_model(route: Route) -> type[BaseModel]:
    if route.operation.name == "fit":
        return FitResult
    if route.operation.sum_limit:
        return LikelihoodGradientResult if route.is_gradient else LikelihoodResult
    if route.operation.has_many_results:
        return Results
    if "seed" in route.operation.echoes:
        return SampleGradientResult if route.is_gradient else SampleResult
    return GradientResult if route.is_gradient else Result


def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}
