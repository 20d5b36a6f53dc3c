"""Observed values, with what is known of how each was observed."""

from collections.abc import Collection
from math import inf
from typing import Any

import numpy as np

from variate.core.constraints import non_negative
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import where
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.missing import Filled, MissingMask, first_missing
from variate.runtime.reduction import sums
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import Shape, Tile, broadcast

# The input that marks the rows whose value is missing. No parameter or field has this name.
ABSENT = "is absent"

# The fields that may say how each value was observed, and the condition on each.
RULES = {
    rule.names[0]: rule
    for rule in (
        Rule(("weights",), non_negative.holds, non_negative.demand, is_interval=True),
        Rule(("censored",), lambda x: (x == 0) | (x == 1), "must be 0 or 1, or false or true"),
        Rule(
            ("value_upper", "value"),
            # A missing value has been filled in with infinity.
            lambda upper, x: (upper >= x) | (x == inf) | np.isnan(x),
            "must be at least its value, or null for an exact row",
        ),
        Rule(("truncated_below",), lambda x: x < inf, "must be finite, or -Infinity or null", True),
        Rule(("truncated_above",), lambda x: x > -inf, "must be finite, or Infinity or null", True),
    )
}
ONE_WAY_CENSORED = Rule(
    ("value_upper", "value", "censored"),
    lambda upper, x, censored: (censored != 1) | (upper == x) | (upper == inf) | (x == inf),
    "must be null in a row that is censored, since such a row has no upper end",
)
# What each field holds in a row of which it says nothing. For `value_upper`, that is the value.
NEUTRAL = {"weights": 1.0, "censored": 0.0, "truncated_below": -inf, "truncated_above": inf}


class Observations:
    """The fields as they were `given`, and as a job's `inputs`, with missing values filled in."""

    def __init__(self, value: Any, **fields: Any) -> None:
        if value is None:
            raise InvalidInput(("value",), "is required")
        if unknown := fields.keys() - RULES.keys():
            raise TypeError(f"log_likelihood got an unexpected keyword argument {min(unknown)!r}")
        self.given = {"value": as_tensor("value", value, None)}
        self.given |= {k: as_tensor(k, fields[k]) for k in RULES if fields.get(k) is not None}
        self.rules = rules_for(self.given)
        self.inputs: dict[str, Tensor] = dict(self.given)
        for name, tensor in self.given.items():
            if (index := first_missing(tensor)) is None:
                continue
            if name == "value":
                self.inputs |= {name: Filled(tensor, inf), ABSENT: MissingMask(tensor)}
            elif name == "value_upper":
                self.inputs[name] = _FilledFrom(tensor, self.inputs["value"])
            elif name in ("weights", "censored"):
                self._require_only_in_missing_rows(name, index)
                self.inputs[name] = Filled(tensor, NEUTRAL[name])
            else:
                self.inputs[name] = Filled(tensor, NEUTRAL[name])

    def _require_only_in_missing_rows(self, name: str, index: tuple[int, ...]) -> None:
        """Data sets of unequal length are padded with null, in every field."""
        if ABSENT not in self.inputs:
            raise InvalidInput((name, *index), "must not be null")
        rule = Rule((name, "value"), np.less_equal, "must not be null")
        enforce([rule], {name: MissingMask(self.given[name]), "value": self.inputs[ABSENT]})

    def counts(self, rows: int) -> tuple[Dense, Dense]:
        """The weight of the rows that have a value, and the number of those that have none."""
        inputs = {name: self.inputs[name] for name in ("weights", ABSENT) if name in self.inputs}
        if not inputs:
            return Dense(np.array(float(rows))), Dense(np.array(0.0))
        shape: Shape = broadcast({"value": (rows,)} | {k: x.shape for k, x in inputs.items()})
        job = Job(_count, ("counts", *inputs), inputs, shape, ["n", "n_missing"], 1)
        n, n_missing = sums(job, [(*shape[:-1], 1)] * 2)
        return Dense(n.values[..., 0]), Dense(n_missing.values[..., 0])


def rules_for(fields: Collection[str]) -> list[Rule]:
    rules = (*RULES.values(), ONE_WAY_CENSORED)
    return [rule for rule in rules if all(name in fields for name in rule.names)]


class _FilledFrom(Tensor):
    """A tensor with another's element in place of each missing one."""

    def __init__(self, tensor: Tensor, other: Tensor) -> None:
        self.shape = broadcast({"value": other.shape, "value_upper": tensor.shape})
        self._tensor, self._other = tensor, other

    def read(self, tile: Tile) -> tuple[Array, None]:
        values, missing = self._tensor.read(tile)
        return where(missing, self._other.read(tile)[0], values), None


def _count(block: dict[str, Array]) -> list[Array]:
    absent = block.get(ABSENT, 0.0)
    return [where(absent == 1, 0.0, block.get("weights", 1.0)), absent]
