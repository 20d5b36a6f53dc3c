"""Two distributions, and what each point adds to the divergence between them.

The plain term is p·log(p/q). When q is near p those terms cancel, so q - p, which adds up to
nothing, is added to each. Then none is negative, and an error in log(p/q) counts only in
proportion to its size. Far from p that would not do, as q's mass may be out of any node's reach.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np

from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask, any_mask
from variate.numerics.arithmetic.branching import branch, patch, take, where
from variate.numerics.arithmetic.dual import Dual, primal, tangents
from variate.numerics.arithmetic.elementary import exp, log, log1p, sqrt
from variate.numerics.arithmetic.extended_range import needs_recompute
from variate.numerics.arithmetic.wide import narrow, widen
from variate.numerics.solvers.approximation import Approximation, map_components, parts, settled
from variate.numerics.special.bregman import TWO_NODES, deviance_of_logs

# A node's anchor, its offset from that, and its weight.
Node = tuple[Array, Array, Array]

# p's own mass is added up beside the divergence, as if it were a slope. It must come to 1.
_MASS = "the mass of p"
_TOLERANCE = 5e-11
# The rounding of a log density.
_NOISE = 2e-14
# Bounds on log(q/p): throughout p's bulk for a pair that is near, and for one node to be refined.
_NEAR, _VERY_NEAR = 0.25, 2.0**-10
# A term that no sum shows.
_UNSEEN = 1e-25
# Below this many elements, a call costs more than its arithmetic.
_SMALL_BLOCK = 256
# The quantiles of p at which it is compared with q beforehand.
_LEVELS = (0.03, 0.25, 0.5, 0.75, 0.97)
# Logarithms: of a density that is about to underflow, and of one too small even for a wide number.
_FAINT, _VANISHED = -700, -39_000


class Pair(NamedTuple):
    """The formulas of p and q on plain doubles.

    `path` names the inputs that lead from p to q, if they have one structure. `distance` is about
    the greatest |log(q/p)| in p's bulk, with an element for each of the block's.
    """

    p: Univariate
    q: Univariate
    path: frozenset[str]
    distance: Array
    median: Array
    spread: Array

    @classmethod
    def of(cls, p: Univariate, q: Univariate, path: frozenset[str]) -> "Pair":
        p, q = (map_inputs(partial(map_components, narrow), d) for d in (p, q))
        still_p, still_q = map_inputs(primal, p), map_inputs(primal, q)
        bulk = [still_p.at_level("icdf", np.float64(level)) for level in _LEVELS]
        gaps = [
            abs(still_q.at_point("log_prob", x) - still_p.at_point("log_prob", x)) for x in bulk
        ]
        block = any_mask(np.isnan(x) for d in (still_p, still_q) for x in d.block.values())
        distance = reduce(np.fmax, gaps) + block
        return cls(p, q, path, where(distance < inf, distance, inf), bulk[2], bulk[3] - bulk[1])

    @property
    def is_near(self) -> Mask:
        return self.distance < _NEAR

    def term(self, locate: Callable[..., Node], *arguments: Array) -> Array:
        """What the node `locate(*arguments)` adds. Where doubles fall short, it is found wide."""

        def in_extended_range(pair: Pair, arguments: tuple[Array, ...]) -> Array:
            wide = partial(map_components, widen)
            pair = pair._replace(p=map_inputs(wide, pair.p), q=map_inputs(wide, pair.q))
            anchor, offset, weight = locate(*map(wide, arguments))
            term = map_components(narrow, pair._term(anchor, offset, weight)[0])
            # Such a node may have been rounded onto an end. The mass shows if it mattered.
            astray = abs(primal(offset)) < 2.0**-48 * abs(primal(anchor))
            return where(astray & ~np.isfinite(primal(term)), 0.0, term)

        anchor, offset, weight = locate(*arguments)
        term, is_near_underflow = self._term(anchor, offset, weight)
        # A remote node can hide an underflow as an extreme parameter can, but few of them count.
        remote = where(abs(primal(term)) > _UNSEEN, offset, 0.0)
        inputs = map(primal, [remote, *self.p.block.values(), *self.q.block.values()])
        finite = {str(i): where(np.isinf(x), 0.0, x) for i, x in enumerate(inputs)}
        harmed = is_near_underflow | needs_recompute(
            finite, [1 + 0 * part for (part,) in parts(term)]
        )
        return patch(term, harmed, in_extended_range, self, arguments)

    def for_each(self, function: Callable[..., Any], rows: Sequence[Any]) -> Iterator[Any]:
        """`function(self, *row)` for each row. In a small block, many rows share one call."""
        size = self.distance.size
        count = max(_SMALL_BLOCK // size, 1)
        for first, *others in (rows[i : i + count] for i in range(0, len(rows), count)):
            if not others:
                yield function(self, *first)
                continue
            places = np.arange(size * (1 + len(others)), like=np.atleast_1d(self.distance))
            pair, columns = take((self, first), places % size)
            for number, row in enumerate(take(others, places % size), 1):
                columns = map(partial(where, places // size == number), row, tuple(columns))
            found = function(pair._replace(distance=pair.distance + 0 * places), *columns)
            for start in range(0, places.size, size):
                yield take(found, slice(start, start + size) if self.distance.ndim else start)

    def integrate_pieces(
        self,
        attempts: tuple[Callable[..., Approximation], Callable[..., Approximation]],
        cuts: list[Array],
        outside: Callable[["Pair", list[Array]], Array],
    ) -> Array:
        """The divergence from the pieces between `cuts`, or NaN.

        An attempt estimates one piece. The second, which is dearer, is for what the first lost.
        `outside` gives q's mass beyond the cuts, less p's.
        """

        def by(attempt: Callable[..., Approximation], pair: Pair, cuts: list[Array]) -> Array:
            return pair._judged(
                reduce(Approximation.plus, pair.for_each(attempt, list(pairwise(cuts))))
            )

        total = by(attempts[0], self, cuts)
        lost = any_mask(np.isnan(x) for (x,) in parts(total)) & (primal(total) != inf)
        total = settled(total, patch(total, lost, by, attempts[1], self, cuts))
        return total + patch(0.0, self.is_near, outside, self, cuts)

    def has_mass_only_in_p(self, points: Sequence[Array]) -> Mask:
        """Whether q has no mass at all at one of the points, and p has some."""

        def at(pair: Pair, x: Array) -> Array:
            sides = (map_inputs(lambda y: widen(primal(y)), d) for d in (pair.p, pair.q))
            log_p, log_q = (d.at_point("log_prob", widen(x)) for d in sides)
            return 1.0 * ((log_p > -inf) & (log_q == -inf))

        def if_finite(pair: Pair, x: Array) -> Array:
            return patch(np.float64(0), np.isfinite(x), at, pair, x)

        return sum(self.for_each(if_finite, [(x,) for x in points])) > 0

    def _judged(self, estimate: Approximation) -> Array:
        is_whole = abs(tangents(estimate.total).get(_MASS, 0.0) - 1) < _TOLERANCE
        total = estimate.within(_TOLERANCE + _NOISE / sqrt(primal(estimate.magnitude) + 1e-60))
        total = total * where(is_whole, 1.0, np.nan)
        derivatives = {name: x for name, x in tangents(total).items() if name != _MASS}
        value = where(primal(estimate.total) == inf, inf, primal(total))
        return Dual(value, derivatives) if derivatives else value

    def _term(self, anchor: Array, offset: Array, weight: Array) -> tuple[Array, Mask]:
        """The term, and where underflow may have harmed it."""
        log_p, log_q = (d.shifted_log_prob(anchor, offset) for d in (self.p, self.q))
        p, q = primal(log_p), primal(log_q)
        node = primal(anchor), primal(offset)
        term = branch(self.is_near, Pair._near_term, _plain_term, self, log_p, log_q, node)
        size = primal(weight)
        term = (term + Dual(0.0, {_MASS: exp(p)})) * size + primal(term) * (weight - size)
        greater = where(self.is_near, np.maximum(p, q), p)
        negligible = (greater < _VANISHED) | (greater + log1p(abs(q)) + log(size) < _FAINT)
        return where(negligible, 0.0, term), (greater == -inf) | (greater < _FAINT) & ~negligible

    def _near_term(self, log_p: Array, log_q: Array, node: tuple[Array, Array]) -> Array:
        gap = primal(log_q) - primal(log_p)
        if self.path:
            is_small = abs(gap) < _VERY_NEAR
            gap = patch(gap, is_small, Pair._along_path, self, gap, primal(log_p), node)
        return where(log_p == -inf, exp(log_q), deviance_of_logs(log_p, log_q, gap))

    def _along_path(self, gap: Array, log_p: Array, node: tuple[Array, Array]) -> Array:
        """log(q/p) as the integral of the score on the way from p to q, where nothing cancels."""

        def score(share: float) -> Array:
            block = {name: primal(x) for name, x in self.p.block.items()}
            for name in block.keys() & self.path:
                start, stop = block[name], primal(self.q.block[name])
                step = where(start == stop, 0.0, stop - start)
                block[name] = Dual(start + share * step, {"path": step})
            return tangents(self.p.bind(block).shifted_log_prob(*node)).get("path", 0.0)

        refined = sum(map(score, TWO_NODES)) / 2
        # A kink or an end on the way spoils it.
        return where(abs(refined - gap) < 20 * _NOISE * (1 + abs(log_p)), refined, gap)


def _plain_term(_: Pair, log_p: Array, log_q: Array, __: Any) -> Array:
    return exp(log_p) * (log_p - log_q)


def map_inputs(function: Callable[[Array], Array], formulas: Univariate) -> Univariate:
    """The same formulas, on `function` of each input."""
    return formulas.bind({name: function(x) for name, x in formulas.block.items()})
