from math import inf

import numpy as np

from variate.algorithms.integration.density import LOG_FLOOR, Restricted
from variate.core.constraints import positive, real
from variate.core.dataset import Dataset
from variate.core.declaration import Parameter
from variate.core.equivalents import Equivalent
from variate.core.estimate import Estimate, Fixed, Straightening
from variate.core.support import Centre, Point
from variate.families.bases.continuous import Located
from variate.families.bases.derived.continuous import DerivedContinuous
from variate.families.bases.standardised import Standardised
from variate.families.continuous.normal import NORMAL, NormalFormulas
from variate.family import Family
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, primitive, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, side, sqrt, square
from variate.numerics.arithmetic.hyperbolic import arcsinh, cosh, sinh, tanh
from variate.numerics.arithmetic.stable import polynomial
from variate.numerics.arithmetic.wide import narrow
from variate.numerics.solvers.roots import implicit, solve
from variate.numerics.special.normal import normal_log_density


class JohnsonSu(Family):
    """Johnson's unbounded distribution: the hyperbolic sine of a normal variable.

    gamma + delta·arcsinh((x - loc) / scale) is standard normal.

    >>> print(JohnsonSu(0, 1, 0, 1).variance.round(4), JohnsonSu(0, 1, -1, 2).median.round(4))
    3.1945 0.5211
    """

    loc: Parameter = Parameter(
        real, "the location, which is the median at gamma 0", example=0, unit="scale"
    )
    scale: Parameter = Parameter(
        positive,
        "the distance from loc at which the tails set in",
        example=1,
        if_vanishing="These data are as skewed as log-normal ones: fit a shifted log_normal",
    )
    gamma: Parameter = Parameter(real, "negative for a longer right tail", example=-0.5)
    delta: Parameter = Parameter(
        positive,
        "the shape: smaller makes heavier tails",
        example=1.2,
        if_unbounded="The tails of these data are no heavier than normal ones: fit normal",
    )
    scipy = Equivalent("johnsonsu", a="gamma", b="delta", loc="loc", scale="scale")


def _straightened(loc: Array, scale: Array, gamma: Array, delta: Array) -> list[Array]:
    """The median, and the slope there of x in the normal variable."""
    lean = gamma / delta
    return [loc - scale * sinh(lean), scale * cosh(lean) / delta, lean, delta]


def _from_straightened(median: Array, width: Array, lean: Array, delta: Array) -> list[Array]:
    return [median + width * delta * tanh(lean), width * delta / cosh(lean), lean * delta, delta]


@JohnsonSu.implemented_by
class JohnsonSuFormulas(Standardised, DerivedContinuous, Located):
    """The moments are Johnson's (1949), in w = exp(1/delta²) and Ω = gamma / delta.

    They are rearranged in r = 1 / (w·cosh 2Ω + 1), so that they cancel in no limit.
    """

    scale: Array
    gamma: Array
    delta: Array
    straightening = Straightening(_straightened, _from_straightened)
    law = NORMAL
    costs = dict.fromkeys(["log_prob", "cdf", "sf", "log_cdf", "log_sf", "icdf", "isf"], 30) | {
        "mode": 200
    }

    def mean(self) -> Array:
        return self.loc - self.scale * exp(0.5 / square(self.delta)) * sinh(self._omega())

    def variance(self) -> Array:
        _, excess, r = self._terms()
        return 0.5 * square(self.scale) * excess / r

    def skewness(self) -> Array:
        (w, excess, r), omega = self._terms(), self._omega()
        lean = where(
            square(omega) < 1,
            sinh(omega) * sqrt(2 / (cosh(2 * omega) + 1 / w)),
            side(omega) * sqrt(1 - (w + 1) * r),
        )
        # A cubic in `lean`, whose derivative the chain rule would lose if w is large.
        t, e, rest = map(primal, (lean, excess, (w + 1) * r))
        cubic = with_partials(
            t * (3 + e * (1 + 0.5 * rest)),
            (lean, lambda: 3 + 1.5 * e * rest),
            (excess, lambda: t * (1 + 0.5 * rest)),
        )
        return -sqrt(excess) * cubic

    def excess_kurtosis(self) -> Array:
        w, excess, r = self._terms()
        linear, quadratic = polynomial(w, (3, 5, 3, 1)), polynomial(w, (-3, -5, 0, 4, 3, 1))
        return excess * (
            polynomial(excess, (16, 15, 6, 1)) - r * (2 * linear + 0.5 * r * quadratic)
        )

    def _omega(self) -> Array:
        return self.gamma / self.delta

    def _terms(self) -> tuple[Array, Array, Array]:
        """w, w - 1 and r."""
        w = exp(1 / square(self.delta))
        return w, expm1(1 / square(self.delta)), 1 / (w * cosh(2 * self._omega()) + 1)

    def mode(self) -> Array:
        def balance(t: Array, gamma: Array, delta: Array) -> tuple[Array, Array]:
            """Minus the derivative of the log density in t = arcsinh(z), and its own derivative."""
            return delta * (gamma + delta * t) + tanh(t), square(delta) + 1 / square(cosh(t))

        def newton(t: Array, gamma: Array, delta: Array) -> tuple[Array, Mask]:
            residual, derivative = balance(t, gamma, delta)
            step = narrow(-residual / derivative)
            return step, abs(step) <= 2.0**-50 * abs(t)

        gamma, delta = primal(self.gamma), primal(self.delta)
        t = solve(newton, narrow(-gamma / (delta + 1 / delta)), -inf, inf, gamma, delta)
        return self.loc + self.scale * sinh(implicit(t, *balance(t, self.gamma, self.delta)))

    def log_prob(self, x: Array) -> Array:
        spread = square(self.scale) + square(x - self.loc)
        return normal_log_density(self.standardise(x)) + log(self.delta / sqrt(spread))

    def standardise(self, x: Array) -> Array:
        return self.gamma + self.delta * arcsinh((x - self.loc) / self.scale)

    def restore(self, z: Array) -> Array:
        return self.loc + self.scale * sinh((z - self.gamma) / self.delta)

    def integrated_entropy(self) -> Array:
        """That of the normal variable, plus the mean logarithm of the map's derivative."""
        normal = NormalFormulas(loc=-self._omega(), scale=1 / self.delta)
        bend = Centre(Point(np.float64(0)), np.float64(1))
        stretch = (
            Restricted.of(normal)
            .split_at(bend)
            .mean(lambda t: _log_cosh(t.rounded()), floor=LOG_FLOOR)
        )
        return normal.entropy() + log(self.scale) + stretch

    def sharp_points(self) -> list[Centre]:
        return [Centre(Point(self.loc), self.scale)]

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        def at(loc: Array, scale: Array) -> dict[str, Array]:
            normal = data.mapped(lambda x, loc, scale: arcsinh((x - loc) / scale), loc, scale)
            mean = normal.mean()
            delta = fixed.get("delta", 1 / normal.deviation(mean))
            return {"loc": loc, "scale": scale, "gamma": -delta * mean, "delta": delta}

        loc = fixed["loc"] if "loc" in fixed else data.near(0.5)
        scale = fixed["scale"] if "scale" in fixed else data.spread()
        return Estimate(at(loc, scale))


@primitive(lambda y, t: tanh(t))
def _log_cosh(t: Array) -> Array:
    return abs(t) + log1p(0.5 * expm1(-2 * abs(t)))
