import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.families.continuous.gamma import GammaFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import LOG_2, log


class Chi2(Family):
    """The sum of the squares of `df` standard normal variables.

    It is the gamma distribution with concentration df/2 and rate 1/2.

    >>> print(Chi2(1).isf(0.05).round(4), Chi2(2).prob(0))
    3.8415 0.5
    """

    df: Parameter = Parameter(positive, "the degrees of freedom", example=4)
    scipy = Equivalent("chi2", df="df")
    in_torch = True


@Chi2.implemented_by
class Chi2Formulas(GammaFormulas):
    df: Array
    rate: Array = np.float64(0.5)

    @property
    def concentration(self) -> Array:
        return self.df / 2

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        return Estimate({"df": 2 * _inverse_digamma(data.mean(log) - LOG_2)}, is_exact=True)


def _inverse_digamma(y: Array) -> Array:
    """By Newton's method, from the nearer of ψ's asymptotes."""
    x = np.exp(y) + 0.5 if y > -2 else -1 / (y + np.euler_gamma)
    for _ in range(6):
        x -= (special.psi(x) - y) / special.zeta(2, x)
    return x
