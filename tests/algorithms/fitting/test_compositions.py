"""Compositions, fitted from a start."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

from tests.profiles import is_thorough
from variate import (
    Affine,
    Distribution,
    Exp,
    Exponential,
    InvalidInput,
    Laplace,
    LogNormal,
    Mixture,
    Normal,
    Pareto,
    Poisson,
    Transformed,
    Truncated,
    Weibull,
)

TWO_NORMALS = Mixture([(1, Normal(-1, 2)), (1, Normal(3, 2))])
BIMODAL = Mixture([(0.7, Normal(0, 1)), (0.3, Normal(5, 0.5))]).sample(300, seed=1)
WEIGHT = "components.0.weight"


def test_a_mixture_reaches_the_fixed_point_of_em():
    fit = Mixture.fit(BIMODAL, start=TWO_NORMALS)
    weights, parts = zip(*fit.distribution.components, strict=True)
    shares = weights[0] * parts[0].prob(BIMODAL) / fit.distribution.prob(BIMODAL)
    assert sum(weights) == pytest.approx(1, rel=1e-15)
    assert weights[0] == pytest.approx(shares.mean(), rel=1e-9)
    assert parts[0].loc == pytest.approx(np.average(BIMODAL, weights=shares), abs=1e-9)
    assert fit.aic == pytest.approx(2 * 5 - 2 * fit.log_likelihood)
    # The components barely overlap, so a weight is as certain as a binomial's share.
    error = (weights[0] * weights[1] / 300) ** 0.5
    assert fit.standard_error[WEIGHT] == pytest.approx(error, rel=0.01)
    assert fit.covariance[WEIGHT]["components.1.weight"] == pytest.approx(-(error**2), rel=0.02)
    assert pickle.loads(pickle.dumps(fit)).distribution.to_dict() == fit.distribution.to_dict()


def test_one_free_weight_is_the_same_model_as_two():
    both = Mixture.fit(BIMODAL, start=TWO_NORMALS, confidence=0.95, quantiles=[0.9])
    free = [path for path in both.standard_error if path != "components.1.weight"]
    one = Mixture.fit(BIMODAL, start=TWO_NORMALS, free=free, confidence=0.95, quantiles=[0.9])
    assert one.parameters == pytest.approx(both.parameters)
    assert (one.aic, one.standard_error[WEIGHT]) == pytest.approx(
        (both.aic, both.standard_error[WEIGHT])
    )
    assert one.interval[WEIGHT] == pytest.approx(both.interval[WEIGHT])
    assert one.quantiles["upper"] == pytest.approx(both.quantiles["upper"])


def test_zero_inflated_counts():
    start = Mixture([(1, Poisson(0)), (1, Poisson(1))])
    value = Mixture([(0.3, Poisson(0)), (0.7, Poisson(3))]).sample(400, seed=1)
    fit = Distribution.fit(value, start=start)
    rate = Poisson.fit(value[value > 0], truncated_below=0).parameters["rate"]
    assert fit.parameters["components.1.distribution.rate"] == pytest.approx(rate, rel=1e-9)
    assert fit.distribution.prob(0) == pytest.approx(np.mean(value == 0), rel=1e-9)
    assert fit.aic == pytest.approx(4 - 2 * fit.log_likelihood)

    no_excess = Distribution.fit([0, 1, 1, 2, 2, 2, 3, 3], start=start)
    assert (no_excess.parameters[WEIGHT], no_excess.at_bound[0]) == (0, WEIGHT)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_shifted_weibull(unit):
    value = 100 + Weibull(5, 2.5).sample(200, seed=1)
    start = Transformed(Weibull(10 * unit, 2), [Affine(90 * unit, 1)])
    free = ["base.scale", "base.concentration", "transforms.0.loc"]
    fit = Distribution.fit(value * unit, start=start, free=free)
    shape, loc, scale = stats.weibull_min.fit(value, 2.5, loc=100, scale=5)
    assert [fit.parameters[path] for path in free] == pytest.approx(
        [scale * unit, shape, loc * unit], rel=1e-3
    )


def test_a_shift_may_end_on_the_least_value():
    value = 7 + Exponential(2).sample(50, seed=1)
    start = Transformed(Exponential(1), [Affine(0, 1)])
    fit = Distribution.fit(value, start=start, free=["base.rate", "transforms.0.loc"])
    assert fit.parameters["transforms.0.loc"] == value.min()
    assert fit.parameters["base.rate"] == pytest.approx(1 / (value - value.min()).mean())
    assert fit.standard_error["transforms.0.loc"] is None


def test_a_body_spliced_to_a_tail_is_fitted_as_its_two_parts():
    def spliced(weight, body, alpha):
        return Mixture([(weight, Truncated(body, upper=10)), (1 - weight, Pareto(10, alpha))])

    value = spliced(0.8, LogNormal(1, 0.8), 1.5).sample(300, seed=1)
    start, scale = spliced(0.5, LogNormal(0, 1), 3), "components.1.distribution.scale"
    fit = Distribution.fit(value, start=start, fixed={scale: 10})
    body = LogNormal.fit(value[value <= 10], truncated_above=10)
    tail = Pareto.fit(value[value > 10], fixed={"scale": 10})
    want = [np.mean(value <= 10), *body.parameters.values(), tail.parameters["alpha"]]
    paths = [WEIGHT, *(f"components.0.distribution.base.{name}" for name in ("loc", "scale"))]
    got = [fit.parameters[path] for path in (*paths, "components.1.distribution.alpha")]
    assert got == pytest.approx(want, rel=1e-8)

    freed = Distribution.fit(value, start=start)
    assert freed.parameters[scale] in value
    assert freed.log_likelihood > fit.log_likelihood


def test_kinks_are_found_through_a_transform_and_in_a_mixture():
    logs = Laplace(1, 0.5).sample(41, seed=1)
    fit = Distribution.fit(np.exp(logs), start=Transformed(Laplace(0, 1), [Exp()]))
    want = Laplace.fit(logs).parameters
    assert list(fit.parameters.values()) == pytest.approx(list(want.values()), rel=1e-9)

    value = np.concatenate([logs, logs + 40])
    fit = Distribution.fit(value, start=Mixture([(1, Laplace(0, 1)), (1, Laplace(39, 1))]))
    locs = [part.loc for _, part in fit.distribution.components]
    assert locs == pytest.approx([want["loc"], want["loc"] + 40])
    assert None not in fit.standard_error.values()


def test_a_component_that_collapses_is_no_fit():
    value = np.append(Normal(0, 1).icdf((np.arange(20) + 0.5) / 20), 30)
    start = Mixture([(1, Normal(0, 1)), (1, Normal(30, 1))])
    with pytest.raises(InvalidInput, match=r"collapses onto one point as components.1.*scale"):
        Mixture.fit(value, start=start)
    scale = "components.1.distribution.scale"
    assert Mixture.fit(value, start=start, bounds={scale: [0.5, None]}).at_bound == [scale]


@pytest.mark.parametrize("seed", range(40 if is_thorough() else 4))
def test_components_that_start_alike_end_on_a_sound_peak(seed):
    rng = np.random.default_rng(seed)
    parts = [Normal(0, 1), Normal(*[(3, 1), (0, 4), (4, 2), (-2.5, 0.5)][seed % 4])]
    value = np.append(
        parts[0].sample(60, seed=rng.integers(99)), parts[1].sample(40, seed=seed + 99)
    )
    fit = Mixture.fit(value, start=Mixture([(1, Normal(rng.normal(), 2))] * 2))
    from_truth = Mixture.fit(value, start=Mixture(list(zip([6, 4], parts, strict=True))))
    assert fit.log_likelihood >= from_truth.log_likelihood - 1e-8
    assert min(x for path, x in fit.parameters.items() if path.endswith("scale")) > 0.1


THREE = [Normal(0, 1), Normal(3, 1), Laplace(7, 1)]
WEIGHTS = [f"components.{number}.weight" for number in range(3)]
TRIMODAL = Mixture(list(zip([2, 3, 5], THREE, strict=True))).sample(200, seed=2)


@pytest.mark.parametrize(
    "limits",
    [
        [(0.4, 0.4), (0, 1), (0, 1)],
        [(0.4, 0.9), (0, 1), (0, 1)],
        [(0.05, 0.9), (0, 1), (0, 0.95)],
        [(0.3, 0.4)] * 3,
        [(0.3, 0.42)] * 3,
        [(0.25, 0.5), (0.25, 0.5), (0.2, 0.42)],
        [(0.1, 0.1), (0, 1), (0, 0.3)],
    ],
    ids=str,
)
def test_weights_that_are_fixed_or_bounded(limits):
    densities = np.array([part.prob(TRIMODAL) for part in THREE])

    def best(limits):
        return optimize.minimize(
            lambda w: -np.log(w @ densities).sum(),
            np.full(3, 1 / 3),
            bounds=[(max(low, 1e-9), high) for low, high in limits],
            constraints=optimize.LinearConstraint(np.ones(3), 1, 1),
            tol=1e-13,
        )

    fixed = {path: low for path, (low, high) in zip(WEIGHTS, limits, strict=True) if low == high}
    bounds = {path: x for path, x in zip(WEIGHTS, limits, strict=True) if path not in fixed}
    start = Mixture([(1, part) for part in THREE])
    fit = Mixture.fit(
        TRIMODAL, start=start, free=list(bounds), fixed=fixed, bounds=bounds, confidence=0.9
    )
    assert [fit.parameters[path] for path in WEIGHTS] == pytest.approx(best(limits).x, abs=1e-6)
    assert fit.log_likelihood == pytest.approx(-best(limits).fun, abs=1e-8)
    assert fit.aic == pytest.approx(2 * (len(bounds) - 1 - fit.log_likelihood))
    assert fit.at_bound == [path for path, ends in bounds.items() if fit.parameters[path] in ends]
    assert fit.parameters.items() >= fixed.items()

    # The errors are those of the weights that can still move, with their sum held.
    loose = [WEIGHTS.index(path) for path in bounds if path not in fit.at_bound]
    scores = (densities[loose[1:]] - densities[loose[:1]]) / fit.distribution.prob(TRIMODAL)
    errors = np.sqrt(np.linalg.inv(scores @ scores.T).diagonal())
    assert [fit.standard_error[WEIGHTS[at]] for at in loose[1:]] == pytest.approx(errors, rel=1e-6)
    for path, ends in fit.interval.items():
        for end in ends:
            held = [(end, end) if x == path else y for x, y in zip(WEIGHTS, limits, strict=True)]
            drop, is_limit = best(held).fun + fit.log_likelihood, np.isclose(np.sum(held, 0), 1)
            assert drop < 1.35278
            assert drop > 1.35276 or np.isclose(end, bounds[path]).any() or is_limit.any()


def test_a_fixed_weight_is_a_share_beside_free_parameters():
    fit = Mixture.fit(BIMODAL, start=TWO_NORMALS, fixed={WEIGHT: 0.4})
    whole = Mixture.fit(BIMODAL, start=TWO_NORMALS, fixed={WEIGHT: 4, "components.1.weight": 6})
    bounded = Mixture.fit(BIMODAL, start=TWO_NORMALS, bounds={WEIGHT: [0.1, 0.4]})
    assert fit.parameters == pytest.approx(whole.parameters)
    assert bounded.parameters == pytest.approx(whole.parameters)
    assert fit.standard_error == pytest.approx(whole.standard_error)
    assert bounded.at_bound == [WEIGHT]


def test_a_batch_of_mixtures():
    fits = Mixture.fit([BIMODAL, BIMODAL + 1], start=TWO_NORMALS)
    assert fits.distribution.mean == pytest.approx(BIMODAL.mean() + np.arange(2))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"free": ["components.0.wait"]}, "did you mean components.0.weight"),
        ({"fixed": {WEIGHT: 1}}, "must leave some for the other weights"),
        ({"fixed": {WEIGHT: np.full(300, 0.5)}}, "must be one number from 0 to 1"),
        ({"bounds": {WEIGHT: [2, 3]}}, "is a share of 1"),
        ({"bounds": {WEIGHT: [0.6, 1], "components.1.weight": [0.6, 1]}}, "add up to 1"),
        ({"bounds": {WEIGHT: [0.6, 1]}, "free": [WEIGHT]}, "every other weight"),
        ({"start": Normal([0, 1], 1)}, "start.loc must be one number"),
        ({"start": None}, "start is required"),
        ({"start": Truncated(Normal(0, 1), lower=4)}, "outside the support"),
    ],
)
def test_a_start_that_makes_no_sense(options, words):
    with pytest.raises(InvalidInput, match=words):
        Distribution.fit(BIMODAL, **{"start": TWO_NORMALS} | options)
