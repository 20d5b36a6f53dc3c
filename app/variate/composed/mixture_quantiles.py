"""A mixture's quantile, as a root between those of its components."""

from functools import reduce
from math import inf
from typing import Self

import numpy as np

from variate.composed.base import by_smaller_tail
from variate.composed.mixture_weights import Weighted
from variate.composed.quantiles import discrete_quantile, root_of, with_quantile_derivatives
from variate.core.masses import log_weighted_sum
from variate.core.operations import QUANTILES
from variate.core.support import Support
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, tangents
from variate.numerics.arithmetic.elementary import LOG_2, exp, log
from variate.numerics.arithmetic.stable import log_add_exp

# Whole components are still to be passed while their weight is over this share of the level.
_FAR_SHARE = 2.0**-10


class MixtureQuantiles(Weighted):
    def quantile(self, level: Array, upper: bool) -> Array:
        if self.discrete:
            return discrete_quantile(self, level, upper, *self._bracket(level, upper))
        return by_smaller_tail(MixtureQuantiles._continuous_quantile, self, level, upper)

    def _bracket(self, level: Array, upper: bool) -> tuple[Array, Support]:
        """A guess, and two bounds: a quantile lies among those of the components."""
        found = [part.at_level(QUANTILES[upper], level) for part in self.parts.values()]
        pairs = list(zip(self.weights, found, strict=True))
        lower = reduce(np.minimum, (where(weight > 0, x, inf) for weight, x in pairs))
        top = reduce(np.maximum, (where(weight > 0, x, -inf) for weight, x in pairs))
        # Far out, the component with the heaviest tail all but decides the quantile.
        guess = where(level < 0.01, top if upper else lower, self.average(found))
        guess = np.minimum(np.maximum(guess, lower), top)
        guess = np.minimum(np.maximum(where(np.isnan(guess), 0.0, guess), -1e308), 1e308)
        return np.floor(guess) if self.discrete else guess, Support(lower, top)

    def _continuous_quantile(self, share: Array, upper: bool) -> Array:
        def imbalance(x: Array, plain: Self, share: Array) -> tuple[Array, Array]:
            return plain._residual(x, share, upper)

        def solved(plain: Self, share: Array, guess: Array, ends: Support) -> Array:
            return root_of(imbalance, guess, ends, plain, share)

        plain = self.detached()
        guess, ends = plain._bracket(primal(share), upper)
        x = patch(ends.lower, ends.lower != ends.upper, solved, plain, primal(share), guess, ends)
        if not any(map(tangents, (share, *self.block.values()))):
            return x
        return with_quantile_derivatives(self, x, upper, share)

    def _residual(self, x: Array, share: Array, upper: bool) -> tuple[Array, Array]:
        """How the tail at `x` compares with `share`, and Newton's step to where they are equal.

        A component that lies mostly in the tail counts as its weight less its other tail. So both
        sides are sums of small terms, which keep their digits in a valley between components.
        """
        own, other = ("log_sf", "log_cdf") if upper else ("log_cdf", "log_sf")
        passed, tails, densities = [], [], []
        for part in self.parts.values():
            tail = part.at_point(own, x)
            passed.append(tail > -LOG_2)
            tails.append(patch(tail, passed[-1], type(part).at_point, part, other, x))
            densities.append(part.at_point("log_prob", x))

        behind = self.average([mask * 1.0 for mask in passed])
        ahead = behind - share
        sides = []
        for is_passed, spare in ((False, ahead), (True, -ahead)):
            pairs = zip(passed, self.shares, strict=True)
            weights = [where(mask == is_passed, weight, 0.0) for mask, weight in pairs]
            total = log_add_exp(log_weighted_sum(weights, tails), log(np.maximum(spare, 0.0)))
            sides.append((total, exp(log_weighted_sum(weights, densities) - total)))
        (gain, rise), (loss, fall) = sides
        excess = where(gain == loss, 0.0, loss - gain if upper else gain - loss)
        # While whole components are still to be passed, the plain difference takes longer steps.
        far = (behind > 0) & (abs(ahead) > _FAR_SHARE * share)
        long_step = (exp(loss) - exp(gain)) / (rise * exp(gain) + fall * exp(loss))
        return excess, where(far, -long_step if upper else long_step, -excess / (rise + fall))
