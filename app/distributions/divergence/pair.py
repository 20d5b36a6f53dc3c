"""Two distributions, and what each point adds to the divergence between them.

The plain term is p·log(p/q). When q is near p those terms cancel, so q - p, which adds up to
nothing, is added to each. Then none is negative, and an error in log(p/q) counts only in
proportion to its size. Far from p that would not do, as q's mass may be out of any node's reach.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import inf
from typing import Any, NamedTuple

import numpy as np

from app.distributions.base import Distribution
from app.distributions.divergence.beside import log_prob_beside
from app.numerics.array import Array, Mask, either
from app.numerics.branching import branch, patch, where
from app.numerics.bregman import TWO_NODES, deviance_of_logs
from app.numerics.dual import Dual, primal, tangents
from app.numerics.elementary import exp, log, log1p
from app.numerics.estimates import Estimate, parts, partwise
from app.numerics.rescue import doubtful
from app.numerics.wide import narrow, widen

# A node's anchor, its offset from that, and its weight.
Node = tuple[Array, Array, Array]

# p's own mass is added up beside the divergence, as if it were a slope. It must come to 1.
_MASS = "the mass of p"
_TOLERANCE = 5e-11
# The rounding of a log density.
_NOISE = 2e-14
# Bounds on log(q/p): throughout p's bulk for a pair that is near, and for one node to be refined.
_NEAR, _VERY_NEAR = 0.25, 2.0**-10
_LEVELS = (0.03, 0.25, 0.5, 0.75, 0.97)
# Logarithms: of a density that is about to underflow, and of one too small even for a wide number.
_FAINT, _VANISHED = -700, -39_000


class Pair(NamedTuple):
    """The formulas of p and q on plain doubles.

    `path` names the inputs that lead from p to q, if they have one structure. `distance` is about
    the greatest |log(q/p)| in p's bulk, with an element for each of the block's.
    """

    p: Distribution
    q: Distribution
    path: frozenset[str]
    distance: Array
    median: Array
    spread: Array

    @classmethod
    def of(cls, p: Distribution, q: Distribution, path: frozenset[str]) -> "Pair":
        p, q = (recast(partial(partwise, narrow), d) for d in (p, q))
        still_p, still_q = recast(primal, p), recast(primal, q)
        bulk = [still_p._at_level("icdf", np.float64(level)) for level in _LEVELS]
        gaps = [
            abs(still_q._at_point("log_prob", x) - still_p._at_point("log_prob", x)) for x in bulk
        ]
        block = either(np.isnan(x) for d in (still_p, still_q) for x in d._block.values())
        distance = reduce(np.fmax, gaps) + block
        return cls(p, q, path, where(distance < inf, distance, inf), bulk[2], bulk[3] - bulk[1])

    @property
    def is_near(self) -> Mask:
        return self.distance < _NEAR

    def term(self, locate: Callable[..., Node], *arguments: Array) -> Array:
        """What the node `locate(*arguments)` adds. Where doubles fall short, it is found wide."""

        def on_wide(pair: Pair, arguments: tuple[Array, ...]) -> Array:
            wide = partial(partwise, widen)
            pair = pair._replace(p=recast(wide, pair.p), q=recast(wide, pair.q))
            anchor, offset, weight = locate(*map(wide, arguments))
            term = partwise(narrow, pair._term(anchor, offset, weight)[0])
            # Such a node may have been rounded onto an end. The mass shows if it mattered.
            astray = abs(primal(offset)) < 2.0**-48 * abs(primal(anchor))
            return where(astray & ~np.isfinite(primal(term)), 0.0, term)

        term, harmed = self._term(*locate(*arguments))
        inputs = [*self.p._block.values(), *self.q._block.values()]
        finite = {str(i): where(np.isinf(primal(x)), 0.0, primal(x)) for i, x in enumerate(inputs)}
        harmed = harmed | doubtful(finite, [1 + 0 * part for (part,) in parts(term)])
        return patch(term, harmed, on_wide, self, arguments)

    def concluded(
        self, estimate: Estimate, outside: Callable[..., Array], *arguments: Array
    ) -> Array:
        """The divergence, or NaN. `outside` gives q's mass beyond the nodes, less p's."""
        is_whole = abs(tangents(estimate.total).get(_MASS, 0.0) - 1) < _TOLERANCE
        total = estimate.within(_TOLERANCE + _NOISE / np.maximum(self.distance, 1e-30))
        total = total + patch(0.0, self.is_near, outside, self, *arguments)
        slopes = {name: x for name, x in tangents(total).items() if name != _MASS}
        value = where(is_whole, primal(total), np.nan)
        value = where(primal(estimate.total) == inf, inf, value)
        return Dual(value, slopes) if slopes else value

    def has_mass_only_in_p(self, anchor: Array, offset: Array) -> Mask:
        """Whether p has mass at a point where q has none at all."""
        log_p, log_q = (
            log_prob_beside(recast(lambda x: widen(primal(x)), d), widen(anchor), widen(offset))
            for d in (self.p, self.q)
        )
        return (log_p > -inf) & (log_q == -inf)

    def _term(self, anchor: Array, offset: Array, weight: Array) -> tuple[Array, Mask]:
        """The term, and where underflow may have harmed it."""
        log_p, log_q = (log_prob_beside(d, anchor, offset) for d in (self.p, self.q))
        p, q = primal(log_p), primal(log_q)
        node = primal(anchor), primal(offset)
        term = branch(self.is_near, Pair._near_term, _plain_term, self, log_p, log_q, node)
        term = (term + Dual(0.0, {_MASS: exp(p)})) * primal(weight) + primal(term) * (
            weight - primal(weight)
        )
        greater = where(self.is_near, np.maximum(p, q), p)
        negligible = (greater < _VANISHED) | (
            greater + log1p(abs(q)) + log(primal(weight)) < _FAINT
        )
        return where(negligible, 0.0, term), (greater == -inf) | (greater < _FAINT) & ~negligible

    def _near_term(self, log_p: Array, log_q: Array, node: tuple[Array, Array]) -> Array:
        gap = primal(log_q) - primal(log_p)
        if self.path:
            gap = patch(
                gap, abs(gap) < _VERY_NEAR, Pair._along_path, self, gap, primal(log_p), node
            )
        return where(log_p == -inf, exp(log_q), deviance_of_logs(log_p, log_q, gap))

    def _along_path(self, gap: Array, log_p: Array, node: tuple[Array, Array]) -> Array:
        """log(q/p) as the integral of the score on the way from p to q, where nothing cancels."""

        def score(share: float) -> Array:
            block = {name: primal(x) for name, x in self.p._block.items()}
            for name in block.keys() & self.path:
                start, stop = block[name], primal(self.q._block[name])
                step = where(start == stop, 0.0, stop - start)
                block[name] = Dual(start + share * step, {"path": step})
            return tangents(log_prob_beside(self.p._bind(block), *node)).get("path", 0.0)

        refined = sum(map(score, TWO_NODES)) / 2
        # A kink or an end on the way spoils it.
        return where(abs(refined - gap) < 20 * _NOISE * (1 + abs(log_p)), refined, gap)


def _plain_term(_: Pair, log_p: Array, log_q: Array, __: Any) -> Array:
    return exp(log_p) * (log_p - log_q)


def recast(function: Callable[[Array], Array], formulas: Distribution) -> Distribution:
    """The same formulas, on `function` of each input."""
    return formulas._bind({name: function(x) for name, x in formulas._block.items()})
