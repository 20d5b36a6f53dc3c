"""The discrete families where others go wrong: steps, certain values, extremes and draws."""

import math
from fractions import Fraction
from itertools import accumulate
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from variate import InvalidInput
from variate.core.operations import POINTS
from variate.families.discrete.bernoulli import Bernoulli
from variate.families.discrete.binomial import Binomial
from variate.families.discrete.discrete_laplace import DiscreteLaplace
from variate.families.discrete.geometric import Geometric
from variate.families.discrete.negative_binomial import NegativeBinomial
from variate.families.discrete.poisson import Poisson


@pytest.mark.parametrize(
    ("distribution", "operation", "value", "want"),
    [
        (Poisson(3e14), "log_prob", 300000020000000, -18.253007013682232),
        (Binomial(3000, 2e-4), "isf", 1e-30, 24),
        (Binomial(400, 3e-24), "icdf", 0.25, 0),
        (Bernoulli(1), "log_prob", 0, -inf),
        (Binomial(9, 0), "log_prob", 2, -inf),
        (NegativeBinomial(5 * 2**46, 2**-46), "log_prob", 7, -2.2590959740266876),
        (Geometric(3e-19), "cdf", 40, 1.23e-17),
        (Geometric(0.004), "entropy", None, 6.519458245849412),
        (Geometric(0.25), "icdf", 0.578125, 2),
        (Geometric(0.1), "icdf", 0.1, 0),
        (Binomial(1, 0.1), "isf", 0.1, 0),
        (NegativeBinomial(1, 0.1), "isf", 0.1, 0),
        (NegativeBinomial(1e-20, 0.5), "prob", 3, 1e-20 / 24),
        (NegativeBinomial(1, logits=1e5), "entropy", None, 100_001),
        (Geometric(logits=-1e5), "entropy", None, 100_001),
        (Binomial(1_000_001, 0.5), "median", None, 500_000),
        (NegativeBinomial(70_000, logits=0), "median", None, 69_999),
        (DiscreteLaplace(1e30), "icdf", 0.5, 0),
        (Bernoulli(0.5), "mode", None, 0),
        (Poisson(7), "mode", None, 6),
        (Binomial(7, 0.25), "mode", None, 1),
        (Binomial(7, logits=1e-30), "mode", None, 4),
        (NegativeBinomial(5, 0.5), "mode", None, 3),
        (Geometric(logits=-1e5), "log_cdf", 9, -1e5 + math.log(10)),
        (Binomial(4, logits=-1e5), "log_prob", 2, -2e5 + math.log(6)),
        (Binomial(4, logits=1e5), "log_cdf", 1, -3e5 + math.log(4)),
        (NegativeBinomial(2, logits=-1e5), "log_sf", 2, -3e5 + math.log(4)),
    ],
    ids=str,
)
def test_known_answers(distribution, operation, value, want):
    assert distribution.evaluate([operation], value)[operation] == pytest.approx(want, 1e-12, 0)


def test_the_derivative_in_a_huge_count_keeps_its_digits():
    derivatives = NegativeBinomial(2**38, 2**-36).gradient("log_prob", 9).gradient
    assert derivatives["total_count"] == pytest.approx(1.818989403487623e-11, 1e-10, 0)


@pytest.mark.parametrize("logits", [690, 5000])
def test_a_long_negative_binomial_has_the_entropy_of_a_gamma(logits):
    entropy, derivatives = NegativeBinomial(40, logits=logits).gradient("entropy")
    assert entropy == pytest.approx(logits + stats.gamma(40).entropy(), 1e-12)
    assert derivatives["logits"] == pytest.approx(1, 1e-10)


@pytest.mark.parametrize("p", [Fraction(1, 2), Fraction(1, 4), Fraction(7, 8)], ids=str)
def test_a_step_that_is_a_short_binary_fraction_is_exact(p):
    k, q = range(12), 1 - p
    for distribution, masses in [
        (Geometric(float(p)), [p * q**j for j in k]),
        (Binomial(12, float(p)), [math.comb(12, j) * p**j * q ** (12 - j) for j in k]),
        (NegativeBinomial(3, float(p)), [math.comb(j + 2, j) * p**j * q**3 for j in k]),
    ]:
        steps = np.array([float(step) for step in accumulate(masses)])
        assert_array_equal(distribution.prob(k), [float(mass) for mass in masses])
        assert_array_equal(distribution.icdf(steps), k)
        assert_array_equal(distribution.isf(1 - steps), k)
        assert_array_equal(distribution.icdf(np.nextafter(steps, 1)), np.add(k, 1))


@pytest.mark.parametrize("family", [Poisson, Binomial, NegativeBinomial, Geometric])
def test_quantiles_keep_to_the_steps_at_any_parameters(family):
    random, size = np.random.default_rng(8), 10_000
    count, logits = np.floor(1e9 ** random.random(size) ** 3), 4 * random.normal(size=size)
    given = {"rate": count * np.exp(logits), "total_count": count, "logits": logits}
    distribution = family(**{name: given[name] for name in given.keys() & family.parameters})
    k = np.floor(distribution.mean + 3 * distribution.stddev * random.normal(size=size))
    before, at = distribution.cdf(k - 1), distribution.cdf(k)
    clear = (before * (1 + 1e-11) < at) & (at > 1e-300) & (at < 1)
    assert clear.mean() > 0.4
    assert_array_equal(distribution.icdf(at)[clear], k[clear])
    assert (distribution.icdf(np.nextafter(at, 1))[clear] > k[clear]).all()


