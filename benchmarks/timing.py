"""Times contenders side by side, and checks that they did the same work."""

import time
from typing import NamedTuple

import numpy as np

from variate import FAMILIES
from variate.numerics.jit.background import wait_for_compiler

OURS = "variate"
_ROUNDS = 5
_FEWEST_ROUNDS = 2
_ENOUGH_SECONDS = 1.5
# The peers are wrong in the tails and on the ends, and are not held to that here.
_WRONG_SHARE = 0.1


class Row(NamedTuple):
    """One measurement. A larger `ratio` is better for us."""

    line: str
    case: str
    ours: str
    peer: str
    ratio: float


def best_times(contenders):
    """The least seconds of each, over interleaved rounds. All have been warmed up."""
    # The warm-up only asked for our loops: they compile in the background.
    wait_for_compiler()
    best = dict.fromkeys(contenders, np.inf)
    began = time.perf_counter()
    for done in range(_ROUNDS):
        if done >= _FEWEST_ROUNDS and time.perf_counter() - began > _ENOUGH_SECONDS:
            break
        for name, contender in contenders.items():
            # A peer that is far behind another cannot become the fastest.
            if (
                name == OURS
                or not done
                or best[name] <= 2 * min(best[n] for n in best if n != OURS)
            ):
                start = time.perf_counter()
                contender()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def against_fastest(line, label, size, times):
    peer = min(times.keys() - {OURS}, key=times.get)
    ours, theirs = (f"{times[name] / size * 1e9:.1f} ns" for name in (OURS, peer))
    return Row(line, label, ours, f"{theirs} ({peer})", times[peer] / times[OURS])


def agrees(case, ours, theirs):
    """Whether a peer's outputs are ours. Draws are its own, and must fit our distribution."""
    theirs = [np.asarray(x, dtype=float) for x in theirs]
    if case.operation == "sample":
        distribution = FAMILIES[case.family](**case.parameters)
        ranks = distribution.cdf(theirs[0])
        ranks -= distribution.prob(theirs[0]) / 2 if distribution.discrete else 0
        return len(ours) == len(theirs) and abs(ranks.mean() - 0.5) < 2 / np.sqrt(ranks.size)
    # A result that is not finite has no gradient to compare.
    undefined = ~np.isfinite(ours[0])
    close = [
        np.isclose(a, b, 1e-6, 1e-12, equal_nan=True) for a, b in zip(ours, theirs, strict=True)
    ]
    wrong = ~(close[0] & (undefined | np.all(close, axis=0)))
    return np.sum(wrong) <= _WRONG_SHARE * np.size(wrong)
