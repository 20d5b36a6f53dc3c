"""The two routes of each operation: its own, and its gradient's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from variate.algorithms.differentiate import GRADIENT_PREFIX
from variate.numerics.caching import lazy_property
from variate.service.schema.fields import (
    COTANGENT,
    DTYPE,
    KEEP,
    OF_VECTORS,
    VALIDATE_ARGS,
    WRT,
    Field,
    FieldKind,
)
from variate.service.schema.models import RequestModel, request_model
from variate.service.schema.operations import OPERATIONS, Operation


@dataclass(frozen=True)
class Endpoint:
    operation: Operation
    is_gradient: bool

    @lazy_property
    def name(self) -> str:
        return self.operation.name + "_gradient" * self.is_gradient

    @lazy_property
    def path(self) -> str:
        return f"/v1/{self.operation.name}" + "/gradient" * self.is_gradient

    @lazy_property
    def fields(self) -> list[Field]:
        own = [*self.operation.fields, *[WRT, COTANGENT] * self.is_gradient]
        return [*own, VALIDATE_ARGS, KEEP, *[DTYPE] * (not self.operation.is_reduction)]

    @lazy_property
    def model(self) -> type[RequestModel]:
        name = self.operation.request + "Gradient" * self.is_gradient + "Request"
        return request_model(name, self.fields)

    @lazy_property
    def validate(self) -> Callable[[Any], RequestModel]:
        return self.model.__pydantic_validator__.validate_python

    @lazy_property
    def options(self) -> set[str]:
        """The fields in which null means the default."""
        return {f.name for f in self.fields if f.default and f.kind is not FieldKind.TENSOR}

    @property
    def example(self) -> dict[str, Any]:
        example = {field.name: field.example for field in self.fields if field.example is not None}
        needs_cotangent = self.is_gradient and OF_VECTORS in self.fields
        return example | ({COTANGENT.name: 1} if needs_cotangent else {})

    def layout(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """A job's outputs as the fields of a JSON reply."""
        if self.operation.has_many_results:
            return {"results": outputs}
        (_, result), *derivatives = outputs.items()
        if not self.is_gradient:
            return {"result": result}
        gradient = {
            name.removeprefix(GRADIENT_PREFIX): derivative for name, derivative in derivatives
        }
        return {"result": result, "gradient": gradient}


ENDPOINTS = {
    endpoint.path: endpoint
    for operation in OPERATIONS.values()
    for endpoint in (Endpoint(operation, False), Endpoint(operation, True))
    if operation.has_gradient or not endpoint.is_gradient
}
