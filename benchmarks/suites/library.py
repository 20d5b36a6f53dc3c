"""The library in process. Each peer starts from its own kind of array, and we validate ours."""

from functools import partial
from operator import attrgetter, methodcaller

from benchmarks.cases import COMPOSITIONS, CONSTRUCTORS, DISTINCT_ROWS, SCALAR_FAMILIES, cases
from benchmarks.peers import PEERS
from benchmarks.timing import OURS, against_fastest, agrees, best_times, timed, warm_up
from variate import Distribution
from variate.numerics.jit.background import wait_for_compiler

_EVERY_KIND = (*SCALAR_FAMILIES, *COMPOSITIONS)
# Twice as many as this lead to a small call's loop, and then to its plan.
_WARM_UP_CALLS = 110
# SciPy runs on one thread, in a time that is linear in the size. If a probe of so many rows takes
# over so many seconds for each, it is timed on so many first rows alone. The slowest are integrals.
_SLOW = (4, 1e-3, 10), (1000, 1e-7, DISTINCT_ROWS)


def one_element(**choice):
    return _rows("library, 1", (1, 1), ["scipy"], per_row=[False], gradients=[False], **choice)


def thousand(**choice):
    return _rows("library, 1,000", (1000, 1000), PEERS, **choice)


def million(**choice):
    return _rows("library, 10^6", (10**6, 10**6), PEERS, per_row=[True], **choice)


def shared_parameters(**choice):
    return _rows("library, shared", (10**5, 10**7), PEERS, per_row=[False], **choice)


def our_function(case):
    """A function of no arguments that builds the distribution and calls it, as a user would."""
    build, parameters = CONSTRUCTORS[case.family], case.parameters
    arguments = [case.inputs["value"]] if "value" in case.inputs else []
    if case.operation == "sample":
        arguments = [() if case.size == 1 else case.sample_shape]
    if case.gradient:
        call = methodcaller("gradient", case.operation, *arguments)
    elif isinstance(getattr(Distribution, case.operation), property):
        call = attrgetter(case.operation)
    else:
        call = methodcaller(case.operation, *arguments)
    return lambda: call(build(**parameters))


def compute(case):
    return _as_list(case, our_function(case)())


def _as_list(case, outcome):
    return [outcome.result, *outcome.gradient.values()] if case.gradient else [outcome]


def _rows(line, sizes, peers, **choice):
    def has_peer(case):
        return any(PEERS[name].function(case) for name in peers)

    for case in cases(sizes, families=_EVERY_KIND, where=has_peer, **choice):
        wait_for_compiler()
        contenders = {OURS: our_function(case)}
        outcome, seconds = timed(contenders[OURS])
        first, shares = {OURS: seconds}, {}
        for name in peers:
            if found := _checked_peer(name, case, _as_list(case, outcome)):
                contenders[name], first[name], shares[name] = found
        if shares:
            warm_up(contenders[OURS], _WARM_UP_CALLS if case.size < DISTINCT_ROWS else 1)
            times = best_times(contenders)
            times |= {name: times[name] / share for name, share in shares.items()}
            yield against_fastest(line, str(case), case.size, times, first)


def _checked_peer(name, case, ours):
    """The peer's call if it agrees with us, its first time, and the share of rows that it takes."""
    if PEERS[name].function(case) is None:
        return None
    try:
        part = _part_for_scipy(case) if name == "scipy" else case
        theirs, seconds = timed(contender := _contender(name, part))
    except (NotImplementedError, RuntimeError, ValueError, TypeError):
        return None  # The peer lacks this family, or this gradient.
    ours = ours if part is case else [x[: part.size] for x in ours]
    share = part.size / case.size
    return (contender, seconds / share, share) if agrees(part, ours, theirs) else None


def _part_for_scipy(case):
    for probed, seconds, rows in _SLOW:
        if case.size > rows:
            probe = _contender("scipy", case.resized(probed))
            if min(timed(probe)[1] for _ in range(2)) > probed * seconds:
                return case.resized(rows)
    return case


def _contender(name, case):
    peer = PEERS[name]
    return partial(peer.function(case), **{key: peer.native(x) for key, x in case.inputs.items()})
