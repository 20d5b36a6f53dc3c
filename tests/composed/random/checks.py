"""Identities that random compositions are held to. Each check draws one case from `rng`."""

import random
from copy import deepcopy
from functools import reduce
from itertools import product
from math import inf, isfinite, isnan, log
from typing import NamedTuple

import numpy as np

from tests.composed.random import generator
from tests.composed.random.reference import grids, mean_on
from tests.oracles.composed import built, mixture, transformed, truncated

_ORDERS = {"mean": 1, "variance": 2, "skewness": 3, "excess_kurtosis": 4}
_OPERATIONS = (*_ORDERS, "entropy", "entropy", "layer_mean", "expected_shortfall")
TOLERANCE = 1e-9


class Outcome(NamedTuple):
    """`want` is None where the check has no right answer, and can only find a NaN."""

    about: tuple
    got: float
    want: float | None
    allowed: float = 0.0

    @property
    def verdict(self):
        if isnan(self.got) or (self.want is not None and isnan(self.want)):
            return "nan"
        if self.want is None:
            return "unchecked"
        is_right = self.got == self.want or abs(self.got - self.want) <= self.allowed < inf
        return "right" if is_right else "wrong"


class Question(NamedTuple):
    """An operation on p, with its arguments. That of a divergence is q."""

    operation: str
    p: dict
    arguments: tuple

    def _arguments(self):
        return [built(x) for x in self.arguments]

    def answer(self):
        found = getattr(built(self.p), self.operation)
        return float(found(*self._arguments()) if callable(found) else found)

    def gradient(self, *wrt):
        found = built(self.p).gradient(self.operation, *self._arguments(), wrt=wrt)
        return [float(found.gradient[name]) for name in wrt]

    def size(self, answer):
        """What an error is relative to: the answer, or the size of the terms that cancel in it."""
        if self.operation in ("variance", "layer_mean"):
            return abs(answer)
        if self.operation == "kl_divergence":
            return abs(answer) + 1e-4 * abs(answer) ** 0.5 + 1e-19
        is_located = self.operation in ("mean", "expected_shortfall")
        return abs(answer) + (max(abs(built(self.p).icdf([0.1, 0.9]))) if is_located else 1)


def _question(rng, operations=(*_OPERATIONS, *["kl_divergence"] * 4), discrete=None):
    """A question that has an answer, which may be infinite."""
    while True:
        operation = rng.choice(operations)
        is_discrete = rng.random() < 0.12 if discrete is None else discrete
        if operation == "kl_divergence":
            p, q = generator.pair(rng, is_discrete)
            return Question(operation, p, (q,))
        p = generator.composition(rng, rng.choice((1, 2, 2)), is_discrete)
        arguments = (rng.choice((0.01, 0.5, 0.9, 0.999)),) * (operation == "expected_shortfall")
        if operation == "layer_mean":
            low, high = (float(f"{x:.3g}") for x in built(p).icdf(sorted(rng.sample(_LEVELS, 2))))
            arguments = low, rng.choice((high, inf))
        if _is_defined(operation, p):
            return Question(operation, p, arguments)


_LEVELS = (0.001, 0.1, 0.5, 0.8, 0.999)


def _is_defined(operation, spec):
    """From the growth of far quantiles: a shape needs its moment, and a mean needs one tail's."""
    distribution = built(spec)
    if operation == "entropy" and "transformed" in str(spec):
        # The mean of a log Jacobian may be ∞ - ∞ if a family has no mean.
        return all(isfinite(built(x).mean) for x in generator.families_in(spec))
    if operation not in _ORDERS or distribution.discrete:
        return not distribution.discrete or distribution.variance > 0
    order, diverge = _ORDERS[operation], set()
    for part, side in product(map(built, generator.parts_of(spec)), ("icdf", "isf")):
        near, far = abs(getattr(part, side)([1e-250, 1e-300]))
        growth = log(far / near) / log(1e50) if 0 < near < inf and far > 0 else near
        if growth * (order if order > 2 else 1) > 0.98:
            diverge.add(side)
    return len(diverge) < (1 if order > 2 else 2)


def _ulp_effect(question, offset=0.0):
    """Roughly the relative change that one ulp of the largest location makes."""
    specs = [question.p, *(x for x in question.arguments if isinstance(x, dict))]
    effect = 0.0
    for part in (built(x) for spec in specs for x in generator.parts_of(spec)):
        if not part.discrete:
            points = part.icdf([0.1, 0.5, 0.9])
            effect = max(effect, (abs(offset) + abs(points[1])) / np.diff(points).max())
    return 2.0**-48 * effect


