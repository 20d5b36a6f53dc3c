"""The chance of a success, for the families that take it as `probs` or as `logits`."""

from functools import cached_property

from variate.core.constraints import real
from variate.core.declaration import Parameter
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.elementary import log, log1p
from variate.numerics.arithmetic.stable import log_sigmoid, logit, sigmoid


def logits_parameter(example: float) -> Parameter:
    """What a family declares as `logits`, after a `probs` with a constraint of its own."""
    return Parameter(real, "the log odds, log(p / (1 - p))", example=example, instead_of="probs")


class Chance:
    """Gives formulas p, q = 1 - p and their logarithms in full, whichever form was given.

    Each is worked out once for a block, and only if it is used.
    """

    probs: Array
    logits: Array

    @cached_property
    def _p(self) -> Array:
        return self.probs if self.logits is None else sigmoid(self.logits)

    @cached_property
    def _q(self) -> Array:
        return 1 - self.probs if self.logits is None else sigmoid(-self.logits)

    @cached_property
    def _log_p(self) -> Array:
        return log(self.probs) if self.logits is None else log_sigmoid(self.logits)

    @cached_property
    def _log_q(self) -> Array:
        return log1p(-self.probs) if self.logits is None else log_sigmoid(-self.logits)

    @cached_property
    def _log_odds(self) -> Array:
        return logit(self.probs) if self.logits is None else self.logits


def as_chance(log_odds: Array) -> dict[str, Array]:
    """`probs`, unless that would be too near 1 or 0 to tell a fit's steps apart."""
    return {"probs": sigmoid(log_odds)} if abs(log_odds) < 8 else {"logits": log_odds}
