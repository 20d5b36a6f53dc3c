"""Every family and operation stays on the device, and gets there the bits that NumPy gives."""

from functools import partial

import numpy as np
import pytest

from tests.oracles.cases import for_each_family
from tests.profiles import is_thorough
from tests.runtime.backends.gpu.backends import on_stand_in
from variate import (
    COMPOSITIONS,
    Affine,
    Beta,
    Gamma,
    Geometric,
    Laplace,
    Logistic,
    Mixture,
    Normal,
    Pareto,
    Poisson,
    Power,
    Softplus,
    Tanh,
    Transformed,
    Truncated,
)
from variate.algorithms.jobs import GRADIENT_JOBS
from variate.core.operations import POINTS, QUANTILES, STATISTICS

WILD = is_thorough()
# Each of these takes a second run on wide numbers, which is most of the cost.
WILD_POINTS = [-np.inf, 0, 1e-310, 0.3, 1, 4, 1e300, np.nan]
WILD_LEVELS = [0, 1e-300, 0.03, 0.5, 0.9, 1, np.nan]
COMPOSED = {
    "truncated": Truncated(Normal([[0], [1]], 1), 0.2, 40),
    "transformed": Transformed(Laplace([[0], [1]], 1), [Softplus(), Power(0.5), Tanh()]),
    "mixture": Mixture([([[1], [3]], Laplace(0, 1)), (1, Logistic(1, 2))]),
    "counts": Truncated(
        Mixture([(1, Transformed(Poisson([[2], [9]]), Affine(1, 2))), (1, Geometric(0.4))]), 1
    ),
}


def arguments(distribution, *, wild=WILD):
    points = distribution.icdf([0.3, 0.9])
    return {
        **dict.fromkeys(POINTS, (WILD_POINTS if wild else points,)),
        **dict.fromkeys(QUANTILES, (WILD_LEVELS if wild else [0.3, 0.9],)),
        **dict.fromkeys(STATISTICS, ()),
        "sample": ((4,),),
        "log_likelihood": (points,),
        "expected_shortfall": ([0.3, 0.9],),
        "layer_mean": (points[..., :1], points[..., 1:]),
        "kl_divergence": (Poisson(3) if distribution.discrete else Laplace(1, 2),),
    }


def answer(distribution, operation, *given):
    if operation != "sample":
        return distribution.gradient(operation, *given)
    if distribution.discrete:
        return distribution.sample(*given, seed=1)
    return distribution.gradient(operation, *given, seed=1)


def assert_same_on_the_device(work, *, fusing=False):
    expected = work()
    with on_stand_in(fusing=fusing) as cupy:
        np.testing.assert_equal(work(), expected)
        assert cupy.traffic["launches"]


def sweep(distribution, only=GRADIENT_JOBS, *, fusing=False, **options):
    for operation, given in arguments(distribution, **options).items():
        if operation in only:
            work = partial(answer, distribution, operation, *given)
            assert_same_on_the_device(work, fusing=fusing)


def batch_of(oracle, sets):
    names = oracle.typical[0].keys()
    sets = [each for each in sets if each.keys() == names]
    return oracle.family(**{name: [[each[name]] for each in sets] for name in names})


def test_nothing_is_left_out():
    """What only vectors have is in tests/families/multivariate."""
    assert {*arguments(Normal(0, 1)), "rsample", "covariance"} == set(GRADIENT_JOBS)
    assert COMPOSITIONS.keys() <= {*COMPOSED, "independent", "copula"}


@for_each_family()
def test_a_family(oracle):
    if not is_thorough():
        sweep(batch_of(oracle, oracle.typical[:1]))
        sweep(oracle.family(**oracle.typical[0]), ["log_prob"], wild=True)
    else:
        sweep(oracle.family(**oracle.typical[0]))
        sweep(batch_of(oracle, oracle.typical), fusing=True)
        sweep(batch_of(oracle, (*oracle.typical, *oracle.extreme)), POINTS + QUANTILES)


@pytest.mark.parametrize("name", COMPOSED)
def test_a_composition(name):
    operations = GRADIENT_JOBS if is_thorough() else ["log_prob", "cdf", "icdf", "sample", "mean"]
    sweep(COMPOSED[name], set(operations) - {"mode"})


@for_each_family()
def test_a_fit(oracle):
    parameters = oracle.typical[0]
    values = oracle.family(**parameters).icdf(np.linspace(0.002, 0.998, 250))
    fixed = {k: x for k, x in parameters.items() if oracle.family.parameters[k].constraint.integer}

    def work():
        censored = np.arange(250) % 8 == 7 if is_thorough() else None
        fit = oracle.family.fit(values, fixed=fixed, censored=censored)
        return fit.parameters, fit.log_likelihood, fit.standard_error

    assert_same_on_the_device(work)


@pytest.mark.parametrize(
    ("distribution", "operation"),
    [(Pareto([[1], [1e-200]], 3), "log_sf"), (Normal(1, 2), "icdf"), (Gamma(2.5, 1), "icdf")],
    ids=["whole", "deferring", "iterating"],
)
def test_cuda_kernels(distribution, operation):
    sweep(distribution, [operation], fusing=True, wild=operation != "icdf")


def test_a_beta_quantile_is_one_kernel():
    levels = np.linspace(1e-6, 0.999, 200)
    work = partial(Beta(np.geomspace(0.3, 300, 200), np.geomspace(0.5, 900, 200)).icdf, levels)
    expected = work()
    with on_stand_in(fusing=True) as cupy:
        np.testing.assert_equal(work(), expected)
        # The kernel, and the rest allocate its results and look for unfinished elements.
        assert cupy.traffic["launches"] <= 5


def test_tables_of_counts():
    counts = Poisson(3).sample(5000, seed=1)
    assert_same_on_the_device(lambda: (Poisson(3).sample(5000, seed=1), Poisson(3).cdf(counts)))


def test_missing_and_invalid_elements():
    lenient = Laplace([0, 0, 0, 0], [1, -1, 2, 3], validate_args=False)
    points = np.ma.masked_invalid([1, 2, np.nan, 4])
    assert_same_on_the_device(lambda: lenient.cdf(points).tolist(), fusing=True)
