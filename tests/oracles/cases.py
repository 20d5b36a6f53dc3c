"""The parameter sets and points that the generic suite runs every family on."""

import numpy as np
import pytest
from mpmath import mp

from tests.oracles import ORACLES
from tests.profiles import is_thorough

TAIL_LEVELS = [1e-300, 1e-80, 1e-17, 1e-6, 0.03, 0.3]
LEVELS = [*TAIL_LEVELS, 0.5, 0.5 + 2**-30, 0.8, 1 - 1e-9, 1 - 2**-53]
_FIXED_POINTS = [sign * size for sign in (-1, 1) for size in (1e-300, 1.0, 3e12, 1.5e308)]


def for_each_family(discrete=None, *, core=False):
    """`make test` runs a `core` test on every family, and leaves the brief ones out of the rest."""
    cases = [pytest.param(oracle, id=name) for name, oracle in _oracles(discrete, core)]
    return pytest.mark.parametrize("oracle", cases)


def for_each_parameter_set(*kinds, discrete=None, core=False):
    if "extreme" in kinds and is_thorough():
        kinds = (*kinds, "slow")
    cases = [
        pytest.param(oracle, parameters, id=f"{name}({','.join(map(str, parameters.values()))})")
        for name, oracle in _oracles(discrete, core)
        for parameters in _parameter_sets(oracle, kinds)
    ]
    return pytest.mark.parametrize(("oracle", "parameters"), cases)


def _is_brief(oracle):
    return oracle.brief and not is_thorough()


def _oracles(discrete, core):
    return [
        (name, oracle)
        for name, oracle in ORACLES.items()
        if discrete in (None, oracle.family.discrete) and (core or not _is_brief(oracle))
    ]


def _parameter_sets(oracle, kinds):
    every = [parameters for kind in kinds for parameters in getattr(oracle, kind)]
    return every[:1] if _is_brief(oracle) else every


def points_inside(oracle, parameters):
    """Points through both tails, past underflow, and very close to each finite end."""
    distribution = oracle.family(**parameters)
    median = float(distribution.median)
    points = [median, *_FIXED_POINTS]
    for quantile in (distribution.icdf, distribution.isf):
        tail = quantile(TAIL_LEVELS).tolist()
        points += [*tail, tail[0] + (tail[0] - median) / 8, tail[0] + (tail[0] - median) * 30]
    lower, upper = map(float, distribution.support[:2])
    points += [lower + abs(lower) * 3e-12, upper - abs(upper) * 3e-12]
    points = np.floor(points) if distribution.discrete else np.array(points)
    return inside(oracle, parameters, np.unique(points).tolist())[:: 1 + _is_brief(oracle)]


def inside(oracle, parameters, points):
    with mp.workdps(oracle.digits):
        lower, upper = oracle(**parameters).support()
        if oracle.family.discrete:
            return [x for x in points if np.isfinite(x) and lower <= x <= upper]
        return [x for x in points if np.isfinite(x) and lower < x < upper]
