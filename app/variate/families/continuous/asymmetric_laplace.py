import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed
from variate.core.univariate import SpecialCases
from variate.families.bases.continuous import Continuous, Located
from variate.families.bases.exponential_tails import two_sided_layer, two_sided_shortfall
from variate.families.continuous.laplace import LaplaceFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, primitive, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, side, sqrt, square

# A probability below this loses six bits or more if it is computed as 1 minus its complement.
_SMALL_TAIL = 2.0**-6


class AsymmetricLaplace(Family):
    """Two exponential tails of different lengths, back to back.

    With κ the asymmetry and z = (x - loc) / scale, the density is exp(z / κ) below loc and
    exp(-z·κ) above it, over scale·(κ + 1/κ).

    >>> print(AsymmetricLaplace(0, 1, 2).mean, AsymmetricLaplace(0, 1, 2).cdf(0))
    -1.5 0.8
    """

    loc: Parameter = Parameter(real, "the mode", example=0, unit="scale")
    scale: Parameter = Parameter(positive, "the geometric mean of the two tails' scales", example=1)
    asymmetry: Parameter = Parameter(
        positive,
        "multiplies the left scale and divides the right one",
        example=2,
        if_unbounded="These data lie all below their peak: fit a mirrored exponential",
        if_vanishing="These data lie all above their peak: fit a shifted exponential",
    )
    scipy = Equivalent("laplace_asymmetric", kappa="asymmetry", loc="loc", scale="scale")


@AsymmetricLaplace.implemented_by
class AsymmetricLaplaceFormulas(Located):
    scale: Array
    asymmetry: Array
    layer_cost_in_tails = 4

    def mean(self) -> Array:
        return self.loc + self.scale * (1 / self.asymmetry - self.asymmetry)

    def variance(self) -> Array:
        return square(self.scale * self.asymmetry) + square(self.scale / self.asymmetry)

    def skewness(self) -> Array:
        ratio = self._scale_ratio()
        spread = 1 + square(ratio)
        size = 2 * (1 - ratio * square(ratio)) / spread / sqrt(spread)
        return where(self.asymmetry < 1, size, -size)

    def excess_kurtosis(self) -> Array:
        ratio = self._scale_ratio()
        return 6 - 12 * square(ratio / (1 + square(ratio)))

    def mode(self) -> Array:
        return self.loc

    def entropy(self) -> Array:
        return 1 + log(self._normaliser())

    def log_prob(self, x: Array) -> Array:
        return _log_decay((x - self.loc) / self.scale, self.asymmetry) - log(self._normaliser())

    def cdf(self, x: Array) -> Array:
        return _standard_cdf((x - self.loc) / self.scale, self.asymmetry)

    def sf(self, x: Array) -> Array:
        return _standard_cdf((self.loc - x) / self.scale, 1 / self.asymmetry)

    def log_cdf(self, x: Array) -> Array:
        return _standard_log_cdf((x - self.loc) / self.scale, self.asymmetry)

    def log_sf(self, x: Array) -> Array:
        return _standard_log_cdf((self.loc - x) / self.scale, 1 / self.asymmetry)

    def icdf(self, p: Array) -> Array:
        return self.loc + self.scale * _standard_icdf(p, self.asymmetry)

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * _standard_icdf(q, 1 / self.asymmetry)

    def _normaliser(self) -> Array:
        """The reciprocal of the density at the mode."""
        return self.scale * (self.asymmetry + 1 / self.asymmetry)

    def _scale_ratio(self) -> Array:
        """The scale of the shorter tail divided by that of the longer."""
        return square(where(self.asymmetry < 1, self.asymmetry, 1 / self.asymmetry))

    def layer(self, start: Array, stop: Array) -> Array:
        kappa = self.asymmetry
        return two_sided_layer(self, start, stop, self.scale * kappa, self.scale / kappa)

    def shortfall(self, level: Array) -> Array:
        kappa = self.asymmetry
        quantile = _standard_icdf(level, kappa)
        shortfall = self.loc + self.scale * two_sided_shortfall(quantile, level, kappa, 1 / kappa)
        # When nearly all the mass is below the mode, the closed form cancels.
        cancels = (quantile < 0) & (level > 1 - _SMALL_TAIL)
        return patch_rare(shortfall, cancels, Continuous.shortfall, self, level)

    def kinks(self) -> list[Array]:
        return [self.loc]

    @classmethod
    def special_cases(cls) -> SpecialCases:
        return {LaplaceFormulas: lambda d: cls(**d.block, asymmetry=np.float64(1))}

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        k, loc = fixed.get("asymmetry"), fixed.get("loc")
        if loc is None and k is None:
            loc = data.value_minimising(lambda below, above: np.sqrt(below) + np.sqrt(above))
        elif loc is None:
            loc = data.quantile(1 / (1 + 1 / square(k)))
        below = data.mean(lambda x, loc: np.maximum(loc - x, 0.0), loc)
        above = data.mean(lambda x, loc: np.maximum(x - loc, 0.0), loc)
        if "scale" in fixed and k is None:
            return Estimate({"loc": loc, "asymmetry": 1.0})
        k = sqrt(sqrt(below / above)) if k is None else k
        return Estimate({"loc": loc, "scale": below / k + above * k, "asymmetry": k}, is_exact=True)

    def fisher_information(self) -> list[list[Array]]:
        k = self.asymmetry
        balance, skew = 2 / (k + 1 / k), (k - 1 / k) / (k + 1 / k)
        return [[1, 0, -balance], [0, 1, skew], [-balance, skew, 1 + square(balance)]]


