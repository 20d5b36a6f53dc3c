"""The library in process. Each peer starts from its own kind of array, and we validate ours."""

from functools import partial

from benchmarks.cases import FIRST_FAMILIES, cases
from benchmarks.peers import PEERS
from benchmarks.timing import OURS, against_fastest, agrees, best_times
from variate import FAMILIES


def first_families(**choice):
    return _rows("library", cases((10**6, 10**7), **choice))


def other_families(**choice):
    families = [name for name in FAMILIES if name not in FIRST_FAMILIES]
    operations = ("log_prob", "cdf", "icdf", "sample")
    return _rows("families", cases((5e5, 1e6), families=families, operations=operations, **choice))


def compute(case):
    distribution = FAMILIES[case.family](**case.parameters)
    if case.operation == "sample":
        arguments = [case.sample_shape]
    else:
        arguments = [case.inputs["value"]] if "value" in case.inputs else []
    if case.gradient:
        result, gradient = distribution.gradient(case.operation, *arguments)
        return [result, *gradient.values()]
    if case.operation == "sample":
        return [distribution.sample(*arguments)]
    return list(distribution.evaluate([case.operation], *arguments).values())


def _rows(line, all_cases):
    for case in all_cases:
        ours = compute(case)
        contenders = {OURS: partial(compute, case)}
        for name, peer in PEERS.items():
            if function := peer.function(case):
                contender = partial(function, **{k: peer.native(x) for k, x in case.inputs.items()})
                try:
                    if agrees(case, ours, contender()):
                        contenders[name] = contender
                except (NotImplementedError, RuntimeError, ValueError, TypeError):
                    continue  # The peer lacks this family, or this gradient.
        if len(contenders) > 1:
            yield against_fastest(line, str(case), case.size, best_times(contenders))
