"""JSON against the usual service. It calls scipy, and jax.jit for what scipy lacks."""

import json
from functools import partial

import numpy as np
import orjson

from benchmarks.cases import RNG, cases
from benchmarks.http import our_server, peer_server
from benchmarks.timing import OURS, Row, against_fastest, agrees, best_times
from variate.core.operations import POINTS

_LOAD_SECONDS = 0.2
_LOAD_ROUNDS = 2


def small(**choice):
    with our_server() as ours, peer_server() as peers:
        for case in cases((1, 100), **choice):
            if not (calls := _checked_calls(case, ours, peers)):
                continue
            latencies = {name: [] for name in calls}
            for _ in range(_LOAD_ROUNDS):
                for name, (server, target, body) in calls.items():
                    latencies[name].append(server.load(target, body, _LOAD_SECONDS))
            rates = [max(map(len, rounds)) / _LOAD_SECONDS for rounds in latencies.values()]
            tails = [min(np.quantile(x, 0.99) for x in rounds) for rounds in latencies.values()]
            yield Row("small JSON", str(case), *(f"{x:,.0f}/s" for x in rates), rates[0] / rates[1])
            yield Row(
                "small JSON p99",
                str(case),
                *(f"{x * 1e3:.1f} ms" for x in tails),
                tails[1] / tails[0],
            )


def large(**choice):
    with our_server() as ours, peer_server() as peers:
        for case in cases((10**5, 10**6), **choice):
            label = str(case) + _roughen(case)
            if calls := _checked_calls(case, ours, peers):
                contenders = {
                    name: partial(server.post, *call) for name, (server, *call) in calls.items()
                }
                yield against_fastest("large JSON", label, case.size, best_times(contenders))


def our_request(case):
    """The request, with arrays for tensors."""
    request = {"distribution": {"family": case.family, **case.parameters}}
    if case.operation == "sample":
        return request | {"sample_shape": case.sample_shape}
    return request | {name: x for name, x in case.inputs.items() if name == "value"}


def our_path(case):
    return f"/v1/{case.operation}" + "/gradient" * case.gradient


def dumps(document):
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _roughen(case):
    """Puts half of Pareto's log densities at -∞, and nulls into half of the other cases."""
    if case.operation not in POINTS:
        return ""
    value = case.inputs["value"]
    if case.family == "pareto" and case.operation in ("log_prob", "log_cdf"):
        value[RNG.random(case.size) < 0.5] = -RNG.random()
        return ", half -∞"
    if RNG.random() < 0.5:
        value[RNG.random(case.size) < 0.05] = np.nan  # orjson writes it as null.
        return ", nulls"
    return ""


def _checked_calls(case, ours, peers):
    """Our call and the usual service's, if that agrees with us."""
    peer = "scipy" if "scipy" in peers.announce(case) else "jax"
    calls = {
        OURS: (ours, our_path(case), dumps(our_request(case))),
        peer: (peers, f"/json/{peer}", dumps({"inputs": case.inputs})),
    }
    mine, theirs = (json.loads(bytes(server.post(*call))) for server, *call in calls.values())
    outputs = [_numbers(x) for x in (mine["result"], *mine.get("gradient", {}).values())]
    return calls if agrees(case, outputs, list(map(_numbers, theirs["results"]))) else None


def _numbers(tensor):
    return np.array(tensor, object).astype(float)
