"""A call that has a plan gives what it gave before it had one: the same bits, or the same error."""

import pickle

import numpy as np
import pytest

from tests.profiles import is_thorough
from variate import (
    FAMILIES,
    Affine,
    Bernoulli,
    Exp,
    Gamma,
    InvalidInput,
    Laplace,
    LogLogistic,
    Mixture,
    Normal,
    Pareto,
    Transformed,
    Truncated,
    Uniform,
)
from variate.numerics.jit.background import wait_for_compiler
from variate.runtime.backends import compiled
from variate.runtime.plan import Plan

NUMBERS = [
    *(0.5, 2, True, np.float32(0.25), np.int64(3), np.array(0.75), 0.0, -0.0, -1.0, 1.0),
    *(1e-320, 1e-200, 1e300, np.inf, np.nan, 10**30, 10**400, 1j, "1", None, [0.5, None], [0.5, 1]),
    *(np.array([0.25, 0.5]), np.array([[0.5], [0.75]]), np.array([1, 2]), np.array([0.5, -1])),
    *(np.ones(3) / 2, np.ones(0), np.ones((2, 2), order="F") / 2, np.ones(4, np.float32)[::2]),
    *(np.ma.masked_array([0.5, 0.5], [0, 1]), np.array(["1"]), np.array([1], "m8[s]")),
]

CALLS = {
    "density": lambda a, x: Pareto(0.25, a).log_prob(x),
    "keywords": lambda a, x: Pareto(alpha=a, scale=x).variance,
    "lenient": lambda a, x: Pareto(1, a, validate_args=False).icdf(x),
    "ordered": lambda a, x: Uniform(0.25, a).isf(x),
    "alternative": lambda a, x: Bernoulli(logits=a).cdf(x),
    "several": lambda a, x: Laplace(0, a).evaluate(["sf", "mean"], x),
    "gradient": lambda a, x: Pareto(0.25, a).gradient("cdf", x, wrt=["value", "alpha"]),
    "likelihood": lambda a, x: Pareto(0.25, a).log_likelihood(x),
    "likelihood's gradient": lambda a, x: Laplace(a, 2).gradient(
        "log_likelihood", np.array([0.5, 3]), weights=x, wrt=["loc", "scale", "weights"]
    ),
    "censored": lambda a, x: Gamma(2, a).gradient(
        "log_likelihood", np.array([1, 3]), truncated_below=x, censored=np.array([True, False])
    ),
    "layer": lambda a, x: Laplace(0, 1).layer_mean(x, a),
    "divergence": lambda a, x: Normal(0, a).kl_divergence(Normal(1, x)),
    "draws": lambda a, x: Laplace(x, a).sample((2, 1), seed=5, offset=3),
    "counters": lambda a, x: Laplace(0, 1).sample(3, seed=1, offset=0 if a is NUMBERS[0] else a),
    "two generators": lambda a, x: (
        Laplace(x, a).sample(4, seed=5),
        Laplace(x, a).sample(4, seed=5, generator="sobol"),
    ),
    "draws' gradient": lambda a, x: Pareto(x, a).gradient("sample", 2, seed=5),
    "truncated": lambda a, x: Truncated(Laplace(0, 1), -3, a + 1 if a is NUMBERS[0] else a).cdf(x),
    "transformed": lambda a, x: Transformed(Laplace(0, 1), [Affine(1, a), Exp()]).log_prob(x),
    "mixture": lambda a, x: Mixture([(a, Laplace(0, 1)), (x, Laplace(3, 2))]).sample(2, seed=1),
}


def outcome(call, *arguments):
    try:
        return described(call(*arguments))
    except (InvalidInput, TypeError) as error:
        return repr(error)


def described(result):
    if isinstance(result, dict):
        return {name: described(x) for name, x in result.items()}
    if isinstance(result, tuple):
        return list(map(described, result))
    return type(result), result.shape, result.flags.c_contiguous, repr(result.tolist())


@pytest.fixture
def planned(monkeypatch):
    """Prepares a call's plans, and returns the list of what plans compute from then on."""

    def prepare(call):
        with monkeypatch.context() as patched:
            patched.setattr(compiled, "_USES_BEFORE_COMPILING", 1)
            for _ in range(5):
                call()
                wait_for_compiler()
        answers, computed = [], Plan._computed

        def recording(plan, operands):
            if results := computed(plan, operands):
                answers.append(results)
            return results

        monkeypatch.setattr(Plan, "_computed", recording)
        return answers

    return prepare


