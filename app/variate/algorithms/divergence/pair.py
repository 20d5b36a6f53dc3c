"""Two distributions, and what each point adds to the divergence between them.

The plain term is p·log(p/q). When q is near p those terms cancel, so q - p, which adds up to
nothing, is added to each. Then none is negative, and an error in log(p/q) counts only in
proportion to its size. That is not done for a q far from p, whose mass may lie beyond every node.
"""

from collections.abc import Sequence
from functools import partial
from math import inf, nan
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from variate.algorithms.integration.density import LOG_FLOOR, LOG_VANISHED, noise_of
from variate.algorithms.integration.driver import MAX_ROUNDING, NODES_PER_BREAKPOINT
from variate.algorithms.integration.evaluator import Term, map_inputs, sum_at
from variate.core.support import Point
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, log
from variate.numerics.arithmetic.wide import Wide, narrow
from variate.numerics.solvers.approximation import map_components
from variate.numerics.special.bregman import TWO_NODES, deviance_of_logs

# p's own mass is added up beside the divergence. It must come this close to 1, or some was missed.
_MASS_TOLERANCE = 1e-10
# What rounding may move a log density by, as a share of it.
_LOG_ROUNDING = 4e-13
# Bounds on log(q/p): throughout p's bulk for a pair that is near, and for one node to be refined.
_NEAR, _VERY_NEAR = 0.25, 2.0**-10
# The quantiles of p at which it is compared with q beforehand.
_LEVELS = (0.03, 0.25, 0.5, 0.75, 0.97)
# A node is remote if the logarithm of its distance from its breakpoint is beyond this.
_LOG_REMOTE = 1e3
# A node of a divergence costs about this many log densities of each side.
_COST_OF_A_NODE = 8
# A sum over a composition may have many residue classes, and is priced as if it had this many.
_CLASSES = 16


@runtime_checkable
class _HasUnits(Protocol):
    def log_prob_per(self, y: Point, unit: Array) -> Array: ...


class Pair(NamedTuple):
    """The formulas of p and q on plain doubles.

    `path` names the inputs that lead from p to q, if they have one structure. `is_near` is where
    the terms have q - p added.
    """

    p: Univariate
    q: Univariate
    path: frozenset[str] = frozenset()
    is_near: Mask = np.False_

    @classmethod
    def of(cls, p: Univariate, q: Univariate, path: frozenset[str]) -> "Pair":
        def compared(level: Point, p: Univariate, q: Univariate) -> list[Term]:
            x = p.at_level("icdf", level.anchor)
            gap = abs(q.at_point("log_prob", x) - p.at_point("log_prob", x))
            return [Term(1.0 * (gap < _NEAR)), Term(1.0 * (gap >= _NEAR))]

        p, q = in_doubles(p), in_doubles(q)
        levels = [Point(np.float64(level)) for level in _LEVELS]
        near, far = sum_at(compared, levels, p.detached(), q.detached(), extended=False)
        return cls(p, q, path, (near > 0) & (far == 0))

    def has_mass_only_in_p(self, points: Sequence[Point]) -> Mask:
        """Whether q has no mass at all at one of the points, and p has some."""

        def at(x: Point, p: Univariate, q: Univariate) -> list[Term]:
            log_p, log_q = (d.at_point("log_prob", x.rounded()) for d in (p, q))
            return [Term(1.0 * ((log_p > -inf) & (log_q == -inf)))]

        return sum_at(at, points, self.p.detached(), self.q.detached())[0] > 0

    def checked(self, mass: Array, total: Array, rounding: Array = 0.0) -> Array:
        """The sum of the terms, or NaN if they did not cover all of p.

        A mass that rounding has moved from 1 is the error of p's normalising constant.
        """
        mass = primal(mass)
        is_whole = abs(mass - 1) <= _MASS_TOLERANCE + np.fmin(rounding, MAX_ROUNDING)
        is_rescaled = ~self.is_near & (abs(mass - 1) > _MASS_TOLERANCE)
        corrected = where(is_rescaled, total / mass - log(mass), total)
        return where(np.isinf(primal(total)), total, corrected * where(is_whole, 1.0, nan))


