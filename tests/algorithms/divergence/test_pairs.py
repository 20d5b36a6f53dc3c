"""Pairs of different families, and those without a closed form, against the definition."""

from itertools import product
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import variate as distributions
from tests.oracles import ORACLES
from tests.oracles.divergence import true_divergence
from tests.profiles import is_thorough
from variate import FAMILIES, kl_divergence
from variate.algorithms.divergence import methods


def for_each(*pairs, thorough=()):
    """Each pair is the text of two distributions. The oracle is slow, so some are seldom run."""
    pairs += thorough if is_thorough() else ()
    cases = [pytest.param(*eval(pair, vars(distributions)), id=pair) for pair in pairs]
    return pytest.mark.parametrize(("p", "q"), cases)


def typical(family):
    return FAMILIES[family](**ORACLES[family].typical[0])


def assert_true(p, q, tolerance):
    result, gradient = p.gradient("kl_divergence", q)
    value, derivatives = true_divergence(p, q)
    assert result == kl_divergence(p, q) == pytest.approx(value, rel=tolerance, abs=0)
    largest = max(map(abs, derivatives.values()))
    assert gradient == pytest.approx(derivatives, rel=tolerance, abs=1e-3 * tolerance * largest)


@for_each(
    "Bernoulli(0.9), Poisson(2)",
    "Bernoulli(logits=-20), Poisson(2e-9)",
    "Binomial(10, 0.3), Binomial(10, logits=1)",
    "Exponential(2), Gumbel(1, 2)",
    "Gamma(1e6, 1e3), Normal(1000.0001, 1.0001)",
    "Normal(0, 1), Gumbel(1, 2)",
    "Normal(0, 1), Laplace(0.5, 2)",
    "Pareto(1, 3), Gamma(2, 1)",
    "Uniform(0.1, 0.7), Beta(2, 3)",
    "Uniform(1, 2), Gumbel(0, 1)",
    "Uniform(1, 1.01), Pareto(0.5, 1)",
    "Weibull(2, 3), Exponential(0.7)",
    thorough=(
        "ContinuousBernoulli(0.2), Exponential(2)",
        "Exponential(2), Gamma(3, 1)",
        "Gamma(2, 3), Gumbel(1, 2)",
        "Uniform(0.1, 0.7), ContinuousBernoulli(0.2)",
        "Laplace(0, 1), Normal(1, 2)",
        "LogNormal(0, 0.5), Chi2(3)",
        "Weibull(1, 2), Gamma(2, 2)",
        "Beta(2, 3), Gamma(2.5, 3)",
    ),
)
def test_a_closed_form_is_right(p, q, monkeypatch):
    monkeypatch.delattr(methods, "Pair")
    assert_true(p, q, 1e-11)


@for_each(
    "Normal(1e9, 1), Logistic(1e9 + 1, 2)",
    "Laplace(0, 1), Gumbel(0, 1.1)",
    "GeneralizedPareto(0, 1, -2), Logistic(0, 1)",
    "Binomial(10, 0.3), Binomial(12, 0.4)",
    "Bernoulli(0.3), Binomial(3, 0.2)",
    "Poisson(4), Geometric(0.3)",
    thorough=(
        "Normal(0, 1), Cauchy(0.3, 0.01)",
        "Pareto(1, 1.5), Logistic(0, 1)",
        "Geometric(0.1), Poisson(8)",
        "AsymmetricLaplace(0, 1, 2), Laplace(1, 3)",
        "LogLogistic(1, 2), Gamma(0.001, 0.001)",
        "Kumaraswamy(2, 0.4), Beta(2, 0.5)",
        "GeneralizedExtremeValue(0, 1, 0.3), Logistic(0, 1)",
        "Poisson(900), DiscreteLaplace(5)",
    ),
)
def test_quadrature_and_summation_are_right(p, q):
    assert_true(p, q, 1e-10)


