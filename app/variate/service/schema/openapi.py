"""Adds the operations to the OpenAPI schema."""

import json
import re
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from variate.service.codecs.media import ARROW_FILE, ARROW_STREAM, JSON
from variate.service.problems import PROBLEM_JSON, Problem
from variate.service.schema.endpoints import ENDPOINTS, Endpoint
from variate.service.schema.fields import GROUP_BY
from variate.service.schema.generators import PREFIX, shape_for_generators
from variate.service.schema.models import AnyDistribution
from variate.service.schema.tensor_schemas import Tensor

DESCRIPTION = """\
Draws, densities, CDFs, quantiles, statistics and their exact gradients, for batches of
probability distributions.

A **distribution** is a `family` and its parameters, such as
`{"family": "pareto", "scale": 1, "alpha": 5}`. `GET /v1/distributions` lists the families, with
their parameters, supports and operations.

A **tensor** is a number or a rectangular nested list, and all tensors of a request broadcast by
NumPy's rules. `"Infinity"`, `"-Infinity"` and `"NaN"` are strings, and `null` is a missing value.
Large inputs and results are quickest as **Arrow** tables.

Draws are not for cryptography or differential privacy.
"""

# The tag of the routes that are not operations.
SERVICE_TAG = "Service"
# Marks an operation that has yet to be given its types. Its value is the endpoint's path.
_UNTYPED = "x-variate-untyped"

_SchemaOf = Callable[[type[BaseModel]], dict[str, Any]]

_REFERENCE = re.compile(f'"{PREFIX}([^"]+)"')
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_REQUEST_PARAMETER = {
    "name": "request",
    "in": "query",
    "description": "With an Arrow body only: the JSON request. A tensor that it leaves out is the "
    "column of that name. It may also stand under `request` in the table's schema metadata.",
    "schema": {"type": "string"},
}
_PROBLEMS = {
    "400": "The body is not valid JSON or Arrow.",
    "401": "API keys are set, and the request has none of them.",
    "413": "The request is past a limit of size or cost.",
    "422": "The request can be read, but its content is invalid.",
    "503": "The server is at capacity. Retry after the seconds in Retry-After.",
    "504": "The computation ran past its deadline.",
    "default": "Any other problem.",
}


class Shaped(BaseModel):
    shape: list[int]


class Result(Shaped):
    result: Tensor


class GradientResult(Result):
    gradient: dict[str, Tensor] = Field(
        description="The derivative with respect to each input, by its path."
    )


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


class FitQuantiles(BaseModel):
    """Each has the levels along its last axis."""

    result: Tensor
    standard_error: Tensor
    lower: Tensor = Field(None, description="With `confidence`.")
    upper: Tensor = Field(None, description="With `confidence`.")


class FitError(BaseModel):
    index: list[int] = Field(description="The place of the data set in the batch.")
    detail: str


class FitResult(BaseModel):
    """For a batch of data sets, each number is a tensor of `shape`, null where there is no fit.

    With `group_by` the reply is a table instead: Arrow, or in JSON a list for each column.
    """

    distribution: AnyDistribution = Field(description="Ready for the next request.")
    standard_error: dict[str, Tensor] = Field(
        description="null for an estimate on a bound, or on the edge of the data."
    )
    covariance: dict[str, dict[str, Tensor]]
    log_likelihood: Tensor
    aic: Tensor
    bic: Tensor
    n: Tensor = Field(description="The sum of the weights of the rows that were used.")
    n_missing: Tensor = Field(description="How many rows had no value.")
    at_bound: list[Any] = Field(
        description="The paths of the estimates on a bound. A batch has a list for each fit."
    )
    interval: dict[str, Tensor] = Field(
        default_factory=dict, description="With `confidence`: each estimate's lower and upper end."
    )
    quantiles: FitQuantiles | None = None
    ks: Tensor = Field(None, description="With `diagnostics`.")
    anderson_darling: Tensor = Field(None, description="With `diagnostics`.")
    shape: list[int] = Field(default_factory=list, description="For a batch.")
    errors: list[FitError] = Field(
        default_factory=list, description="For a batch: why some data sets have no fit."
    )


def describe_operations(app: FastAPI) -> None:
    """Complete an application's OpenAPI schema with the types of the operations that it includes.

    The operations read their own bodies, so FastAPI cannot find those types by itself.
    """
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        if any(_UNTYPED in methods.get("post", ()) for methods in schema["paths"].values()):
            _add_types(schema)
        return schema

    app.openapi = openapi  # type: ignore[method-assign]


