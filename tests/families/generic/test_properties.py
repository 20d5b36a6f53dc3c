"""Every family on parameters and points that Hypothesis picks from its declaration."""

import math

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.oracles.cases import for_each_family, inside
from tests.oracles.standard import shortfalls
from variate import InvalidInput
from variate.core.operations import POINTS, QUANTILES, STATISTICS


def magnitudes(least, greatest):
    return st.floats(math.log(least), math.log(greatest)).map(math.exp)


levels = magnitudes(1e-300, 0.999) | st.floats(1e-3, 1, exclude_max=True)


@st.composite
def parameter_sets(draw, oracle):
    parameters = {}
    for name in draw(st.sampled_from(oracle.typical)):
        constraint = oracle.family.parameters[name].constraint
        size = draw(magnitudes(*oracle.magnitudes.get(name, (1e-3, 1e6))) | st.floats(0.1, 10))
        size = float(round(size)) if constraint.integer else size
        allowed = [x for x in (size, -size, 1 / (1 + size)) if _is_inside(constraint, x)]
        assume(allowed)
        parameters[name] = draw(st.sampled_from(allowed[:2]))
    parameters = oracle.arranged(parameters)
    try:
        oracle.family(**parameters)
    except InvalidInput:
        assume(False)
    return parameters


def _is_inside(constraint, x):
    """Whether x is allowed with room on both sides, which the oracle's differences need."""
    around = [x] if constraint.integer else np.nextafter(x, [-np.inf, np.inf])
    return constraint.holds(np.array(around)).all()


@for_each_family()
@given(data=st.data())
def test_accuracy(oracle, data):
    parameters = data.draw(parameter_sets(oracle))
    level = data.draw(levels)
    quantile = data.draw(st.sampled_from(QUANTILES))
    point = float(getattr(oracle.family(**parameters), quantile)(level))
    found = shortfalls(oracle, quantile, parameters, [level])
    found += shortfalls(oracle, data.draw(st.sampled_from(STATISTICS)), parameters)
    for operation in POINTS:
        found += shortfalls(oracle, operation, parameters, inside(oracle, parameters, [point]))
    assert found == []


@for_each_family()
@given(data=st.data(), points=st.lists(st.floats(allow_nan=False), min_size=2, max_size=30))
def test_any_point_has_a_sane_answer(oracle, data, points):
    distribution = oracle.family(**data.draw(parameter_sets(oracle)))
    at = distribution.evaluate(POINTS, sorted(points))
    assert (at["prob"] >= 0).all()
    assert not np.isnan(at["log_prob"]).any()
    for name, rising in [("cdf", at["cdf"]), ("sf", at["sf"][::-1])]:
        assert ((rising >= 0) & (rising <= 1)).all()
        assert (at[f"log_{name}"] <= 0).all()
        assert (rising[1:] >= rising[:-1] * (1 - 1e-12)).all()


@for_each_family()
@given(data=st.data(), level=st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_quantiles_and_draws_stay_in_the_support(oracle, data, level):
    distribution = oracle.family(**data.draw(parameter_sets(oracle)))
    lower, upper, _ = distribution.support
    for x in (distribution.icdf(level), distribution.isf(level), distribution.sample(50, seed=5)):
        assert ((x >= lower) & (x <= upper)).all()
