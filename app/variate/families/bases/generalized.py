"""The shape parameter ξ of extreme value theory, with formulas that are smooth through ξ = 0."""

from abc import abstractmethod
from functools import partial
from math import inf

import numpy as np

from variate.core.boundaries import OUTSIDE, extend_to_boundary
from variate.core.dataset import Dataset
from variate.core.estimate import Estimate, Fixed, Matrix, positive_or
from variate.core.support import Support
from variate.families.bases.standardised import LocationScale
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import branch, patch, where
from variate.numerics.arithmetic.compensated import two_product, two_sum
from variate.numerics.arithmetic.dual import primal, primitive, with_value
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p, square
from variate.numerics.arithmetic.fused import fused
from variate.numerics.arithmetic.stable import (
    NEAR_ZERO,
    exprel,
    exprel_derivative,
    log1prel_derivative,
)

# Where ξ·z falls below this, 1 + ξ·z has lost too many digits to the rounding of z.
_NEAR_END = -1 + 2.0**-8
# Above this |ξ|, the derivatives of ξ·h and log(scale) in scale cancel far from the endpoint.
_LARGE_SHAPE = 2.0**10
# How far clear of the data a fit starts with the end of the support.
_MARGIN = 1.1
# Nearer to 0 than this, the likelihood equations cancel, and a fit is left to the search.
_LEAST_PLAIN_SHAPE = 1e-4


class Generalized(LocationScale):
    """loc + scale·(exp(ξ·H) - 1) / ξ, where H follows `law` and ξ is `concentration`.

    `bounds` are those at ξ = 0.
    """

    concentration: Array

    @staticmethod
    @abstractmethod
    def tilted_log_prob(h: Array, tilt: Array) -> Array:
        """`law.log_prob(h) - tilt·h`, with a derivative in h that stays accurate at tilt = -1."""

    def support(self) -> Support:
        lower, upper, _ = super().support()
        xi, end = self.concentration, self.endpoint()
        return Support(where((xi > 0) & (lower == -inf), end, lower), where(xi < 0, end, upper))

    def at_point(self, operation: str, x: Array) -> Array:
        # The endpoint is expensive to compute, and matters only to points near it.
        if any_of(self.is_near_end(x)):
            return super().at_point(operation, x)
        formula = getattr(type(self), operation)
        return extend_to_boundary(formula, self, x, super().support(), OUTSIDE[operation])

    def standardise(self, x: Array) -> Array:
        h = _to_standard(super().standardise(x), self.concentration)
        return patch(h, self.is_near_end(x), Generalized._standardise_near_end, self, x)

    def restore(self, h: Array) -> Array:
        x = super().restore(_from_standard(h, self.concentration))
        near_end = primal(self.concentration) * primal(h) < log1p(_NEAR_END)
        return with_value(x, patch(primal(x), near_end, Generalized._restore_near_end, self, h))

    def log_prob(self, x: Array) -> Array:
        def for_large_shape(self: Generalized, x: Array, h: Array, log_prob: Array) -> Array:
            far = self.concentration * h > 1
            return where(far, self.law.log_prob(h) - log(self.local_scale(x)), log_prob)

        h = self.standardise(x)
        log_prob = self.tilted_log_prob(h, self.concentration) - log(self.scale)
        has_large_shape = abs(primal(self.concentration)) > _LARGE_SHAPE
        return patch(log_prob, has_large_shape, for_large_shape, self, x, h, log_prob)

    def shifted_log_prob(self, anchor: Array, offset: Array) -> Array:
        def from_endpoint(at: Generalized, anchor: Array, offset: Array) -> Array:
            local_scale = at.concentration * ((anchor - at.endpoint()) + offset)
            h = log(local_scale / at.scale) / at.concentration
            return where(local_scale > 0, at.law.log_prob(h) - log(local_scale), -inf)

        xi, scale = primal(self.concentration), primal(self.scale)
        near = (anchor == primal(self.endpoint())) & (abs(xi * primal(offset)) < 0.5 * scale)
        return branch(near, from_endpoint, LocationScale.shifted_log_prob, self, anchor, offset)

    def moment_margin(self, order: int) -> Array:
        """1 - order·ξ, exact near 0. The moment of that order exists where this is positive."""
        xi = self.concentration
        return (1 - 2 * xi) - xi if order == 3 else 1 - order * xi

    def endpoint(self) -> Array:
        """loc - scale / ξ, to within an ulp: the end of the support when ξ is not 0."""

        def refined(self: Generalized, end: Array) -> Array:
            return end - self._exact_local_scale(end) / primal(self.concentration)

        distance = self.scale / self.concentration
        end = self.loc - distance
        cancels = abs(primal(end)) < abs(primal(distance))
        return with_value(end, patch(primal(end), cancels, refined, self, primal(end)))

    def is_near_end(self, x: Array) -> Mask:
        xi, loc, scale = map(primal, (self.concentration, self.loc, self.scale))
        return xi * (primal(x) - loc) < _NEAR_END * scale

    def _standardise_near_end(self, x: Array) -> Array:
        return log(self.local_scale(x) / self.scale) / self.concentration

    def _restore_near_end(self, h: Array) -> Array:
        xi = primal(self.concentration)
        return primal(self.endpoint()) + primal(self.scale) / xi * exp(xi * primal(h))

    def local_scale(self, x: Array) -> Array:
        """scale + ξ·(x - loc), computed without cancellation. It falls to 0 at the endpoint."""
        rounded = self.scale + self.concentration * (x - self.loc)
        return with_value(rounded, np.maximum(self._exact_local_scale(primal(x)), 0.0))

    def _exact_local_scale(self, x: Array) -> Array:
        xi = primal(self.concentration)
        gap, gap_error = two_sum(x, -primal(self.loc))
        product, product_error = two_product(xi, gap)
        return (primal(self.scale) + product) + product_error + xi * gap_error

    @classmethod
    def estimate(cls, data: Dataset, fixed: Fixed) -> Estimate:
        # From one of these quantiles to the next, the gap grows by a factor of exp(ξ).
        base, middle, top = map(data.near, cls.law.cdf(np.array([0.0, 1.0, 2.0])))
        gap = positive_or(middle - base, data.spread())
        xi = fixed.get("concentration", log(np.clip((top - middle) / gap, 0.7, 200)))
        is_threshold = cls.bounds.lower == "loc" and "loc" not in fixed
        loc = fixed.get("loc", data.least if is_threshold else base)
        scale = fixed.get("scale", (gap + abs(base - loc)) / exprel(xi))
        # The scale at which the end of the support would be just clear of the data.
        needed = _MARGIN * xi * (loc - where(xi > 0, data.least, data.greatest))
        shortage = np.maximum(needed - scale, 0.0)
        if "scale" not in fixed and "concentration" in fixed:
            scale = scale + shortage
        elif "concentration" not in fixed:
            # In a very heavy tail the quantiles tell the shape better than the scale.
            grows = (xi > 1) & ("scale" not in fixed)
            xi = where(grows, xi, xi * scale / (scale + shortage))
            scale = where(grows, scale + shortage, scale)
        elif not is_threshold:
            loc = where(shortage > 0, loc - shortage / _MARGIN / xi, loc)
        return Estimate(
            {"loc": loc, "scale": scale, "concentration": xi},
            equations=partial(_equations, data, cls.bounds.lower != "loc"),
            # There may be other peaks, though no start is known for them.
            others=list,
        )