CERTAIN = [
    (Bernoulli, {"probs": 0.0}, "probs", 0),
    (Bernoulli, {"probs": 1.0}, "probs", 1),
    (Geometric, {"probs": 1.0}, "probs", 0),
    (Poisson, {"rate": 0.0}, "rate", 0),
    (Binomial, {"total_count": 3, "probs": 0.0}, "probs", 0),
    (Binomial, {"total_count": 3, "probs": 1.0}, "probs", 3),
    (Binomial, {"total_count": 0, "probs": 0.4}, "probs", 0),
    (NegativeBinomial, {"total_count": 2.5, "probs": 0.0}, "probs", 0),
    (NegativeBinomial, {"total_count": 0.0, "probs": 0.4}, "total_count", 0),
    (NegativeBinomial, {"total_count": 0.0, "logits": 2.0}, "total_count", 0),
    (NegativeBinomial, {"total_count": 0.0, "probs": 0.0}, "probs", 0),
]


@pytest.mark.parametrize(("family", "parameters", "edge", "value"), CERTAIN, ids=str)
class TestACertainValue:
    def test_has_all_the_mass(self, family, parameters, edge, value):
        distribution, k = family(**parameters), np.arange(-1.0, 6)
        at = distribution.evaluate(POINTS, k)
        for name, holds in [("prob", k == value), ("cdf", k >= value), ("sf", k < value)]:
            assert_array_equal(at[name], holds)
            assert_array_equal(at[f"log_{name}"], np.where(holds, 0, -inf))
        assert_array_equal(distribution.icdf([1e-300, 0.5, 1]), value)
        assert_array_equal(distribution.isf([0, 0.5, 1 - 1e-9]), value)
        assert_array_equal(distribution.sample(2000), value)

    def test_has_no_spread(self, family, parameters, edge, value):
        distribution = family(**parameters)
        assert distribution.mean == distribution.median == distribution.mode == value
        assert distribution.variance == distribution.stddev == distribution.entropy() == 0
        assert np.isnan([distribution.skewness, distribution.excess_kurtosis]).all()

    def test_has_the_derivatives_of_its_neighbours(self, family, parameters, edge, value):
        distribution, k = family(**parameters), np.arange(-1.0, 6)
        neighbour = family(**parameters | {edge: abs(parameters[edge] - 1e-13)})
        for operation in POINTS:
            result, gradient = distribution.gradient(operation, k)
            for name, derivatives in neighbour.gradient(operation, k).gradient.items():
                assert_allclose(gradient[name], np.where(result > -inf, derivatives, 0), atol=1e-9)
        for operation in ("stddev", "entropy"):
            for name, derivative in neighbour.gradient(operation).gradient.items():
                want = math.copysign(inf, derivative) if name == edge and derivative else 0
                assert distribution.gradient(operation).gradient[name] == want

    def test_may_share_a_batch(self, family, parameters, edge, value):
        batch, k = family(**parameters | {edge: [[parameters[edge]], [0.3]]}), [0, 0.25, 1, 3]
        for operation in (*POINTS, "icdf", "isf", "entropy"):
            arguments = () if operation == "entropy" else (k if operation in POINTS else k[:3],)
            result, gradient = batch.gradient(operation, *arguments)
            for row, number in enumerate([parameters[edge], 0.3]):
                alone = family(**parameters | {edge: number}).gradient(operation, *arguments)
                assert_array_equal(result[row], alone.result)
                for name, derivatives in gradient.items():
                    assert_array_equal(derivatives[row], alone.gradient[name])


@pytest.mark.parametrize(
    ("family", "arguments"),
    [(Geometric, [0]), (NegativeBinomial, [2, 1]), (Binomial, [2.5, 0.5]), (Poisson, [-1e-300])],
)
def test_parameters_with_no_distribution_are_refused(family, arguments):
    with pytest.raises(InvalidInput, match="must be"):
        family(*arguments)


@pytest.mark.parametrize(
    "distribution",
    [
        *(Poisson(rate) for rate in (1e-3, 8, 9e8, 1e10, 1e15, 1e22)),
        Binomial(1e15, 1 - 2**-48),
        Binomial(1e12, 0.4),
        Binomial(1e200, 3e-199),
        NegativeBinomial(1e-3, 1 - 2**-40),
        NegativeBinomial(0.5, logits=300),
        NegativeBinomial(1e14, 0.01),
        Geometric(1e-300),
        DiscreteLaplace(1e200),
    ],
    ids=str,
)
def test_draws_fit_the_cdf_at_awkward_parameters(distribution):
    draws = distribution.sample(100_000, seed=9)
    assert distribution.support.contains(draws).all()
    cuts = np.unique(distribution.icdf([1e-3, 0.01, *np.linspace(0.1, 0.9, 9), 0.99, 0.998]))
    expected = np.diff([0, *distribution.cdf(cuts), 1]) * draws.size
    observed = np.bincount(np.searchsorted(cuts, draws), minlength=expected.size)
    assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-4


def test_poisson_draws_keep_variance_equal_to_mean_at_a_huge_rate():
    draws = Poisson(1e10).sample(400_000, seed=10) - 1e10
    assert abs(draws.mean()) < 4 * math.sqrt(1e10 / draws.size)
    assert draws.var() == pytest.approx(1e10, rel=4 * math.sqrt(2 / draws.size))
    assert (draws % 2).mean() == pytest.approx(0.5, abs=0.004)


@pytest.mark.parametrize(
    "distribution", [Geometric(1e-308), NegativeBinomial(0.01, logits=712)], ids=str
)
def test_a_draw_is_infinite_only_past_the_largest_double(distribution):
    beyond = distribution.sf(np.finfo(float).max)
    infinite = np.isinf(distribution.sample(100_000, seed=11))
    assert stats.binomtest(infinite.sum(), infinite.size, beyond).pvalue > 1e-4
