"""The short cut for repeated requests answers as the usual way does, or not at all."""

import json
import math
import time

import pytest

from tests.servers import PARETO
from variate.service.routes.request_cache import CompiledRequestCache
from variate.service.schema.endpoints import ENDPOINTS
from variate.service.settings import Limits

USUAL_WAY = {"validate_args": True}
PLAIN = [2.5, 3, [1, 0.5, 4.0], [[1, 2]], -0.0, 1e30]
ODD = [None, "NaN", "2", True, [], [1, None], [[1], [2, 3]], {"column": "x"}, 10**400, 1e308, -1]
ODD += [math.nan, math.inf, [2.0, -math.inf]]


def warmed(path, request):
    repeats, deadline = CompiledRequestCache(Limits()), time.monotonic() + 60
    while not repeats.answer(ENDPOINTS[path], json.dumps(request).encode()):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return repeats


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/log_prob/gradient", {"wrt": ["alpha", "value"]}),
        ("/v1/icdf", {}),
        ("/v1/evaluate", {"outputs": ["sf", "variance"]}),
    ],
)
def test_the_short_cut_changes_no_answer(client, path, fields):
    request = {"distribution": PARETO, "value": 0.5, **fields}
    repeats = warmed(path, request)
    variants = [request | {"value": tensor} for tensor in PLAIN + ODD]
    variants += [request | {"distribution": PARETO | {"alpha": x}} for x in PLAIN + ODD]
    variants += [request | {"distribution": PARETO | {"alpha": -1}, "value": []}]
    variants += [request | {"extra": 1}, request | {"wrt": "x"}, {"distribution": PARETO}]
    answered = 0
    for variant in variants:
        if known := repeats.answer(ENDPOINTS[path], json.dumps(variant).encode()):
            usual = client.post(path, content=json.dumps(variant | USUAL_WAY))
            assert known[0] == usual.content, variant
            answered += 1
    assert answered >= 5
