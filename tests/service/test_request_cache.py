"""A request that has a plan is answered as the full path answers it, or is left to that."""

import copy
import json

import pytest

from tests.servers import PARETO
from variate.numerics.jit.background import wait_for_compiler
from variate.runtime.errors import TooLarge
from variate.runtime.job import Job
from variate.runtime.plan import Plan
from variate.service.codecs.media import JSON
from variate.service.routes.calls import Call
from variate.service.routes.request_cache import RequestCache
from variate.service.scheduling.work import BRIEF_NS
from variate.service.schema.endpoints import ENDPOINTS
from variate.service.settings import Limits

# So long a body takes the full path.
PADDING = b" " * 10_000
PLAIN = [2.5, 3, [1, 0.5, 4.0], [[1, 2]], -0.0, 1e30, "Infinity", 2**53]
ODD = [None, "NaN", "2", "", True, [], [True], [1, None], [1, "2"], [[1], [2, 3]], [1, {}], {}]
ODD += [[{}, 1], ["a", []], {"column": "x"}, 10**400, 1e308, -1]
ODD += [[None], [None, 0.5], [None, -1], [None, "2"], [None, True], [None, [1]], [[None], [2]]]

LAPLACE = {"family": "laplace", "loc": 0, "scale": 1}
AFFINE = {"type": "affine", "scale": 2, "loc": 1}
MIXTURE = {
    "family": "mixture",
    "components": [
        {"distribution": LAPLACE, "weight": 1},
        {
            "weight": 2,
            "distribution": {"transforms": [AFFINE], "family": "transformed", "base": PARETO},
        },
    ],
}
REQUESTS = [
    ("/v1/log_prob/gradient", {"distribution": PARETO, "value": 2, "wrt": ["alpha", "value"]}),
    ("/v1/icdf", {"value": 0.5, "distribution": PARETO, "validate_args": False, "keep": []}),
    ("/v1/evaluate", {"distribution": PARETO, "value": 0.5, "outputs": ["sf", "variance"]}),
    ("/v1/layer_mean", {"exhaustion": 5, "distribution": PARETO, "attachment": 2}),
    ("/v1/kl_divergence", {"q": LAPLACE | {"loc": 1}, "p": LAPLACE}),
    ("/v1/log_likelihood", {"distribution": PARETO, "value": [2, 3, 5], "weights": [1, 2, 0]}),
    ("/v1/log_likelihood/gradient", {"value": [2, 3, 5], "distribution": LAPLACE}),
    ("/v1/sample", {"distribution": MIXTURE, "sample_shape": [2], "seed": 7, "offset": 1}),
    ("/v1/sample/gradient", {"distribution": PARETO, "sample_shape": 3, "seed": 7}),
]


def warmed(path, request, limits):
    cache, endpoint, body = RequestCache(limits, BRIEF_NS), ENDPOINTS[path], json.dumps(request)
    job = Call(endpoint, body.encode(), b"", (JSON, JSON), limits).prepare()
    Plan.of(job, uses=10**6) if isinstance(job, Job) else job.plan(uses=10**6)
    wait_for_compiler()
    cache.learn(endpoint, body.encode(), job)
    return lambda variant: cache.answer(endpoint, json.dumps(variant).encode())


def variants(node):
    """The document with one of its values replaced or left out, at any depth."""
    for key in node if isinstance(node, dict) else range(len(node)):
        inner = variants(node[key]) if isinstance(node[key], dict | list) else ()
        for replacement in [*PLAIN, *ODD, *inner]:
            (changed := copy.copy(node))[key] = replacement
            yield changed
        del (changed := copy.copy(node))[key]
        yield changed


@pytest.mark.parametrize(("path", "usual"), REQUESTS)
def test_a_plan_changes_no_answer(client, path, usual):
    answer, answered = warmed(path, usual, Limits()), 0
    for variant in [usual | {"extra": 1}, [], 5, *variants(usual)]:
        if known := answer(variant):
            if "seed" in usual:
                variant = variant | {"seed": json.loads(known[0])["seed"]}  # noqa: PLW2901
            full = client.post(path, content=json.dumps(variant).encode() + PADDING)
            assert known[0] == full.content, variant
            answered += 1
    assert answered >= 10


def test_a_plan_keeps_the_limits_and_leaves_long_work_to_the_threads():
    request = {"distribution": PARETO, "sample_shape": [2]}
    answer = warmed("/v1/sample", request, Limits(max_json_result=10, max_rank=2))
    assert answer(request | {"sample_shape": [10]})
    assert answer(request | {"sample_shape": [10**6]}) is None
    assert answer(request | {"sample_shape": [1, 1, 1]}) is None
    assert answer(request | {"distribution": PARETO | {"scale": [[[1]]]}}) is None
    with pytest.raises(TooLarge):
        answer(request | {"sample_shape": [11]})


def test_a_plan_answers_requests_with_nulls():
    request = {"distribution": PARETO | {"scale": 1, "alpha": 1}, "value": 2}
    answer = warmed("/v1/sf", request, Limits())
    column = request["distribution"] | {"alpha": [[None], [1]]}
    reply, _ = answer({"distribution": column, "value": [2, None]})
    assert json.loads(reply) == {"shape": [2, 2], "result": [[None, None], [0.5, None]]}
