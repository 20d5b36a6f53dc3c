"""The formulas of a truncation, which sums and modes also need for a part of a family."""

import math
from math import inf, nan
from typing import NamedTuple, Self

import numpy as np

from variate.composed.monotone import clamp_value
from variate.composed.pieces import Pieces, log_mass_of, pieces_of, support_of
from variate.composed.quantiles import discrete_quantile, root_of, with_quantile_derivatives
from variate.core.masses import NARROW_INTERVAL
from variate.core.support import Support
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch, patch_rare, patch_uncommon, where
from variate.numerics.arithmetic.dual import primal, tangents, with_value
from variate.numerics.arithmetic.elementary import exp, log, log1mexp, log1p
from variate.numerics.arithmetic.stable import log_add_exp

# The least level at which the base's quantile is safe to ask for.
_LOG_MIN_LEVEL = math.log(1e-300)
# Below this share of the base's tail, the base's quantile is not even a good first guess.
_LOG_MIN_SHARE = math.log(2.0**-26)
# A level within this share of a step is decided by the window's own tail.
_NEAR_STEP = 1e-9
# A tail above this is taken from the other one, or it would lose digits in its distance from 1.
_LOG_NEARLY_ALL = math.log(0.99)


class Window(NamedTuple):
    """`base`, given that it lies between two bounds. `log_mass` is the chance of that."""

    base: Univariate
    pieces: Pieces
    lower: Array
    upper: Array
    log_mass: Array

    @classmethod
    def of(cls, base: Univariate, lower: Array, upper: Array) -> Self:
        pieces = [piece.cut(lower, upper, may_widen=cls.may_widen()) for piece in pieces_of(base)]
        return cls(base, pieces, *support_of(pieces)[:2], log_mass_of(pieces))

    @classmethod
    def may_widen(cls) -> bool:
        return False

    def support(self) -> Support:
        return Support(self.lower, self.upper, self.base.discrete)

    def at_point(self, operation: str, x: Array) -> Array:
        """One of the point operations, within the window."""
        if not operation.startswith("log_"):
            share = exp(self.at_point(f"log_{operation}", x))
            # Where the mass has NaN derivatives, so has a probability of 0.
            return share + 0 * self.log_mass if self.base.discrete else share
        if operation == "log_prob":
            log_prob = self.base.at_point(operation, x)
            log_prob = where(log_prob == -inf, -inf, log_prob - self.log_mass)
            if not self.base.discrete:
                return log_prob
            is_nearly_certain = (log_prob > _LOG_NEARLY_ALL) & (self.lower < self.upper)
            return patch_rare(
                log_prob, is_nearly_certain, Window._log_all_but_tails, self, x, log_prob
            )
        upper = operation == "log_sf"
        log_tail = self._log_tail(x, upper)
        return patch(log_tail, log_tail > _LOG_NEARLY_ALL, Window._log_rest, self, x, not upper)

    def quantile(self, share: Array, upper: bool) -> Array:
        """The point with `share` of the mass below it, or above it. That is neither 0 nor 1."""
        has_derivatives = any(map(tangents, (self.lower, self.upper, *self.base.block.values())))
        plain = self.detached() if has_derivatives else self
        x = plain._constant_quantile(primal(share), upper)
        if self.base.discrete or not (has_derivatives or tangents(share)):
            return x
        return with_quantile_derivatives(self, x, upper, share)

    def detached(self) -> "Window":
        return self.of(self.base.detached(), primal(self.lower), primal(self.upper))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        def on_end(window: Window, x: Array) -> Array:
            # The tail starts out as the density times the distance.
            distance = window.upper - x if upper else x - window.lower
            return with_value(window.at_point("log_prob", x) + log(distance), -inf)

        after = np.floor(x) + 1 if self.base.discrete else x
        bounds = (after, np.float64(inf)) if upper else (np.float64(-inf), x)
        log_mass = log_mass_of([piece.cut(*bounds) for piece in self.pieces])
        log_tail = where(log_mass == -inf, -inf, log_mass - self.log_mass)
        if self.base.discrete:
            return log_tail
        return patch_uncommon(log_tail, x == (self.upper if upper else self.lower), on_end, self, x)

    def _log_rest(self, x: Array, upper: bool) -> Array:
        return log1mexp(self._log_tail(x, upper))

    def _log_all_but_tails(self, k: Array, rough: Array) -> Array:
        """The logarithm of a mass that is nearly 1, from the two tails beside it."""
        rest = log_add_exp(self._log_tail(k - 1, upper=False), self._log_tail(k, upper=True))
        return where(rest > -inf, log1mexp(rest), rough)

    def _constant_quantile(self, share: Array, upper: bool) -> Array:
        """The base's quantile at the matching level, refined where that level rounds the share."""
        own, other = log(share) + self.log_mass, log1p(-share) + self.log_mass
        below, above = (other, own) if upper else (own, other)
        before = self.lower - 1 if self.base.discrete else self.lower
        below = log_add_exp(self.base.at_point("log_cdf", before), below)
        above = log_add_exp(self.base.at_point("log_sf", self.upper), above)
        log_level = np.minimum(below, above)

        def of_base(factor: float) -> Array:
            x = branch(
                below < above,
                lambda base, level: base.at_level("icdf", level),
                lambda base, level: base.at_level("isf", level),
                self.base,
                exp(np.maximum(log_level, _LOG_MIN_LEVEL)) * factor,
            )
            return clamp_value(x, self.lower, self.upper)

        if self.base.discrete:
            k = of_base(1 - _NEAR_STEP)
            unsure = (k != of_base(1 + _NEAR_STEP)) | (log_level < _LOG_MIN_LEVEL)
            return patch_uncommon(
                k, unsure, discrete_quantile, self, share, upper, k, self.support()
            )
        x = of_base(1.0)
        log_share = own - log_level
        is_inexact = (log_share < math.log(NARROW_INTERVAL)) | (log_level < _LOG_MIN_LEVEL)
        is_useless = (log_share < _LOG_MIN_SHARE) | (log_level < _LOG_MIN_LEVEL)
        return patch_uncommon(x, is_inexact, Window._solved, self, share, upper, x, is_useless)

    def _solved(self, share: Array, upper: bool, guess: Array, is_useless: Array) -> Array:
        direction = -1.0 if upper else 1.0

        def imbalance(x: Array, window: Window, log_share: Array) -> tuple[Array, Array]:
            log_tail = window.at_point("log_sf" if upper else "log_cdf", x)
            log_density = window.at_point("log_prob", x)
            excess = log_tail - log_share
            step = -excess * exp(log_tail - log_density)
            step = where(log_tail == -inf, exp(log_share - log_density), step)
            return direction * excess, direction * step

        # Near its own end a tail is linear, and from the other it falls exponentially.
        own, other = (self.upper, self.lower) if upper else (self.lower, self.upper)
        log_share = log(share)
        height = self.at_point("log_prob", own)
        linear = where(height < inf, own + direction * exp(log_share - height), nan)
        decayed = other + direction * log_share * exp(-self.at_point("log_prob", other))
        guess = where(np.isfinite(guess), guess, clamp_value(np.float64(0), self.lower, self.upper))
        for start in (decayed, linear):
            fits = (start >= self.lower) & (start <= self.upper) & np.isfinite(start)
            guess = where(is_useless & fits, start, guess)
        # A share within the gap between doubles at the end leaves no root to look for.
        return branch(
            (linear == own) & np.isfinite(own),
            lambda window, *_: window.upper if upper else window.lower,
            lambda window, x, level: root_of(imbalance, x, window.support(), window, level),
            self,
            guess,
            log_share,
        )
