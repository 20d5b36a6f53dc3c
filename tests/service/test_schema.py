"""What generated clients rely on."""

import operator

import pytest

from variate import FAMILIES
from variate.registry import DISTRIBUTIONS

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
            tensor = models[family.__name__]["properties"][name]["anyOf"][0]["$ref"]
            number = models[tensor.rpartition("/")[2]]["anyOf"][0]
            for x in (-1e9, -1, -1e-9, 0, 1e-9, 0.5, 1, 1 + 1e-9, 2, 1e9):
                allowed = all(holds(x, number[end]) for end, holds in ENDS.items() if end in number)
                allowed &= number["type"] == "number" or x % 1 == 0
                assert allowed == parameter.constraint.holds(x), (family, name, x)
