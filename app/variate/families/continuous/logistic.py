from math import pi

import numpy as np

from variate.core.constraints import positive, real
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.families.bases.standard_scores import StandardScore
from variate.families.bases.standardised import LocationScale, StandardLaw
from variate.families.bases.tail_areas import TailAreas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import patch
from variate.numerics.arithmetic.dual import primitive
from variate.numerics.arithmetic.elementary import exp, log, log1p, square
from variate.numerics.arithmetic.stable import (
    NEAR_ZERO,
    log_sigmoid,
    logit,
    polynomial,
    sigmoid,
    softplus,
)

# The Taylor coefficients of -tanh(z/2) / z, in powers of z².
_DERIVATIVE_SERIES = [-1 / 2, 1 / 24, -1 / 240, 17 / 40320]


def _log_prob_derivative(_: Array, z: Array) -> Array:
    return patch(
        2 / (1 + exp(z)) - 1,
        abs(z) < NEAR_ZERO,
        lambda z: z * polynomial(z * z, _DERIVATIVE_SERIES),
        z,
    )


@primitive(_log_prob_derivative)
def _log_prob(z: Array) -> Array:
    decay = -abs(z)
    return decay - 2 * log(1 + exp(decay))


LOGISTIC = StandardLaw.symmetric(
    _log_prob, sigmoid, log_sigmoid, logit, draw=lambda u: log(u / (1 - u))
)
LOGISTIC_SCORE = StandardScore(
    lambda z: (tanh := 2 / (1 + exp(-z)) - 1, 0.5 - 0.5 * tanh * tanh),
    (0.0, pi / 3**0.5),
)


class Logistic(Family):
    """A bell with exponential tails, whose CDF is the sigmoid.

    The CDF is 1 / (1 + exp(-z)), where z = (x - loc) / scale.

    >>> print(Logistic(0, 1).prob(0), Logistic(0, 1).log_sf(900))
    0.25 -900.0
    """

    loc: Parameter = Parameter(real, "the centre", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the length over which the odds grow by e", example=1)
    scipy = Equivalent("logistic", loc="loc", scale="scale")


@Logistic.implemented_by
class LogisticFormulas(LocationScale, TailAreas):
    law, standard_score = LOGISTIC, LOGISTIC_SCORE

    def mean(self) -> Array:
        return self.loc

    mode = median = mean

    def variance(self) -> Array:
        return pi**2 / 3 * square(self.scale)

    def skewness(self) -> Array:
        return 0.0

    def excess_kurtosis(self) -> Array:
        return 1.2

    def entropy(self) -> Array:
        return log(self.scale) + 2

    def tail_area_terms(self, x: Array, upper: bool) -> tuple[Array, Array]:
        z = self.standardise(x)
        return self.scale * softplus(-z if upper else z), np.float64(0)

    def shortfall(self, level: Array) -> Array:
        return self.restore(-level * log(level) / (1 - level) - log1p(-level))
