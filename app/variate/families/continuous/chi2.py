import numpy as np
from scipy import special

from variate.core.constraints import positive
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Matrix
from variate.families.continuous.gamma import GammaFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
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
        def equations(df: Array) -> tuple[list[Array], Matrix]:
            a = df / 2
            return [a * (mean_log - special.psi(a))], [[a * a * special.zeta(2, a)]]

        # The shape at which ψ equals this mean, by whichever asymptote of ψ is nearer.
        mean_log = data.mean(log) - LOG_2
        a = where(mean_log > -2, np.exp(mean_log) + 0.5, -1 / (mean_log + np.euler_gamma))
        return Estimate({"df": 2 * a}, equations=equations)
