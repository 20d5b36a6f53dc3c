"""The probability of a success, for the families that take it as `probs` or as `logits`."""

from math import inf

import numpy as np

from variate.core.constraints import Constraint, real
from variate.core.declaration import Parameter
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import primal, with_partials
from variate.numerics.arithmetic.elementary import exp, expm1, log, log1p
from variate.numerics.arithmetic.stable import log_sigmoid, logit, sigmoid
from variate.numerics.caching import lazy_property
from variate.numerics.special.bregman import deviance_of_logs


def probs_parameter(constraint: Constraint, description: str, example: float) -> Parameter:
    """Declare a family's `probs`. Type checkers read this call as a field with a default."""
    return Parameter(constraint, description, example=example)


def logits_parameter(example: float) -> Parameter:
    """Declare a family's `logits`. It must come after `probs`, which it can replace."""
    return Parameter(real, "the log odds, log(p / (1 - p))", example=example, instead_of="probs")


class Chance:
    """Provides p, q = 1 - p and their logarithms to full precision, from `probs` or `logits`.

    Each is computed once per block, and only if it is used.
    """

    probs: Array = None
    logits: Array = None

    def derived_parameter(self, name: str) -> Array:
        return self.p if name == "probs" else self.log_odds

    @lazy_property
    def p(self) -> Array:
        return self.probs if self.logits is None else sigmoid(self.logits)

    @lazy_property
    def q(self) -> Array:
        return 1 - self.probs if self.logits is None else sigmoid(-self.logits)

    @lazy_property
    def log_p(self) -> Array:
        return log(self.probs) if self.logits is None else log_sigmoid(self.logits)

    @lazy_property
    def log_q(self) -> Array:
        return log1p(-self.probs) if self.logits is None else log_sigmoid(-self.logits)

    @lazy_property
    def log_odds(self) -> Array:
        return logit(self.probs) if self.logits is None else self.logits


def as_chance(log_odds: Array) -> dict[str, Array]:
    """Both forms of an estimate. A fit chooses between them."""
    return {"probs": sigmoid(log_odds), "logits": log_odds}


def trial_divergence(p: Chance, q: Chance) -> Array:
    """KL(p ‖ q) for one Bernoulli trial, as a sum of two terms that are never negative."""
    gap = log_odds_gap(p, q)
    p1, p0, q1, q0 = map(primal, (p.log_p, p.log_q, q.log_p, q.log_q))
    ones, zeros = log_ratios(gap, p1, p0, q1, q0)

    def outcome(log_p: Array, log_q: Array, gap: Array) -> Array:
        return where(log_p == -inf, exp(log_q), deviance_of_logs(log_p, log_q, gap))

    def derivative_in_q() -> Array:
        if q.logits is None:
            return where(p0 == -inf, -1.0, expm1(-zeros)) - where(p1 == -inf, -1.0, expm1(-ones))
        return where(gap > 0, -exp(q1 + p0) * expm1(-gap), exp(p1 + q0) * expm1(gap))

    value = outcome(p1, q1, ones) + outcome(p0, q0, zeros)
    return with_partials(
        value, (p.p, lambda: -gap), (q.probs if q.logits is None else q.logits, derivative_in_q)
    )


def log_odds_gap(p: Chance, q: Chance) -> Array:
    """q's log odds minus p's, accurate when the two are close. It carries no derivatives."""
    if p.logits is not None or q.logits is not None:
        return primal(q.log_odds) - primal(p.log_odds)
    start, stop = primal(p.probs), primal(q.probs)
    growth = abs(stop - start) / (np.minimum(start, stop) * (1 - np.maximum(start, stop)))
    return np.copysign(log1p(growth), stop - start)


def log_ratios(gap: Array, p1: Array, p0: Array, q1: Array, q0: Array) -> tuple[Array, Array]:
    """log(q/p) for a success and for a failure, accurate when p and q are close.

    `p1`, `p0`, `q1` and `q0` are the log probabilities of the outcomes 1 and 0, and `gap` is
    `log_odds_gap(p, q)`.
    """
    is_close = abs(gap) < 1
    return (
        where(is_close, log1p(exp(q0) * expm1(gap)), q1 - p1),
        where(is_close, log1p(exp(q1) * expm1(-gap)), q0 - p0),
    )
