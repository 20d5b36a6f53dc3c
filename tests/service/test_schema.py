"""What generated clients rely on."""

import operator

import pytest
from fastapi import FastAPI
from pydantic import BaseModel

from tests.service.hosts import service
from variate import FAMILIES
from variate.registry import DISTRIBUTIONS
from variate.service.schema.generators import PREFIX, shape_for_generators
from variate.service.schema.openapi import describe_operations

ENDS = {
    "minimum": operator.ge,
    "exclusiveMinimum": operator.gt,
    "maximum": operator.le,
    "exclusiveMaximum": operator.lt,
}


@pytest.fixture(scope="module")
def schema(client):
    return client.get("/openapi.json").json()


def test_an_operations_id_is_its_path(schema):
    for path, methods in schema["paths"].items():
        if "post" in methods:
            assert methods["post"]["operationId"] == path.removeprefix("/v1/").replace("/", "_")


def test_the_family_tells_the_distributions_apart(schema):
    discriminator = schema["components"]["schemas"]["Distribution"]["discriminator"]
    assert discriminator["propertyName"] == "family"
    assert discriminator["mapping"].keys() == DISTRIBUTIONS.keys()


def test_each_parameters_schema_allows_what_its_constraint_does(schema):
    models = schema["components"]["schemas"]
    for family in FAMILIES.values():
        for name, parameter in family.parameters.items():
            tensor = models[family.__name__]["properties"][name]["$ref"]
            number = models[tensor.rpartition("/")[2]]["anyOf"][0]
            for x in (-1e9, -1, -1e-9, 0, 1e-9, 0.5, 1, 1 + 1e-9, 2, 1e9):
                allowed = all(holds(x, number[end]) for end, holds in ENDS.items() if end in number)
                allowed &= "multipleOf" not in number or x % number["multipleOf"] == 0
                assert allowed == parameter.constraint.holds(x), (family, name, x)


def nodes_of(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes_of(child)


def test_every_number_has_64_bits(schema):
    numbers = [node for node in nodes_of(schema) if node.get("type") in ("number", "integer")]
    assert {(node["type"], node.get("format")) for node in numbers} == {
        ("number", "double"),
        ("integer", "int64"),
    }


def test_every_union_is_named_and_flat(schema):
    types = schema["components"]["schemas"]
    for union in (node for node in nodes_of(schema) if "anyOf" in node):
        members = [member for member in union["anyOf"] if member != {"type": "null"}]
        assert len(members) == 1 or any(union is named for named in types.values())
        for member in members if len(members) > 1 else ():
            assert member.get("type") != "array"
            assert "anyOf" not in types.get(member.get("$ref", "").rpartition("/")[2], member)


def test_a_new_field_is_shaped_like_the_rest():
    union = {"anyOf": [{"type": "number"}, {"type": "array", "items": {"type": "integer"}}]}
    types = {"Reply": {"type": "object", "properties": {"new_field": union}}}
    shape_for_generators(types)
    assert types["Reply"]["properties"] == {"new_field": {"$ref": PREFIX + "ReplyNewField"}}
    assert types["Reply"]["additionalProperties"] is True
    assert types["ReplyNewField"]["anyOf"] == [
        {"type": "number", "format": "double"},
        {"$ref": PREFIX + "ReplyNewFieldList"},
    ]
    assert types["ReplyNewFieldList"]["items"] == {"type": "integer", "format": "int64"}


def test_a_host_applications_own_types_are_left_alone():
    class Order(BaseModel):
        size: int | list[float]

    host = FastAPI()
    host.get("/order", response_model=Order)(lambda: None)
    host.include_router(service().router)
    describe_operations(host)
    assert host.openapi()["components"]["schemas"]["Order"] == Order.model_json_schema()
