"""A categorical within compositions, divergences and likelihoods, as any discrete family."""

from itertools import product
from math import inf

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles.multivariate_standard import Problem
from tests.profiles import is_thorough
from tests.runtime.backends.gpu.backends import on_stand_in
from variate import (
    Affine,
    Binomial,
    Categorical,
    Independent,
    InvalidInput,
    Mixture,
    Poisson,
    Transformed,
    Truncated,
)
from variate.core.operations import POINTS, QUANTILES, STATISTICS

COUNT, CHANCES = 9, np.array([0.3, 0.55])
CLASSES = np.arange(COUNT + 1)
MASSES, RATES = Binomial(COUNT, CHANCES[:, None]).gradient("prob", CLASSES, wrt=["probs"])
COMPOSITIONS = {
    "truncated": lambda x: Truncated(x, 1.5, 7),
    "reflected": lambda x: Transformed(x, [Affine(12, -2)]),
    "mixture": lambda x: Mixture([(1, x), (2, Poisson(3))]),
    "nested": lambda x: Truncated(
        Mixture([(1, Transformed(x, [Affine(1, 2)])), (2, Poisson(3))]), 2
    ),
}
COLUMN = np.array([[-1], [2], [4], [4.5], [7], [30]])
LEVELS = np.array([[0], [0.01], [0.4], [0.93], [1]])
CALLS = {
    **dict.fromkeys(POINTS, (COLUMN,)),
    **dict.fromkeys([*QUANTILES, "expected_shortfall"], (LEVELS,)),
    **dict.fromkeys(STATISTICS, ()),
    "layer_mean": (COLUMN, COLUMN + 2.25),
    "kl_divergence": (Mixture([(1, Poisson(4)), (1, Transformed(Poisson(2), [Affine(0, -1)]))]),),
}


def assert_like_a_binomial(call, form="probs"):
    """`call(d)` gives a `Gradient`. A categorical with a binomial's masses has the same."""
    given, rates = MASSES, RATES["probs"]
    if form == "logits":
        given, rates = np.log(given), rates / given
    got, found = call(Categorical(**{form: given}))
    want, expected = call(Binomial(COUNT, CHANCES))
    assert_allclose(got, want, rtol=1e-11, atol=1e-14)
    for (name, x), y in zip(found.items(), expected.values(), strict=True):
        own = np.sum(x * rates, axis=-1) if x.ndim > y.ndim or x.size > y.size else x
        assert_allclose(own, y, rtol=1e-9, atol=1e-12, err_msg=name)


EVERY_USE = list(product(COMPOSITIONS, CALLS, ["probs", "logits"]))


@pytest.mark.parametrize(("kind", "operation", "form"), EVERY_USE[:: 1 if is_thorough() else 7])
def test_compositions(kind, operation, form):
    compose = COMPOSITIONS[kind]
    if operation != "mode" or kind in ("truncated", "reflected"):
        assert_like_a_binomial(lambda x: compose(x).gradient(operation, *CALLS[operation]), form)


@pytest.mark.parametrize("other", [Poisson(3), Binomial(COUNT, 0.31), Truncated(Poisson(3), 1, 8)])
def test_divergences_with_other_families(other):
    assert_like_a_binomial(lambda x: x.gradient("kl_divergence", other))
    assert_like_a_binomial(lambda x: other.gradient("kl_divergence", x))


def test_divergences_between_different_counts_of_classes():
    three, four = Categorical([1, 2, 3]), Categorical([1, 2, 3, 6])
    assert three.kl_divergence(four) == pytest.approx(np.log(2), rel=1e-14)
    assert four.kl_divergence(three) == three.kl_divergence(Categorical([1])) == inf


def test_divergences_between_vectors_of_indices():
    other = Independent(Poisson([3, 4]), 1)
    assert_like_a_binomial(lambda x: Independent(x, 1).gradient("kl_divergence", other))


@pytest.mark.parametrize(
    "fields",
    [
        {"censored": [[1, 0]], "weights": [2, 0.5]},
        {"value_upper": [[5, None]], "truncated_below": 1},
        {"truncated_above": [[6, 8]]},
    ],
    ids=str,
)
def test_censored_and_truncated_rows(fields):
    for compose in (lambda x: x, COMPOSITIONS["mixture"]):
        assert_like_a_binomial(
            lambda x, compose=compose: compose(x).gradient("log_likelihood", [[3, 4]], **fields)
        )


