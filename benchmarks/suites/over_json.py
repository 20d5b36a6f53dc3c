"""JSON against the usual service. It calls scipy, NumPy for draws, and jax.jit for gradients."""

from functools import partial

import numpy as np
import orjson

from benchmarks.cases import COMPOSITIONS, DISTINCT_ROWS, RNG, SCALAR_FAMILIES, cases
from benchmarks.http import our_server, peer_server
from benchmarks.peers import PEERS
from benchmarks.timing import OURS, Row, against_fastest, agrees, best_times, firsts, timed
from variate.core.operations import POINTS

# Three rounds of this many lead to a small request's loop, its complete loop and its plan.
_WARM_UP_CALLS = 110
_LOAD_SECONDS = 0.12
_LOAD_ROUNDS = 2


def small(**choice):
    return _under_load("small JSON", gradients=[False], **choice)


def small_gradients(**choice):
    return _under_load("small gradients", gradients=[True], **choice)


def _under_load(line, **choice):
    with our_server() as ours, peer_server() as peers:
        families = (*SCALAR_FAMILIES, *COMPOSITIONS)
        for case in cases((1, 100), families=families, where=_usual_peer, **choice):
            ours.wait_until_idle()
            calls, first = _checked_calls(case, ours, peers)
            if not calls:
                continue
            for _ in range(3):
                for _ in range(_WARM_UP_CALLS):
                    ours.post(*calls[OURS][1:])
                ours.wait_until_idle()
            latencies = {name: [] for name in calls}
            for _ in range(_LOAD_ROUNDS):
                for name, (server, target, body) in calls.items():
                    latencies[name].append(server.load(target, body, _LOAD_SECONDS))
            rates = [max(map(len, rounds)) / _LOAD_SECONDS for rounds in latencies.values()]
            tails = [min(np.quantile(x, 0.99) for x in rounds) for rounds in latencies.values()]
            speeds = (f"{x:,.0f}/s" for x in rates)
            yield Row(line, str(case), *speeds, rates[0] / rates[1], firsts(first))
            yield Row(
                f"{line} p99",
                str(case),
                *(f"{x * 1e3:.1f} ms" for x in tails),
                tails[1] / tails[0],
            )


def large(**choice):
    with our_server() as ours, peer_server() as peers:
        for case in cases((10**5, 10**6), where=_usual_peer, **choice):
            label = str(case) + _roughen(case)
            calls, first = _checked_calls(case, ours, peers)
            if calls:
                ours.wait_until_idle()
                contenders = {
                    name: partial(server.post, *call) for name, (server, *call) in calls.items()
                }
                yield against_fastest("large JSON", label, case.size, best_times(contenders), first)


def our_request(case):
    """The request, with arrays for tensors."""
    request = {"distribution": {"family": case.family, **case.parameters}}
    if case.family in COMPOSITIONS:
        request = {"distribution": case.distribution.to_dict()}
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


def _usual_peer(case):
    names = ["jax"] if case.gradient else ["numpy", "scipy"]
    return next((name for name in names if PEERS[name].function(case)), None)


def _checked_calls(case, ours, peers):
    """Our call and the usual service's, if that agrees with us, and the time of each first call."""
    peers.announce(case)
    peer = _usual_peer(case)
    calls = {
        OURS: (ours, our_path(case), dumps(our_request(case))),
        peer: (peers, f"/json/{peer}", dumps({"inputs": case.inputs})),
    }
    replies, first = {}, {}
    for name, (server, *call) in calls.items():
        reply, first[name] = timed(partial(server.post, *call))
        replies[name] = orjson.loads(reply)
    mine, theirs = replies.values()
    outputs = [_numbers(x) for x in (mine["result"], *mine.get("gradient", {}).values())]
    checked = case.resized(min(case.size, DISTINCT_ROWS))
    is_same = agrees(checked, outputs, list(map(_numbers, theirs["results"])))
    return calls if is_same else None, first


def _numbers(tensor):
    return np.array(tensor[:DISTINCT_ROWS] if type(tensor) is list else tensor, object).astype(
        float
    )