def _compared(question, other, got, want, offset=0.0):
    allowed = (TOLERANCE + _ulp_effect(question, offset)) * question.size(want)
    return Outcome((question, other), got, want, allowed)


def independent_quadrature(rng):
    question = _question(rng)
    operation, spec, arguments = question
    p, got = built(spec), question.answer()
    others = arguments if operation == "kl_divergence" else ()
    cuts = [p.icdf(*arguments)] if operation == "expected_shortfall" else arguments[len(others) :]
    grid = grids(spec, *others, cuts=cuts)
    functions = {
        "entropy": lambda x: -p.log_prob(x),
        "kl_divergence": lambda x: p.log_prob(x) - built(*others).log_prob(x),
        "layer_mean": lambda x: np.clip(x, *cuts) - cuts[0],
        "expected_shortfall": lambda x: np.maximum(x - cuts[0], 0) / (1 - arguments[0]) + cuts[0],
    }
    found = mean_on(grid, functions.get(operation, lambda x: x))
    if found and _ORDERS.get(operation, 1) > 1:
        order, mean = _ORDERS[operation], found[0]
        second, found = (mean_on(grid, lambda x, n=n: (x - mean) ** n) for n in (2, order))
        if order > 2 and found and second:
            unit = second[0] ** (order / 2)
            found = found[0] / unit - 3 * (order == 4), found[1] / unit
        found = second and found
    # A grid ends long before a divergence shows, and before mass beyond the range of doubles.
    if not found or got == inf:
        return Outcome((question,), got, None)
    allowed = (TOLERANCE + _ulp_effect(question)) * found[1] + 1e-14 * (
        operation in ("entropy", "kl_divergence")
    )
    return Outcome((question,), got, found[0], allowed)


def _hidden(spec):
    """The same distribution, spelt so that no closed form or shortcut recognises it."""
    return truncated(spec, lower=-inf)


def _moved(question, loc, scale):
    def move(x):
        if isinstance(x, dict):
            return transformed(x, (loc, scale))
        return x if question.operation == "expected_shortfall" else loc + scale * x

    return Question(
        question.operation, _hidden(move(question.p)), (*map(move, question.arguments),)
    )


def shift_and_scale(rng):
    question = _question(rng)
    if is_discrete := built(question.p).discrete:
        loc, scale = rng.choice((0, 7, 10**9)), rng.choice((1, 3, 1000))
    else:
        scale = 2.0 ** rng.choice((0, 0, 30, -30, 200, -200))
        loc = scale * rng.choice((0, 0, 1, 1000, 1.7e9))
        # A shift must leave every part a few digits of its width.
        loc *= _ulp_effect(question, loc / scale) < 1e-3
    moved = _moved(question, loc, scale)
    got, want = moved.answer(), question.answer()
    undone = {
        "mean": (got - loc) / scale,
        "expected_shortfall": (got - loc) / scale,
        "layer_mean": got / scale,
        "variance": got / scale**2,
        "entropy": got - (0 if is_discrete else log(scale)),
    }
    outcome = _compared(question, moved, undone.get(question.operation, got), want, loc / scale)
    has_units = question.operation in ("mean", "expected_shortfall", "layer_mean")
    return outcome._replace(allowed=outcome.allowed + has_units * 2.0**-50 * loc / scale)


def shared_transform(rng):
    question = _question(rng, ["kl_divergence"])
    p, (q,) = question.p, question.arguments
    step = generator.step(rng, mixture((1, p), (1, q)))
    mapped = Question(question.operation, _hidden(transformed(p, step)), (transformed(q, step),))
    # An end whose image is not a double of its own cannot tell whose support is the wider.
    before, after = (
        {x for spec in (each.p, *each.arguments) for x in built(spec).support[:2]}
        for each in (question, mapped)
    )
    if len(after) < len(before):
        return Outcome((mapped,), mapped.answer(), None)
    return _compared(question, mapped, mapped.answer(), question.answer())


def two_spellings(rng):
    question = _question(rng)
    p = built(question.p)
    cut = float(p.icdf(rng.choice((0.1, 0.5, 0.7))))
    below, above = float(p.cdf(cut)), float(p.sf(cut))
    spellings = [_hidden(question.p), mixture((1, question.p), (3, question.p))]
    if 0.01 < below < 0.99:
        halves = truncated(question.p, upper=cut), truncated(question.p, lower=cut + p.discrete)
        spellings += [mixture(*zip((below, above), halves, strict=True))] * 2
    other = question._replace(p=rng.choice(spellings))
    return _compared(question, other, other.answer(), question.answer())


