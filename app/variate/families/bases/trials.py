"""What the families that count independent trials share."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from variate.families.bases.chance import Chance
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, with_value
from variate.numerics.arithmetic.elementary import exp, sqrt
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.caching import lazy_property
from variate.numerics.jit.exponentials import power_of_two

# A p counts as dyadic if it has at most 26 binary places. Longer ones have no short powers.
_DYADIC_SCALE = 2**26
# Past these log odds, the smaller of p and q is close to underflow.
EXTREME_LOG_ODDS = 600


class Trials(Chance):
    """Independent trials with the same probability of success."""

    @lazy_property
    def q_minus_p(self) -> Array:
        """q - p, accurate near p = ½."""
        if self.logits is None:
            return 1 - 2 * self.probs
        return with_value(-2 * self.p, -np.tanh(primal(self.logits) / 2))

    @lazy_property
    def pq(self) -> Array:
        """p·q, with a derivative that is accurate near p = ½."""
        return with_value(self.p * primal(self.q_minus_p), primal(self.p) * primal(self.q))

    def is_trial_certain(self) -> Mask:
        """Where a trial has one possible outcome. Finite logits always leave two."""
        return (self.probs == 0) | (self.probs == 1) if self.logits is None else np.False_

    def sqrt_of_variance(self, square: Array, log_square: Callable[[Self], Array]) -> Array:
        """The square root of a variance, through its logarithm where p or q is near underflow."""
        if self.logits is None:
            return sqrt(square)
        extreme = abs(primal(self.logits)) > EXTREME_LOG_ODDS
        return patch(sqrt(square), extreme, lambda at: exp(log_square(at) / 2), self)

    def round_to_dyadic(self, probability: Array, trials: Array) -> Array:
        """Round the probability of an event in `trials` trials to its exact value, if p is dyadic.

        If p is a multiple of 1/4, say, the probability is a multiple of 1/4^trials. A quantile at
        exactly that level must not fall on the wrong side of the step. Rounding to the nearest
        multiple at worst doubles an error.
        """
        scaled, trials = narrow(primal(self.p)) * _DYADIC_SCALE, narrow(primal(trials))
        is_dyadic = scaled == np.floor(scaled) if self.logits is None else self.logits == 0
        value = primal(probability)
        return with_value(probability, patch(value, is_dyadic, _rounded, value, scaled, trials))


def _rounded(probability: Array, scaled_chance: Array, trials: Array) -> Array:
    # Find how many binary places the chance has, by a binary search for its trailing zeros.
    numerator, digits = scaled_chance, math.log2(_DYADIC_SCALE)
    for shift in (16, 8, 4, 2, 1):
        shifted = numerator * 2.0**-shift
        is_whole = shifted == np.floor(shifted)
        numerator, digits = where(is_whole, shifted, numerator), digits - shift * is_whole
    places = where(scaled_chance > 0, digits * trials, math.inf)
    return patch(probability, places < 1000, _to_places, probability, places)


def _to_places(probability: Array, places: Array) -> Array:
    grid = power_of_two(places)
    return np.rint(probability * grid) / grid
