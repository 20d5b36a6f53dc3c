"""Counts that are all alike, and families whose parameters are whole numbers."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from variate import (
    BetaBinomial,
    Binomial,
    DiscreteUniform,
    Geometric,
    Hypergeometric,
    InvalidInput,
    NegativeBinomial,
    Poisson,
    Skellam,
)

COUNTS = Hypergeometric(30, 12, 9).sample(40, seed=3)


@pytest.mark.parametrize("options", [{}, {"truncated_above": 5}, {"fixed": {"probs": 0.3}}])
def test_counts_that_are_all_0_have_a_negative_binomial_fit(options):
    fit = NegativeBinomial.fit([0] * 9, **options)
    assert (fit.log_likelihood, fit.distribution.mean) == (0, 0)
    assert fit.at_bound == list(fit.standard_error)


@pytest.mark.parametrize(
    ("family", "count", "options", "words"),
    [
        (Poisson, 1, {"truncated_below": 0}, "least count that could be seen.*`bounds` for rate"),
        (Geometric, 3, {"truncated_below": 2.5}, "least count that could be seen"),
        (Binomial, 1, {"truncated_below": 0, "fixed": {"total_count": 5}}, "least count"),
        (NegativeBinomial, 3, {}, "fit poisson"),
        (BetaBinomial, 0, {"fixed": {"total_count": 5}}, "certain of that count"),
        (Skellam, 3, {}, "rate2 falls towards 0"),
    ],
)
def test_counts_that_are_all_alike_and_have_no_fit(family, count, options, words):
    with pytest.raises(InvalidInput, match=words):
        family.fit([count] * 9, **options)


def test_a_bound_gives_the_least_counts_a_fit():
    assert Poisson.fit([1] * 9, truncated_below=0, bounds={"rate": [0.01, 1]}).at_bound == ["rate"]


def test_a_discrete_uniform_ends_at_the_data():
    fits = DiscreteUniform.fit([[3, 9, -4, 17], [5, 5, None, None]])
    assert (fits.parameters["low"].tolist(), fits.parameters["high"].tolist()) == ([-4, 5], [17, 5])
    assert fits.log_likelihood == pytest.approx([-4 * np.log(22), 0])


def test_the_highest_serial_number_has_its_exact_interval():
    fit = DiscreteUniform.fit([19, 40, 42, 60], fixed={"low": 1}, confidence=0.95, quantiles=[0.5])
    assert fit.standard_error == {"high": None}
    assert fit.interval == {"high": (60, np.floor(60 / 0.05**0.25))}
    assert fit.quantiles == {"result": [30], "standard_error": [None], "lower": [30], "upper": [63]}


def test_capture_and_recapture():
    marked = {"successes": 100, "total_count": 60}
    fit = Hypergeometric.fit([7], fixed=marked, confidence=0.95)
    sizes = np.arange(160, 5000)
    likelihood = stats.hypergeom.logpmf(7, sizes, 100, 60)
    inside = sizes[likelihood > likelihood.max() - stats.chi2.ppf(0.95, 1) / 2]
    assert fit.parameters["population"] == 100 * 60 // 7
    assert fit.interval == {"population": (inside[0], inside[-1])}
    with pytest.raises(InvalidInput, match="keeps rising as population grows"):
        Hypergeometric.fit([0], fixed=marked)
    bounded = Hypergeometric.fit([0], fixed=marked, bounds={"population": [None, 5000.5]})
    assert (bounded.parameters["population"], bounded.at_bound) == (5000, ["population"])


@pytest.mark.parametrize("free", list(product([False, True], repeat=3))[1:], ids=str)
def test_no_whole_numbers_beat_a_hypergeometric_fit(free):
    truth = dict(zip(Hypergeometric.parameters, (30, 12, 9), strict=True))
    ranges = [
        range(1, 61) if is_free else [x] for is_free, x in zip(free, truth.values(), strict=True)
    ]
    grid = np.array([x for x in product(*ranges) if x[0] >= max(x[1:])]).T[..., None]
    counts, weights = np.unique(COUNTS, return_counts=True)
    best = Hypergeometric(*grid).log_likelihood(counts, weights=weights).max()
    fixed = {name: x for is_free, (name, x) in zip(free, truth.items(), strict=True) if not is_free}
    assert Hypergeometric.fit(COUNTS, fixed=fixed).log_likelihood >= best - 1e-10


def test_whole_numbers_are_not_estimated_with_others():
    with pytest.raises(InvalidInput, match=r"fixed\.total_count is required"):
        Binomial.fit([1, 2, 3])