def _equations(
    data: Dataset, is_gumbel: bool, loc: Array, scale: Array, xi: Array
) -> tuple[list[Array], Matrix]:
    """For the Gumbel law, or for the exponential, whose loc stays on the edge of the data."""
    xi = where((abs(xi) > _LEAST_PLAIN_SHAPE) & (xi > -1), xi, np.nan)
    means = data.mean(lambda x, *at: _fit_terms(x, is_gumbel, *at), loc, scale, xi)
    in_scale, in_xi, scale_scale, scale_xi, xi_xi, *of_loc = means
    in_loc, loc_loc, loc_scale, loc_xi = of_loc or (0.0, 1.0, 0.0, 0.0)
    return [in_loc, in_scale - 1, in_xi], [
        [loc_loc, loc_scale, loc_xi],
        [loc_scale, scale_scale, scale_xi],
        [loc_xi, scale_xi, xi_xi],
    ]


@fused
def _fit_terms(x: Array, is_gumbel: bool, loc: Array, scale: Array, xi: Array) -> tuple[Array, ...]:
    """One row's score and information, by the chain rule through h = log(1 + ξ·z) / ξ."""
    z, inverse = (x - loc) / scale, 1 / xi
    h, h_z = log1p(xi * z) * inverse, 1 / (1 + xi * z)
    h_xi = ((bounded := z * h_z) - h) * inverse
    tail = exp(-h) if is_gumbel else 0.0
    # These are the derivatives of minus the log density.
    in_h = 1 + xi - tail
    in_z, z_z = in_h * h_z, (tail - in_h * xi) * square(h_z)
    z_xi = (1 + tail * h_xi - in_h * bounded) * h_z
    xi_xi = (2 + tail * h_xi) * h_xi - in_h * (square(bounded) + 2 * h_xi) * inverse
    cross = in_z + z * z_z
    terms = z * in_z, -h - in_h * h_xi, z * cross, -z * z_xi, xi_xi
    return (*terms, in_z, z_z, cross, -z_xi) if is_gumbel else terms


def _to_standard_derivative(h: Array, z: Array, xi: Array) -> Array:
    w = xi * z
    derivative = (z / (1 + w) - h) / xi
    return patch(
        derivative, abs(w) < NEAR_ZERO, lambda z, w: square(z) * log1prel_derivative(w), z, w
    )


@primitive(lambda h, z, xi: 1 / (1 + xi * z), _to_standard_derivative)
def _to_standard(z: Array, xi: Array) -> Array:
    """log(1 + ξ·z) / ξ, or its limit z at ξ = 0."""
    return patch(log1p(xi * z) / xi, xi == 0, lambda z: z, z)


def _from_standard_derivative(z: Array, h: Array, xi: Array) -> Array:
    w = xi * h
    derivative = (h * exp(w) - z) / xi
    return patch(
        derivative, abs(w) < NEAR_ZERO, lambda h, w: square(h) * exprel_derivative(w), h, w
    )


@primitive(lambda z, h, xi: exp(xi * h), _from_standard_derivative)
def _from_standard(h: Array, xi: Array) -> Array:
    """(exp(ξ·h) - 1) / ξ, or its limit h at ξ = 0."""
    return patch(expm1(xi * h) / xi, xi == 0, lambda h: h, h)