def test_a_missing_row_has_no_derivative():
    rows = {"value": [1, None], "weights": [2, None], "censored": [1, None]}
    _, found = Categorical([1, 3]).gradient("log_likelihood", **rows, wrt=["weights"])
    assert found["weights"].tolist() == [pytest.approx(np.log(0.75)), None]


def test_a_gradient_is_priced_by_its_classes(client):
    p, q = Categorical(np.ones(50_000)).to_dict(), Poisson(3).to_dict()
    assert client.post("/v1/kl_divergence", json={"p": p, "q": q}).status_code == 200
    assert client.post("/v1/kl_divergence/gradient", json={"p": p, "q": q}).status_code == 413


def test_draws():
    base = Categorical(MASSES)
    moved = Transformed(base, [Affine(1, 2)])
    assert_array_equal(moved.sample(50, seed=1), 1 + 2 * base.sample(50, seed=1))
    for compose in COMPOSITIONS.values():
        got, want = (
            compose(x).sample(64, seed=1, generator="sobol")
            for x in (base, Binomial(COUNT, CHANCES))
        )
        assert_array_equal(got, want)
    kept = Truncated(Categorical([5, 1, 0, 1, 0, 9]), 1, 4)
    assert set(kept.sample(100, seed=0)) == {1, 3}


def test_masses_that_follow_no_law():
    """A valley, masked classes on a bound, and a lone peak that a sum in strides would miss."""
    valley = Truncated(Categorical(logits=[0, -inf, -900, -902, -899, -inf, 0]), 1, 5)
    same = Categorical(logits=[-inf, -inf, -900, -902, -899])
    assert valley.support[:2] == (2, 4)
    for name in STATISTICS:
        assert_allclose(valley.gradient(name).result, same.gradient(name).result, rtol=1e-11)
    assert_allclose(valley.cdf([2, 3]), same.cdf([2, 3]), rtol=1e-12)
    assert_array_equal(valley.icdf([0, 0.2, 0.27, 0.3, 1]), [2, 2, 3, 4, 4])
    assert Transformed(Categorical([3, 1, 3, 1]), [Affine(0, -1)]).mode == -2

    weights = np.ones(5000)
    weights[2345], weights[-1] = 700, 0
    cut, same = Truncated(Categorical(weights + 1), upper=4998), Categorical(weights[:-1] + 1)
    assert_allclose([cut.variance, cut.entropy()], [same.variance, same.entropy()], rtol=1e-12)
    assert cut.mode == 2345
    weights[1234] = 0
    assert Truncated(Poisson(3), upper=4000).kl_divergence(Categorical(weights)) == inf
    with pytest.raises(InvalidInput, match=r"lower\[1\] must leave some"):
        Truncated(Categorical([1, 0, 0, 1]), [0, 1], 2)
    assert_array_equal(
        Truncated(Categorical([1, 0, 0, 1]), [0, 1], 2, validate_args=False).mean, [0, np.nan]
    )


@pytest.mark.parametrize("operation", ["mean", "variance", "cdf", "log_prob", "expected_shortfall"])
def test_a_weight_of_zero_has_its_derivative(operation):
    weights = np.array([1.0, 0, 2, 0, 3, 0])
    arguments = {"cdf": (2,), "log_prob": (2,), "expected_shortfall": (0.2,)}.get(operation, ())
    _, expected = Categorical(weights).gradient(operation, *arguments)
    _, found = Mixture([(1, Categorical(weights))]).gradient(operation, *arguments)
    assert_allclose(found["components.0.distribution.probs"], expected["probs"], atol=1e-15)
    # A truncation works on logarithms, which cannot carry that derivative.
    _, found = Truncated(Categorical(weights), 0).gradient(operation, *arguments)
    assert_allclose(found["base.probs"], np.where(weights, expected["probs"], np.nan), atol=1e-15)