@for_each(
    "Logistic(0, 1), Logistic(1e-13, 1 + 1e-13)",
    "Laplace(0, 1), AsymmetricLaplace(1e-9, 1, 1)",
    "NegativeBinomial(3, 0.4), NegativeBinomial(3 + 1e-12, 0.4)",
    "DiscreteLaplace(2), DiscreteLaplace(2 + 1e-10)",
    "Beta(1, 1 + 1e-5), Uniform(0, 1)",
    thorough=(
        "StudentT(3, 0, 1), StudentT(3 + 1e-11, 1e-11, 1)",
        "Exponential(1), GeneralizedPareto(0, 1, 1e-12)",
        "StudentT(1e4, 0, 1), Normal(0, 1)",
        "GeneralizedPareto(0, 1, -0.3), GeneralizedPareto(0, 1 + 1e-9, -0.3)",
    ),
)
def test_near_neighbours_keep_their_digits(p, q):
    assert_true(p, q, 1e-9)


@for_each("Binomial(1000, 0.001), Poisson(1)", "Normal(0.5, 1), StudentT(1e8, 0.5, 1)")
def test_between_families_only_the_rounding_of_log_densities_is_lost(p, q):
    result, gradient = p.gradient("kl_divergence", q)
    value, derivatives = true_divergence(p, q)
    assert abs(result - value) < 1e-13 * value**0.5
    for name, derivative in derivatives.items():
        size = getattr({"p": p, "q": q}[name[0]], name[2:])
        assert abs(gradient[name] - derivative) * size < 1e-13


def test_the_far_reaches_of_slow_tails_count():
    shape = np.array([0.05, 0.01])
    # Beta(a, 1) and Kumaraswamy(a, 1) are one distribution, with most of its mass below 1e-6.
    p, q = distributions.Kumaraswamy(shape, 1), distributions.Beta(2, 1)
    assert kl_divergence(p, q) == pytest.approx(np.log(shape / 2) + 2 / shape - 1, rel=1e-11)
    p, q = distributions.Kumaraswamy(1, shape), distributions.Beta(1, 2)
    assert kl_divergence(p, q) == pytest.approx(np.log(shape / 2) + 2 / shape - 1, rel=1e-11)


def test_a_remote_node_keeps_its_derivatives():
    p, q = distributions.Pareto(1e9, 0.05), distributions.Cauchy(0, 1)
    assert p.gradient("kl_divergence", q).gradient["q.scale"] == pytest.approx(-1, rel=1e-11)


def test_a_long_sum_is_right():
    probs = np.array([0.3, 1e-3, 1e-12])
    p, q = distributions.Geometric(probs), distributions.DiscreteLaplace(1 / probs)
    expected = -p.entropy() - q.log_prob(0) + p.mean * probs
    assert kl_divergence(p, q) == pytest.approx(expected, rel=1e-11)


@for_each("Poisson(1e17), Geometric(0.5)")
def test_what_is_out_of_reach_is_nan(p, q):
    assert np.isnan(kl_divergence(p, q))


@for_each(
    "Pareto(1, 2), Pareto(2, 2)",
    "Normal(1e6, 1), Gamma(1e12, 1e6)",
    "Uniform(0, 1 + 1e-15), Beta(2, 2)",
    "GeneralizedPareto(0, 1, -0.2), GeneralizedPareto(0, 1, -0.21)",
    "Bernoulli(logits=-800), Bernoulli(0)",
    "Binomial(5, 0.1), Binomial(4, 0.1)",
    "Poisson(1e-3), Binomial(1000, 0.5)",
    "Geometric(0.9), Poisson(0)",
    "Geometric(0.999), Binomial(1000, 0.5)",
    "DiscreteLaplace(0.001), Poisson(1)",
    # The rest share their support, and the integral diverges.
    "Cauchy(0, 1), Normal(0, 1)",
    "StudentT(2, 0, 1), Normal(0, 1)",
    "StudentT(1, 0, 1e-200), Logistic(0, 1)",
    "Pareto(1, 1), Gamma(2, 1)",
    "Pareto(1, 30), Weibull(1e5, 30)",
    "Laplace(0, 1), Gumbel(0, 1)",
    "Laplace(0, 1), Gumbel(-1e5, 0.5)",
    "Exponential(1), InverseGamma(2, 1e-100)",
    "Lomax(1, 2), HalfNormal(1)",
)
def test_an_infinite_divergence_has_no_derivatives(p, q):
    result, gradient = p.gradient("kl_divergence", q)
    assert result == inf
    assert np.isnan(list(gradient.values())).all()


