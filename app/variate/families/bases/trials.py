"""What the families that count independent trials share."""

from collections.abc import Callable
from typing import Self

import numpy as np

from variate.families.bases.chance import Chance
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import exp, sqrt
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.caching import lazy_property

# A chance with more binary places than this has no short powers.
_FINEST = 2**26
# Past these log odds, the smaller of p and q is close to underflow.
EXTREME_LOG_ODDS = 600


class Trials(Chance):
    """Trials with one chance of success."""

    @lazy_property
    def q_minus_p(self) -> Array:
        """q - p, with all its digits near even odds."""
        if self.logits is None:
            return 1 - 2 * self.probs
        return with_value(-2 * self.p, -np.tanh(primal(self.logits) / 2))

    @lazy_property
    def pq(self) -> Array:
        """p·q, with all the digits of its slope near even odds."""
        return with_value(self.p * primal(self.q_minus_p), primal(self.p) * primal(self.q))

    def is_trial_certain(self) -> Mask:
        """Where a trial has one possible outcome. Finite logits always leave two."""
        return (self.probs == 0) | (self.probs == 1) if self.logits is None else np.False_

    def sqrt_of_variance(self, square: Array, log_square: Callable[[Self], Array]) -> Array:
        """The root of a variance, by its logarithm where p or q is too small for a double."""
        if self.logits is None:
            return sqrt(square)
        lopsided = abs(primal(self.logits)) > EXTREME_LOG_ODDS
        return patch(sqrt(square), lopsided, lambda at: exp(log_square(at) / 2), self)

    def round_to_dyadic(self, share: Array, trials: Array) -> Array:
        """The chance `share` of an event in so many trials, without its error where that can be.

        With p a multiple of 1/4, say, it is a multiple of 1/4^trials, and a quantile at that very
        level must not fall on the wrong side of the step. Rounding to the multiple at worst doubles
        an error.
        """
        scaled, trials = narrow(primal(self.p)) * _FINEST, narrow(primal(trials))
        short = scaled == np.floor(scaled) if self.logits is None else self.logits == 0
        value = primal(share)
        return with_value(share, patch(value, short, _rounded, value, scaled, trials))


def _rounded(share: Array, scaled_chance: Array, trials: Array) -> Array:
    numerator = scaled_chance.astype(np.int64)
    places = np.rint(np.log2(_FINEST / (numerator & -numerator))) * trials
    return patch(share, places < 1000, _to_places, share, places)


def _to_places(share: Array, places: Array) -> Array:
    grid = np.ldexp(1.0, places.astype(np.int32))
    return np.rint(share * grid) / grid
