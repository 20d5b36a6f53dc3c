"""The two routes of each operation: its own, and its gradient's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from variate.algorithms.evaluate import GRADIENT_PREFIX
from variate.service.schema.fields import KEEP, VALIDATE_ARGS, WRT, Field, Kind
from variate.service.schema.models import Form, request_form
from variate.service.schema.operations import OPERATIONS, Operation


@dataclass(frozen=True)
class Route:
    operation: Operation
    is_gradient: bool

    @cached_property
    def path(self) -> str:
        return f"/v1/{self.operation.name}" + "/gradient" * self.is_gradient

    @cached_property
    def fields(self) -> list[Field]:
        return [*self.operation.fields, *[WRT] * self.is_gradient, VALIDATE_ARGS, KEEP]

    @cached_property
    def form(self) -> type[Form]:
        name = self.operation.request + "Gradient" * self.is_gradient + "Request"
        return request_form(name, self.fields)

    @cached_property
    def validate(self) -> Callable[[Any], Form]:
        return self.form.__pydantic_validator__.validate_python

    @cached_property
    def options(self) -> set[str]:
        """The fields in which null means the default."""
        return {f.name for f in self.fields if f.default and f.kind is not Kind.TENSOR}

    @property
    def example(self) -> dict[str, Any]:
        return {field.name: field.example for field in self.fields if field.example is not None}

    def layout(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """A job's outputs as the fields of a JSON reply."""
        if self.operation.has_many_results:
            return {"results": outputs}
        (_, result), *slopes = outputs.items()
        if not self.is_gradient:
            return {"result": result}
        gradient = {name.removeprefix(GRADIENT_PREFIX): slope for name, slope in slopes}
        return {"result": result, "gradient": gradient}


ROUTES = {
    route.path: route
    for operation in OPERATIONS.values()
    for route in (Route(operation, False), Route(operation, True))
    if operation.has_gradient or not route.is_gradient
}
