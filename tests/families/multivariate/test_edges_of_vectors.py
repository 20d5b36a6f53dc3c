"""Masked classes, ends of supports, single entries, and a categorical's univariate operations."""

from math import inf, nan

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.oracles.multivariate_cases import COVARIANCE, LOC, POINT, TYPICAL, large_case
from variate import (
    Binomial,
    Categorical,
    Copula,
    Dirichlet,
    DirichletMultinomial,
    Independent,
    InvalidInput,
    LKJCholesky,
    Mixture,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
    Normal,
    Pareto,
    Poisson,
    RelaxedOneHotCategorical,
    StudentT,
    Wishart,
    from_dict,
)

BINOMIAL = Binomial(9, 0.3)
AS_CATEGORICAL = Categorical(BINOMIAL.prob(np.arange(10)))
POINTS, LEVELS = [-inf, -1, 0, 0.5, 3, 8, 9, 12, inf, nan], [0, 1e-9, 0.3, 0.999, 1, nan]


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        *((name, [POINTS]) for name in ("log_prob", "prob", "cdf", "sf", "log_cdf", "log_sf")),
        *((name, [LEVELS]) for name in ("icdf", "isf", "expected_shortfall")),
        ("icdf", [np.linspace(0, 1, 1001)]),
        ("layer_mean", [[-2, 0.5, 3, nan, 1, -inf], [4.5, inf, 3, 1, nan, 0]]),
    ],
)
def test_a_categorical_is_a_discrete_family_like_any_other(operation, arguments):
    got, want = (getattr(x, operation)(*arguments) for x in (AS_CATEGORICAL, BINOMIAL))
    assert_allclose(got, want, rtol=1e-12)


def test_quantiles_and_mixtures_of_a_categorical():
    masked = Categorical([0, 2, 0, 5, 3, 0])
    assert_array_equal(masked.icdf(masked.cdf([1, 3, 4])), [1, 3, 4])
    assert (masked.support[:2], masked.icdf(0), masked.isf(0), masked.median) == ((1, 4), 1, 4, 3)
    got, want = (Mixture([(1, x), (2, Poisson(3))]) for x in (AS_CATEGORICAL, BINOMIAL))
    assert_allclose(got.log_cdf(POINTS), want.log_cdf(POINTS), rtol=1e-12, atol=1e-15)
    assert_allclose(got.variance, want.variance)


def test_masked_classes_have_finite_gradients():
    p, q = Categorical(logits=[0, -inf, 1]), Categorical(logits=[1, 0, -inf])
    for call in (("log_prob", [0, 1]), ("entropy",), ("kl_divergence", p), ("log_cdf", 1)):
        assert all(np.isfinite(x).all() for x in p.gradient(*call).gradient.values())
    assert p.kl_divergence(q) == inf
    assert Multinomial(3, [1, 0, 1]).entropy() == pytest.approx(Binomial(3, 0.5).entropy())
    assert Multinomial(0, [1, 1]).log_prob([0, 0]) == Multinomial(5, [1, 0]).entropy() == 0
    assert Multinomial(2, [1, 1]).kl_divergence(Multinomial(3, [1, 1])) == inf


def test_the_faces_of_the_simplex():
    face = [0, 0.25, 0.75]
    assert_allclose(Dirichlet([[0.5, 1, 1], [1, 1, 1], [2, 1, 1]]).prob(face), [inf, 2, 0])
    relaxed = RelaxedOneHotCategorical([0.25, 0.5, 1], [1, 2, 3])
    assert_allclose(relaxed.prob(face), [inf, relaxed.prob([1e-60, 0.25, 0.75])[1], 0], rtol=1e-12)
    rounded = np.float32([0.1, 0.2, 0.7])
    assert_array_equal(Dirichlet([1, 1, 1]).prob([rounded, 1.001 * rounded]) > 0, [True, False])


