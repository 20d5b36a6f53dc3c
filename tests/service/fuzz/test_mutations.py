"""Valid bodies, cut and damaged. Each gets a whole answer or a problem, and never a 500."""

import copy
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import LAPLACE, arrow_bytes, problem_of, table_of
from variate import FAMILIES
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.schema.endpoints import ENDPOINTS

# Each example is a seed for this many bodies.
ROUNDS = 20
seeded = given(random=st.randoms(use_true_random=True))

EXAMPLES = [(path, route.example) for path, route in ENDPOINTS.items()]
# Large enough to be read from its text, by another parser.
LARGE = {"distribution": LAPLACE, "value": [[1.25e-3, None, "-Infinity", 10**20, -7]] * 250}
TOKENS = [*b'[ ] { } , : " \\ - . e 0 null true NaN 1e999 \\ud800 \\u0000 \xff \0'.split(b" ")]
WORDS = [b"\0" * 4, b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\1", b"\x80"]
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 3, 1e-320, 1e308, -1e308, 2**53, 10**400, "", "NaN", "Infinity"),
    *("loc", "mean", "\0", [], [[]], [None], [[1], [2]], [1, [2]], ["x"], [{}], {}),
    *({"column": "value"}, {"column": 1}, {"\0": 0}, {"family": "mixture", "components": []}),
]
TABLE = pa.table(
    {
        "value": [0.5, None, 2.0] * 20,
        "loc": pa.array([1, 2, None] * 20, pa.int16()).dictionary_encode(),
        "scale": [Decimal("1.5")] * 60,
        "name": ["a", None, "ccc"] * 20,
        "note": pa.array(["longer than twelve bytes"] * 60, pa.string_view()),
        "nested": [[{"x": 1}], [], None] * 20,
    },
    metadata={
        "request": json.dumps(
            {"distribution": {"family": "laplace"}, "keep": ["name", "note", "nested"]}
        )
    },
)
TABLES = [
    arrow_bytes(TABLE, file=file, batch_rows=32, compression=compression)
    for file in (False, True)
    for compression in (None, "lz4", "zstd")
]


def status_of(client, path, body, media=JSON, accept="*/*", refusals=(400, 406, 413, 422)):
    reply = client.post(path, content=body, headers={"Content-Type": media, "Accept": accept})
    if reply.status_code != 200:
        assert reply.status_code in refusals, (path, body)
        problem_of(reply, reply.status_code)
    elif reply.headers["content-type"] == JSON:
        json.loads(reply.content, parse_constant=pytest.fail)
    else:
        table_of(reply)
    return reply.status_code


def damaged(body, random, pieces, *, keep_length):
    body = bytearray(body)
    for _ in range(random.choice([1, 1, 2, 5])):
        at, piece = random.randrange(len(body)), random.choice([*pieces, random.randbytes(1)])
        body[at : at + (len(piece) if keep_length else random.randrange(3))] = piece
    return bytes(body)


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def some_distribution(random):
    family = random.choice([family for family in FAMILIES.values() if family.parameters])
    given = {name: p.example for name, p in family.parameters.items() if not p.instead_of}
    return {"family": family.family, **given}


def some_json(random):
    path, request = ("/v1/cdf", LARGE) if random.random() < 0.4 else random.choice(EXAMPLES)
    return path, json.dumps(request).encode()


def test_the_bodies_are_valid_until_damaged(client):
    assert status_of(client, "/v1/cdf", json.dumps(LARGE)) == 200
    assert {status_of(client, "/v1/cdf", table, ARROW_STREAM) for table in TABLES} == {200}


@pytest.mark.parametrize("scale", [39, -39, 2**31 - 1])
def test_a_decimal_with_a_wild_scale(client, scale):
    column = pa.array([Decimal(1)] * 60, pa.decimal128(5, 0)).view(pa.decimal128(5, scale))
    body = arrow_bytes(TABLE.set_column(0, "value", column))
    assert status_of(client, "/v1/cdf", body, ARROW_STREAM) == 422


@seeded
def test_a_cut_body_is_unreadable(client, random):
    for _ in range(ROUNDS // 2):
        for path, body, media in (
            (*some_json(random), JSON),
            ("/v1/cdf", random.choice(TABLES), ARROW_STREAM),
        ):
            assert status_of(client, path, body[: random.randrange(len(body))], media) == 400


@seeded
def test_damaged_json(client, random):
    for _ in range(ROUNDS):
        path, body = some_json(random)
        if status_of(client, path, body := damaged(body, random, TOKENS, keep_length=False)) == 200:
            # Like the service, this reads a bare NaN or Infinity, and nothing else beyond JSON.
            json.loads(body)


@seeded
def test_damaged_arrow(client, random):
    for _ in range(ROUNDS):
        body = damaged(random.choice(TABLES), random, WORDS, keep_length=True)
        status_of(client, "/v1/cdf", body, ARROW_STREAM)


@seeded
def test_requests_with_odd_fields(client, random):
    for _ in range(ROUNDS):
        path, request = copy.deepcopy(random.choice(EXAMPLES))
        if "distribution" in request:
            request["distribution"] = some_distribution(random)
        for _ in range(random.choice([1, 1, 2])):
            node, key = random.choice(list(places(request)) or [(request, "value")])
            node[key] = copy.deepcopy(random.choice(ODD_VALUES))
            if random.random() < 0.1:
                del node[key]
        status_of(client, path, json.dumps(request), accept=random.choice([JSON, ARROW_STREAM]))