def derivative_in_a_shift(rng):
    question = _question(rng, discrete=False)
    loc, scale = rng.choice((0, 1, 10)), rng.choice((1, 0.25))
    moved = _moved(question, loc, scale)
    if not isfinite(answer := moved.answer()):
        return Outcome((moved,), answer, None)
    p, operation = built(moved.p), question.operation
    spread = float(np.diff(p.icdf([0.25, 0.75]))[0])
    size, want = moved.size(answer) / spread, float(operation in ("mean", "expected_shortfall"))
    if operation == "kl_divergence":
        # With a shared end, the derivative in one side's shift alone may be infinite.
        sides = question.p, *question.arguments
        of_p, of_q = (
            {*np.ravel([built(x).support[:2] for x in generator.parts_of(s)])} for s in sides
        )
        if np.isfinite(list(of_p & of_q)).any():
            return Outcome((moved,), answer, None)
        got, of_q = moved.gradient("p.base.transforms.0.loc", "q.transforms.0.loc")
        want, size = -of_q, size + abs(of_q) + 1e-3 / spread
    else:
        (got,) = moved.gradient("base.transforms.0.loc")
    if operation == "layer_mean":
        want = size = float(p.sf(moved.arguments[0]))
        want -= float(p.sf(moved.arguments[1]))
    return Outcome((moved,), got, want, (TOLERANCE + _ulp_effect(moved)) * max(size, abs(want)))


def derivative_by_differences(rng):
    question = _question(rng)
    prefix = "p." if question.operation == "kl_divergence" else ""
    path = rng.choice(built(question.p).batch.formulas.differentiable())
    *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))

    def at(steps):
        spec = deepcopy(question.p)
        reduce(lambda node, key: node[key], keys, spec)[last] += steps * step
        return question._replace(p=spec).answer()

    step = 2.0**-17 * (abs(reduce(lambda node, key: node[key], keys, question.p)[last]) or 0.01)
    try:
        behind, here, ahead = map(at, (-1, 0, 1))
    except generator.InvalidInput:
        return derivative_by_differences(rng)
    want, noise = (ahead - behind) / (2 * step), 1e-10 * question.size(here) / step
    # Where the two sides differ there is a kink or a jump, and no derivative to compare.
    if not abs(ahead - 2 * here + behind) / step <= 1e-3 * abs(want) + 1e-3 * noise < inf:
        return Outcome((question,), here, None)
    return Outcome(
        (question, path), *question.gradient(prefix + path), want, 1e-4 * abs(want) + noise
    )


def quantile_in_a_shift(rng):
    """Shifting every component moves a quantile as much, even one that rounds onto an end."""
    parts = [generator.composition(rng, rng.choice((0, 1, 1))) for _ in range(2)]
    loc, level = rng.choice((0, 1, 10)), rng.uniform(0, 1)
    question = Question(
        "icdf", mixture(*((1, transformed(x, (loc, 0.2))) for x in parts)), (level,)
    )
    if not isfinite(answer := question.answer()):
        return Outcome((question,), answer, None)
    shares = question.gradient(*(f"components.{n}.distribution.transforms.0.loc" for n in (0, 1)))
    return Outcome((question,), sum(shares), 1.0, TOLERANCE + _ulp_effect(question))


def mode_against_a_grid(rng):
    spec = rng.choice(generator.parts_of(generator.composition(rng, 1)))
    question = Question("mode", transformed(spec, generator.step(rng, spec)), ())
    p, mode = built(question.p), question.answer()
    points = p.icdf(np.linspace(0.001, 0.999, 300))
    # Next to an end, rounding a point changes its density.
    is_clear = np.minimum(*(abs(points - end) for end in p.support[:2])) > 1e-5 * abs(points)
    heights = p.log_prob(points[is_clear])
    if not heights.size or np.ptp(heights) < 1e-6:
        return mode_against_a_grid(rng)
    if any(abs(mode - end) <= 1e-5 * abs(mode) for end in p.support[:2]):
        return Outcome((question,), mode, None)
    return Outcome(
        (question,), min(float(p.log_prob(mode)), heights.max()), heights.max(), TOLERANCE
    )


CHECKS = (
    independent_quadrature,
    shift_and_scale,
    shared_transform,
    two_spellings,
    independent_quadrature,
    derivative_in_a_shift,
    derivative_by_differences,
    quantile_in_a_shift,
    mode_against_a_grid,
)


def run(seed):
    with np.errstate(all="ignore"):
        return CHECKS[seed % len(CHECKS)](random.Random(seed))