def test_matrices_outside_the_support():
    values = [np.eye(2), [[1, 2], [2, 1]], [[1, 0], [0.5, 1]], np.zeros((2, 2))]
    result, gradient = Wishart(3, np.eye(2)).gradient("log_prob", values)
    assert_array_equal(result[1:], -inf)
    assert not any(x[1:].any() for x in gradient.values())


def test_moments_that_do_not_exist():
    heavy = MultivariateStudentT([0.5, 1.5], LOC, COVARIANCE)
    assert_array_equal(heavy.variance[:, 0], [nan, inf])
    assert np.isnan(heavy.gradient("variance", cotangent=1).gradient["df"]).all()


@pytest.mark.parametrize("family", [fields["family"] for fields, _ in TYPICAL])
def test_events_of_one_entry(family):
    distribution = from_dict(large_case(family, 1))
    result, gradient = distribution.gradient("log_prob", distribution.sample(3, seed=0))
    assert all(np.isfinite(x).all() for x in (result, *gradient.values()))


def test_the_draws_of_independent_are_its_bases():
    base = StudentT([3, 4, 5], LOC, [[1], [2]])
    found = Independent(base, 1).sample(5, seed=3, offset=4)
    assert_array_equal(found, base.sample(5, seed=3, offset=12))


def test_copulas_of_their_own_marginals():
    root = np.sqrt(np.diag(COVARIANCE))
    correlation, points = COVARIANCE / np.outer(root, root), np.outer([1, 30, 1e3, 1e120], POINT)
    gaussian = Copula(list(map(Normal, LOC, root)), correlation)
    assert_allclose(
        gaussian.log_prob(points), MultivariateNormal(LOC, COVARIANCE).log_prob(points), rtol=1e-11
    )
    for df in (0.5, 5, 500):
        student = Copula(list(map(StudentT, [df] * 3, LOC, root)), correlation, df)
        expected = MultivariateStudentT(df, LOC, COVARIANCE).log_prob(points)
        assert_allclose(student.log_prob(points), expected, rtol=1e-11)
    assert Copula([Pareto(1, 2)] * 3, correlation).log_prob([0.5, 2, 2]) == -inf


@pytest.mark.parametrize("generator", ["random", "sobol"])
def test_a_copula_keeps_its_marginals_where_its_scores_overflow(generator):
    copula = Copula([Normal(0, 1)] * 2, [[1, 0.6], [0.6, 1]], df=1e-3)
    draws, gradient = copula.gradient("sample", 1024, seed=1, generator=generator, cotangent=1)
    assert all(stats.kstest(column, "norm").pvalue > 0.01 for column in draws.T)
    assert np.mean(draws.prod(axis=1) > 0) == pytest.approx(0.5 + np.arcsin(0.6) / np.pi, abs=0.05)
    assert all(np.isfinite(x).all() for x in gradient.values())


@pytest.mark.parametrize("df", [1e-3, 0.05])
def test_a_copulas_derivative_in_a_small_df(df):
    def copula(df):
        return Copula([Normal(0, 1)] * 2, [[1, 0.6], [0.6, 1]], df)

    options = {"seed": 1, "generator": "sobol"}
    above, below = (copula(df * h).sample(64, **options).sum() for h in (1 + 1e-5, 1 - 1e-5))
    _, gradient = copula(df).gradient("sample", 64, cotangent=1, **options)
    assert gradient["df"] == pytest.approx((above - below) / (2e-5 * df), rel=1e-5)


