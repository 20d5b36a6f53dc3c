"""The counts with derived formulas: edges, huge sizes, and the faults reported in SciPy."""

from math import inf, log

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose, assert_array_equal

from tests.families.draws import assert_fit_the_cdf
from tests.oracles import ORACLES
from tests.oracles.standard import shortfalls
from variate import (
    BetaBinomial,
    Binomial,
    DiscreteUniform,
    Hypergeometric,
    InvalidInput,
    Skellam,
    Truncated,
    Zipf,
    kl_divergence,
)

# Each reproduces a kind of fault that was reported in SciPy or Boost.
REPORTED = [
    ("discrete_uniform", (-1, 2**31 - 1), "prob", 1),
    ("hypergeometric", (1e12, 1e5, 10), "sf", 9),
    ("hypergeometric", (1600, 300, 50), "log_cdf", 40),
    ("hypergeometric", (1e7, 1e6, 5e4), "log_sf", 1e4),
    ("hypergeometric", (1e19, 1e5, 10), "log_prob", 0),
    ("beta_binomial", (30, 1e15, 3e15), "prob", 7),
    ("zipf", (9,), "prob", 11),
    ("skellam", (6000, 6000), "log_prob", 0),
    ("skellam", (4, 6.5), "log_sf", 400),
]


@pytest.mark.parametrize(("name", "numbers", "operation", "k"), REPORTED)
def test_reported_faults(name, numbers, operation, k):
    oracle = ORACLES[name]
    parameters = dict(zip(oracle.family.parameters, map(float, numbers), strict=True))
    assert shortfalls(oracle, operation, parameters, [k]) == []


@pytest.mark.parametrize("rate", [1, 5250, 1e7, 1e14])
def test_an_even_skellam_is_symmetric_at_any_rate(rate):
    even = Skellam(rate, rate)
    assert even.cdf(0) == pytest.approx(0.5 + even.prob(0) / 2, rel=1e-13)
    assert even.mode == even.median == 0


@pytest.mark.parametrize(
    ("certain", "value"),
    [
        (DiscreteUniform(-3, -3), -3),
        (Hypergeometric(0, 0, 0), 0),
        (Hypergeometric(9, 9, 4), 4),
        (Hypergeometric(9, 5, 9), 5),
        (BetaBinomial(0, 2, 3), 0),
    ],
    ids=repr,
)
def test_a_certain_count(certain, value):
    around = value + np.arange(-1, 2)
    assert certain.prob(around).tolist() == [0, 1, 0]
    assert certain.cdf(around).tolist() == [0, 1, 1]
    assert certain.mean == certain.mode == certain.median == certain.sample(seed=1) == value
    assert certain.variance == certain.entropy() == 0
    assert np.isnan([certain.skewness, certain.excess_kurtosis]).all()


@pytest.mark.parametrize(
    ("family", "numbers", "message"),
    [
        (DiscreteUniform, (3, 2), "high must be at least low"),
        (DiscreteUniform, (0.5, 2), "low must be a whole number"),
        (Hypergeometric, (5, 6, 2), "successes must be at most population"),
        (Hypergeometric, (5, 2, 6), "total_count must be at most population"),
        (Zipf, (1,), "power must be greater than 1"),
    ],
)
def test_impossible_parameters_are_refused(family, numbers, message):
    with pytest.raises(InvalidInput, match=message):
        family(*numbers)


def test_a_flat_beta_binomial_is_uniform_over_a_trillion_trials():
    summed, closed = BetaBinomial(1e12, 1, 1), DiscreteUniform(0, 1e12)
    k = [0, 17, 3e11, 1e12 - 1]
    for operation in ("log_prob", "cdf", "sf"):
        assert_allclose(getattr(summed, operation)(k), getattr(closed, operation)(k), rtol=1e-12)


def test_a_hypergeometric_from_a_vast_population_is_binomial():
    drawn, limit = Hypergeometric(2.0**100, 2.0**98, 1e9), Binomial(1e9, 0.25)
    levels = [1e-300, 1e-9, 0.3, 0.9]
    k = limit.icdf(levels)
    assert_array_equal(drawn.icdf(levels), k)
    assert_allclose(drawn.cdf(k), limit.cdf(k), rtol=1e-10)


@pytest.mark.parametrize(
    "wide", [Hypergeometric(4000, 1500, 900), BetaBinomial(300, 0.5, 4), Zipf(1.2)], ids=repr
)
def test_the_draws_of_a_wide_count(wide):
    assert_fit_the_cdf(wide, wide.sample(20_000, seed=2))


def test_a_truncated_zipf_is_the_finite_law():
    harmonic = sum(k**-1.1 for k in range(1, 51))
    assert Truncated(Zipf(1.1), upper=50).prob(2) == pytest.approx(2**-1.1 / harmonic, rel=1e-12)


@pytest.mark.parametrize(("s", "t"), [(1.1, 3.0), (2.5, 2.5 + 2**-30), (1.5, 1.55), (30.0, 33.0)])
def test_the_divergence_between_zipfs(s, t):
    with mp.workdps(50):
        want = mp.log(mp.zeta(t) / mp.zeta(s)) - (mp.mpf(t) - s) * mp.zeta(s, 1, 1) / mp.zeta(s)
    assert kl_divergence(Zipf(s), Zipf(t)) == pytest.approx(float(want), rel=1e-12, abs=0)


def test_divergences_on_finite_ranges():
    die, drawn = DiscreteUniform(1, 6), Hypergeometric(10, 7, 4)
    assert kl_divergence(die, DiscreteUniform([0, 2], 11)) == pytest.approx([log(2), inf])
    assert kl_divergence(drawn, die) == pytest.approx(log(6) - drawn.entropy())
    assert kl_divergence(die, drawn) == kl_divergence(Zipf(2), drawn) == inf
    assert kl_divergence(Binomial(3, 0.5), drawn) == inf