def _log_decay_derivative(_: Array, z: Array, kappa: Array) -> Array:
    derivative = where(z < 0, 1 / kappa, -kappa)
    return patch(derivative, z == 0, lambda kappa: 0.5 * (1 / kappa - kappa), kappa)


@primitive(_log_decay_derivative, lambda y, z, kappa: y * side(z) / kappa)
def _log_decay(z: Array, kappa: Array) -> Array:
    return np.minimum(z / kappa, z * -kappa)


def _mass_above(kappa: Array) -> Array:
    return 1 / (1 + square(kappa))


def _standard_cdf(z: Array, kappa: Array) -> Array:
    def from_the_mode(z: Array, kappa: Array) -> Array:
        return _mass_above(kappa) * (square(kappa) - expm1(z * -kappa))

    above = z >= 0
    rate = where(above, -kappa, 1 / kappa)
    cdf = above + where(above, -_mass_above(kappa), _mass_above(1 / kappa)) * exp(z * rate)
    cancels = above & (cdf < _SMALL_TAIL)
    return with_value(cdf, patch(primal(cdf), cancels, from_the_mode, primal(z), primal(kappa)))


def _standard_log_cdf(z: Array, kappa: Array) -> Array:
    def above(z: Array, kappa: Array) -> Array:
        rest = _mass_above(kappa) * exp(z * -kappa)
        return patch(
            log1p(-rest), rest > 1 - _SMALL_TAIL, lambda *at: log(_standard_cdf(*at)), z, kappa
        )

    return branch(z < 0, lambda z, kappa: z / kappa - log1p(1 / square(kappa)), above, z, kappa)


def _standard_icdf(p: Array, kappa: Array) -> Array:
    def from_the_mode(p: Array, kappa: Array) -> Array:
        return (log1p(-p) + log1p(square(kappa))) / -kappa

    mass_below = _mass_above(1 / kappa)
    above = p >= mass_below
    share = where(above, (1 - p) * (1 + square(kappa)), p / mass_below)
    z = where(above, -1 / kappa, kappa) * log(share)
    return patch(z, above & (p < _SMALL_TAIL), from_the_mode, p, kappa)
