from collections.abc import Sequence
from math import inf

import numpy as np

from variate.core.constraints import positive
from variate.core.declaration import Parameter
from variate.core.multivariate import Stream, within_support
from variate.core.support import Bounds
from variate.families.bases.classes import (
    WithClasses,
    all_but_last,
    is_on_simplex,
    logits_parameter,
    probs_parameter,
)
from variate.families.bases.multivariate import MultivariateFamily
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.multivariate.elementwise import elementwise, log
from variate.numerics.multivariate.logits import FromLogits
from variate.numerics.multivariate.reverse import constant, replace, select
from variate.numerics.multivariate.vectors import (
    difference,
    entrywise_product,
    every,
    expand,
    largest,
    softmax,
    total,
)
from variate.numerics.special.gamma import log_gamma


class RelaxedOneHotCategorical(MultivariateFamily):
    """A point of the simplex that nears a one-hot vector as it cools: the Gumbel-softmax.

    A draw is softmax((logits + Gumbel noise) / temperature). The density is that of Maddison, Mnih
    and Teh (2017). A masked class is always 0, and the density is then that of the other classes.

    >>> print(RelaxedOneHotCategorical(1, probs=[1, 1]).prob([0.25, 0.75]).round(9))
    1.0
    """

    temperature: Parameter = Parameter(positive, "how far draws stay from a vertex", example=0.5)
    probs: Parameter = probs_parameter()
    logits: Parameter = logits_parameter()
    in_torch = True


@RelaxedOneHotCategorical.implemented_by
class RelaxedOneHotCategoricalFormulas(WithClasses):
    temperature: Array
    bounds = Bounds(0, 1)
    support_text = "the simplex"
    temporaries = {"log_prob": 12}  # noqa: RUF012

    def free_entries(self) -> Mask:
        return all_but_last(self.size)

    def log_prob(self, x: Array) -> Array:
        is_masked = self.chances.is_masked
        inside = is_on_simplex(x)
        if any_of(is_masked):
            inside = inside & every((constant(x) == 0) | ~is_masked)
        return within_support(self._log_density, x, inside, 1.0)

    def _log_density(self, x: Array) -> Array:
        is_masked, temperature = self.chances.is_masked, self.temperature
        count = is_masked.shape[-1] - (
            total(is_masked + 0.0) if any_of(is_masked) else np.float64(0)
        )
        # On a face of the simplex, the density is a power of the entries that vanish.
        is_zero = constant(x) == 0
        log_x = log(replace(replace(x, is_zero, 1.0), is_masked, 1.0))
        if any_of(is_zero) and any_of(is_zero := is_zero & ~is_masked):
            log_x = select(is_zero, -50 / expand(constant(temperature)) + self._least(log_x), log_x)
        cooled = entrywise_product(expand(temperature), log_x)
        scores = FromLogits(difference(self.chances.log_probs(), cooled)).log_probs()
        found = total(replace(scores, is_masked, 0.0) - log_x)
        found = found + (elementwise(log_gamma, count) + (count - 1) * log(temperature))
        if not any_of(is_zero):
            return found
        zeros = total(np.where(is_zero, 1.0, 0.0))
        power = constant(temperature) * (count - zeros) - zeros
        return replace(found, (zeros > 0) & (power != 0), np.where(power > 0, -inf, inf))

    def _least(self, log_x: Array) -> Array:
        """A log x at and below which a class has the greatest score, whatever its own chance."""
        worst = largest(-replace(self.chances.log_p, self.chances.is_masked, 0.0))
        return -expand(largest(-log_x) + worst / constant(self.temperature))

    def from_levels(self, levels: Array) -> Array:
        return self.sample([levels])

    def streams(self) -> list[Stream]:
        return [Stream((), (self.size,))]

    def sample(self, uniforms: Sequence[Array]) -> Array:
        given = self.chances.given
        logits = log(given) if self.given_name == "probs" else given
        scores = (logits - expand(largest(logits))) - log(-log(uniforms[0]))
        # Centred first, so that a tiny temperature cannot overflow them.
        return softmax((scores - expand(largest(scores))) / expand(self.temperature))
