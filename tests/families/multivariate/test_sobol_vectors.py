"""Sobol draws of every family of vectors and matrices."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import variate
from tests.runtime.backends.gpu.backends import on_stand_in
from tests.servers import problem_of
from variate import InvalidInput, LowRankMultivariateNormal, MultivariateStudentT
from variate.numerics.sobol import scrambled

SOBOL = {"generator": "sobol", "seed": 7}
MATRIX = [[2, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1.5]]
LOADINGS = [[1, 0.2], [0.5, -2], [0, 0.7]]
SERVED = [
    variate.Categorical([1, 0, 2, 3]),
    variate.OneHotCategorical([1, 0, 3]),
    variate.RelaxedOneHotCategorical(0.5, [1, 2, 3]),
    variate.Multinomial(20, [1, 2, 3, 4, 5]),
    variate.Dirichlet([0.5, 2, 7]),
    variate.MultivariateNormal([0, 1, 2], MATRIX),
    LowRankMultivariateNormal([0, 1, 2], LOADINGS, [0.5, 1, 0.1]),
    MultivariateStudentT(6, [0, 1, 2], MATRIX),
    variate.Wishart(4.5, MATRIX),
    variate.LKJCholesky(3, 2),
]
MARGINALS = [variate.Pareto(1, 6), variate.Gamma(2, 1), variate.Laplace(0, 1)]
CORRELATION = [[1, 0.6, -0.2], [0.6, 1, 0.3], [-0.2, 0.3, 1]]
COMPOSED = {
    "gaussian_copula": variate.Copula(MARGINALS, CORRELATION),
    "t_copula": variate.Copula(MARGINALS, CORRELATION, 3),
    "independent": variate.Independent(variate.Gamma([[1, 2], [3, 4]], 1), 2),
    "independent_vectors": variate.Independent(variate.Dirichlet([[1, 2], [3, 4]]), 1),
    "mixture": variate.Mixture([(1, SERVED[5]), (0, SERVED[6]), (3, SERVED[7])]),
    "stiff": LowRankMultivariateNormal([0, 1, 2], LOADINGS, [1e-20, 1, 0.1]),
    "long_mixture": variate.Mixture([(k + 1, variate.Dirichlet([1, k + 1])) for k in range(9)]),
    "mixture_of_classes": variate.Mixture([(1, SERVED[0]), (2, variate.Poisson(3))]),
    "transformed": variate.Transformed(SERVED[5], [variate.Sigmoid()]),
    "logistic_normal": variate.Transformed(variate.Normal([0, 1], 1), [variate.StickBreaking()]),
}
NAMES = {x: x.family for x in SERVED} | {x: name for name, x in COMPOSED.items()}
# A weighted sum of the first draws of the seed.
PINNED = {
    "categorical": 0.81669158937565,
    "one_hot_categorical": 0.86451453138802,
    "relaxed_one_hot_categorical": -2.2295935963384,
    "multinomial": -2.7884434358012,
    "dirichlet": -1.1157327802014,
    "multivariate_normal": -9.0958221120406,
    "low_rank_multivariate_normal": -14.402306373754,
    "multivariate_student_t": -10.073677486874,
    "wishart": -22.752912113213,
    "lkj_cholesky": -3.3279829339565,
    "gaussian_copula": -9.0598415117252,
    "t_copula": -8.3375646893723,
    "independent": -6.1937497087141,
    "independent_vectors": 0.25963141115824,
    "mixture": -8.8283672994222,
    "stiff": 1.0487121331187,
    "long_mixture": 0.12585402218265,
    "mixture_of_classes": 2.7217713780983,
    "transformed": -1.6954341293422,
    "logistic_normal": -0.76644392487067,
}
every_family = pytest.mark.parametrize("distribution", NAMES, ids=NAMES.get)


def checksum(distribution):
    draws = distribution.sample(8, **SOBOL).ravel()
    return float(draws @ np.cos(np.arange(draws.size)))


@every_family
def test_draws_are_pinned(distribution):
    assert checksum(distribution) == pytest.approx(PINNED[NAMES[distribution]], rel=1e-11)


@every_family
def test_the_law_is_that_of_random_draws(distribution):
    even, random = distribution.sample(2**13, **SOBOL), distribution.sample(2**13, seed=1)
    assert np.isfinite(distribution.log_prob(even)).all()
    even, random = even.reshape(2**13, -1), random.reshape(2**13, -1)
    directions = np.random.default_rng(0).normal(size=(even.shape[1], 6))
    assert (
        stats.ks_2samp(even @ directions, random @ directions, method="asymp").pvalue.min() > 0.01
    )


@every_family
def test_means_vary_less_than_with_random_draws(distribution):
    def spread(generator):
        means = [distribution.sample(512, seed=s, generator=generator).mean(0) for s in range(8)]
        return np.std(means, axis=0).sum()

    assert spread("sobol") < spread("random") / 3


@every_family
def test_a_job_splits_at_whole_points(distribution):
    whole = distribution.sample(9, **SOBOL)
    assert_allclose(distribution.sample(4, offset=5, **SOBOL), whole[5:], rtol=1e-13)


@every_family
def test_the_same_code_runs_on_the_gpu(distribution):
    def everything():
        draws = distribution.sample(5, **SOBOL)
        if distribution.discrete:
            return [draws]
        _, gradient = distribution.gradient("sample", 5, cotangent=draws, **SOBOL)
        return [draws, *gradient.values()]

    expected = everything()
    with on_stand_in(fusing=False) as device:
        for got, want in zip(everything(), expected, strict=True):
            assert_allclose(got, want, rtol=1e-9, atol=1e-11)
        assert device.traffic["launches"]


def test_the_batch_comes_before_the_event_among_the_dimensions():
    normal = variate.MultivariateNormal(np.zeros((2, 3)), np.eye(3))
    expected = stats.norm.ppf(scrambled(7, 6, 8).points(0, 8)).reshape(8, 2, 3)
    assert_allclose(normal.sample(8, **SOBOL), expected, rtol=1e-13)
    assert_allclose(normal.sample(3, offset=10, **SOBOL), expected[5:], rtol=1e-13)


@pytest.mark.parametrize("df", [0.3, 5, 1e12])
def test_each_entry_of_a_t_is_its_conditional_quantile(df):
    x = MultivariateStudentT(df, np.zeros(4), np.eye(4)).sample(64, **SOBOL)
    earlier = np.cumsum(np.pad(x[:, :-1] ** 2, [(0, 0), (1, 0)]), axis=1)
    degrees = df + np.arange(4)
    levels = variate.StudentT(degrees, 0, np.sqrt((df + earlier) / degrees)).cdf(x)
    assert_allclose(levels, scrambled(7, 4, 64).points(0, 64), rtol=1e-12)


def test_extreme_parameters_give_no_nan():
    assert not np.isnan(MultivariateStudentT(1e-3, [0, 0, 0], MATRIX).sample(64, **SOBOL)).any()
    assert_allclose(variate.Dirichlet([1e-3] * 3).sample(64, **SOBOL).sum(1), 1)
    assert_array_equal(variate.Multinomial(10**9, [1, 0, 1]).sample(8, **SOBOL)[:, 1], 0)
    assert MultivariateStudentT(3, [0], [[1]]).sample(4, **SOBOL).shape == (4, 1)


@pytest.mark.parametrize("own", [1, 1e-10, np.array([1e-30, 1, 1])])
def test_a_low_rank_draw_has_the_length_of_its_normals(own):
    variances = (own * np.array([0.5, 1, 0.1])).tolist()
    draws = LowRankMultivariateNormal([0, 0, 0], LOADINGS, variances).sample(16, **SOBOL)
    squares = np.sum(stats.norm.ppf(scrambled(7, 3, 16).points(0, 16)) ** 2, axis=1)
    with mpmath.workdps(80):
        loadings = mpmath.matrix(LOADINGS)
        precision = (loadings * loadings.T + mpmath.diag(variances)) ** -1
        found = [float((x.T * precision * x)[0]) for x in map(mpmath.matrix, draws.tolist())]
    assert_allclose(found, squares, rtol=1e-9)


def test_a_family_without_a_quantile_is_refused(client):
    counts = variate.DirichletMultinomial(5, [1, 2])
    with pytest.raises(InvalidInput, match="this dirichlet_multinomial has no quantile"):
        counts.sample(**SOBOL)
    with pytest.raises(InvalidInput, match="this mixture has no quantile"):
        variate.Mixture([(1, counts)]).sample(**SOBOL)
    reply = client.post("/v1/sample", json={"distribution": counts.to_dict(), **SOBOL})
    assert problem_of(reply, 422)["errors"][0]["pointer"] == "/generator"
