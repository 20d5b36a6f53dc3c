"""Times contenders side by side, and checks that they did the same work."""

import time
from typing import NamedTuple

import numpy as np

from variate.numerics.jit.background import wait_for_compiler

OURS = "variate"
_ROUNDS = 5
_FEWEST_ROUNDS = 2
_ENOUGH_SECONDS = 1.5
# A quicker call is repeated, so that one timing lasts about this long.
_SHORTEST_SECONDS = 0.002
# A slow call counts as many uses, so a round of warming up needs no longer than this.
_WARM_UP_SECONDS = 0.3
# The peers are wrong in the tails and on the ends, and are not held to that here.
_WRONG_SHARE = 0.1


class Row(NamedTuple):
    """One measurement. A larger `ratio` is better for us. `first` compares the first calls."""

    line: str
    case: str
    ours: str
    peer: str
    ratio: float
    first: tuple[float, float] | None = None


def timed(function, repeats=1):
    """What the function returns, and the seconds that a call of it takes."""
    start = time.perf_counter()
    for _ in range(repeats):
        outcome = function()
    return outcome, (time.perf_counter() - start) / repeats


def warm_up(function, calls):
    """The rounds lead to a kernel's loop, to its complete loop if it needs one, and to its plan."""
    for _ in range(3):
        end = time.perf_counter() + _WARM_UP_SECONDS
        for _ in range(calls):
            function()
            if time.perf_counter() > end:
                break
        wait_for_compiler()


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
                repeats = 1 + int(_SHORTEST_SECONDS / best[name])
                best[name] = min(best[name], timed(contender, repeats)[1])
    return best


def against_fastest(line, label, size, times, first=None):
    """`first` has the seconds of each first call, of which the peers' quickest counts."""
    peer = min(times.keys() - {OURS}, key=times.get)
    ours, theirs = (f"{times[name] / size * 1e9:,.1f} ns" for name in (OURS, peer))
    return Row(line, label, ours, f"{theirs} ({peer})", times[peer] / times[OURS], firsts(first))


def firsts(first):
    return first and (first[OURS], min(x for name, x in first.items() if name != OURS))


def agrees(case, ours, theirs):
    """Whether a peer's outputs are ours. Draws are its own, and must fit our distribution."""
    theirs = [np.asarray(x, dtype=float) for x in theirs]
    if case.operation == "sample":
        distribution = case.distribution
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