def test_a_divergence_at_weights_of_zero():
    p, q = Categorical([1, 0, 2, 0, 0, 0]), Categorical([1.1, 0, 2, 0.01, 0, 0.01])
    want, expected = p.gradient("kl_divergence", q)
    got, found = Mixture([(1, p)]).gradient("kl_divergence", q)
    assert_allclose(got, want, rtol=1e-12)
    assert_allclose(found["q.probs"], expected["q.probs"], rtol=1e-10)
    in_p = found["p.components.0.distribution.probs"]
    assert_allclose(in_p[[0, 2, 3, 5]], expected["p.probs"][[0, 2, 3, 5]], rtol=1e-10)


@pytest.mark.parametrize(
    "form",
    [{"logits": [-3, -60, 0, -50, -2]}, {"probs": [1, 1e-200, 2e-200, 3e-200, 1]}][
        : 1 + is_thorough()
    ],
    ids=str,
)
def test_a_truncation_keeps_the_digits_of_a_nearly_certain_class(form):
    fields = {
        "family": "truncated",
        "base": {"family": "categorical", **form},
        "lower": 1,
        "upper": 3,
    }
    for operation in ("log_prob", "log_cdf", "variance", "entropy"):
        assert Problem(operation, fields, 2 if operation in POINTS else None).check()
    assert Truncated(Poisson(1e-20), 1).log_prob(1) == pytest.approx(-5e-21, rel=1e-12, abs=0)


def test_a_mixture_keeps_a_tail_next_to_one():
    both = Mixture([(1, Categorical([1, 1e-30])), (1, Categorical(logits=[0, -80]))])
    assert_allclose(both.log_cdf(0), float(-(mp.mpf(10) ** -30 + mp.exp(-80)) / 2), rtol=1e-13)


@pytest.mark.parametrize("operation", CALLS if is_thorough() else ["icdf"])
def test_the_same_code_runs_on_the_gpu(operation):
    def call():
        kind = "truncated" if operation == "mode" else "nested"
        return COMPOSITIONS[kind](Categorical(MASSES)).gradient(operation, *CALLS[operation])

    want, expected = call()
    with on_stand_in(fusing=False) as device:
        got, found = call()
        assert device.traffic["launches"]
    for x, y in zip((got, *found.values()), (want, *expected.values()), strict=True):
        assert_allclose(x, y, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("operation", ["log_prob", "prob"])
@pytest.mark.parametrize(
    "given",
    [{"probs": [1, 0, 3]}, {"logits": [0, -inf, -900]}, {"probs": [1, None]}, {"probs": [1, -1]}],
)
def test_many_points_have_the_masses_of_a_few(operation, given):
    """A large job reads them from a table."""
    mass = getattr(Categorical(**given, validate_args=False), operation)
    points = np.array([0, -0.0, 1, 2, 3, -1, 0.5, 1e300, inf, -inf, np.nan])
    for few in (points, np.ma.masked_equal(points, 1)):
        many = mass(np.tile(few, (7000, 1)))
        assert_array_equal(np.ma.filled(many, 7), np.tile(np.ma.filled(mass(few), 7), (7000, 1)))


@pytest.mark.parametrize("operation", ["log_prob", "prob"])
@pytest.mark.parametrize("given", [{"logits": [0.5, -np.inf, 2]}, {"probs": [1, 0, 3]}])
@pytest.mark.parametrize("weights", [(0, 0), (1, -1)], ids=["NaN left out", "NaN counted"])
def test_a_table_gives_the_backward_pass_of_the_formulas(operation, given, weights):
    die, repeats = Categorical(**given), 10_000
    points = np.array([0, 1, 2, 2, 3, -1, 0.5, np.nan, np.nan])
    cotangent = np.array([2, 1, -1, 4, 5, 6, 7, *weights], float)
    few = die.gradient(operation, points, cotangent=cotangent)
    many = die.gradient(operation, np.tile(points, repeats), cotangent=np.tile(cotangent, repeats))
    assert_array_equal(many.result, np.tile(few.result, repeats))
    for name, x in few.gradient.items():
        assert_allclose(many.gradient[name], repeats * x, rtol=1e-13)
    without_nan = np.tile(points[:-2], repeats)
    _, summed = die.gradient(operation, without_nan, cotangent=1)
    for name, x in die.gradient(operation, without_nan).gradient.items():
        assert_allclose(summed[name], x.sum(0), rtol=1e-10)
