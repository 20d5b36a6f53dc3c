"""Every value and gradient of every family against mpmath."""

import math

import pytest
from mpmath import mp

from tests.oracles import ORACLES
from tests.oracles.cases import LEVELS, for_each_parameter_set, points_inside
from tests.oracles.standard import exact, shortfalls
from variate import FAMILIES
from variate.core.operations import POINTS, QUANTILES, STATISTICS


def test_every_family_has_an_oracle():
    assert sorted(ORACLES) == sorted(FAMILIES)


@for_each_parameter_set("typical", "extreme", core=True)
def test_points(oracle, parameters):
    points = points_inside(oracle, parameters)
    assert points
    assert [text for name in POINTS for text in shortfalls(oracle, name, parameters, points)] == []


@for_each_parameter_set("typical", "extreme", core=True)
def test_quantiles(oracle, parameters):
    found = [text for name in QUANTILES for text in shortfalls(oracle, name, parameters, LEVELS)]
    assert found == []


@for_each_parameter_set("typical", "extreme", core=True)
def test_statistics(oracle, parameters):
    assert [text for name in STATISTICS for text in shortfalls(oracle, name, parameters)] == []


@for_each_parameter_set("typical", discrete=False, core=True)
def test_ends_are_the_limits_from_inside(oracle, parameters):
    distribution = oracle.family(**parameters)
    with mp.workdps(max(oracle.digits, 300)):
        support = oracle(**parameters).support()
        ends = [(POINTS, support[0], 1), (POINTS, support[1], -1)]
        ends += [(QUANTILES, mp.zero, 1), (QUANTILES, mp.one, -1)]
        for operations, end, inward in ends:
            for operation in operations if mp.isfinite(end) and end == float(end) else ():
                result, gradient = distribution.gradient(operation, float(end))
                for wrt, got in [(None, result), *gradient.items()]:
                    want = _limit(oracle, operation, parameters, wrt, end, inward)
                    assert got == pytest.approx(want, rel=1e-10, abs=0), (operation, end, wrt)


def _limit(oracle, operation, parameters, wrt, end, inward):
    if operation in QUANTILES and wrt != "value":
        # A quantile may approach an end as slowly as a power of log p, too slowly to check
        # numerically.
        which = "lower_end" if (operation == "icdf") == (end == 0) else "upper_end"
        if wrt is None or mp.isfinite(exact(oracle, which, parameters)):
            return float(exact(oracle, which, parameters, wrt))
    far, near = (
        exact(oracle, operation, parameters | {"value": end + inward * distance}, wrt)
        for distance in (mp.ldexp(1, -mp.prec // 5), mp.ldexp(1, -mp.prec // 4))
    )
    if abs(near - far) <= 1e-11 * abs(near):
        return float(near)
    return math.copysign(math.inf, mp.sign(near)) if abs(near) > abs(far) else 0.0
