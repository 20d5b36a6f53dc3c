"""The rows that a fit goes by, and the refusal of those that no member of a family can explain."""

from collections.abc import Mapping
from math import inf, isfinite

import numpy as np

from variate.algorithms.observations import ABSENT, Observations
from variate.algorithms.tally import count_repeats
from variate.core.dataset import Dataset, joined
from variate.core.estimate import Fixed
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.pool import parallel_map
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Dense, DeviceCached, Doubles, Tensor
from variate.runtime.tiles import Tile, tiles

_IS_FINITE = Rule(("value",), lambda x: abs(x) < inf, "must be finite, or null if missing", True)


class Rows:
    """The rows that have a value and some weight, as `columns` in memory.

    A field that says nothing, such as `censored` with no 1 in it, has no column. `sample` is what
    estimates are made from: it takes censored values for exact, but none is its least value.
    """

    columns: dict[str, Doubles]

    def __init__(self, family: type[Univariate], fixed: Fixed, observations: Observations) -> None:
        self._given, self._inputs = observations.given, observations.inputs
        self._is_discrete = family.discrete
        value = self._inputs["value"]
        if len(value.shape) != 1:
            raise InvalidInput(("value",), f"must have rank 1, not {len(value.shape)}")
        if len(self._inputs) == 1 and type(value) is Dense:
            self.columns, self.n_missing = {"value": value.values}, 0
        else:
            self._gather(observations)
        self.sample = everything = Dataset(self.columns["value"], self.columns.get("weights"))
        self.n = float(everything.total)
        if not everything.size:
            raise InvalidInput(("value",), "is empty: no row has both a value and some weight")
        least, greatest = everything.ends
        if not (isfinite(least) and isfinite(greatest)):
            enforce([_IS_FINITE], self._given)
        exact = self._set_censored_apart() if "censored" in self.columns else everything
        self._check_support(family, fixed, exact)
        self.is_constant = least == greatest

    @property
    def is_complete(self) -> bool:
        """Whether no row is censored or truncated."""
        return "censored" not in self.columns and "truncated_below" not in self.columns

    @lazy_property
    def tensors(self) -> Mapping[str, Tensor]:
        rows = {name: DeviceCached(column) for name, column in self.columns.items()}
        return count_repeats(rows) if self._is_discrete else rows

    def _gather(self, observations: Observations) -> None:
        shape = self._inputs["value"].shape
        for name, tensor in self._inputs.items():
            if tensor.shape not in ((), (1,), shape):
                detail = f"has shape {list(tensor.shape)}, and value has shape {list(shape)}"
                raise InvalidInput((name,), detail)
        enforce(observations.rules, self._inputs)
        if "weights" in self._inputs:
            enforce([_IS_FINITE], self._given)

        def kept(tile: Tile) -> tuple[dict[str, Array], int]:
            block = {
                name: np.broadcast_to(tensor.read(tile)[0], tile.size)
                for name, tensor in self._inputs.items()
            }
            absent = block.pop(ABSENT, np.zeros(tile.size)) == 1
            keep = ~absent & (block.get("weights", 1) > 0)
            return {name: x[keep] for name, x in block.items()}, int(np.count_nonzero(absent))

        parts = parallel_map(kept, tiles(shape))
        self.n_missing = sum(count for _, count in parts)
        self.columns = {
            name: joined([block.pop(name) for block, _ in parts] or [np.empty(0)])
            for name in self._given
        }
        for name, silence in (("censored", 0), ("truncated_below", -inf)):
            column = self.columns.get(name, np.empty(0))
            if not column.size or Dataset(column).greatest == silence:
                self.columns.pop(name, None)

    def _set_censored_apart(self) -> Dataset:
        """Makes `sample`, and returns the values that are exact."""
        everything = self.sample
        values, censored = everything.values, self.columns["censored"]
        parts = parallel_map(lambda t: values[t.box][censored[t.box] == 0], tiles(values.shape))
        exact = Dataset(joined(parts))
        if not exact.size:
            detail = "is 1 in every row, so the likelihood has no maximum"
            raise InvalidInput(("censored",), detail)
        if everything.least < (least := exact.least):
            self.sample = everything.where(lambda x: x >= least)
        return exact

    def _check_support(self, family: type[Univariate], fixed: Fixed, exact: Dataset) -> None:
        name, (lower, upper, _) = family.declaration.name, family.bounds
        lower = fixed.get(lower, -inf) if isinstance(lower, str) else lower
        upper = fixed.get(upper, inf) if isinstance(upper, str) else upper
        outside = "is outside the support of " + name
        if family.discrete and self.sample.mean(lambda x: x != np.floor(x)):
            self._refuse(lambda x, _: x != np.floor(x), f"{outside}: it must be a whole number")
        least, greatest = exact.ends[0], self.sample.ends[1]
        if least < lower or greatest > upper:
            self._refuse(
                lambda x, censored: (x < lower) & (censored == 0) | (x > upper),
                f"{outside}, which is from {lower:.17g} to {upper:.17g}",
            )
        for end in (lower, upper):
            if end in exact.ends and not family.discrete and not _is_regular(family, fixed, end):
                self._refuse(
                    lambda x, censored, end=end: (x == end) & (censored == 0),
                    f"is on the end of the support of {name}, where the density is 0 or "
                    "infinite: the likelihood has no maximum",
                )
        if "truncated_below" in self.columns:
            unseen = np.less_equal if family.discrete else np.less
            detail = "is not above its truncated_below, so the row could not have been seen"
            self._refuse(unseen, detail, beside="truncated_below")

    def _refuse(self, is_bad: Array, detail: str, beside: str = "censored") -> None:
        """Name the first row in use, if any, that `is_bad` for its value and another field."""

        def holds(x: Array, other: Array, weight: Array) -> Mask:
            return ~is_bad(x, other) | (weight == 0)

        usual = {"censored": Dense(np.array(0.0)), "weights": Dense(np.array(1.0))}
        tensors = usual | self._inputs | {"value": self._given["value"]}
        enforce([Rule(("value", beside, "weights"), holds, detail)], tensors)


def _is_regular(family: type[Univariate], fixed: Fixed, end: float) -> bool:
    """Whether the density on an end is finite and above 0, as the free parameters vary."""
    if isinstance(family.bounds.lower, str):
        return True
    block = {name: np.float64(fixed.get(name, x)) for name, x in family.declaration.example.items()}
    return isfinite(family(**block).at_point("log_prob", np.float64(end)))
