from functools import cache
from math import nan

import numpy as np

from variate.core.constraints import open_unit_interval, positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.estimate import Estimate, Fixed
from variate.families.bases.chance import Chance, as_chance, logits_parameter, probs_parameter
from variate.families.bases.continuous import OnUnitInterval
from variate.families.bases.standardised import Standardised
from variate.families.continuous.logistic import LOGISTIC
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch, where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, side
from variate.numerics.arithmetic.hyperbolic import tanh
from variate.numerics.arithmetic.stable import logit, sigmoid
from variate.numerics.special.logit_logistic import LogitLogistic


class RelaxedBernoulli(Family):
    """A coin flip made differentiable: the binary concrete, or Gumbel-softmax, distribution.

    It is sigmoid((logits + L) / temperature) for a standard logistic L, on [0, 1].

    >>> RelaxedBernoulli(temperature=[0.1, 2], probs=0.3).sf(0.5).round(4)
    array([0.3, 0.3])
    """

    temperature: Parameter = Parameter(positive, "lower is closer to a coin flip", example=0.5)
    probs: Parameter = probs_parameter(
        open_unit_interval, "the chance of exceeding one half", example=0.3
    )
    logits: Parameter = logits_parameter(example=-1)
    in_torch = True


@RelaxedBernoulli.implemented_by
class RelaxedBernoulliFormulas(Chance, Standardised, OnUnitInterval):
    temperature: Array
    law = LOGISTIC
    costs = (
        {"log_prob": 30, "prob": 30, "mode": 1000}
        | dict.fromkeys(["mean", "entropy"], 120_000)
        | dict.fromkeys(["variance", "stddev", "skewness", "excess_kurtosis"], 350_000)
    )

    def mean(self) -> Array:
        return self._statistics().mean()

    def variance(self) -> Array:
        return self._statistics().variance()

    def stddev(self) -> Array:
        return self._statistics().stddev()

    def skewness(self) -> Array:
        return self._statistics().skewness()

    def excess_kurtosis(self) -> Array:
        return self._statistics().excess_kurtosis()

    def mode(self) -> Array:
        t, log_odds = self.temperature, self.log_odds
        # The mode leaves 0 at temperature 1, where we give the mean of the one-sided derivatives.
        monotone = where(log_odds < 0, (t - 1) / (4 * expm1(-log_odds)), 1.0)
        at_end = where(t < 1, 0.0, where(log_odds == 0, nan, monotone))
        return patch(at_end, t > 1, lambda self: self._statistics().peak(), self)

    def entropy(self) -> Array:
        return self._statistics().entropy()

    def log_prob(self, x: Array) -> Array:
        return _log_density(self.temperature, self.log_odds, x)

    def standardise(self, x: Array) -> Array:
        return self.temperature * logit(x) - self.log_odds

    def restore(self, z: Array) -> Array:
        return sigmoid((z + self.log_odds) / self.temperature)

    def _statistics(self) -> LogitLogistic:
        sign = side(self.log_odds)
        return LogitLogistic(sign * self.log_odds, sign, self.temperature)

    def log_prob_below_one(self, gap: Array) -> Array:
        mirrored = type(self)(temperature=self.temperature, logits=-self.log_odds)
        return mirrored.at_point("log_prob", gap)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        logits = data.mapped(logit)
        loc, scale = LOGISTIC.matched(logits.near(0.5), logits.spread())
        temperature = fixed.get("temperature", 1 / scale)
        return Estimate({**as_chance(temperature * loc), "temperature": temperature})


def _log_density(temperature: Array, log_odds: Array, point: Array) -> Array:
    t, shift, x = map(primal, (temperature, log_odds, point))
    y = logit(x)
    z = t * y - shift
    # |y| - |z|, arranged so that nothing large cancels at a temperature of 1.
    growth = y * (side(y) - t * side(z)) + side(z) * shift
    value = growth + 2 * log(np.sqrt(t) / (np.maximum(x, 1 - x) * (1 + exp(-abs(z)))))
    tanh_half_z = cache(lambda: tanh(z / 2))
    return with_partials(
        value,
        (temperature, lambda: 1 / t - y * tanh_half_z()),
        (log_odds, tanh_half_z),
        (point, lambda: _derivative_in_logit(t, shift, x, y, tanh_half_z()) / (x * (1 - x))),
    )


def _derivative_in_logit(t: Array, shift: Array, x: Array, y: Array, tanh_half_z: Array) -> Array:
    def near_flat(t: Array, shift: Array, y: Array, tanh_half_z: Array) -> Array:
        gap = (1 - t) * y + shift
        sign = side(gap)
        apart = sigmoid(sign * y) * sigmoid(sign * (gap - y)) * expm1(-abs(gap))
        return (1 - t) * tanh_half_z - 2 * sign * apart

    return patch(
        2 * x - 1 - t * tanh_half_z, abs(t - 1) < 2**-6, near_flat, t, shift, y, tanh_half_z
    )
