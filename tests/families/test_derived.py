"""Families that write only their density get the answers of the ones that write everything."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracles import ORACLES
from tests.oracles.derived import DensityOracle, MassOracle
from tests.oracles.standard import shortfalls
from tests.runtime.backends.gpu.backends import on_stand_in
from variate import BetaBinomial, Family, Gamma, Gumbel, Poisson
from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.operations import POINTS, QUANTILES, STATISTICS
from variate.core.support import Bounds
from variate.families.bases.continuous import Located
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.bases.derived.discrete import DerivedDiscrete
from variate.families.bases.derived.recurrent import Recurrent
from variate.numerics.arithmetic.elementary import exp, log, sqrt
from variate.numerics.arithmetic.wide import Wide
from variate.numerics.special.gamma import log_gamma
from variate.runtime.specification import CLOSED_FORM_COST

LEVELS = [1e-200, 1e-9, 0.3, 0.5, 1 - 1e-9]


class BareGumbel(Family):
    loc = Parameter(real, "the mode", example=0)
    scale = Parameter(positive, "the width", example=1)


@BareGumbel.implemented_by
class BareGumbelFormulas(DerivedContinuous, Located):
    def log_prob(self, x):
        z = (x - self.loc) / self.scale
        return -z - exp(-z) - log(self.scale)

    def rough_bulk(self):
        return 0 * self.scale, self.scale


class BareGamma(Family):
    concentration = Parameter(positive, "the shape", example=3)
    rate = Parameter(positive, "the reciprocal of the scale", example=2)


@BareGamma.implemented_by
class BareGammaFormulas(DerivedContinuous):
    bounds = Bounds(lower=0)

    def log_prob(self, x):
        a, y = self.concentration, self.rate * x
        return (a - 1) * log(y) - y - log_gamma(a) + log(self.rate)

    def rough_bulk(self):
        return self.concentration / self.rate, sqrt(self.concentration) / self.rate


class BarePoisson(Family):
    rate = Parameter(positive, "the mean", example=3)


@BarePoisson.implemented_by
class BarePoissonFormulas(DerivedDiscrete):
    bounds = Bounds(lower=0)

    def log_prob(self, k):
        return k * log(self.rate) - self.rate - log_gamma(k + 1)

    def rough_bulk(self):
        return self.rate, sqrt(self.rate)


PAIRS = pytest.mark.parametrize(
    ("bare", "full"),
    [
        (BareGumbel([[2], [-1e3]], [[3], [0.5]]), Gumbel([[2], [-1e3]], [[3], [0.5]])),
        (BareGamma([[0.7], [30]], 2), Gamma([[0.7], [30]], 2)),
        (BarePoisson([[0.3], [250.5]]), Poisson([[0.3], [250.5]])),
    ],
    ids=["gumbel", "gamma", "poisson"],
)


def assert_alike(got, want, operation, floor=0):
    assert_allclose(got.result, want.result, rtol=1e-9, err_msg=operation)
    for name, derivative in want.gradient.items():
        assert_allclose(got.gradient[name], derivative, 1e-9, floor, err_msg=f"{operation} {name}")


@PAIRS
def test_tails(bare, full):
    points = np.hstack([full.icdf(LEVELS[1:]), full.isf([1e-300]), [[-inf, inf]] * 2])
    for operation in POINTS:
        assert_alike(bare.gradient(operation, points), full.gradient(operation, points), operation)


@PAIRS
def test_quantiles(bare, full):
    for operation in QUANTILES:
        levels = [0, 1e-300, *LEVELS, 1]
        assert_allclose(getattr(bare, operation)(levels), getattr(full, operation)(levels), 1e-9)
        assert_alike(bare.gradient(operation, LEVELS), full.gradient(operation, LEVELS), operation)


@PAIRS
def test_statistics(bare, full):
    for operation in STATISTICS:
        assert_alike(bare.gradient(operation), full.gradient(operation), operation, floor=1e-12)


@pytest.mark.parametrize(
    ("bare", "full"), [(BareGamma, Gamma(40, 1e-6)), (BarePoisson, Poisson(700))]
)
def test_a_fit_needs_no_estimate(bare, full):
    values = full.sample(300, seed=1)
    assert bare.fit(values).parameters == pytest.approx(type(full).fit(values).parameters, rel=1e-7)


def test_a_draw_is_the_quantile_of_its_uniform():
    draws = (family(2, 3).gradient("rsample", 20, seed=1) for family in (BareGumbel, Gumbel))
    assert_alike(*draws, "rsample")


@pytest.mark.parametrize("bare", [BareGamma([2, 3], 1), BarePoisson([2, 3])], ids=repr)
def test_derived_formulas_run_on_the_gpu(bare):
    def work():
        return bare.icdf(0.7), bare.evaluate(["sf", "variance", "mode", "entropy"], 2)

    expected = work()
    with on_stand_in(fusing=False):
        np.testing.assert_equal(work(), expected)


@pytest.mark.parametrize("bare", [BareGamma(2, 1), BarePoisson(2)], ids=repr)
def test_derived_formulas_declare_their_cost(bare):
    cost = bare.batch.formulas.cost
    assert cost("prob") == cost("log_prob") == CLOSED_FORM_COST
    assert cost("sample") >= cost("icdf") > cost("cdf") > 1000 * CLOSED_FORM_COST
    assert (
        cost("skewness")
        > cost("stddev")
        > cost("mean")
        == cost("entropy")
        > 1000 * CLOSED_FORM_COST
    )


def test_a_formula_that_a_family_writes_has_its_own_cost():
    cost = ORACLES["skew_normal"].family(0, 1, 2).batch.formulas.cost
    assert (
        cost("stddev")
        == CLOSED_FORM_COST
        < cost("cdf")
        < 100
        < cost("icdf")
        < 1000
        < cost("entropy")
    )


@pytest.mark.parametrize(("name", "base"), [("gamma", DensityOracle), ("poisson", MassOracle)])
def test_an_oracle_needs_only_the_density(name, base):
    full = ORACLES[name]

    class Bare(base):
        def support(self):
            return full(**vars(self)).support()

        def log_prob(self, x):
            return full(**vars(self)).log_prob(x)

    # Set afterwards, so that it does not replace the family's own oracle.
    Bare.family = full.family
    arguments = {
        "log_cdf": [2],
        "sf": [90],
        "isf": [0.2],
        "skewness": None,
        "entropy": None,
        "mode": None,
    }
    parameters = {"gamma": {"concentration": 2.5, "rate": 2.0}, "poisson": {"rate": 3.5}}[name]
    assert [x for op, at in arguments.items() for x in shortfalls(Bare, op, parameters, at)] == []


def test_a_search_that_strides_past_underflow_stays_on_doubles(monkeypatch):
    kinds, direct_tail = set(), Recurrent.direct_tail

    def watched(self, k):
        found = direct_tail(self, k)
        kinds.add(type(found.log))
        return found

    monkeypatch.setattr(Recurrent, "direct_tail", watched)
    counts = BetaBinomial(1e9, 1e6, 0.5)
    k = counts.icdf(1e-100)
    assert kinds
    assert Wide not in kinds
    assert counts.cdf(k - 1) < 1e-100 <= counts.cdf(k)