def terms(x: Point, pair: Pair) -> list[Term]:
    """The integrand: p's density, and the divergence's term."""
    offset = primal(x.offset)
    is_remote = isinstance(offset, Wide) and (offset != 0) & (abs(log(abs(offset))) > _LOG_REMOTE)
    log_p, log_q, unit = branch(is_remote, _logs_per_distance, _logs, x, pair.p, pair.q)
    # Where the unit was added to a logarithm, the rounding error is that of the plain one.
    log_unit = 0.0 if isinstance(pair.p, _HasUnits) else log(unit)
    sizes = map_components(abs, log_p - log_unit) + map_components(abs, log_q - log_unit)
    value, floor = branch(pair.is_near, _near_term, _plain_term, pair, x, log_p, log_q, sizes)
    p, q = primal(log_p), primal(log_q)
    is_nothing = where(pair.is_near, np.maximum(p, q), p) < LOG_VANISHED
    density = exp(p)
    if pair.p.discrete:
        # However small its chance, a value that q cannot take makes the divergence infinite.
        is_uncovered = (p > -inf) & (q == -inf)
        value, is_nothing = where(is_uncovered, inf, value), is_nothing & ~is_uncovered
    if not pair.p.discrete and isinstance(offset, Wide):
        # Such a node may have been rounded onto an end. The mass shows whether it mattered.
        is_on_end = abs(offset) < 2.0**-48 * abs(primal(x.anchor))
        is_nothing = is_nothing | is_on_end & ~np.isfinite(primal(value))
        density = where(is_nothing, 0.0, density)
    mass = Term(density / unit, density / unit * noise_of(abs(p - log_unit)))
    return [mass, Term(where(is_nothing, 0.0, value) / unit, floor / unit)]


def in_doubles(formulas: Univariate) -> Univariate:
    return map_inputs(partial(map_components, narrow), formulas)


def cost_of_nodes(*sides: Univariate) -> int:
    """Rough nanoseconds an element to integrate or sum the log densities of these."""
    breakpoints = 3 * sum(side.piece_count() for side in sides)
    classes = _CLASSES if any(side.discrete and side.is_composed for side in sides) else 1
    nodes = NODES_PER_BREAKPOINT * breakpoints * classes
    nodes += sum(side.irregular_count() for side in sides)
    return _COST_OF_A_NODE * nodes * sum(side.cost("log_prob") for side in sides)


def _logs(x: Point, p: Univariate, q: Univariate) -> tuple[Array, Array, Array]:
    return p.shifted_log_prob(*x), q.shifted_log_prob(*x), np.float64(1)


def _logs_per_distance(x: Point, p: Univariate, q: Univariate) -> tuple[Array, Array, Array]:
    """The log densities with the point's distance from its anchor as the unit of length.

    Under a transform such as `exp`, the plain ones are mostly the logarithm of that distance, whose
    rounding error would be all that is left of them once the node's weight has cancelled it.
    """
    unit = abs(primal(x.offset))
    log_p, log_q = (
        d.log_prob_per(x, unit) if isinstance(d, _HasUnits) else d.shifted_log_prob(*x) + log(unit)
        for d in (p, q)
    )
    return log_p, log_q, unit


def _plain_term(_: Pair, __: Point, log_p: Array, log_q: Array, sizes: Array) -> Term:
    density, gap = exp(log_p), log_p - log_q
    floor = LOG_FLOOR * with_value(sizes, 1.0) + noise_of(primal(sizes)) * (1 + abs(primal(gap)))
    return Term(density * gap, primal(density) * floor)


def _near_term(pair: Pair, x: Point, log_p: Array, log_q: Array, sizes: Array) -> Term:
    gap = primal(log_q) - primal(log_p)
    noise = 10 * noise_of(1 + primal(sizes))
    if pair.path:
        known = pair, Point(*map(primal, x)), gap, primal(log_p), noise
        gap, noise = patch((gap, noise), abs(gap) < _VERY_NEAR, _gap_along_path, *known)
    value = where(log_p == -inf, exp(log_q), deviance_of_logs(log_p, log_q, gap))
    floor = noise * with_value(sizes, abs(gap) + _LOG_ROUNDING)
    # The derivatives of the log densities have rounding errors too, which the gap multiplies.
    floor = floor + with_value(LOG_FLOOR * abs(gap) * sizes, 0.0) if tangents(sizes) else floor
    return Term(value, exp(primal(log_p)) * floor)


def _gap_along_path(
    pair: Pair, x: Point, gap: Array, log_p: Array, noise: Array
) -> tuple[Array, Array]:
    """log(q/p) as the integral of the score on the way from p to q, where nothing cancels."""

    def score(share: float) -> Array:
        block = {name: primal(number) for name, number in pair.p.block.items()}
        for name in sorted(block.keys() & pair.path):
            start, stop = block[name], primal(pair.q.block[name])
            step = where(start == stop, 0.0, stop - start)
            block[name] = Dual(start + share * step, {"path": step})
        return tangents(pair.p.bind(block).shifted_log_prob(*x)).get("path", 0.0)

    refined = sum(map(score, TWO_NODES)) / 2
    # A kink or an end on the way spoils the refined gap.
    agrees = abs(refined - gap) < _LOG_ROUNDING * (1 + abs(log_p))
    return where(agrees, refined, gap), where(agrees, noise * abs(refined), noise)
