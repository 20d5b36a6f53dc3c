"""What the families of K classes share: their parameters, their supports and draws of counts."""

from math import inf, nan
from typing import Any

import numpy as np

from variate.core.constraints import below_infinity, non_negative
from variate.core.declaration import Parameter
from variate.core.multivariate import Multivariate
from variate.families.bases.multivariate import common_size
from variate.numerics.arithmetic.array import Array, Mask, all_of
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate.chances import Chances, FromWeights
from variate.numerics.multivariate.logits import FromLogits
from variate.numerics.multivariate.matrices import FLOAT32_TOLERANCE
from variate.numerics.multivariate.reverse import constant
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import every
from variate.runtime.rules import Rule
from variate.runtime.tiles import Shape


def probs_parameter() -> Any:
    description = "the chance of each class, before they are normalised to sum to 1"
    return Parameter(non_negative, description, example=[0.2, 0.5, 0.3], event_rank=1)


def logits_parameter() -> Any:
    return Parameter(
        below_infinity,
        "the logarithm of each chance, up to a constant; -Infinity masks a class",
        example=[0.5, -1.0, 2.0],
        event_rank=1,
        instead_of="probs",
    )


class WithClasses(Multivariate):
    """A family with `probs` or `logits`."""

    @property
    def given_name(self) -> str:
        return "probs" if "probs" in self.block else "logits"

    @property
    def size(self) -> int:
        """Whole. The number of classes."""
        return common_size(self.block, self.given_name)

    @lazy_property
    def chances(self) -> Chances:
        form = FromWeights if self.given_name == "probs" else FromLogits
        return form(self.block[self.given_name])

    @property
    def indices(self) -> Array:
        return np.arange(float(self.chances.shape[-1]))

    def event_shape(self) -> Shape:
        return (self.size,)

    def event_rules(self) -> list[Rule]:
        def has_a_chance(x: Array) -> Mask:
            # Usually the first class has, and the others need not be read.
            return all_of(x[..., 0] != least) or ~every(x == least)

        least, name = (0, "0") if self.given_name == "probs" else (-inf, "-Infinity")
        demand = f"must not be {name} for every class"
        return [Rule((self.given_name,), has_a_chance, demand)]

    def derived_parameter(self, name: str) -> Array:
        return self.chances.probs() if name == "probs" else self.chances.log_probs()


def is_on_simplex(x: Array) -> Mask:
    least, whole = _least_and_sum(constant(x))
    return (least >= 0) & is_about_one(whole)


def is_about_one(whole: Array) -> Mask:
    return (whole >= 1 - FLOAT32_TOLERANCE) & (whole <= 1 + FLOAT32_TOLERANCE)


def all_but_last(size: int) -> Mask:
    """The free entries of a point on the simplex."""
    return np.arange(size) < size - 1


def are_counts(x: Array, total_count: Array) -> Mask:
    return _sum_of_counts(x) == total_count


@rowwise(np.min, np.sum)
def _least_and_sum(x: Array) -> tuple[Array, Array]:
    return x, x


@rowwise(np.sum)
def _sum_of_counts(x: Array) -> Array:
    return np.where(x == np.floor(abs(x)), x, nan)
