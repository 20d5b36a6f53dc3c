"""Seeded data sets of every kind, and a multi-start optimiser that a fit must not lose to.

The optimiser is a differential evolution on `log_likelihood`, and shares no code with the fit.
"""

from typing import NamedTuple

import numpy as np

from variate import InvalidInput

KINDS = ("plain", "weighted", "censored", "survivors", "intervals", "left", "below", "between")
SIZES = (8, 30, 200)
# An offset and a unit, for the families that have them.
SCALINGS = ((0, 1), (1e6, 1), (0, 1e-9), (-3e12, 1e9))
UNITLESS = {"beta", "chi2", "continuous_bernoulli", "fisher_snedecor", "kumaraswamy"}
UNITLESS |= {"relaxed_bernoulli"}
# How far from the truth the optimiser looks, in logarithms, log odds or scales.
REACH = 7.0


class Case(NamedTuple):
    family: type
    truth: dict
    fixed: dict
    rows: dict


def make_case(family, kind, size, scaling, seed):
    rng = np.random.default_rng(seed)
    truth = dict(family.declaration.example)
    fixed = {k: x for k, x in truth.items() if family.parameters[k].constraint.integer}
    if fixed == truth:
        # Such a family has one or two of its whole numbers estimated.
        names = list(truth)
        free = names[seed % len(names)], names[seed // len(names) % len(names)]
        fixed = {name: x for name, x in truth.items() if name not in free}
        return _observed(family, truth, fixed, kind, size, rng)
    for name in sorted(truth.keys() - fixed.keys() - {"low", "peak", "high"}):
        step = np.random.default_rng([seed, len(name)]).normal(0, 0.5)
        truth[name] = float(_moved(family, truth, name, step))
    if "tailweight" in truth:
        truth["slant"] = truth["tailweight"] * np.tanh(truth["slant"] / truth["tailweight"])
    if not family.discrete and family.family not in UNITLESS:
        truth = _rescaled(family, truth, *scaling)
    return _observed(family, truth, fixed, kind, size, rng)


def _observed(family, truth, fixed, kind, size, rng):
    law = family(**truth)
    low = {"below": 0.3, "between": 0.2}.get(kind, 0)
    value = law.icdf(rng.uniform(low, 0.9 if kind == "between" else 1, size))
    rows = {"value": value}
    if kind == "weighted":
        rows["weights"] = rng.exponential(size=size)
    elif kind == "censored":
        limits = law.icdf(rng.uniform(0.4, 1, size))
        rows = {"value": np.minimum(value, limits), "censored": value > limits}
    elif kind == "survivors":
        value = np.append(law.icdf(rng.uniform(0, 0.02, size)), law.icdf(0.02) + law.discrete)
        is_last = np.arange(size + 1) == size
        rows = {"value": value, "censored": is_last, "weights": np.where(is_last, 49 * size, 1)}
    elif kind == "intervals":
        cuts = np.unique(law.icdf(np.arange(1, 8) / 8))
        bins = np.searchsorted(cuts, value)
        edges = np.concatenate([[-np.inf], cuts, [np.inf]])
        is_rounded = (np.arange(size) % 4 > 0) & np.isfinite(edges[bins] + edges[bins + 1])
        rows["value"] = np.where(is_rounded, edges[bins] + law.discrete, value)
        rows["value_upper"] = np.where(is_rounded, edges[bins + 1], value)
    elif kind == "left":
        limit = law.icdf(0.3)
        rows = {"value": np.where(value < limit, -np.inf, value)}
        rows["value_upper"] = np.maximum(value, limit)
    if low:
        rows["truncated_below"] = law.icdf(low) - law.discrete
    if kind == "between":
        rows["truncated_above"] = law.icdf(0.9)
    return Case(family, truth, fixed, rows)


def _rescaled(family, truth, offset, unit):
    if family.family == "von_mises":
        return truth
    if family.family == "log_normal":
        return truth | {"loc": truth["loc"] + np.log(unit)}
    powers = {"loc": 1, "scale": 1, "low": 1, "peak": 1, "high": 1, "distance": 1}
    powers["rate"] = 1 if family.family == "inverse_gamma" else -1
    shifted = ("loc", "low", "peak", "high")
    if family.family == "inverse_gaussian":
        powers["concentration"], shifted = 1, ()
    if "tailweight" in truth:
        powers |= {"tailweight": -1, "slant": -1}
    return {k: x * unit ** powers.get(k, 0) + offset * (k in shifted) for k, x in truth.items()}


def _moved(family, truth, name, step):
    x, constraint = truth[name], family.parameters[name].constraint.name
    if "integer" in constraint:
        return np.rint(x + 4 * np.sinh(step) if constraint == "integer" else x * np.exp(step))
    if "unit_interval" in constraint:
        return 1 / (1 + (1 - x) / x * np.exp(-step))
    if constraint != "real":
        return x * np.exp(step)
    if family.formulas.is_periodic:
        # A whole turn away, a censored row would say nothing.
        return x + np.pi * np.tanh(step / np.pi)
    if name == "concentration":
        return np.maximum(x + step / 3, -0.999)
    unit = (
        truth["high"] - truth["low"]
        if "high" in truth
        else truth.get(family.parameters[name].unit, 1)
    )
    return x + unit * np.sinh(step)


def rival(case, seed, starts=4, members=24, generations=120):
    """For each of several populations, its best log likelihood and its steps from the truth."""
    rng, family = np.random.default_rng(seed), case.family
    names = [name for name in case.truth if name not in case.fixed]

    def score(steps):
        moved = {k: _moved(family, case.truth, k, steps[..., [n]]) for n, k in enumerate(names)}
        found = family(**case.fixed, **moved, validate_args=False).log_likelihood(**case.rows)
        return np.where(np.isfinite(found), found, -np.inf)

    widths = np.geomspace(0.3, 3, starts)[:, None, None]
    steps = np.clip(widths * rng.normal(size=(starts, members, len(names))), -REACH, REACH)
    steps[0, 0] = 0
    values, island = score(steps), np.arange(starts)[:, None]
    for _ in range(generations):
        a, b = (steps[island, rng.integers(members, size=(starts, members))] for _ in range(2))
        best = steps[island, values.argmax(1)[:, None]]
        pull, stride = rng.uniform(0.2, 1, (2, starts, members, 1))
        trials = np.clip(steps + pull * (best - steps) + stride * (a - b), -REACH, REACH)
        found = score(trials)
        steps = np.where((found >= values)[..., None], trials, steps)
        values = np.maximum(found, values)
    winners = values.argmax(1)
    is_settled = np.ptp(steps, axis=1).max(1) < 1e-3
    return values.max(1), steps[island[:, 0], winners], is_settled, names


def _has_higher_limit(case, names, peak):
    """Whether a point on far bounds beats the peak, as a limit that the optimiser missed does."""
    ends = np.array([-REACH, REACH])
    bounds = {name: _moved(case.family, case.truth, name, ends) for name in names}
    fit = case.family.fit(**case.rows, fixed=case.fixed, bounds=bounds)
    return bool(fit.at_bound) and fit.distribution.log_likelihood(**case.rows) > peak


def verdict(case, seed):
    """What is wrong with the fit, or None."""
    values, steps, is_settled, names = rival(case, seed)
    is_inside = (abs(steps) < REACH - 1).all(1)
    if (
        "concentration" in names
        and case.family.parameters["concentration"].constraint.name == "real"
    ):
        shape = _moved(
            case.family, case.truth, "concentration", steps[:, names.index("concentration")]
        )
        # These likelihoods are unbounded in both directions, and only an interior peak is a fit.
        is_inside &= (shape > -0.99) & is_settled
        values = np.where(is_inside, values, -np.inf)
    try:
        fit = case.family.fit(**case.rows, fixed=case.fixed)
    except InvalidInput as error:
        best = values.argmax()
        # One population may stall anywhere on a ridge, so a peak is where two of them agree.
        agree = abs(steps - steps[best]).max(1) < 1e-2
        if (
            is_inside[best]
            and is_settled[best]
            and agree.sum() > 1
            and not _has_higher_limit(case, names, values[best])
        ):
            return f"refused, though {values[best]} is a peak at {steps[best]}: {error}"
        return None
    if values.max(initial=-np.inf, where=is_inside) > fit.log_likelihood + 1e-7:
        return f"{fit} has {fit.log_likelihood}, and the rival {values} at {steps.tolist()}"
    if not np.isclose(fit.distribution.log_likelihood(**case.rows), fit.log_likelihood, 1e-12):
        return f"{fit} does not have the likelihood that it reports"
    return None