@for_each(
    "Bernoulli(0), Bernoulli(0.5)",
    "Geometric(1), Geometric(0.5)",
    "Poisson(0), Binomial(1, 0.5)",
    "Binomial(5, 0), Binomial(1, 0.5)",
)
def test_a_certain_outcome_costs_its_log_probability(p, q):
    result, gradient = p.gradient("kl_divergence", q)
    of_p, of_q = gradient.values()
    assert (result, abs(of_p), abs(of_q)) == pytest.approx((np.log(2), inf, 2))


def test_two_certain_outcomes_have_one_sided_derivatives():
    found = distributions.Binomial(5, 0).gradient("kl_divergence", distributions.Poisson(0))
    assert found == (0, {"p.probs": inf, "q.rate": 1})


@pytest.mark.parametrize("family", FAMILIES)
def test_a_distribution_does_not_diverge_from_itself(family):
    assert kl_divergence(typical(family), typical(family)) == 0


@for_each(
    "Weibull(1, 1), Gamma(1, 1)",
    "Beta(2, 1), Kumaraswamy(2, 1)",
    "Geometric(0.5), NegativeBinomial(1, 0.5)",
    "Lomax(3, 1), LogLogistic(3, 1)",
    "Pareto(1, 4), GeneralizedPareto(1, 0.25, 0.25)",
    "Lomax(1, 4), GeneralizedPareto(0, 0.25, 0.25)",
    "Gumbel(1, 2), GeneralizedExtremeValue(1, 2, 0)",
    "Cauchy(1, 2), StudentT(1, 1, 2)",
    "Chi2(2), Exponential(0.5)",
)
def test_one_distribution_under_two_names_leaves_only_rounding(p, q):
    assert 0 <= kl_divergence(p, q) < 1e-29


@pytest.mark.parametrize("first", FAMILIES)
def test_every_pair_has_an_answer(first):
    others = [name for name in FAMILIES if FAMILIES[name].discrete == FAMILIES[first].discrete]
    place = others.index(first)
    for second in others if is_thorough() else others[place % 6 :: 13]:
        assert kl_divergence(typical(first), typical(second)) >= 0, second


@for_each(
    "StudentT([1, 3, 30, 5], 0, 1), Logistic([0, 1, 0, 1e3], [1, 1, 0.6, 2])",
    "Beta([1, 1, 3, 0.5], 1), Uniform(0, [1, 2, 0.5, 1])",
    "Binomial([3, 9, 1e6, 0], 0.5), Binomial([3, 8, 2e6, 1], [0.1, 0.5, 0.25, 0.5])",
)
def test_an_element_does_not_depend_on_its_neighbours(p, q):
    def element(d, i):
        return type(d)(**{name: np.broadcast_to(getattr(d, name), 4)[i] for name in d.batch.inputs})

    together = p.gradient("kl_divergence", q)
    for i in range(4):
        result, gradient = element(p, i).gradient("kl_divergence", element(q, i))
        assert_array_equal(
            [result, *gradient.values()], [x[i] for x in (together[0], *together[1].values())]
        )


@pytest.mark.parametrize(
    ("first", "second"), [*product(["normal", "laplace"], repeat=2), ("gamma", "gamma")]
)
def test_a_large_batch_is_compiled_to_the_same_bits(first, second):
    size = 200_000
    column = np.random.default_rng(1).uniform(0.5, 4, size)
    q = FAMILIES[second](2, 3)
    whole = FAMILIES[first](column, 3).gradient("kl_divergence", q)
    part = FAMILIES[first](column[-500:], 3).gradient("kl_divergence", q)
    assert_array_equal(
        [x[-500:] for x in (whole[0], *whole[1].values())], [part[0], *part[1].values()]
    )
