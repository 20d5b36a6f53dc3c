"""Where compositions are hard: narrow windows, valleys and gaps, divergence, and modes."""

from math import exp, inf, log, nan, sqrt

import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from tests.oracles.composed import built, derivative, exact, mixture, plain, transformed, truncated
from variate import InvalidInput, Mixture, Normal, Transformed, Truncated

NORMAL = plain("normal", loc=0.0, scale=1.0)
CAUCHY = plain("cauchy", loc=0, scale=1)
POISSON = plain("poisson", rate=3)


def pareto(alpha):
    return plain("pareto", scale=1, alpha=alpha)


def uniform(low, high):
    return plain("uniform", low=low, high=high)


@pytest.mark.parametrize(
    ("spec", "x"),
    [
        (truncated(NORMAL, lower=0.5, upper=0.5 + 1e-11), 0.5 + 3e-12),
        (truncated(NORMAL, lower=0.5), 0.5 + 1e-14),
        (truncated(plain("laplace", loc=0.0, scale=1.0), lower=-1e-7, upper=3e-7), 1e-7),
        (truncated(plain("geometric", probs=1e-12), lower=1e12, upper=1e12 + 6), 1e12 + 1),
        (truncated(plain("geometric", probs=1e-12), lower=1e12, upper=1e12 + 3e9), 1e12 + 1e9),
        (truncated(mixture((1, NORMAL), (1, NORMAL | {"loc": 100.0})), lower=49, upper=52), 49.1),
    ],
)
def test_a_window_with_a_sliver_of_its_tail_keeps_its_digits(spec, x):
    distribution = built(spec)
    with mp.workdps(700):
        want = {
            name: float(getattr(exact(spec), name)(mp.mpf(x))) for name in ("prob", "cdf", "sf")
        }
    assert distribution.evaluate(list(want), x) == pytest.approx(want, rel=1e-11, abs=0)
    assert distribution.icdf(want["cdf"] * (1 - 1e-13)) == pytest.approx(x, rel=1e-11)


def test_a_quantile_beside_a_pole_inside_the_base():
    spec = truncated(mixture((1, NORMAL), (1, plain("chi2", df=1))), lower=0)
    levels = [1e-100, 1e-12, 1e-4]
    assert_allclose(built(spec).cdf(built(spec).icdf(levels)), levels, rtol=1e-12)


def test_a_quantile_in_a_valley_is_where_the_far_tails_balance():
    distribution = built(mixture((1, NORMAL), (1, plain("normal", loc=90, scale=2))))
    median, derivatives = distribution.gradient("median", wrt="components.1.distribution.loc")
    assert median == pytest.approx(30, rel=1e-14)
    assert derivatives["components.1.distribution.loc"] == pytest.approx(1 / 3, rel=1e-10)


def test_a_quantile_at_a_gap_is_its_near_side():
    apart = mixture((0.7, uniform(0, 1)), (0.3, uniform(2, 3)), (0, uniform(-9, 9)))
    assert built(apart).support[:2] == (0, 3)
    assert_allclose(
        built(apart).icdf([0, 0.35, 0.7, 0.7 + 3e-10, 1]), [0, 0.5, 1, 2 + 1e-9, 3], 1e-14
    )
    assert_allclose(built(apart).isf(0.3), 1, rtol=1e-14)
    assert_allclose(built(transformed(apart, (0, -1))).icdf(0.3), -2, rtol=1e-14)
    assert built(truncated(apart, lower=1.5)).support[:2] == (2, 3)
    result, gradient = built(apart).gradient("log_prob", 1.5)
    assert (result, *set(gradient.values())) == (-inf, 0)


def test_a_weight_of_zero_hides_its_component_and_has_a_derivative():
    distribution = built(mixture((1, NORMAL), (0, pareto(0.5))))
    assert distribution.evaluate(["mean", "variance"]) == {"mean": 0, "variance": 1}
    normal, heavy = built(NORMAL).prob(2), built(pareto(0.5)).prob(2)
    derivatives = distribution.gradient("log_prob", 2).gradient
    assert derivatives["components.1.weight"] == pytest.approx(heavy / normal - 1, rel=1e-13)


@pytest.mark.parametrize(
    ("spec", "mean", "variance"),
    [
        (truncated(pareto(1), lower=2), inf, inf),
        (truncated(pareto(2), lower=2), 4, inf),
        (truncated(pareto(1), upper=2), 2 * log(2), 2 - 4 * log(2) ** 2),
        (truncated(CAUCHY, upper=0), -inf, inf),
        (truncated(CAUCHY, lower=-inf), nan, nan),
        (mixture((1, NORMAL), (1e-300, pareto(1))), inf, inf),
        (mixture((1, transformed(pareto(1), (0, -1))), (1, pareto(1))), nan, nan),
        (transformed(plain("exponential", rate=1), "exp"), inf, inf),
        (transformed(plain("gamma", concentration=0.5, rate=2), "exp"), sqrt(2), inf),
        (transformed(plain("student_t", df=5000, loc=0, scale=1e-3), "exp"), inf, inf),
        (transformed(plain("log_normal", loc=-9, scale=0.1), "exp"), inf, inf),
        (transformed(plain("weibull", scale=1e-3, concentration=0.99), "exp"), inf, inf),
        (transformed(NORMAL, (-9, 0.1), "exp", "exp"), inf, inf),
        (transformed(NORMAL, (0, 8), "exp"), exp(32), exp(128) - exp(64)),
        (transformed(uniform(0, 1), -0.5), 2, inf),
        (transformed(truncated(NORMAL, lower=0), -1), inf, inf),
        (transformed(plain("logistic", loc=0, scale=1), "sigmoid", -0.5), 2, inf),
        (transformed(CAUCHY, "softplus", (0, -1)), -inf, inf),
    ],
)
def test_moments_diverge_however_far_out_that_shows(spec, mean, variance):
    found = built(spec).evaluate(["mean", "variance"])
    assert_allclose([found["mean"], found["variance"]], [mean, variance], rtol=1e-10)