def test_the_gradient_between_dirichlets_that_other_classes_lead():
    a, b = [1e15, 1, 2], [6, 3, 3e15]
    _, gradient = Dirichlet(a).gradient("kl_divergence", Dirichlet(b))
    with mpmath.workdps(40):
        of_whole = (sum(a) - sum(b)) * mpmath.psi(1, sum(a))
        expected = [float((x - y) * mpmath.psi(1, x) - of_whole) for x, y in zip(a, b, strict=True)]
    assert_allclose(gradient["p.concentration"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("a", "x"), [([3e12, 53], [10**11, 2]), ([0.5, 7e8, 357], [60_000, 10**14, 5 * 10**7])]
)
def test_the_gradient_in_a_class_with_nearly_all_the_concentration(a, x):
    _, gradient = DirichletMultinomial(sum(x), a).gradient("log_prob", x)
    with mpmath.workdps(40):
        a, psi = list(map(mpmath.mpf, a)), mpmath.digamma
        of_whole = psi(sum(a) + sum(x)) - psi(sum(a))
        expected = [float(psi(c + k) - psi(c) - of_whole) for c, k in zip(a, x, strict=True)]
    assert_allclose(gradient["concentration"], expected, rtol=1e-10)


def test_the_gradient_of_a_batch_of_factors_with_one_entry():
    _, gradient = LKJCholesky(1, 2).gradient("log_prob", np.ones((3, 1, 1)), cotangent=1)
    assert gradient["concentration"] == 0


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
def test_columns_of_lists(column, size):
    normal, point = MultivariateNormal(np.zeros(size), np.eye(size)), [1.0] * size
    expected = normal.log_prob(point)
    assert normal.log_prob(column([point, point])).tolist() == [expected] * 2
    found = normal.log_prob(column([None, point, [None, *point[1:]]]))
    assert found.tolist() == [None, expected, None]
    with pytest.raises(InvalidInput, match="rectangular"):
        normal.log_prob(column([point, [*point, 1.0]]))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_fit_says_that_a_variance_is_out_of_range(unit):
    with pytest.raises(InvalidInput, match="beyond the range of doubles"):
        MultivariateNormal.fit([[unit, 1], [-unit, 2], [0, 5]])


def test_a_dominant_class_keeps_its_gradient_at_huge_counts():
    """The gradient in two logits sums to 0, and that in the rare class has no cancellation."""
    counts = [10**12 - 2_472_623_000, 2_472_623_000]
    _, found = Multinomial(10**12, logits=[6, 0]).gradient("log_prob", counts)
    assert found["logits"][0] == pytest.approx(-found["logits"][1], rel=1e-8)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"probs": [2.0]}, [0]), ({"probs": [0, 1]}, [np.inf, 0]), ({"logits": [1, -np.inf]}, [0, 0])],
)
def test_the_deviation_of_a_certain_class_has_a_gradient(given, expected):
    result, found = Categorical(**given).gradient("stddev")
    assert [result, *found[next(iter(given))]] == [0, *expected]


def test_a_subnormal_entry_has_a_density():
    expected = np.log(0.5) - 0.5 * np.log(1e-320)
    assert Dirichlet([0.5, 1]).log_prob([1e-320, 1]) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("size", [2, 8, 9, 19])
def test_any_one_asymmetric_entry_is_noticed(size):
    matrices = np.eye(size) + 0.1 * np.eye(size * size).reshape(-1, size, size)
    found = MultivariateNormal(np.zeros(size), matrices, validate_args=False).entropy()
    assert np.array_equal(np.isnan(found), np.eye(size).ravel() == 0)


@pytest.mark.parametrize("rare", [-15, -40, -300])
@pytest.mark.parametrize("gap", [20, 60])
def test_the_skewness_keeps_its_gradient_where_the_leading_terms_cancel(rare, gap):
    """Class 2 makes nearly all the variance, and class 3 is one and a half times as far out."""
    logits = [0, rare - gap, rare, rare - gap]

    def skewness(last):
        weights = list(map(mpmath.exp, [*logits[:3], last]))
        probs = [x / sum(weights) for x in weights]
        mean = mpmath.fdot(probs, range(4))
        second, third = (mpmath.fdot(probs, [(k - mean) ** n for k in range(4)]) for n in (2, 3))
        return third / second**1.5

    with mpmath.workdps(200):
        expected = float(mpmath.diff(skewness, logits[3]))
    _, found = Categorical(logits=logits).gradient("skewness")
    assert found["logits"][3] == pytest.approx(expected, rel=1e-10, abs=0)
