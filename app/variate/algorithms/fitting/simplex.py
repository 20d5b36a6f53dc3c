"""The free weights of a mixture, whose shares of the whole add up to what the fixed ones leave.

Each weight moves in its own logarithm, so the likelihood is flat in their sum, and a penalty holds
that. Where shares are fixed or bounded, a weight on a bound is its own share, and the others divide
the rest in proportion.
"""

from typing import NamedTuple

import numpy as np

from variate.runtime.tensors import Doubles, Flags

# A weight on a bound leaves it only if the others would otherwise change by this factor.
_RELUCTANCE = 1e6
# A share this near a bound, relative to it, is there but for rounding.
_ON_BOUND = 1e-14


class Simplex(NamedTuple):
    """The weights on `axes` of a point share `room`, each between its `lower` and `upper` bound."""

    axes: list[int]
    room: float
    lower: Doubles
    upper: Doubles

    @property
    def is_constrained(self) -> bool:
        """If not, the mixture's own normalisation gives the shares."""
        return self.room < 1 or bool(np.isfinite([self.lower, self.upper]).any())

    def penalty(self, points: Doubles) -> tuple[Doubles, Doubles]:
        """What is taken from the likelihood, and its derivative in each of the weights."""
        total = points[..., self.axes].sum(-1)
        miss = np.log(total / self.room)
        return miss * miss / 2, (miss / total)[..., None]

    def shared(self, points: Doubles) -> Doubles:
        """The points with shares in place of these weights."""
        weights, is_bound, factor = self._split(points)
        points = points.copy()
        points[..., self.axes] = np.where(is_bound, weights, weights * factor)
        return points

    def pulled_back(self, points: Doubles, gradient: Doubles) -> Doubles:
        """A gradient at the `shared` points, as one in the weights."""
        (weights, is_bound, factor), own = self._split(points), gradient[..., self.axes]
        loose = np.where(is_bound, 0.0, weights)
        # The Lagrange multiplier of the sum. With every weight on a bound, only an exchange between
        # two is possible, so it lies between the best to raise and the best to lower.
        multiplier = (own * loose).sum(-1, keepdims=True) / loose.sum(-1, keepdims=True)
        raised = own.max(-1, keepdims=True, where=weights < self.upper, initial=-np.inf)
        lowered = own.min(-1, keepdims=True, where=weights > self.lower, initial=np.inf)
        multiplier = np.where(loose.any(-1, keepdims=True), multiplier, (raised + lowered) / 2)
        gradient = gradient.copy()
        gradient[..., self.axes] = (own - multiplier) * np.where(is_bound, 1.0, factor)
        return gradient

    def change(self, points: Doubles) -> Doubles:
        """The derivatives of the logarithms of the shares in those of the weights, less 1 or 0."""
        weights, is_bound, _ = self._split(points)
        loose = np.where(is_bound, 0.0, weights)
        parts = np.nan_to_num(loose / loose.sum(1, keepdims=True))
        found = np.zeros((*points.shape, points.shape[1]))
        found[np.ix_(range(len(points)), self.axes, self.axes)] = (
            -parts[:, None] * ~is_bound[:, :, None]
        )
        return found

    def projected(self, points: Doubles, lower: Doubles, upper: Doubles) -> Doubles:
        """The points with their weights scaled to fill the room, as far as these bounds allow."""
        low, high = lower[:, self.axes].clip(0, 1), upper[:, self.axes].clip(0, 1)
        weights = points[:, self.axes]
        weights = weights * _RELUCTANCE ** ((weights >= high) * 1.0 - (weights <= low))
        # The sum is piecewise linear in the factor, with a knot wherever a weight meets a bound.
        knots = np.sort(np.nan_to_num(np.hstack([low / weights, high / weights]), posinf=0.0))
        tried = (knots[:, :, None] * weights[:, None]).clip(low[:, None], high[:, None])
        totals, every = tried.sum(2), np.arange(len(points))
        after = (totals < self.room).sum(1).clip(1, knots.shape[1] - 1)
        first, last = totals[every, after - 1], totals[every, after]
        part = np.nan_to_num((self.room - first) / (last - first)).clip(0, 1)[:, None]
        start = tried[every, after - 1]
        shares = start + part * (tried[every, after] - start)
        for bound in (lower[:, self.axes], upper[:, self.axes]):
            shares = np.where(abs(shares / bound - 1) < _ON_BOUND, bound, shares)
        points = points.copy()
        points[:, self.axes] = shares
        return points

    def _split(self, points: Doubles) -> tuple[Doubles, Flags, Doubles]:
        """The weights, which are on a bound, and the factor that makes the others shares."""
        weights = points[..., self.axes]
        is_bound = (weights == self.lower) | (weights == self.upper)
        taken, loose = (weights.sum(-1, keepdims=True, where=x) for x in (is_bound, ~is_bound))
        return weights, is_bound, np.where(loose > 0, (self.room - taken) / loose, 1.0)
