from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Straightening
from variate.core.support import Centre, Point
from variate.families.bases.continuous import Located
from variate.families.bases.derived.common import LogTail
from variate.families.bases.derived.symmetric import Skewed
from variate.families.continuous.inverse_gaussian import InverseGaussianFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.elementary import sqrt, square
from variate.numerics.arithmetic.hyperbolic import arcsinh, cosh, sinh
from variate.numerics.special.beta import share
from variate.numerics.special.normal import normal_quantile
from variate.numerics.special.normal_inverse_gaussian import Hyperbola, damping


class NormalInverseGaussian(Family):
    """Barndorff-Nielsen's model of returns: a skewed bell whose tails fall exponentially.

    With α for the tailweight, β for the slant, δ for the scale and q = √(δ² + (x - loc)²), the
    density is α·δ·K₁(α·q)·exp(δ·√(α² - β²) + β·(x - loc)) / (π·q).

    >>> print(NormalInverseGaussian(1, 2, 5, 3).mean, NormalInverseGaussian(0, 1, 1, 0).median)
    2.5 0.0
    """

    loc: Parameter = Parameter(
        real, "the location, which is the mean at slant 0", example=0, unit="scale"
    )
    scale: Parameter = Parameter(positive, "the width of the peak", example=1)
    tailweight: Parameter = Parameter(
        positive,
        "the rate at which the tails fall: less makes them heavier",
        example=1.5,
        if_unbounded="One tail or both are too light: fit normal or a shifted inverse_gaussian",
    )
    slant: Parameter = Parameter(
        real,
        "positive for a longer right tail",
        example=0.5,
        unit="tailweight",
        within="tailweight",
    )
    scipy = Equivalent(
        "norminvgauss", a="tailweight*scale", b="slant*scale", loc="loc", scale="scale"
    )


def _straightened(loc: Array, scale: Array, tailweight: Array, slant: Array) -> list[Array]:
    """A centre and a width, which near the normal limit are the mean and the standard deviation."""
    rate = damping(tailweight, slant)
    shape, lean = scale * rate, arcsinh(slant / rate)
    shift, width = _bulk(shape, lean)
    return [loc + scale * shift, scale * width, shape, lean]


def _from_straightened(centre: Array, width: Array, shape: Array, lean: Array) -> list[Array]:
    shift, in_scales = _bulk(shape, lean)
    scale = width / in_scales
    return [centre - scale * shift, scale, shape / scale * cosh(lean), shape / scale * sinh(lean)]


def _bulk(shape: Array, lean: Array) -> tuple[Array, Array]:
    """About how far most of the mass is from loc and how wide it is, in scales."""
    shift = sinh(lean) * share(shape, 1.0)
    return shift, sqrt((1 + square(shift)) / (1 + shape))


@NormalInverseGaussian.implemented_by
class NormalInverseGaussianFormulas(Skewed, Located):
    scale: Array
    tailweight: Array
    slant: Array
    straightening = Straightening(_straightened, _from_straightened, serves_fits=True)
    uniforms_per_draw = 3
    costs: ClassVar[Mapping[str, int]] = {
        "log_prob": 30,
        "score": 30,
        "direct_tail": 900,
        "draw": 40,
    }

    def _damping(self) -> Array:
        return damping(self.tailweight, self.slant)

    def _tilt(self) -> Array:
        return self.slant / self._damping()

    def _at(self, x: Array) -> Hyperbola:
        return Hyperbola(self.scale, self.tailweight, self.slant, x - self.loc)

    def mean(self) -> Array:
        return self.loc + self.scale * self._tilt()

    def variance(self) -> Array:
        return self.scale / self._damping() * (1 + square(self._tilt()))

    def skewness(self) -> Array:
        return 3 * self.slant / self.tailweight / sqrt(self.scale * self._damping())

    def excess_kurtosis(self) -> Array:
        return (3 + 12 * square(self.slant / self.tailweight)) / (self.scale * self._damping())

    def log_prob(self, x: Array) -> Array:
        return self._at(x).log_density()

    def score(self, x: Array) -> Array:
        return self._at(x).score()

    def direct_tail(self, x: Array) -> LogTail:
        is_upper = x - self.loc > self.detached().rough_bulk()[0]
        return LogTail(self._at(x).log_tail(where(is_upper, 1.0, -1.0)), is_upper)

    # It is slant·V + √V·Z, for a standard normal Z and an inverse Gaussian variable V.

    def _mixing(self) -> InverseGaussianFormulas:
        mean = self.scale / self._damping()
        return InverseGaussianFormulas(loc=mean, concentration=square(self.scale))

    def draw(self, uniforms: Sequence[Array]) -> Array:
        variance = self._mixing().draw(uniforms[1:])
        return self.slant * variance + sqrt(variance) * normal_quantile(uniforms[0])

    def rough_bulk(self) -> tuple[Array, Array]:
        middle, width = self._mixing().rough_bulk()
        return self.slant * middle, sqrt(middle + square(self.slant * width))

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(self.loc), np.minimum(self.scale, self.rough_bulk()[1]))]

    def asymmetry(self) -> Array:
        return 10 * abs(self.slant) * sqrt(self._mixing().rough_bulk()[0])

    def mass_past_half(self) -> Array:
        return self._at(np.float64(0)).mass_past_half()

    def quantile_guess(self, level: Array, upper: Mask) -> Array:
        """The density's exponent is -z²/2 there, with z shrunk for the factor before it."""
        shape, tilt = self.scale * self._damping(), self._tilt()
        z = where(upper, -1.0, 1.0) * normal_quantile(level)
        # sinh(ψ/2), where the point is scale·sinh(ψ + arcsinh(tilt)).
        half = 0.5 * z / sqrt(shape + 1 / (1 + 0.2 * square(z)))
        sinh, cosh = 2 * half * sqrt(1 + square(half)), 1 + 2 * square(half)
        tilt = tilt * share(shape, 0.5)
        return self.scale * (tilt * cosh + sqrt(1 + square(tilt)) * sinh)

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        """The method of moments, kept away from the normal and from the one-sided limit."""

        def moment(order: int) -> Array:
            return data.mean(lambda x, mean, unit: ((x - mean) / unit) ** order, mean, stddev)

        mean = data.mean()
        stddev = data.deviation(mean)
        skewness, kurtosis = moment(3), moment(4) - 3
        excess = np.maximum(kurtosis - 4 / 3 * square(skewness), 0.05 + 0.5 * square(skewness))
        shape, lean = 3 / excess, skewness / sqrt(3 * excess)
        rest = 1 - square(lean)
        scale = stddev * sqrt(shape * rest)
        tailweight = fixed.get("tailweight", shape / scale / sqrt(rest))
        if "slant" in fixed and "tailweight" not in fixed:
            tailweight = np.hypot(tailweight * sqrt(rest), fixed["slant"])
        loc = mean - scale * lean / sqrt(rest)
        return Estimate(
            {"loc": loc, "scale": scale, "tailweight": tailweight, "slant": lean * tailweight}
        )