def test_an_entropy_that_diverges_is_infinite():
    assert built(transformed(CAUCHY, "tanh")).entropy() == -inf
    assert built(transformed(pareto(1), "exp")).entropy() == inf


def test_a_certain_component_has_its_share_in_the_shape():
    spec = mixture((1, POISSON | {"rate": 0}), (2, POISSON))
    masses = built(spec).prob(range(80))
    gaps = [k - 2 for k in range(80)]
    second, third, fourth = (sum(masses * [gap**n for gap in gaps]) for n in (2, 3, 4))
    assert built(spec).skewness == pytest.approx(third / second**1.5, rel=1e-13)
    assert built(spec).excess_kurtosis == pytest.approx(fourth / second**2 - 3, rel=1e-12)


@pytest.mark.parametrize(
    ("spec", "mode"),
    [
        (truncated(NORMAL, lower=[-1, 2, -9], upper=[1, 3, -4]), [0, 2, -4]),
        (
            truncated(plain("beta", concentration1=0.5, concentration0=0.5), lower=0.2, upper=0.9),
            0.9,
        ),
        (transformed(plain("beta", concentration1=0.5, concentration0=0.5), (0, -1)), -1),
        (transformed(POISSON | {"rate": [3, 3.5]}, (0, -2)), [-6, -6]),
        (truncated(transformed(POISSON, (0, 2)), lower=7), 8),
        (truncated(NORMAL, lower=[-1e-9, -3e-9], upper=[1, -2e-9]), [0, -2e-9]),
        (transformed(plain("logistic", loc=0, scale=1), "sigmoid"), nan),
        (transformed(plain("laplace", loc=1, scale=[0.5, 2]), "exp"), [exp(1), 0]),
        (transformed(NORMAL | {"scale": 10}, "exp"), exp(-100)),
        (transformed(uniform(1, 2), [2, 0.5]), [1, sqrt(2)]),
    ],
)
def test_modes(spec, mode):
    assert_allclose(built(spec).mode, mode, rtol=1e-12)


@pytest.mark.parametrize(("loc", "start"), [(0.125, 4), (-0.125, -4), (0.0, -4)])
def test_the_higher_of_two_peaks_is_the_mode_and_moves_with_it(loc, start):
    def peak(request):
        centre, scale = (request["base"][name] for name in ("loc", "scale"))
        return mp.sigmoid(mp.findroot(lambda x: (x - centre) / scale**2 - mp.tanh(x / 2), start))

    spec = transformed(plain("normal", loc=loc, scale=2.0), "sigmoid")
    mode, gradient = built(spec).gradient("mode")
    with mp.workdps(45):
        assert mode == pytest.approx(float(peak(spec)), rel=1e-12)
        want = {path: float(derivative(peak, spec, path)) for path in gradient}
    assert gradient == pytest.approx(want, rel=1e-9)


def test_a_mode_on_a_kink_moves_with_it():
    gradient = (
        built(transformed(plain("laplace", loc=1, scale=0.5), "exp")).gradient("mode").gradient
    )
    assert gradient == pytest.approx({"base.loc": exp(1), "base.scale": 0})


def test_the_library_refuses_parts_of_the_wrong_kind():
    with pytest.raises(InvalidInput, match="base must be a distribution"):
        Truncated(3, lower=0)
    with pytest.raises(InvalidInput, match=r"transforms\[0\] must be a transform"):
        Transformed(Normal(0, 1), ["exp"])
    with pytest.raises(InvalidInput, match=r"components\[0\].distribution must be a distribution"):
        Mixture([(Normal(0, 1), 1)])


def test_costs_multiply_through_nesting():
    once = mixture((1, NORMAL), (1, NORMAL))
    twice = mixture((1, once), (1, once))
    for operation in ("cdf", "icdf", "entropy"):
        costs = [built(spec).batch.formulas.cost(operation) for spec in (NORMAL, once, twice)]
        assert costs[2] >= 2 * costs[1] >= 4 * costs[0]


def test_a_quantile_beyond_the_doubles_is_infinite_or_zero():
    assert built(mixture((1, pareto(1e-3)), (1, NORMAL))).isf(0.1) == inf
    assert (
        built(mixture((1, plain("gamma", concentration=1e-3, rate=1)), (1, pareto(1)))).icdf(0.1)
        == 0
    )


def test_derivatives_off_a_certain_value_are_right_or_nan():
    inflated = mixture((1, POISSON | {"rate": 0}), (1, POISSON))
    derivatives = (
        built(inflated).gradient("log_prob", [0, 1, 2]).gradient["components.0.distribution.rate"]
    )
    assert_allclose(derivatives, [-1 / (1 + exp(-3)), exp(3) / 3, 0], rtol=1e-14)
    for operation, *value in [("prob", 1), ("mean",)]:
        derivatives = built(truncated(inflated, lower=1)).gradient(operation, *value).gradient
        assert [path for path, x in derivatives.items() if x != x] == [
            "base.components.0.distribution.rate"
        ]


def test_a_bound_deep_in_a_tail_has_its_tiny_derivative():
    derivatives = (
        built(truncated(plain("exponential", rate=1), upper=300)).gradient("mean").gradient
    )
    assert derivatives == pytest.approx(
        {"base.rate": -1, "upper": 299 * exp(-300)}, rel=1e-11, abs=0
    )
