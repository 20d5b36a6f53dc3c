"""What the fit of a family with vector parameters returns, for one data set and for many."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from variate.algorithms.fitting.batch_result import common_columns
from variate.algorithms.fitting.criteria import aic, bic
from variate.algorithms.fitting.result import FitError, Fitted
from variate.numerics.arithmetic.array import Array
from variate.runtime.tensors import Doubles


@dataclass(frozen=True)
class EventFit(Generic[Fitted]):
    """The maximum likelihood fit of a family of vectors. An estimate has its parameter's shape."""

    distribution: Fitted
    # The estimates and whatever was fixed, unless that differs by row.
    parameters: Mapping[str, Doubles]
    standard_error: Mapping[str, Doubles]
    # `covariance[a][b]` has the axes of a, and then those of b. It is empty for large estimates.
    covariance: Mapping[str, Mapping[str, Doubles]]
    log_likelihood: float
    degrees_of_freedom: int
    n: float
    n_missing: int

    @property
    def aic(self) -> float:
        return float(aic(self.log_likelihood, self.degrees_of_freedom))

    @property
    def bic(self) -> float:
        return float(bic(self.log_likelihood, self.degrees_of_freedom, self.n))

    @property
    def at_bound(self) -> list[str]:
        """These fits take no bounds."""
        return []


@dataclass(frozen=True, repr=False)
class EventFits(Generic[Fitted]):
    """The fits to a batch of data sets or to groups: an `EventFit` with `shape` before every axis.

    An array is masked where a data set has no fit.
    """

    shape: tuple[int, ...]
    # A batch of `shape`. If a fixed parameter differs by row, it has the shape of the rows.
    distribution: Fitted
    parameters: Mapping[str, Doubles]
    standard_error: Mapping[str, Doubles]
    covariance: Mapping[str, Mapping[str, Doubles]]
    log_likelihood: Doubles
    aic: Doubles
    bic: Doubles
    n: Doubles
    n_missing: NDArray[np.int64]
    errors: Sequence[FitError]
    # The columns of `group_by`, with a row for each group, in order of first appearance.
    keys: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"EventFits(shape={self.shape}, errors={len(self.errors)})"

    def columns(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each data set, as the service answers `group_by`."""
        table, count, rank = common_columns(self), math.prod(self.shape), len(self.shape)
        return {**self.keys, **{k: x.reshape(count, *x.shape[rank:]) for k, x in table.items()}}


def covariance_of(
    pairs: Mapping[Any, Array], errors: Mapping[str, Array], a: str, b: str
) -> Doubles:
    """The covariance of two estimates, from whichever order of them is given. It is 0 otherwise."""
    first, second = errors[a], errors[b]
    if (a, b) not in pairs and (b, a) in pairs:
        flipped = np.reshape(pairs[b, a], (second.size, first.size)).T
        return flipped.reshape(first.shape + second.shape)
    return np.array(np.broadcast_to(pairs.get((a, b), 0.0), first.shape + second.shape))


def store(tables: Any, numbers: Any, index: Sequence[int]) -> None:
    """Write one fit's numbers. Classes beyond those that it saw get zeros."""
    if isinstance(tables, dict):
        for name, table in tables.items():
            store(table, numbers[name], index)
    else:
        tables[tuple(index)] = 0.0
        tables[(*index, *map(slice, np.shape(numbers)))] = numbers
