"""A small fit gives the same bits, and the same refusals, once it has been compiled."""

import pickle

import numpy as np
import pytest

from tests.profiles import is_thorough
from variate import FAMILIES, Gamma, InvalidInput, Laplace, Pareto, Poisson, SkewNormal
from variate.algorithms.fitting.compiled import USES_BEFORE_COMPILING, compiled_fit, count_use
from variate.algorithms.fitting.objective import Objective, _plans
from variate.algorithms.fitting.request import template_of
from variate.algorithms.fitting.rows import Rows
from variate.core.segments import Segments
from variate.numerics.jit.background import wait_for_compiler
from variate.runtime.segment_plan import SegmentPlan

_QUICK = "normal exponential uniform laplace pareto log_normal poisson gamma weibull half_cauchy"
_THOROUGH = (
    "half_normal rayleigh inverse_gaussian bernoulli geometric inverse_gamma chi2 beta gumbel "
    "logistic log_logistic cauchy von_mises"
)
FIELDS = ("parameters", "standard_error", "covariance", "log_likelihood", "bic", "n", "at_bound")


def compile_fit(family, fixed=None):
    for _ in range(USES_BEFORE_COMPILING):
        count_use(family.formulas, fixed)
    wait_for_compiler()


def outcome(family, value, **options):
    try:
        fit = family.fit(value, **options)
    except InvalidInput as error:
        return str(error)
    return [getattr(fit, name) for name in FIELDS]


@pytest.mark.parametrize("name", (_QUICK + f" {_THOROUGH}" * is_thorough()).split())
def test_a_compiled_fit_has_the_bits_of_the_engine(name):
    family = FAMILIES[name]
    compile_fit(family)
    # Sums change their order at 8 and at 128 rows.
    for size in (7, 24, 50, 129, 1003, 8192):
        value = family(**family.declaration.example).sample(size, seed=size)
        assert compiled_fit(family.formulas, dict, value, None) is not None
        # Any option leaves the fit to the engine.
        assert outcome(family, value) == outcome(family, value, bounds={})


@pytest.mark.parametrize(
    ("family", "fixed"),
    [
        (Gamma, None),
        (Laplace, None),
        (Pareto, None),
        (Poisson, None),
        *((Pareto, {"scale": x}) for x in (1, 2.0, 3.5, -1, np.nan, 10**400, "1", [1, 2, 1])),
        (Gamma, {"rate": 0.5}),
    ],
    ids=lambda x: str(x)[-20:],
)
def test_unusual_input_has_the_same_outcome(family, fixed):
    compile_fit(family, fixed)
    for value in (
        [2, 3, 7],
        (2.5, 3, 7),
        np.array([2, 3, 7], np.int8),
        np.arange(2.0, 8)[::2],
        np.ma.array([2.0, 3, 7, 1], mask=[0, 0, 0, 1]),
        *([2, x, 7] for x in (0, -1, np.nan, np.inf, None, "3", 10**400, 1e300, 5e-324)),
        *([x] * 3 for x in (0, 0.1, 4)),
        [4],
        [],
    ):
        want = outcome(family, value, fixed=fixed, bounds={})
        np.testing.assert_equal(outcome(family, value, fixed=fixed), want)


def test_a_compiled_fit_keeps_its_own_data_and_pickles():
    compile_fit(Laplace)
    value = np.array([1.0, 2, 4])
    fit = Laplace.fit(value)
    value[:] = 0
    restored = pickle.loads(pickle.dumps(fit))
    assert restored.log_likelihood == Laplace(2, 1).log_likelihood([1, 2, 4])
    assert (restored.n, restored.n_missing, restored.distribution.loc) == (3, 0, 2)


@pytest.mark.parametrize("unit", [1, 1e-140])
@np.errstate(all="ignore")
def test_a_searched_likelihood_has_the_same_bits_once_it_is_compiled(unit, monkeypatch):
    rng = np.random.default_rng(3)
    groups = Segments(np.array([1, 7, 300, 40]))
    columns = {"value": rng.normal(0, unit, groups.size), "weights": rng.uniform(1, 2, groups.size)}
    rows = Rows(columns | {"slant": np.float64(40)}, groups)
    objective = Objective(template_of(SkewNormal.formulas, ("slant",), ()), rows)
    problems = objective.problems().take(np.array([2, 0, 3, 2, 1]))
    points = rng.uniform(0.5, 2, (5, 3, 2)) * unit
    # A scale that is invalid, and one so small that squares overflow.
    points[1, 2, 1], points[2, 0, 1] = -1, 1e-160 * unit

    with monkeypatch.context() as patched:
        patched.setattr(SegmentPlan, "of", lambda _: None)
        _plans.clear()
        expected = objective.gradient(problems, points)
        for _ in range(USES_BEFORE_COMPILING):
            objective.gradient(problems, points)
    wait_for_compiler()
    objective.gradient(problems, points)
    assert any(_plans.values())
    np.testing.assert_array_equal(
        np.dstack(objective.gradient(problems, points)), np.dstack(expected)
    )
    assert np.flatnonzero(expected[0] == -np.inf).tolist() == [5, 6]