def outline(endpoint: Endpoint) -> dict[str, Any]:
    """A route's description without references, so that it is valid in any application's schema."""
    return _operation(endpoint, lambda model: {"schema": {"type": "object"}}) | {
        _UNTYPED: endpoint.path
    }


def _add_types(schema: dict[str, Any]) -> None:
    models: set[type[BaseModel]] = {Problem}
    models.update(*((endpoint.model, _reply_model(endpoint)) for endpoint in ENDPOINTS.values()))
    _, definitions = models_json_schema(
        [(model, "validation") for model in sorted(models, key=lambda m: m.__name__)],
        ref_template=PREFIX + "{model}",
    )
    components = schema.setdefault("components", {})
    types, existing = definitions["$defs"], components.setdefault("schemas", {})
    # The application may have a `Result` or a `Problem` of its own. Ours then gives way.
    names = {
        name: f"Variate{name}" for name in types if types[name] != existing.get(name, types[name])
    }
    existing |= {names.get(name, name): _renamed(node, names) for name, node in types.items()}

    def schema_of(model: type[BaseModel]) -> dict[str, Any]:
        return _renamed(_schema_of(model), names)

    components.setdefault("securitySchemes", {})["key"] = {"type": "http", "scheme": "bearer"}
    ours = []
    for methods in schema["paths"].values():
        operation = methods.get("post", {})
        if endpoint := ENDPOINTS.get(operation.pop(_UNTYPED, "")):
            typed = _operation(endpoint, schema_of)
            operation["requestBody"] = typed["requestBody"]
            operation["responses"] |= typed["responses"]
            # A key is needed only where the server has some.
            operation.setdefault("security", [{}, {"key": []}])
            ours.append(operation)
        elif SERVICE_TAG in (operation := methods.get("get", {})).get("tags", ()):
            operation["responses"]["default"] = _problem_reply("A problem.", schema_of)
            ours.append(operation)
    # An application that includes the service keeps its own types as they are.
    own_types = {name: components["schemas"][name] for name in _referenced(ours, components)}
    shape_for_generators(own_types)
    components["schemas"] = dict(sorted((components["schemas"] | own_types).items()))


def _renamed(node: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """The node, with new names for some of the types that it refers to."""
    text = _REFERENCE.sub(lambda to: f'"{PREFIX}{names.get(to[1], to[1])}"', json.dumps(node))
    return dict(json.loads(text))


def _referenced(operations: list[dict[str, Any]], components: dict[str, Any]) -> list[str]:
    """The names of the types that these operations use, directly or not."""
    names: set[str] = set()
    nodes = operations
    while found := set(_REFERENCE.findall(json.dumps(nodes))) - names:
        names |= found
        nodes = [components["schemas"][name] for name in found]
    return sorted(names)


def _problem_reply(description: str, schema_of: _SchemaOf) -> dict[str, Any]:
    return {"description": description, "content": {PROBLEM_JSON: schema_of(Problem)}}


def _operation(endpoint: Endpoint, schema_of: _SchemaOf) -> dict[str, Any]:
    operation = endpoint.operation
    request = {JSON: schema_of(endpoint.model) | {"example": endpoint.example}}
    reply = {JSON: schema_of(_reply_model(endpoint))}
    has_table = not operation.is_reduction or GROUP_BY in operation.fields
    reply |= {ARROW_STREAM: _BINARY} if has_table else {}
    summary = operation.description.partition("\n")[0]
    return {
        "tags": [operation.group],
        "summary": f"{operation.name} with its exact derivatives."
        if endpoint.is_gradient
        else summary,
        "description": operation.description,
        "parameters": [_REQUEST_PARAMETER],
        "requestBody": {
            "required": True,
            "content": request | {ARROW_STREAM: _BINARY, ARROW_FILE: _BINARY},
        },
        "responses": {
            "200": {"description": "The result.", "content": reply},
            **{status: _problem_reply(text, schema_of) for status, text in _PROBLEMS.items()},
        },
    }


def _reply_model(endpoint: Endpoint) -> type[BaseModel]:
    if endpoint.operation.name == "fit":
        return FitResult
    if endpoint.operation.is_reduction:
        return LikelihoodGradientResult if endpoint.is_gradient else LikelihoodResult
    if endpoint.operation.has_many_results:
        return Results
    if "seed" in endpoint.operation.echoes:
        return SampleGradientResult if endpoint.is_gradient else SampleResult
    return GradientResult if endpoint.is_gradient else Result


def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return {"schema": {"$ref": PREFIX + model.__name__}}
