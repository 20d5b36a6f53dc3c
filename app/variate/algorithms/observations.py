"""Observed values, with what is known of how each was observed."""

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
from variate.runtime.rules import Rule
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import Shape, broadcast

# The input that marks the rows whose value is missing. No parameter or field has this name.
ABSENT = "is absent"

_RULES = (
    Rule(("weights",), non_negative.holds, non_negative.demand, is_interval=True),
    Rule(("censored",), lambda x: (x == 0) | (x == 1), "must be 0 or 1, or false or true"),
    Rule(("truncated_below",), lambda x: x < inf, "must be finite, or -Infinity or null", True),
)


class Observations:
    """The fields as they were `given`, and as a job's `inputs`, with missing values filled in."""

    def __init__(
        self,
        value: Any,
        weights: Any = None,
        censored: Any = None,
        truncated_below: Any = None,
        *,
        copy_up_to: float = 0,
    ) -> None:
        if value is None:
            raise InvalidInput(("value",), "is required")
        self.given = {"value": as_tensor("value", value, None, copy_up_to=copy_up_to)}
        self.rules = []
        for rule, x in zip(_RULES, (weights, censored, truncated_below), strict=True):
            if x is not None:
                self.given[rule.names[0]] = as_tensor(rule.names[0], x, copy_up_to=copy_up_to)
                self.rules.append(rule)
        self.inputs: dict[str, Tensor] = dict(self.given)
        for name, tensor in self.given.items():
            if (index := first_missing(tensor)) is None:
                continue
            if name == "value":
                self.inputs |= {name: Filled(tensor, inf), ABSENT: MissingMask(tensor)}
            elif name == "truncated_below":
                self.inputs[name] = Filled(tensor, -inf)
            else:
                raise InvalidInput((name, *index), "must not be null")

    def counts(self, rows: int) -> tuple[Dense, Dense]:
        """The weight of the rows that have a value, and the number of those that have none."""
        inputs = {name: self.inputs[name] for name in ("weights", ABSENT) if name in self.inputs}
        if not inputs:
            return Dense(np.array(float(rows))), Dense(np.array(0.0))
        shape: Shape = broadcast({"value": (rows,)} | {k: x.shape for k, x in inputs.items()})
        job = Job(_count, ("counts", *inputs), inputs, shape, ["n", "n_missing"], 1)
        n, n_missing = sums(job, [(*shape[:-1], 1)] * 2)
        return Dense(n.values[..., 0]), Dense(n_missing.values[..., 0])


def _count(block: dict[str, Array]) -> list[Array]:
    absent = block.get(ABSENT, 0.0)
    return [where(absent == 1, 0.0, block.get("weights", 1.0)), absent]