def without_plans(monkeypatch, function):
    with monkeypatch.context() as patched:
        patched.setattr(Plan, "shape", lambda *_: None)
        patched.setattr(compiled.CompiledBackend, "compute", lambda *_: False)
        return function()


@pytest.mark.parametrize("name", CALLS)
def test_a_plan_changes_no_result_and_no_error(name, planned, monkeypatch):
    call, usual = CALLS[name], NUMBERS[0]
    pairs = [pair for x in NUMBERS for pair in ((usual, x), (x, usual), (x, np.array([0.5, 0.25])))]
    expected = without_plans(monkeypatch, lambda: [outcome(call, *pair) for pair in pairs])
    answers = planned(lambda: call(usual, usual))
    for pair, wanted in zip(pairs, expected, strict=True):
        assert outcome(call, *pair) == wanted, pair
    assert len(answers) >= 15


@pytest.mark.parametrize("family", FAMILIES.values() if is_thorough() else [Gamma, Bernoulli])
def test_a_plan_draws_what_a_job_does(family, planned, monkeypatch):
    def draws():
        return described(family(**family.declaration.example).sample((5, 7), seed=2**53 - 1))

    expected = without_plans(monkeypatch, draws)
    planned(draws)
    assert draws() == expected


WINDOW = Truncated(Normal(0, 1), 1, 4)
LEVELS = np.array([0, 1e-30, 1e-9, 1e-3, 0.5, 1 - 1e-9, 1, np.nan])
UNCOMMON = {
    "points near a bound": lambda: WINDOW.log_sf(np.array([1, 1 + 1e-9, 2, 4 - 1e-9, 4, np.nan])),
    "levels near a bound": lambda: WINDOW.isf(LEVELS),
    "ends of a support": lambda: Normal(0, 1).icdf(LEVELS),
    "a flag from a neighbour": lambda: LogLogistic(1, np.tile([0.3, 3.9, 50], 8)).excess_kurtosis,
    "gradients on the ends": lambda: Uniform(1, 2).gradient("icdf", LEVELS),
}


@pytest.mark.parametrize("name", UNCOMMON)
def test_a_plan_comes_to_compute_uncommon_elements_too(name, planned, monkeypatch):
    expected = without_plans(monkeypatch, lambda: outcome(UNCOMMON[name]))
    answers = planned(UNCOMMON[name])
    assert outcome(UNCOMMON[name]) == expected
    assert answers


@pytest.mark.parametrize(("row", "bad"), [(0, -np.inf), (0, 3.0), (1, np.inf), (1, np.nan)])
def test_rules_that_are_checked_together_find_the_last_row(row, bad):
    ends = np.repeat([[1.0], [2.0]], 300_000, axis=1)
    Uniform(*ends)
    wait_for_compiler()
    ends[row, -1] = bad
    with pytest.raises(InvalidInput, match=r"\[299999\] must be"):
        Uniform(*ends)


@pytest.mark.parametrize("shape", [2.0, None, np.array(0.5)])
def test_a_sample_shape_of_another_type_is_invalid_input(shape):
    with pytest.raises(InvalidInput, match="sample_shape must be an integer or a sequence"):
        Normal(0, 1).sample(shape)


def test_a_distribution_that_a_plan_validated_is_like_any_other(planned):
    alpha = np.array([2.0, 3.0])
    planned(lambda: Truncated(Pareto(1, alpha), upper=5))
    distribution = Truncated(Pareto(1, alpha), upper=5)
    assert "batch" not in vars(distribution) | vars(distribution.base)
    alpha[:] = -1
    for copy in (distribution, pickle.loads(pickle.dumps(distribution))):
        assert copy.to_dict()["base"] == {"family": "pareto", "scale": 1.0, "alpha": [2.0, 3.0]}
        assert (copy.batch_shape, copy.validate_args, copy.discrete) == ((2,), True, False)
    with pytest.raises(InvalidInput, match=r"alpha\[0\] must be greater than 0"):
        Pareto(1, alpha)
    with pytest.raises(InvalidInput, match="must leave some of the base's probability"):
        Truncated(Pareto(1, 2), upper=0.5)
    with pytest.raises(AttributeError, match="immutable"):
        distribution.operands = ()
