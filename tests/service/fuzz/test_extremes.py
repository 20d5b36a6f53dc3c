"""Valid requests that a server may misjudge: empty, extreme, ever new, and pipelined."""

import json
import time
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import LAPLACE, connect, http_message, metric, post_table, replies_on, table_of
from tests.service.fuzz.test_mutations import EXAMPLES, some_distribution, status_of
from variate import Laplace
from variate.numerics.jit.loops import MOST_LOOP_BYTES
from variate.service.codecs.media import ARROW_STREAM, JSON

ROUNDS = 5
seeded = given(random=st.randoms(use_true_random=True))

WITH_A_FAMILY = [(path, request) for path, request in EXAMPLES if "distribution" in request]
EXTREMES = [5e-324, 1e-300, 1e-30, 1e-5, 1 - 2**-53, 1, 1e5, 2**53, 1e300, 1.7e308, -1e300]
OUTPUTS = ["prob", "cdf", "sf", "log_cdf", "log_sf", "mean", "variance", "entropy"]


def some_call(random):
    path, example = random.choice(WITH_A_FAMILY)
    request = {name: field for name, field in example.items() if name != "wrt"}
    return path, request | {"distribution": some_distribution(random)}


def some_shape(random, lengths):
    shape = random.choices(lengths, k=random.randrange(4))
    shape.insert(random.randrange(len(shape) + 1), 0)
    return shape


def ask(client, random, path, request, **options):
    accept = random.choice([JSON, ARROW_STREAM])
    return status_of(client, path, json.dumps(request), accept=accept, **options)


@seeded
def test_empty_axes(client, random):
    for _ in range(ROUNDS):
        path, request = some_call(random)
        node, name = random.choice(
            [(request["distribution"], name) for name in list(request["distribution"])[1:]]
            + [(request, "value")] * ("value" in request)
        )
        node[name] = np.zeros(some_shape(random, [1, 2, 30])).tolist()
        if "sample_shape" in request:
            request["sample_shape"] = some_shape(random, [1, 1, 1500, 16_000_000])
        ask(client, random, path, request)


@seeded
def test_extreme_parameters(impatient, random):
    """An integral of tails that are integrals can take seconds, so the deadline must end it."""
    for _ in range(ROUNDS):
        path, request = some_call(random)
        for name in list(request["distribution"])[1:]:
            if random.random() < 0.5:
                request["distribution"][name] = random.choice(EXTREMES)
        if "value" in request:
            request["value"] = [random.choice(EXTREMES)] * random.choice([1, 99])
        ask(impatient, random, path, request, refusals=(413, 422, 504))


@seeded
def test_ever_new_kinds_of_call(unlimited, random):
    values, outputs = np.linspace(-9, 9, 70_000), random.sample(OUTPUTS, 3)
    request = {"distribution": LAPLACE, "outputs": ["log_prob", *outputs]}
    table = table_of(post_table(unlimited, "/v1/evaluate", {"value": values}, request))
    np.testing.assert_array_equal(table["log_prob"], Laplace(0, 1).log_prob(values))
    assert metric(unlimited, "compiled_loops_bytes") <= MOST_LOOP_BYTES


@seeded
def test_a_pipeline_cut_anywhere_gets_the_replies_of_single_requests(client, random):
    calls = [random.choice(EXAMPLES) for _ in range(ROUNDS)]
    calls = [(path, r | {"seed": 1} if "sample" in path else r) for path, r in calls]
    offer = "Connection: Upgrade", "Upgrade: h2c"
    sent = b"".join(http_message(*call, *random.choice([(), offer])) for call in calls)
    sent += b"GET /health/live HTTP/1.1\r\nConnection: close\r\n\r\n"
    cuts = [0, *sorted(random.sample(range(len(sent)), 8)), len(sent)]
    with connect(client) as line:
        for start, stop in pairwise(cuts):
            line.sendall(sent[start:stop])
            time.sleep(0.001)
        *replies, _ = replies_on(line)
    expected = [client.post(path, json=request).content for path, request in calls]
    assert [reply.body for reply in replies] == expected
