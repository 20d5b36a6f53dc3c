"""The information criteria, which compare fits to the same rows. Lower is better."""

import numpy as np

from variate.numerics.arithmetic.array import Array


def aic(log_likelihood: Array, degrees_of_freedom: int) -> Array:
    return 2 * (degrees_of_freedom - log_likelihood)


@np.errstate(all="ignore")
def bic(log_likelihood: Array, degrees_of_freedom: int, n: Array) -> Array:
    return degrees_of_freedom * np.log(n) - 2 * log_likelihood
