"""The law of the draws, their numbering, and their pinned values."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.oracles.multivariate_cases import TYPICAL, batch_of, large_case
from tests.profiles import is_thorough
from variate import (
    Beta,
    Categorical,
    Dirichlet,
    LKJCholesky,
    Multinomial,
    MultivariateNormal,
    OneHotCategorical,
    RelaxedOneHotCategorical,
    Wishart,
    from_dict,
)

COUNT = 20_000
# The first two draws of seed 7. They are a promise to users, and never change.
PINNED = Path(__file__).with_name("pinned_draws.json")

each_family = pytest.mark.parametrize(
    "fields", [fields for fields, _ in TYPICAL], ids=lambda fields: fields["family"]
)


def assert_mean(terms, expected):
    error = 4.5 * terms.std(0) / np.sqrt(len(terms))
    assert np.all(abs(terms.mean(0) - expected) <= error + 1e-12)


@each_family
@pytest.mark.parametrize("size", [0, 9] if is_thorough() else [0])
def test_draws_follow_the_density(fields, size):
    """The score has mean 0, and the moments and the entropy are those of the formulas."""
    distribution = from_dict(large_case(fields["family"], size) if size else fields)
    draws = distribution.sample(COUNT // (1 + size // 2), seed=1)
    log_prob, scores = distribution.gradient("log_prob", draws)
    assert np.isfinite(log_prob).all()
    for name in scores.keys() - {"value", "correlation"}:
        assert_mean(scores[name], 0)
    operations = distribution.batch.formulas.operations
    if "entropy" in operations:
        assert_mean(-log_prob, distribution.entropy())
    if "mean" in operations:
        assert_mean(draws, distribution.mean)
        assert_mean((draws - distribution.mean) ** 2, distribution.variance)
    if "covariance" in operations:
        gaps = draws - distribution.mean
        assert_mean(gaps[:, :, None] * gaps[:, None, :], distribution.covariance)


@each_family
def test_the_derivative_of_a_draw_is_unbiased(fields):
    """For a bounded f, the mean derivative of f(draw) is that of f(draw) times the score."""
    distribution = from_dict(fields)
    if distribution.discrete:
        with pytest.raises(ValueError, match="is discrete"):
            distribution.gradient("sample", cotangent=1)
        return
    gaps, count = {}, 2000 if is_thorough() else 500
    for seed in range(20):
        draws = distribution.sample(count, seed=seed)
        weights = np.linspace(0.2, 1, draws[0].size).reshape(draws[0].shape) / (
            1 + draws.std(0).round(-1)
        )
        heights = np.sin(draws * weights).reshape(len(draws), -1).sum(1)
        cotangent = weights * np.cos(draws * weights)
        _, by_path = distribution.gradient("sample", count, seed=seed, cotangent=cotangent)
        _, by_score = distribution.gradient("log_prob", draws, cotangent=heights - heights.mean())
        for name, x in by_path.items():
            gap = x - by_score[name]
            gaps.setdefault(name, []).append(
                gap - np.diag(np.diag(gap)) if name == "correlation" else gap
            )
    for found in gaps.values():
        assert_mean(np.array(found), 0)


@each_family
@pytest.mark.parametrize(("size", "count"), [(0, 30_000), (37, 70)])
def test_a_draw_depends_on_its_number_and_its_own_parameters(fields, size, count):
    each, batched = batch_of(large_case(fields["family"], size) if size else fields, 3)
    draws = from_dict(batched).sample(count, seed=2, offset=2**40)
    for row, column in [(0, 0), (7, 2), (count - 1, 1)]:
        alone = from_dict(each[column]).sample(seed=2, offset=2**40 + 3 * row + column)
        assert_array_equal(alone, draws[row, column])


@each_family
def test_draws_never_change(fields):
    expected = json.loads(PINNED.read_text())[fields["family"]]
    assert_array_equal(from_dict(fields).sample(2, seed=7), expected)


def test_draws_of_many_variables_never_change():
    places = np.arange(40)
    matrix, pinned = 1 / (1 + abs(places - places[:, None])), json.loads(PINNED.read_text())
    for name, distribution in {
        "large_normal": MultivariateNormal(places, matrix),
        "large_wishart": Wishart(50, precision_matrix=matrix),
        "large_dirichlet": Dirichlet(matrix[0]),
    }.items():
        assert_array_equal(distribution.sample(2, seed=7).ravel()[-3:], pinned[name])


def test_tiny_concentrations_give_points_of_the_simplex():
    tiny = Dirichlet([1e-3, 1e-3, 2e-3])
    draws, gradient = tiny.gradient("sample", COUNT, seed=0, cotangent=[1, 2, 3])
    assert_allclose(draws.sum(1), 1)
    assert_mean(draws, tiny.mean)
    assert np.isfinite(gradient["concentration"]).all()
    assert not np.isnan(tiny.log_prob(draws)).any()


def test_huge_counts_and_many_classes():
    many = Multinomial(10**9, probs=[0.2, 1e-9, 0.5, 0, 0.3])
    draws = many.sample(COUNT, seed=0)
    assert_array_equal(draws.sum(1), 10**9)
    assert_mean((draws - many.mean) ** 2, many.variance)
    assert_mean(-many.log_prob(draws), many.entropy())
    uniform = Categorical(probs=np.full(10**5, 1e-5))
    assert stats.kstest(uniform.sample(COUNT, seed=0), "uniform", (0, 10**5)).pvalue > 1e-3
    assert_allclose(uniform.cdf([9, 49_999]), [1e-4, 0.5], rtol=1e-14)


@pytest.mark.parametrize("size", [4, 40])
def test_a_masked_class_is_never_drawn(size):
    logits = np.where(np.arange(size) % 3, 0.0, -np.inf)
    for rows in (logits, np.tile(logits, (2, 1))):
        assert np.all(Categorical(logits=rows).sample(1000, seed=0) % 3 > 0)
        vectors = (
            OneHotCategorical(logits=rows),
            Multinomial(100, logits=rows),
            RelaxedOneHotCategorical(2, logits=rows),
        )
        for distribution in vectors:
            draws = distribution.sample(1000, seed=0)
            assert not draws[..., ::3].any()
            assert np.isfinite(distribution.log_prob(draws)).all()


def test_each_lkj_correlation_is_a_beta_variable():
    factors = LKJCholesky(4, 0.7).sample(5000, seed=0)
    correlations = factors @ factors.mT
    for row, column in [(1, 0), (3, 0), (3, 2)]:
        levels = Beta(1.7, 1.7).cdf((1 + correlations[:, row, column]) / 2)
        assert stats.kstest(levels, "uniform").pvalue > 1e-3
